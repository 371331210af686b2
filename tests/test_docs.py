"""The docs' examples run and their links lead somewhere. Of a block fenced as `py`, only our imports run."""

import ast
import importlib
import inspect
import json
import re
import shutil
from pathlib import Path

import cv2
import pytest
from support.footage import scene, write_video

import cdva
from benchmarks import figures
from cdva.library.batch import Batch

ROOT = Path(__file__).parents[1]
MANUAL = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
PAGES = [*MANUAL, *sorted(ROOT.glob("spec/*.md")), ROOT / "bitstream" / "README.md"]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def text_of(page):
    return page.read_text(encoding="utf-8")


def examples(page):
    return [
        (language, code) for language, code in BLOCK.findall(text_of(page)) if language in ("python", "py")
    ]


def short_name(page):
    return page.relative_to(ROOT).as_posix()


@pytest.fixture(scope="module")
def named_files(tmp_path_factory):
    """A folder with every file that the examples name."""
    folder, film, other = tmp_path_factory.mktemp("examples"), scene(1, 4), scene(2, 3)
    videos = {
        "videos/film.mp4": film,
        "videos/film_small.mp4": [cv2.resize(picture, (240, 136)) for picture in film],
        "videos/other.mp4": other,
        "clip.mp4": film[25:85],
        "film.mkv": film,
        "clip.mkv": film[25:85],
        "air.ts": [*other, *film, *other],
        **{f"footage/{seed}.mp4": scene(seed, 1.2, size=(160, 90)) for seed in range(3, 7)},
    }
    for name, pictures in videos.items():
        (folder / name).parent.mkdir(exist_ok=True)
        write_video(folder / name, pictures)
    for name, video in {"film.mp4": "film", "a.mp4": "film", "b.mp4": "film_small"}.items():
        shutil.copy(folder / "videos" / f"{video}.mp4", folder / name)
    cv2.imwrite(str(folder / "photo.jpg"), film[50][..., ::-1])
    (folder / "fivr").mkdir()
    (folder / "fivr" / "annotation.json").write_text(json.dumps({"film": {"ND": ["film_small"]}}))
    (folder / "results.json").write_text(json.dumps({"film": {"film_small": 0.9, "other": 0.1}}))
    return folder


@pytest.mark.parametrize("page", list(filter(examples, MANUAL)), ids=short_name)
def test_the_python_examples_run(page, named_files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(named_files, tmp_path / "work"))
    monkeypatch.setenv("CDVA_CACHE", str(tmp_path / "cache"))
    Batch(workers=1).encode(["videos"], "db")
    cdva.encode_file("clip.mp4", "clip.mp4.cdva")
    names = {}
    for language, code in examples(page):
        module = ast.parse(code)
        if language == "py":
            module.body = [node for node in module.body if re.match(r"(from|import) cdva", ast.unparse(node))]
        assert "://" not in ast.unparse(module), "an example that opens an address must be fenced as `py`"
        exec(compile(module, short_name(page), "exec"), names)


def anchors(page):
    text = BLOCK.sub("", text_of(page))
    headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
    named = re.findall(r'<a id="(.*?)">', text)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}.union(named)


@pytest.mark.parametrize("page", PAGES, ids=short_name)
def test_links_lead_to_a_file_and_a_heading(page):
    def leads_somewhere(link):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        return target.exists() and (not anchor or anchor in anchors(target))

    links = re.findall(r"\]\((?!https?:)([^)\s]+)\)", BLOCK.sub("", text_of(page)))
    assert [link for link in links if not leads_somewhere(link)] == []


def test_the_api_reference_names_all_that_is_public_with_its_real_arguments():
    entries = re.findall(r"`(cdva\.[\w.]+)(?:\((.*?)\))?[^`]*`", text_of(ROOT / "docs" / "api.md"))
    assert {f"cdva.{name}" for name in cdva.__all__} <= {name for name, _ in entries}
    for name, arguments in entries:
        module, _, attribute = name.rpartition(".")
        documented = getattr(importlib.import_module(module), attribute)
        if arguments:
            assert set(re.findall(r"\w+", arguments)) <= inspect.signature(documented).parameters.keys(), name


@pytest.mark.parametrize("page", PAGES, ids=short_name)
def test_the_scripts_and_tests_that_a_page_names_exist(page):
    modules = re.findall(r"\b(?:benchmarks|tools)(?:\.\w+)+", text_of(page))
    files = re.findall(r"\b(?:benchmarks|tools|tests|examples)/[\w/]+\.(?:py|sh)\b", text_of(page))
    files += [f"{module.replace('.', '/')}.py" for module in modules]
    assert [file for file in files if not (ROOT / file).exists()] == []


def test_the_page_of_figures_shows_the_results_files():
    assert text_of(figures.PAGE) == figures.page(), "run python -m benchmarks.figures"
