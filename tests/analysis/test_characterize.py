"""`cdva characterize` from end to end."""

import csv
import json
import os
from collections import Counter
from html.parser import HTMLParser

import pytest
from support.footage import scene, write_video

from cdva.analysis.characterization.report import FILE_KINDS
from cdva.analysis.characterization.study import Options, characterize

pytest_plugins = ["support.web_fixtures"]

FEATURE = "mobilenetv3_large_100-mac"
AWKWARD_NAME = "=1+1 <img src=x> $\\frac$ \udcff {}.mp4"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.addresses, self.text = [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def table(path):
    with open(path, encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def output(tmp_path_factory, run):
    root = tmp_path_factory.mktemp("characterize")
    (root / "videos").mkdir()
    for number in range(5):
        write_video(root / "videos" / AWKWARD_NAME.format(number), scene(number, 2, 10, (160, 90)), 10)
    arguments = root / "videos", "-o", root / "out", "--features", FEATURE, "--series-rate", 2, "--json"
    result = run("cdva", "characterize", *arguments, env=os.environ | {"CDVA_CACHE": str(root / "cache")})
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout) == json.loads((root / "out" / "summary.json").read_text())
    return root / "out"


def test_five_videos_give_the_same_numbers_in_every_file(output):
    summary = json.loads((output / "summary.json").read_text())
    counts = summary["categories"]
    assert list(counts) == ["NC", "W", "NS", "PS", "FS"]
    assert summary["indices"] == sum(counts.values()) == 3 * 4
    assert Counter(row["category"] for row in table(output / "indices.csv")) == Counter(counts)
    assert {row["category"]: int(row["indices"]) for row in table(output / "categories.csv")} == counts
    top = summary["top_f1"][FEATURE]
    assert 0 < top == max(float(row["f1"]) for row in table(output / "curves.csv"))
    assert float(table(output / "features.csv")[0]["top_f1"]) == top
    assert f"The top F1 is {top:.3f}" in Page(output / "report.html").text


def test_the_page_is_whole_and_names_stay_text(output):
    page = Page(output / "report.html")
    assert all(address.startswith("data:") for address in page.addresses)
    assert sum(address.startswith("data:image/jpeg") for address in page.addresses) >= 9 * 3
    for part in ("Table 5", "Table 7", "Figure 1a", "Figure 3a", "Figure 4a", "<img src=x> $\\frac$ \\udcff"):
        assert part in page.text
    assert all(row["reference"].startswith("'=1+1") for row in table(output / "references.csv"))


def test_the_page_explains_its_terms_fits_a_phone_and_has_a_dark_theme(output, page):
    page.set_viewport_size({"width": 375, "height": 600})
    page.emulate_media(color_scheme="dark")
    page.goto((output / "report.html").as_uri())
    page.click("summary")
    assert {"Tau", "Beta"} <= {term.partition(",")[0] for term in page.locator("dt").all_inner_texts()}
    edges = page.locator("td, th").evaluate_all("all => all.map(cell => cell.getBoundingClientRect().right)")
    assert max(edges) <= 375
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(20, 20, 20)"
    weighted = page.locator("table", has_text="16 negatives").locator("td").all_inner_texts()
    assert float(weighted[2]) == float(table(output / "features.csv")[0]["threshold_at_paper_ratio"])


def test_offsets_align_copies(tmp_path, monkeypatch):
    monkeypatch.setenv("CDVA_CACHE", str(tmp_path / "cache"))
    stills = [scene(seed, 1, 1, (160, 90))[0] for seed in range(7)]
    contents = {"a": [0, 1, 2], "later": [6, 6, 0, 1, 2, 6], "b": [3, 4, 5], "excerpt": [4, 5]}
    for name, numbers in contents.items():
        write_video(tmp_path / f"{name}.mp4", [stills[number] for number in numbers], 1)

    def study(later, excerpt):
        (tmp_path / "t.csv").write_text(f"reference,copy,offset\na,later,{later}\nb,excerpt,{excerpt}\n")
        return characterize(tmp_path / "t.csv", Options([FEATURE]))

    aligned = study(2, -1)
    assert aligned.categorization.series.steps.tolist() == [0, 1, 2, 1, 2]
    assert aligned.categorization.series.minimum.min() > 0
    assert [curve.top_f1 for curve in aligned.curves.values()] > [0.85]
    assert "no unrelated videos" in aligned.notes[0]
    assert study(0, 0).categorization.series.minimum.min() < 0


def test_too_little_input_is_one_line_and_no_report(tmp_path, run):
    result = run("cdva", "characterize", tmp_path, "-o", tmp_path / "out")
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert "too little input" in result.stderr
    assert not (tmp_path / "out").exists()


def test_a_users_own_file_is_kept_but_an_earlier_output_is_not(output, tmp_path, run):
    (tmp_path / "references.csv").write_text("reference,copy,offset\n")
    result = run("cdva", "characterize", tmp_path, "-o", tmp_path)
    assert result.returncode == 2 and "will not be overwritten" in result.stderr
    assert (tmp_path / "references.csv").read_text() == "reference,copy,offset\n"
    assert all(kind.describes(output / file) for file, kind in FILE_KINDS.items())
