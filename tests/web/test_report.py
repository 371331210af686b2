import base64
import shutil
import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect
from support.footage import rms, scene
from support.web_fixtures import AWKWARD_NAMES, SHOWN_NAMES, group_of, overflows

from cdva import CdvaError, read
from cdva.matching import Match, PreparedVideo, SharedSegment, seeds
from cdva.web.report import document as report
from cdva.web.report.document import write_report
from cdva.web.report.pictures import similarity_grid

pytest_plugins = ["support.web_fixtures"]

WHOLE = ((0, 0), (1, 0), (1, 1), (0, 1))
QUARTER = ((0.5, 0), (1, 0), (1, 0.5), (0.5, 0.5))
SEGMENT = SharedSegment(0, 3.2, 2, 6, 0.93, 1.25, True, 0, WHOLE, QUARTER)


@pytest.fixture
def excerpt(media):
    query, reference = str(media / "clip.mp4.cdva"), str(media / "db/film.mp4.cdva")
    return Match(query, reference, 0.93, True, "contained", 1, 0.5, (SEGMENT,))


@pytest.fixture
def show(page, tmp_path):
    def show(*arguments, **options):
        write_report(tmp_path / "report.html", *arguments, **options)
        page.goto((tmp_path / "report.html").as_uri())

    return show


def pictures(page):
    addresses = [image.get_attribute("href") for image in page.locator(".frame image").all()]
    files = [np.frombuffer(base64.b64decode(address.partition(",")[2]), np.uint8) for address in addresses]
    return [cv2.imdecode(file, cv2.IMREAD_COLOR_RGB) for file in files]


def test_a_match_shows_its_frames_regions_timelines_matrix_and_words(show, page, excerpt, media):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    show([excerpt], sources=media / "videos")

    expect(page.locator(".verdict")).to_have_text(
        "The query is an excerpt of the reference. "
        "The shared part is 100% of the query and 50% of the reference."
    )
    cells = ["1", "0:00.0 \u2013 0:03.2", "0:02.0 \u2013 0:06.0", "sped up to 1.25\u00d7, mirrored", "0.93"]
    expect(page.locator("td")).to_have_text(cells)
    expect(page.locator(".frame figcaption")).to_have_text(["Query at 0:01.6", "Reference at 0:04.0"])
    query, reference = pictures(page)
    assert rms(reference, scene(2, 4)[50]) < 15 and rms(query[:, ::-1], reference) < 15
    assert page.locator(".region").last.get_attribute("points") == "160,0 320,0 320,90 160,90"
    shared = page.locator(".shared").last
    assert (shared.get_attribute("x"), shared.get_attribute("width")) == ("250", "500")
    line = page.locator(".plot line")
    assert [float(line.get_attribute(end)) for end in ("x1", "y1", "x2", "y2")] == [25, 0, 75, 100]
    expect(page.locator(".notice")).to_have_count(0)
    assert [url for url in requests if not url.startswith("data:")] == [page.url]


def test_without_its_source_a_video_is_shown_from_the_descriptor_and_the_page_says_so(show, page, excerpt):
    show([excerpt])
    expect(page.locator(".notice")).to_contain_text("source video is out of reach for the reference,")
    _, tiny = pictures(page)
    frame = cv2.resize(scene(2, 4)[50], tiny.shape[1::-1], interpolation=cv2.INTER_AREA)
    assert np.corrcoef(tiny[..., 0].ravel(), cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY).ravel())[0, 1] > 0.8
    expect(page.locator(".plot image")).to_be_visible()


def test_a_source_is_known_by_its_content_and_not_by_its_name(show, page, excerpt, media, tmp_path):
    (folder := tmp_path / "moved").mkdir()
    shutil.copy(media / "videos/other.mp4", folder / "film.mp4")
    show([excerpt], sources=folder)
    expect(page.locator(".notice")).to_have_count(1)
    shutil.copy(media / "videos/film.mp4", folder / "renamed")
    show([excerpt], sources=folder)
    expect(page.locator(".notice")).to_have_count(0)
    with pytest.raises(CdvaError, match="absent: not a folder"):
        show([excerpt], sources=tmp_path / "absent")


def test_a_query_may_be_a_video_an_image_or_a_pipe(show, page, excerpt, media):
    still = replace(SEGMENT, query_end=0, reference_start=4, reference_end=4)
    for query, segment in (("clip.mp4", SEGMENT), ("still.png", still)):
        show([replace(excerpt, query=str(media / query), segments=(segment,))], sources=media / "videos")
        assert [picture.shape for picture in pictures(page)] == [(180, 320, 3)] * 2
        expect(page.locator(".plot line")).to_have_count(1)
        assert "NaN" not in page.locator("main").inner_html()

    show([replace(excerpt, query="-")])
    expect(page.locator(".notice").nth(1)).to_have_text("No picture is within reach for the query.")
    show([replace(excerpt, query="-")], prepared={"-": PreparedVideo(read(excerpt.query))})
    expect(page.locator(".notice")).to_contain_text("out of reach for the query and the reference")


def test_choosing_a_segment_shows_its_frames(show, page, excerpt):
    segments = SharedSegment(0, 0.8, 2, 3, 0.9), SharedSegment(0.8, 3.2, 3, 6, 0.8, 0.5, False, 270)
    show([replace(excerpt, segments=segments)])
    expect(page.locator("tr.chosen")).to_contain_text("slowed to 0.50\u00d7, turned 90° anticlockwise")
    page.get_by_label("Show segment 1").click()
    expect(page.locator(".frame figcaption")).to_have_text(["Query at 0:00.4", "Reference at 0:02.5"])
    expect(page.locator(".join.chosen")).to_have_attribute("data-segment", "0")


def test_a_near_video_is_called_no_copy(show, page, excerpt):
    show([Match(excerpt.query, excerpt.reference, 0.3, False, "same-scene")])
    expect(page.locator(".verdict")).to_contain_text("Not a copy.")
    assert len(pictures(page)) == 2 and not page.locator(".region, .join").count()
    show([])
    expect(page.locator("main")).to_have_text("No copy was found.")


def test_names_stay_text_and_fit_a_narrow_window(show, page, excerpt):
    names, shown = ([*some, "</script>" + "w" * 200] for some in (AWKWARD_NAMES, SHOWN_NAMES))
    matches = [replace(excerpt, query=name) for name in names]
    page.set_viewport_size({"width": 360, "height": 740})
    show(matches, [group_of(excerpt.reference, matches[::-1], unpaired=["a link"])])
    assert page.locator(".group .match summary .name").all_text_contents() == shown[::-1]
    assert page.locator("section > .list > .match .name:first-child").all_text_contents() == shown
    expect(page.locator(".group .verdict").nth(1)).to_contain_text("The copy is an excerpt of the best file.")
    expect(page.locator(".group")).to_contain_text("Also in this group: a link")
    assert not page.locator("img").count() and not overflows(page)


def test_a_thousand_groups_can_be_paged_and_filtered(show, page, excerpt, media, tmp_path, monkeypatch):
    monkeypatch.setattr(report, "MAX_PICTURED_PAIRS", 40)
    groups = [group_of(excerpt.reference, [excerpt], unpaired=[f"link {n:04}"]) for n in range(1000)]
    show([], groups, media / "videos")
    expect(page.locator("#totals")).to_have_text("1,000 groups of duplicates")
    assert (tmp_path / "report.html").stat().st_size < 40 * 50_000 + 1000 * 2000
    assert [picture.shape[1] for picture in pictures(page)] == [256, 256]
    assert page.locator("main *").count() < 500
    page.get_by_text("Show more (950 left)").click()
    expect(page.locator(".group")).to_have_count(250)
    page.get_by_role("searchbox").fill("LINK 0999")
    expect(page.locator(".group")).to_have_count(1)
    expect(page.locator(".notice")).to_contain_text("Pictures are left out")


def test_the_matrix_is_brightest_where_the_videos_agree_however_it_is_divided(excerpt, monkeypatch):
    videos = (PreparedVideo(read(excerpt.reference)),) * 2
    spans = (2, 6), (0, 8)
    grid = similarity_grid(*videos, spans, 80)
    rows = np.arange(80)
    assert np.mean(grid[rows, 20 + rows // 2] == grid.max(axis=1)) > 0.9
    assert np.mean(grid[rows, 59 - rows // 2] == grid.max(axis=1)) < 0.5
    assert similarity_grid(*videos, spans, 1).item() == grid.max()
    monkeypatch.setattr(seeds, "BLOCK_VALUES", 1)
    assert np.array_equal(similarity_grid(*videos, spans, 80), grid)


def test_the_matrix_shows_the_better_of_two_keyframes_of_one_time(excerpt):
    film = read(excerpt.reference)
    first, last = film.keyframes[0], film.keyframes[-1]
    segment = replace(film.segments[0], keyframes=(first, replace(last, time_ms=first.time_ms)))
    both, one = (
        PreparedVideo(replace(film, segments=(s,))) for s in (segment, replace(segment, keyframes=(last,)))
    )
    spans = (0, 8), (0, 8)
    assert np.allclose(similarity_grid(both, one, spans, 8), similarity_grid(one, one, spans, 8))


def test_the_commands_write_a_report_and_a_table(page, media, db, run, tmp_path):
    shutil.copy(db / "film.mp4.cdva", db / "again.cdva")
    report, table = tmp_path / "report.html", tmp_path / "table.csv"
    for command, totals, rows in (
        (("cdva-match", media / "clip.mp4", db), "2 matches", 3),
        (("cdva", "dedup", db), "1 group of duplicates", 2),
    ):
        done = run(*command, "--report", report, "--csv", table, "--sources", media / "videos")
        assert done.returncode == 0, done.stderr
        page.goto(report.as_uri())
        expect(page.locator("#totals")).to_have_text(totals)
        assert [picture.shape for picture in pictures(page)] == [(180, 320, 3)] * 2
        assert len(table.read_text().splitlines()) == rows


def test_report_and_table_need_no_web_framework():
    code = "import sys, cdva.web.report.document, cdva.web.spreadsheet; print('fastapi' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
