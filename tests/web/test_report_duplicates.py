"""The report of a library's duplicates."""

import json
import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect
from support.footage import read_frames, rms, write_video
from support.web_fixtures import AWKWARD_NAMES, SHOWN_NAMES, group_of, member, overflows, pictures

from cdva.library.dedup.results import CommonFootage, Duplicates
from cdva.matching import Match, SharedSegment
from cdva.matching.results import Difference
from cdva.web.report import document, write_report

pytest_plugins = ["support.web_fixtures"]


def found(groups=(), versions=(), common=(), overlaps=()):
    return Duplicates(list(groups), list(overlaps), [], 0, [], list(versions), list(common))


def pair(query, reference, relation="version"):
    videos = {"query_video": f"/videos/{query}", "reference_video": f"/videos/{reference}"}
    return Match(
        query, reference, 0.9, True, relation, query_in_reach=True, reference_in_reach=True, **videos
    )


def saved_plan(page):
    with page.expect_download() as download:
        page.get_by_role("button", name="Save plan").click()
    plan = json.loads(download.value.path().read_text().replace("/videos/", ""))
    assert plan["cdva_plan"] == 1
    return {each["keep"]: (each["copies"], each["versions"]) for each in plan["decisions"]}


def test_a_group_is_a_table_to_decide_by_and_the_choices_are_saved_as_a_plan(show, page):
    best = member("a", "best", size=3_000_000, frame_rate=30000 / 1001, codec="h264", sound_tracks=2)
    lost = member("lost", "out-of-reach", in_reach=False)
    groups = [
        group_of(best, member("b"), member("c", "unverified"), lost),
        group_of(member("d", "best"), member("e")),
    ]
    path = show(duplicates=found(groups, [pair("d", "a")]))
    expect(page.locator(".members tbody tr").first.locator("td")).to_contain_text(
        ["/videos/a", "3 MB", "0:08.0", "320\u00d7180h264", "29.97 fps", "2 tracks", "best"]
    )
    expect(page.locator(".members .state")).to_have_text(["best", "verified", "unverified", "out of reach"])
    expect(page.locator(".group .notice").first).to_contain_text("1 file is out of reach")
    expect(page.get_by_label("Keep /videos/lost")).to_be_disabled()
    expect(page.get_by_label("Move /videos/lost")).to_be_disabled()
    expect(page.locator(".plan strong")).to_have_text("2 files to move, freeing 2 MB")
    assert saved_plan(page) == {"a": (["b"], []), "d": (["e"], [])}

    page.get_by_label("Keep /videos/b").check()
    page.get_by_label("Move /videos/c").check()
    expect(page.locator(".group > summary").first).to_contain_text("/videos/bunverifiedfrees 4 MB")
    assert saved_plan(page) == {"b": (["a"], ["c"]), "d": (["e"], [])}

    page.get_by_label("Move the first with its copies").check()
    expect(page.get_by_label("Move the second")).to_be_disabled()
    page.reload()
    assert saved_plan(page) == {"b": (["a"], ["d", "e", "c"])}

    write_report(path, duplicates=found(groups))
    page.reload()
    assert saved_plan(page) == {"b": (["a"], ["c"]), "d": (["e"], [])}


def test_keeping_an_unverified_copy_ticks_nothing_unasked(show, page):
    show(duplicates=found([group_of(member("a", "best"), member("b"), member("c", "unverified"))]))
    page.get_by_label("Keep /videos/c").check()
    expect(page.get_by_role("button", name="Save plan")).to_be_disabled()


def test_a_version_opens_where_it_differs_and_can_be_compared_zoomed(show, page, media, tmp_path):
    frames = read_frames(media / "videos/film.mp4")
    for frame in frames[125:175]:
        frame[135:162, 32:64] = 255
    region, film = ((0.1, 0.75), (0.2, 0.75), (0.2, 0.9), (0.1, 0.9)), str(media / "db/film.mp4.cdva")
    version = replace(
        pair(film, film),
        query_video=str(write_video(tmp_path / "marked.mp4", frames)),
        reference_video=str(media / "videos/film.mp4"),
        segments=(SharedSegment(0, 8, 0, 8, 0.9),),
        differences=(Difference("colour"), Difference("overlay", 5, 7, region)),
    )
    show(duplicates=found(versions=[version]))
    expect(page.locator(".differences > *")).to_contain_text(
        ["Other colours", "differs, 0:05.0 \u2013 0:07.0"]
    )
    expect(page.locator(".frame figcaption")).to_have_text(["First at 0:06.0", "Second at 0:06.0"])
    assert [region.get_attribute("points") for region in page.locator(".region").all()] == [
        "32,135 64,135 64,162 32,162"
    ] * 2
    page.get_by_role("button", name="Compare zoomed").click()
    marked, plain = pictures(page, ".closeup img")
    assert marked.shape == plain.shape == pytest.approx((63, 63, 3), abs=1)
    assert marked[22:40, 20:42].min() > 230 > plain[22:40, 20:42].mean() and rms(marked[:12], plain[:12]) < 12
    page.get_by_label("Zoom").fill("3")
    assert (
        page.locator(".closeup img").evaluate_all("all => all.map(image => getComputedStyle(image).scale)")
        == ["3"] * 2
    )


def test_footage_that_many_share_is_one_entry(show, page):
    holders = tuple(pair(f"episode {number}", "pilot", "overlap") for number in range(9))
    show(duplicates=found(common=[CommonFootage("pilot", 0, 12, holders)]))
    expect(page.locator("section > .list > .card > summary")).to_have_text(
        ["10 videos0:00.0 \u2013 0:12.0 of /videos/pilot12 s"]
    )
    expect(page.locator(".match")).to_have_count(9)


@pytest.mark.parametrize(
    ("typed", "shown"),
    [
        ("cat", "/videos/cat.mp4"),
        ("summer PARIS", "/videos/Paris in summer.mp4"),
        ("café", "/videos/cafe\u0301.mp4"),
        ("lesser", "/videos/dog.mp4 with /videos/lesser.mp4"),
    ],
)
def test_the_filter_finds_what_a_person_means_and_outlasts_back(show, page, typed, shown):
    names = ["cat.mp4", "Paris in summer.mp4", "cafe\u0301.mp4"]
    groups = [group_of(member(name, "best"), member(f"{number}.mp4")) for number, name in enumerate(names)]
    show([], [*groups, group_of(member("dog.mp4", "best"), member("other.mp4"), member("lesser.mp4"))])
    page.get_by_role("searchbox").fill(typed)
    page.goto("about:blank")
    page.go_back()
    expect(page.locator(".group > summary .title")).to_have_text([shown])
    expect(page.locator(".count")).to_have_text("1 of 4")
    expect(page.locator("tr.found .name")).to_have_text([shown.rpartition(" with ")[2]])
    page.get_by_role("searchbox").fill("duplicate")
    expect(page.locator(".count")).to_have_text("4 of 4")


def test_a_thousand_groups_are_paged_and_names_stay_text_on_a_phone(show, page, monkeypatch):
    monkeypatch.setattr(document, "MAX_PICTURED_PAIRS", 40)
    groups = [group_of(member(f"{number}", "best"), member(f"copy {number}")) for number in range(999)]
    page.set_viewport_size({"width": 375, "height": 600})
    show([], [group_of(member("w" * 200, "best"), *map(member, AWKWARD_NAMES)), *groups])
    expect(page.locator("#totals")).to_have_text("1,000 groups of duplicates · 1 GB in lesser copies")
    assert page.locator(".members .name").all_text_contents()[1:] == [
        f"/videos/{name}" for name in SHOWN_NAMES
    ]
    assert page.locator("main *").count() < 700 and not page.locator("img").count() and not overflows(page)
    page.get_by_text("Show more (950 left)").click()
    expect(page.locator(".group")).to_have_count(250)
    assert saved_plan(page)["w" * 200] == (AWKWARD_NAMES, [])


def test_the_command_writes_a_report_whose_plan_it_then_carries_out(page, media, run, tmp_path):
    (videos := tmp_path / "videos").mkdir()
    frames = read_frames(shutil.copy(media / "videos/other.mp4", videos / "large.mp4"))
    write_video(
        videos / "small.mp4",
        [cv2.resize(frame, (256, 144), interpolation=cv2.INTER_AREA) for frame in frames],
    )
    report, table, plan = tmp_path / "report.html", tmp_path / "table.csv", tmp_path / "plan.json"
    done = run("cdva", "dedup", videos, "--report", report, "--csv", table, "--workers", 1)
    assert done.returncode == 0 and len(table.read_text().splitlines()) == 2, done.stderr
    page.goto(report.as_uri())
    page.get_by_role("button", name="Compare zoomed").first.click()
    large, small = pictures(page, ".closeup img")
    assert small.shape[0] / large.shape[0] == pytest.approx(0.8, abs=0.05)
    assert np.corrcoef(cv2.resize(small, large.shape[1::-1]).ravel(), large.ravel())[0, 1] > 0.9
    page.keyboard.press("Escape")

    page.get_by_label(f"Keep {videos / 'small.mp4'}").check()
    with page.expect_download() as download:
        page.get_by_role("button", name="Save plan").click()
    download.value.save_as(plan)
    done = run("cdva", "dedup", videos, "--quarantine", tmp_path / "aside", "--plan", plan, "--workers", 1)
    assert [path.name for path in videos.iterdir()] == ["small.mp4"], done.stderr
