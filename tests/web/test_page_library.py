"""The page's library and duplicates views."""

import http.client
import os
import shutil
import threading
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
from playwright.sync_api import expect
from support.web_fixtures import AWKWARD_NAMES, SHOWN_NAMES, TOKEN, drop, overflows, pictures, serving

pytest_plugins = ["support.web_fixtures"]


def test_an_empty_library_is_filled_played_and_looked_through_for_duplicates(page, media, tmp_path):
    (db := tmp_path / "db").mkdir()
    video = media / "videos/other.mp4"
    with serving(db, keep_uploads=tmp_path / "kept") as client:
        page.goto(str(client.base_url))
        expect(page.get_by_text("The library is empty.")).to_be_visible()
        drop(page, video, ("again.mp4", video.read_bytes()), media / "clip.mp4.cdva", ("bad.mp4", b"words"))
        expect(page.locator(".total")).to_contain_text("3 of 4 added · 1 not added")
        expect(page.locator(".transfer .notice")).to_contain_text("bad.mp4: not a video")
        expect(page.locator(".tile .name")).to_have_text(["again.mp4", "clip.mp4", "other.mp4"])
        expect(page.locator(".tile .badge")).to_have_text(["ready", "descriptor only", "ready"])
        expect(page.locator(".tile .length")).to_have_text(["0:03"] * 3)
        expect(page.locator(".tile image")).to_have_count(3)

        page.set_input_files("#additions", media / "clip.mp4.cdva")
        page.get_by_role("button", name="Replace").click()
        expect(page.get_by_text("replaced")).to_be_visible()

        page.locator(".tile button").first.click()
        assert page.locator("dialog video").evaluate("video => video.duration") == 3
        page.keyboard.press("Escape")

        page.get_by_role("link", name="Duplicates").click()
        page.get_by_role("button", name="Find duplicates").click()
        expect(page.locator(".members .state")).to_have_text(["best", "verified"])
        assert [picture.shape for picture in pictures(page, ".members image")] == [(180, 320, 3)] * 2
        expect(page.locator(".plan")).to_contain_text("1 file to move")
        page.goto("about:blank")
    assert sorted(os.listdir(tmp_path / "kept")) == ["again.mp4", "other.mp4"]


def test_an_addition_can_be_cancelled(page, db, media):
    with serving(db) as client:
        page.goto(f"{client.base_url}/#library")
        page.route("**/api/descriptors?*", lambda route: None)
        expect(page.locator(".tile")).to_have_count(2)
        drop(page, *[(f"{number}.png", (media / "still.png").read_bytes()) for number in range(4)])
        expect(page.locator(".transfer progress")).to_have_count(4)
        page.get_by_role("button", name="Cancel all").click()
        expect(page.locator(".transfer .badge")).to_have_text(["cancelled"] * 4)
        page.goto("about:blank")
        assert client.get("/api/health").json()["descriptors"] == 2


def test_the_list_is_paged_and_searched_and_removal_asks_first(page, db):
    for name in [*(f"reel {number:02}" for number in range(40)), *(f"odd {name}" for name in AWKWARD_NAMES)]:
        shutil.copy(db / "other.mp4.cdva", db / f"{name}.cdva")
    page.set_viewport_size({"width": 375, "height": 600})
    with serving(db) as client:
        page.goto(f"{client.base_url}/#library")
        expect(page.locator(".tile")).to_have_count(30)
        page.get_by_role("button", name="Next").click()
        expect(page.locator(".tile")).to_have_count(17)
        page.get_by_label("Find by name").fill("ODD")
        expect(page.locator("#found")).to_have_text("5 of 47")
        assert sorted(page.locator(".tile .name").all_text_contents()) == sorted(
            f"odd {name}" for name in SHOWN_NAMES
        )
        assert not page.locator("img").count() and not overflows(page)

        for box in page.locator(".tile input").all():
            box.check()
        for answer, left in (("Cancel", 47), ("Remove", 42)):
            page.get_by_role("button", name="Remove 5").click()
            page.get_by_role("dialog").get_by_role("button", name=answer).click()
            expect(page.get_by_role("dialog")).to_have_count(0)
            assert len(list(db.glob("*.cdva"))) == left
        expect(page.get_by_text("No video has such a name.")).to_be_visible()
        expect(page.locator("#size")).to_have_text("42 videos")
        page.goto("about:blank")


@contextmanager
def reverse_proxy(port, prefix):
    """Serve the server of this port under a path, with the Host that the browser sent."""

    class Handler(BaseHTTPRequestHandler):
        def forward(self):
            if not self.path.startswith(f"{prefix}/"):
                return self.send_error(404)
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
                headers = dict(self.headers) | {"X-Forwarded-For": "127.0.0.1"}
                connection.request(self.command, self.path.removeprefix(prefix), body, headers)
                answer = connection.getresponse()
                self.send_response_only(answer.status)
                for header in answer.getheaders():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(answer.read())

        do_GET = do_POST = forward

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as proxy:
        threading.Thread(target=proxy.serve_forever, args=(0.05,)).start()
        try:
            yield f"http://127.0.0.1:{proxy.server_port}{prefix}/"
        finally:
            proxy.shutdown()


def test_the_page_works_behind_a_reverse_proxy_and_a_public_name_needs_the_token(page, db, media):
    public = {"headers": {"host": "videos.example"}, "trust_env": False}
    with serving(db) as client, reverse_proxy(client.base_url.port, "/cdva") as url:
        assert httpx.get(f"{url}api/videos", **public).status_code == 403
    with (
        serving(db, token=TOKEN, sources=media / "videos") as client,
        reverse_proxy(client.base_url.port, "/cdva") as url,
    ):
        assert httpx.get(f"{url}api/videos", **public).status_code == 401
        page.goto(url)
        page.get_by_label("token").fill(TOKEN)
        page.keyboard.press("Enter")
        drop(page, media / "clip.mp4.cdva")
        page.get_by_label("Next frame").click()
        expect(page.locator(".frame video")).to_have_count(1)
        page.get_by_role("link", name="Library").click()
        expect(page.locator(".tile image")).to_have_count(2)
        page.goto("about:blank")
