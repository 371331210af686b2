import csv
import shutil
import subprocess
import sys
from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect
from support.footage import rms, scene
from support.web_fixtures import AWKWARD_NAMES, SHOWN_NAMES, overflows, pictures

from cdva import CdvaError, read
from cdva.matching import Match, PreparedVideo, SharedSegment, similarity
from cdva.matching.results import ExactFrames
from cdva.web.outcomes import QueryOutcome
from cdva.web.report import exhibit
from cdva.web.report.pictures import similarity_grid

pytest_plugins = ["support.web_fixtures"]

WHOLE = ((0, 0), (1, 0), (1, 1), (0, 1))
QUARTER = ((0.5, 0), (1, 0), (1, 0.5), (0.5, 0.5))
SEGMENT = SharedSegment(0, 3.2, 2, 6, 0.93, 1.25, True, 0, WHOLE, QUARTER)


@pytest.fixture
def excerpt(media):
    query, reference = str(media / "clip.mp4.cdva"), str(media / "db/film.mp4.cdva")
    return Match(query, reference, 0.93, True, "contained", 1, 0.5, (SEGMENT,))


def test_a_match_shows_its_frames_regions_timelines_matrix_and_words(show, page, excerpt, media):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    show([excerpt], sources=media / "videos")

    expect(page.locator(".verdict")).to_have_text(
        "The query is an excerpt of the reference. "
        "The shared part is 100% of the query and 50% of the reference."
    )
    cells = ["1", "0:00.0 \u2013 0:03.2", "0:02.0 \u2013 0:06.0", "sped up to 1.25\u00d7, mirrored", "0.93"]
    expect(page.locator(".segments td")).to_have_text(cells)
    expect(page.locator(".frame figcaption")).to_have_text(["Query at 0:01.6", "Reference at 0:04.0"])
    query, reference = pictures(page)
    assert rms(reference, scene(2, 4)[50]) < 15 and rms(query[:, ::-1], reference) < 15
    assert page.locator(".region").last.get_attribute("points") == "160,0 320,0 320,90 160,90"
    shared = page.locator(".shared").last
    assert (shared.get_attribute("x"), shared.get_attribute("width")) == ("250", "500")
    line = page.locator(".plot line")
    assert [float(line.get_attribute(end)) for end in ("x1", "y1", "x2", "y2")] == [25, 0, 75, 100]
    expect(page.locator(".notice")).to_have_count(0)
    expect(page.locator(".match > summary .name")).to_have_text(str(media / "videos/film.mp4"))
    assert [url for url in requests if not url.startswith("data:")] == [page.url]


def test_without_its_source_a_video_is_shown_from_the_descriptor_and_the_page_says_so(show, page, excerpt):
    show([excerpt])
    note = page.locator(".notice")
    expect(note).to_contain_text("The reference's file is out of reach.")
    expect(note).to_contain_text("--sources")
    assert note.bounding_box()["y"] < page.locator(".frames").bounding_box()["y"]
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
    expect(page.locator(".notice").first).to_have_text(
        "The query's file is out of reach. It has no picture here."
    )
    show([replace(excerpt, query="-")], prepared={"-": PreparedVideo(read(excerpt.query))})
    expect(page.locator(".notice").first).to_contain_text("from its descriptor stands in")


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
    show([Match(excerpt.query, excerpt.reference, 0.0, False, "similar")])
    expect(page.locator(".match .badge")).to_have_text("no match")


def test_a_source_that_no_longer_decodes_costs_only_its_frames(show, page, excerpt, media, tmp_path):
    (ruined := tmp_path / "film.mp4").write_bytes(bytes((media / "videos/film.mp4").stat().st_size))
    show([replace(excerpt, reference_video=str(ruined), reference_in_reach=True)])
    expect(page.locator(".notice")).to_contain_text("The reference's file no longer decodes.")
    query, reference = pictures(page)
    assert query.shape == (180, 320, 3) and reference.shape[1] < 100


def test_a_photo_opens_at_its_most_alike_frame_in_words_for_a_photo(show, page, excerpt, media):
    places = [
        SharedSegment(0, 0, start, end, 0.8, query_region=WHOLE, reference_region=WHOLE)
        for start, end in ((0, 1.5), (3.6, 6))
    ]
    show([replace(excerpt, query=str(media / "still.png"), segments=tuple(places))], sources=media / "videos")
    expect(page.locator(".verdict")).to_have_text(
        "The photo shows a frame of the reference. It fits 2 places. The most alike frame is at 0:04.0."
    )
    expect(page.locator("tr.chosen td")).to_have_text(["2", "0:03.6 \u2013 0:06.0", "unchanged", "0.80"])
    assert rms(*pictures(page)) < 12


def test_reversed_frozen_and_exact_segments_are_shown_as_such(show, page, excerpt, media):
    frames = ExactFrames(0, 39, 50, 99, "00:00:00:00", "00:00:02:00", "10:00:02:00", "10:00:04:00")
    segments = SharedSegment(0, 2, 2, 4, 0.9, reversed=True, frames=frames), SharedSegment(2, 3, 5, 5, 0.8, 0)
    show([replace(excerpt, segments=segments, sound="different", inexact_reason="a disk is away")])
    first, second = page.locator(".segments tbody tr").all()
    expect(first).to_contain_text("frames 50\u201399 · 10:00:02:00 \u2013 10:00:04:00played backwards")
    expect(second).to_contain_text("at 0:05.0frozen")
    line = page.locator(".plot line").first
    assert [float(line.get_attribute(end)) for end in ("x1", "x2")] == [50, 25]
    expect(page.locator(".verdict")).to_contain_text("The sound differs.")
    expect(page.locator(".notice").last).to_contain_text("not exact to the frame: a disk is away")


def test_a_query_opens_with_an_overview_of_its_sources(show, page, excerpt, media):
    other = replace(
        excerpt, reference=str(media / "db/other.mp4.cdva"), segments=(SharedSegment(2.4, 3.2, 1, 1.8, 0.9),)
    )
    show([other, replace(excerpt, segments=(SharedSegment(0, 1.6, 2, 3.6, 0.9),))], sources=media / "videos")
    expect(page.locator(".stretches .name")).to_contain_text(["film.mp4", "other.mp4"])
    expect(page.locator(".overview .axis")).to_contain_text("75% comes from 2 videos")
    strip, *blocks = (node.bounding_box() for node in page.locator(".strip, .strip button").all())
    places = [
        ((block["x"] - strip["x"]) / strip["width"], block["width"] / strip["width"]) for block in blocks
    ]
    assert np.allclose(places, [(0, 0.5), (0.75, 0.25)], atol=0.01)
    page.locator(".strip button").first.click()
    expect(page.locator(".match[open]")).to_have_count(2)


def test_names_stay_text_and_fit_a_narrow_window(show, page, excerpt):
    names, shown = ([*some, "</script>" + "w" * 200] for some in (AWKWARD_NAMES, SHOWN_NAMES))
    page.set_viewport_size({"width": 360, "height": 740})
    show(
        [replace(excerpt, query=name) for name in names],
        queries=[QueryOutcome("bad", names[0])],
        faults=names[:1],
    )
    assert page.locator(".query > summary .name").all_text_contents() == shown
    assert not page.locator("img").count() and not overflows(page)


def test_every_query_is_accounted_for(page, media, db, run, tmp_path):
    (text := tmp_path / "notes.mp4").write_text("words")
    (db / "cut.cdva").write_bytes((db / "film.mp4.cdva").read_bytes()[:-40])
    (db / "other.mp4.cdva").rename(clean := tmp_path / "other.cdva")
    report, table = tmp_path / "report.html", tmp_path / "table.csv"
    queries = media / "clip.mp4.cdva", clean, tmp_path / "typo.mp4", text
    assert run("cdva-match", *queries, db, "--report", report, "--csv", table).returncode == 2
    page.goto(report.as_uri())
    expect(page.locator("#totals")).to_have_text("4 queries: 1 matched, 1 clean, 2 failed · 1 match")
    expect(page.locator(".query .notice.bad")).to_contain_text(["typo.mp4: no such file", "not a video"])
    expect(page.locator(".faults")).to_contain_text("cut.cdva")
    statuses = [row["status"] for row in csv.DictReader(table.read_text().splitlines())]
    assert statuses == ["matched", "clean", "failed", "failed", "unreadable"]


def test_a_partly_read_query_is_not_called_clean(show, page):
    show(queries=[QueryOutcome("cut.mp4", warnings=("cut.mp4: only 2.0 s of it were searched",))])
    expect(page.locator(".query")).to_have_text(
        "partly readcut.mp4No match in what was readcut.mp4: only 2.0 s of it were searched"
    )


def test_over_300_pairs_get_smaller_pictures(show, page, excerpt, media, monkeypatch):
    monkeypatch.setattr(exhibit, "source_frames", once_for_each(exhibit.source_frames))
    found = replace(excerpt, reference_video=str(media / "videos/film.mp4"), reference_in_reach=True)
    path = show([found] * 301)
    expect(page.locator(".finding")).to_have_text("301 matches")
    assert [picture.shape[1] for picture in pictures(page)] == [256, 256]
    assert path.stat().st_size < 301 * 50_000
    page.get_by_text("Show more (251 left)").click()
    page.get_by_text("Show more (51 left)").click()
    page.locator(".match > summary").last.click()
    expect(page.locator(".frame image")).to_have_count(4)


def once_for_each(read):
    cached = cache(read)
    return lambda source, views, *more: cached(source, tuple(views), *more)


def test_the_matrix_is_brightest_where_the_videos_agree_however_it_is_divided(excerpt, monkeypatch):
    videos = (PreparedVideo(read(excerpt.reference)),) * 2
    spans = (2, 6), (0, 8)
    grid = similarity_grid(*videos, spans, 80)
    rows = np.arange(80)
    assert np.mean(grid[rows, 20 + rows // 2] == grid.max(axis=1)) > 0.9
    assert np.mean(grid[rows, 59 - rows // 2] == grid.max(axis=1)) < 0.5
    assert similarity_grid(*videos, spans, 1).item() == grid.max()
    monkeypatch.setattr(similarity, "BLOCK_VALUES", 1)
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


def test_report_and_table_need_no_web_framework():
    code = "import sys, cdva.web.report.document, cdva.web.spreadsheet; print('fastapi' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
