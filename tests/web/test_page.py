import shutil

import pytest
from playwright.sync_api import expect
from support.footage import read_frames, write_video
from support.web_fixtures import AWKWARD_NAMES, SHOWN_NAMES, TOKEN, overflows, serving

from cdva.web.server.limits import MIB, Limits

pytest_plugins = ["support.web_fixtures"]

DROP = """([name, bytes]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
  document.dispatchEvent(new DragEvent("drop", { dataTransfer }));
}"""
TIMES = "videos => videos.map(video => video.currentTime)"
SAMPLE_PLAYBACK = """videos => new Promise(resolve => {
  const samples = [];
  const sample = () => videos[0].seeking || samples.push(videos.map(video => video.currentTime));
  videos[0].addEventListener("timeupdate", sample);
  videos[0].addEventListener("pause", () => resolve(samples));
  document.querySelector(".play").click();
})"""


@pytest.fixture(scope="module")
def url(media):
    with serving(media / "db", Limits(MIB, workers=1), sources=media / "videos", read_only=True) as client:
        yield str(client.base_url)


def choose(page, url, file):
    page.goto(url)
    expect(page.locator("#library")).to_have_text("2 descriptors in the library")
    page.set_input_files("#file", file)


def test_a_clip_is_found_and_plays_in_step_with_its_source(page, url, media):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    choose(page, url, media / "clip.mp4")
    expect(page.locator("#status")).to_have_text("1 match for clip.mp4")
    expect(page.locator("summary .name")).to_have_text("film.mp4.cdva")
    expect(page.locator("tr.chosen")).to_contain_text("mirrored")
    expect(page.locator(".frame image")).to_have_count(2)
    expect(page.locator(".plot line")).to_have_count(1)

    page.get_by_role("slider").fill("0.25")
    videos = page.locator(".frame video")
    expect(videos).to_have_count(2)
    query, reference = videos.evaluate_all(TIMES)
    assert query == pytest.approx(0.8, abs=0.3) and reference == pytest.approx(2 + 1.25 * query, abs=0.2)

    samples = videos.evaluate_all(SAMPLE_PLAYBACK)
    gaps = sorted(abs(reference - 2 - 1.25 * query) for query, reference in samples)
    assert gaps[len(gaps) // 2] < 0.3 and samples[-1][0] > 2.5
    expect(page.locator(".play")).to_have_text("Play side by side")
    assert all(address.startswith((url, "data:", "blob:")) for address in requests)


def test_a_clip_that_the_browser_cannot_play_keeps_its_still(page, url, media, tmp_path):
    choose(page, url, write_video(tmp_path / "clip.mpg", read_frames(media / "clip.mp4"), codec="mpeg2video"))
    page.get_by_role("button", name="Play side by side").click()
    expect(page.locator(".body .controls")).to_contain_text("This browser cannot play the query.")
    expect(page.locator(".frame video")).to_have_count(1)
    expect(page.locator(".frame image")).to_have_count(1)


def test_the_videos_nearest_an_image_are_shown_on_request(page, url, media):
    choose(page, url, media / "still.png")
    page.get_by_label("Also show the nearest").check()
    expect(page.locator("summary .name")).to_have_text(["film.mp4.cdva", "other.mp4.cdva"])
    expect(page.locator(".frame image")).to_have_count(2)
    page.locator("summary").last.click()
    expect(page.locator(".verdict").last).to_contain_text("Not a copy.")


def test_a_bad_file_and_a_large_one_are_explained(page, url):
    for data, words in ((b"words", "<b>.txt: not a video or an image"), (bytes(MIB + 1), "limit of 1 MiB")):
        choose(page, url, {"name": "<b>.txt", "mimeType": "text/plain", "buffer": data})
        expect(page.locator("#status.notice")).to_contain_text(words)


def test_with_a_token_a_dropped_descriptor_is_matched_and_names_stay_text(page, db, media):
    for name in AWKWARD_NAMES:
        shutil.copy(db / "film.mp4.cdva", db / f"{name}.cdva")
    (db / "film.mp4.cdva").unlink()
    page.set_viewport_size({"width": 360, "height": 740})
    with serving(db, token=TOKEN, sources=media / "videos") as client:
        page.goto(str(client.base_url))
        for token, words in (("wrong", "That is not the server's token."), (TOKEN, "6 descriptors")):
            page.get_by_label("token").fill(token)
            page.keyboard.press("Enter")
            expect(page.locator("body")).to_contain_text(words)
        page.evaluate(DROP, [AWKWARD_NAMES[0], list((media / "clip.mp4.cdva").read_bytes())])
        expect(page.locator("#status")).to_have_text(f"5 matches for {AWKWARD_NAMES[0]}")
        shown = page.locator("summary .name").all_text_contents()
        assert sorted(shown) == sorted(f"{name}.cdva" for name in SHOWN_NAMES)
        page.get_by_role("button", name="Play the reference").click()
        expect(page.locator(".frame video")).to_have_count(1)
        assert not page.locator("img").count() and not overflows(page)
        page.goto("about:blank")
