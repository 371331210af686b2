"""A small library, a server for it, and a browser. As a plugin with helpers: PYTEST_DONT_REWRITE."""

import os
import shutil
import threading
from contextlib import contextmanager
from types import SimpleNamespace
from urllib.parse import quote

import cv2
import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from cdva import encode_file
from cdva.web.server.limits import Limits
from cdva.web.server.run import open_server
from support.footage import scene, write_video

TOKEN = "a-token-for-the-tests"
AWKWARD_NAMES = [
    "<img src=x onerror=alert(1)><!--<script>",
    "\"double\", 'single' & $style 100% #1?a=b+c",
    "=HYPERLINK(A1)",
    "two\nlines \u202e é",
    os.fsdecode(b"caf\xe9 \xff"),
]
SHOWN_NAMES = [*AWKWARD_NAMES[:3], r"two\u000alines \u202e é", r"caf\udce9 \udcff"]
CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="session")
def media(tmp_path_factory):
    """A folder not to be changed. clip.mp4 is seconds 2 to 6 of videos/film.mp4, mirrored and sped up."""
    folder = tmp_path_factory.mktemp("media")
    (folder / "videos").mkdir(parents=True)
    film = scene(1, 2) + scene(2, 4) + scene(3, 2)
    clip = [picture[:, ::-1] for picture in scene(2, 4, rate=20)]
    for name, pictures in (("film", film), ("other", scene(4, 3))):
        encode_file(write_video(folder / f"videos/{name}.mp4", pictures), folder / f"db/{name}.mp4.cdva")
    encode_file(write_video(folder / "clip.mp4", clip), folder / "clip.mp4.cdva")
    cv2.imwrite(str(folder / "still.png"), film[100][..., ::-1])
    return folder


@pytest.fixture
def db(media, tmp_path):
    """A copy of the library that a test may change."""
    return shutil.copytree(media / "db", tmp_path / "db")


@contextmanager
def serving(db, limits=None, **options):
    """Yield an HTTP client of a server that runs in this process, on a free port of 127.0.0.1."""
    with open_server(db, limits=limits or Limits(workers=1), **options) as server:
        thread = threading.Thread(target=server.run)
        thread.start()
        try:
            with httpx.Client(base_url=server.url, timeout=300, trust_env=False) as client:
                yield client
        finally:
            server.stop()
            thread.join()


def named(route, name):
    return f"{route}?name={quote(os.fsencode(name))}"


def group_of(best, matches, unpaired=()):
    members = [best, *(match.query for match in matches), *unpaired]
    return SimpleNamespace(best=best, members=members, reason="the largest picture", matches=matches)


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("chromium is not on PATH")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=CHROMIUM_FLAGS)


@pytest.fixture
def page(browser):
    """A tab that fails the test on a script error, a dialog or a breach of the content security policy."""
    faults = []
    with browser.new_context(viewport={"width": 1200, "height": 900}) as context:
        tab = context.new_page()
        tab.set_default_timeout(60_000)
        tab.on("pageerror", lambda error: faults.append(error))
        tab.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        tab.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        yield tab
    assert not faults, faults


def overflows(page):
    return page.evaluate("document.documentElement.scrollWidth > innerWidth")
