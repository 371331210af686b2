"""The page's search view and its player."""

import shutil

import pytest
from playwright.sync_api import expect
from support.footage import read_frames, rms, shifted, write_video
from support.web_fixtures import AWKWARD_NAMES, SHOWN_NAMES, TOKEN, decoded, drop, overflows, serving

from cdva import encode_file
from cdva.web.server.limits import MIB, Limits

pytest_plugins = ["support.web_fixtures"]

TIMES = "videos => videos.map(video => video.currentTime)"
SAMPLE_PLAYBACK = """videos => new Promise(resolve => {
  const samples = [];
  const sample = () => videos[0].seeking || samples.push(videos.map(video => video.currentTime));
  videos[0].addEventListener("timeupdate", sample);
  videos[0].addEventListener("pause", () => resolve(samples));
  document.querySelector(".play").click();
})"""
ON_SHOW = """async video => {
  while (video.seeking) await new Promise(resolve => setTimeout(resolve, 20));
  const canvas = Object.assign(document.createElement("canvas"), { width: 320, height: 180 });
  canvas.getContext("2d").drawImage(video, 0, 0, 320, 180);
  return canvas.toDataURL();
}"""


@pytest.fixture(scope="module")
def url(media):
    with serving(media / "db", Limits(MIB, workers=1), sources=media / "videos", read_only=True) as client:
        yield str(client.base_url)


def choose(page, url, *files):
    page.goto(url)
    expect(page.locator("#size")).to_contain_text("video")
    page.set_input_files("#file", list(files))


def uploads_of(page):
    sent = []
    page.on("request", lambda request: request.method == "POST" and sent.append(request))
    return sent


def test_a_clip_is_found_and_plays_in_step_with_its_source(page, url, media):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    choose(page, url, media / "clip.mp4")
    expect(page.locator(".query > summary")).to_have_text("matchedclip.mp41 match")
    expect(page.locator(".match > summary .name")).to_have_text(str(media / "videos/film.mp4"))
    expect(page.locator("tr.chosen")).to_contain_text("mirrored")
    expect(page.locator(".frame image")).to_have_count(2)
    expect(page.locator(".plot line")).to_have_count(1)
    expect(page.get_by_role("link", name="Library")).to_be_hidden()

    page.get_by_role("slider").fill("20")
    videos = page.locator(".frame video")
    expect(videos).to_have_count(2)
    query, reference = videos.evaluate_all(TIMES)
    assert query == pytest.approx(0.8, abs=0.3) and reference == pytest.approx(2 + 1.25 * query, abs=0.2)
    page.get_by_role("slider").press("ArrowRight")
    assert videos.evaluate_all(TIMES)[0] - query == pytest.approx(1 / 25, abs=0.003)

    samples = videos.evaluate_all(SAMPLE_PLAYBACK)
    gaps = sorted(abs(reference - 2 - 1.25 * query) for query, reference in samples)
    assert gaps[len(gaps) // 2] < 0.3 and samples[-1][0] > 2.5
    expect(page.locator(".play")).to_have_text("Play")
    assert all(address.startswith((url, "data:", "blob:")) for address in requests)


def test_files_whose_clocks_start_late_show_the_same_frame(page, media, tmp_path):
    film = media / "videos/film.mp4"
    encode_file(shifted(film, tmp_path / "late.mp4", 3), tmp_path / "late.mp4.cdva")
    with serving(tmp_path) as client:
        choose(page, str(client.base_url), shifted(film, tmp_path / "cut.mp4", 1.2))
        page.get_by_role("slider").fill("75")
        expect(page.locator(".frame video")).to_have_count(2)
        frames = read_frames(film)
        for video in page.locator(".frame video").all():
            shown = decoded(video.evaluate(ON_SHOW))
            assert min(range(len(frames)), key=lambda number: rms(frames[number], shown)) in (74, 75, 76)


def test_a_reversed_segment_runs_backwards_in_the_reference(page, url, media):
    def reversed_answer(route):
        answer = route.fetch(post_data=(media / "clip.mp4").read_bytes()).json()
        answer["matches"][0]["segments"][0] |= {"reversed": True, "reference_start": 2, "reference_end": 6}
        route.fulfill(json=answer)

    page.route("**/api/match?*", reversed_answer)
    choose(page, url, media / "clip.mp4")
    page.get_by_role("slider").fill("20")
    expect(page.locator(".frame video")).to_have_count(2)
    assert page.locator(".frame video").evaluate_all(TIMES)[1] == pytest.approx(5, abs=0.15)


def test_a_video_that_does_not_load_shows_the_true_cause_and_can_be_tried_again(page, url, media, tmp_path):
    choose(page, url, write_video(tmp_path / "clip.mpg", read_frames(media / "clip.mp4"), codec="mpeg2video"))
    held = []
    page.route("**/api/source?*", lambda route: held.append(route))
    with page.expect_request("**/api/source?*"):
        page.get_by_role("button", name="Play").click()
    expect(page.locator(".player-status")).to_have_text("Loading the videos…")

    refusal = {"status": 404, "json": {"error": "its source is out of reach"}}
    page.route("**/api/source?*", lambda route: route.fulfill(**refusal))
    for route in held:
        route.fulfill(**refusal)
    expect(page.locator(".player-status .notice span")).to_have_text(
        [
            "This browser cannot play the query.",
            "The reference could not be loaded: its source is out of reach.",
        ]
    )
    expect(page.get_by_role("button", name="Play")).to_be_disabled()

    page.unroute_all()
    page.get_by_role("button", name="Retry").click()
    expect(page.locator(".frame video")).to_have_count(1)
    expect(page.locator(".frame image")).to_have_count(1)
    expect(page.get_by_role("button", name="Play")).to_be_enabled()


def test_every_dropped_file_is_searched_once_and_bad_ones_are_explained(page, url, media):
    sent = uploads_of(page)
    page.goto(url)
    drop(
        page,
        media / "still.png",
        ("<b>.txt", b"words"),
        ("large.mp4", bytes(MIB + 1)),
        media / "clip.mp4.cdva",
    )
    page.get_by_label("Also show the nearest").check()
    expect(page.locator(".query > summary .finding")).to_have_text(["1 match", "1 match"])
    expect(page.locator(".transfer > .notice")).to_contain_text(
        ["<b>.txt: not a video or an image", "limit of 1 MiB"]
    )
    expect(page.locator(".match > summary .name")).to_contain_text(["film.mp4", "other.mp4"])
    page.locator(".match > summary").last.click()
    expect(page.locator(".verdict")).to_contain_text(["The most alike frame is at 0:04.0.", "Not a copy."])
    page.get_by_label("Also show the nearest").uncheck()
    expect(page.locator(".match")).to_have_count(1)
    assert len(sent) == 3


def test_a_search_can_be_cancelled_and_tried_again(page, url, media):
    page.route("**/api/match?*", lambda route: None)
    with page.expect_request("**/api/match?*"):
        choose(page, url, media / "clip.mp4.cdva")
    with page.expect_event("requestfailed"):
        page.get_by_role("button", name="Cancel").click()
    page.unroute_all()
    page.get_by_role("button", name="Retry").click()
    expect(page.locator(".finding")).to_have_text("1 match")


def test_on_a_phone_both_videos_and_their_controls_fit_at_once(page, url, media):
    page.set_viewport_size({"width": 375, "height": 600})
    choose(page, url, media / "clip.mp4")
    page.get_by_label("Next frame").click()
    expect(page.locator(".frame video")).to_have_count(2)
    stage = page.locator(".stage").bounding_box()
    assert (
        stage["height"] < 600 and page.locator(".matrix").bounding_box()["y"] > stage["y"] + stage["height"]
    )
    for control in page.locator(".body button:visible").all():
        assert control.bounding_box()["height"] >= 44
    assert not overflows(page)


def test_a_file_dropped_before_the_token_is_kept_and_so_is_the_token(page, db, media):
    for name in AWKWARD_NAMES:
        shutil.copy(db / "film.mp4.cdva", db / f"{name}.cdva")
    (db / "film.mp4.cdva").unlink()
    page.set_viewport_size({"width": 360, "height": 740})
    sent = uploads_of(page)
    with serving(db, token=TOKEN) as client:
        page.goto(str(client.base_url))
        drop(page, (AWKWARD_NAMES[0], (media / "clip.mp4.cdva").read_bytes()))
        for token, words in (("wrong", "That is not the server's token."), (TOKEN, "6 videos")):
            page.get_by_label("token").fill(token)
            page.keyboard.press("Enter")
            expect(page.get_by_text(words)).to_be_visible()
        expect(page.locator(".query > summary")).to_have_text(f"matched{AWKWARD_NAMES[0]}5 matches")
        shown = page.locator(".match > summary .name").all_text_contents()
        assert sorted(shown) == sorted(f"{name}.cdva" for name in SHOWN_NAMES)
        assert len(sent) == 1 and not page.locator("img").count() and not overflows(page)

        with page.expect_popup():
            page.get_by_role("link", name="API").click()
        expect(page.locator(".match")).to_have_count(5)
        page.reload()
        expect(page.locator("#size")).to_have_text("6 videos")
        page.goto("about:blank")
