"""A small library, a server for it, and a browser. As a plugin with helpers: PYTEST_DONT_REWRITE."""

import base64
import os
import shutil
import threading
import time
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from urllib.parse import quote

import cv2
import httpx
import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from cdva import encode_file
from cdva.library.dedup.results import Group, Member
from cdva.matching import Match
from cdva.web.report import write_report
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
_DROP = """files => {
  const dataTransfer = new DataTransfer();
  for (const [name, text] of files) {
    dataTransfer.items.add(new File([Uint8Array.from(atob(text), letter => letter.charCodeAt(0))], name));
  }
  document.dispatchEvent(new DragEvent("drop", { dataTransfer }));
}"""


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


def member(name, state="verified", **facts):
    """A file of a group, out of the report's reach unless `facts` name a real video."""
    known = {"video": f"/videos/{name}", "in_reach": True, "size": 1_000_000, "duration": 8.0}
    return Member(name, state=state, **known | {"width": 320, "height": 180} | facts)


def group_of(best, *copies):
    matches = tuple(Match(copy.name, best.name, 1, True, "duplicate") for copy in copies)
    return Group((best, *copies), "the largest picture", matches, sum(copy.size for copy in copies))


def eventually(condition):
    """Wait for another thread or process, however busy the machine is."""
    for _ in range(3000):
        if condition():
            return
        time.sleep(0.05)
    pytest.fail("it never happened")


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


@pytest.fixture
def show(page, tmp_path):
    """Write a report, and open it."""
    numbers = count()

    def show(*arguments, **options):
        write_report(path := tmp_path / f"report{next(numbers)}.html", *arguments, **options)
        page.goto(path.as_uri())
        return path

    return show


def decoded(address):
    data = np.frombuffer(base64.b64decode(address.partition(",")[2]), np.uint8)
    return cv2.imdecode(data, cv2.IMREAD_COLOR_RGB)


def pictures(page, selector=".frame image"):
    return [
        decoded(image.get_attribute("href") or image.get_attribute("src"))
        for image in page.locator(selector).all()
    ]


def drop(page, *files):
    """Drop files, each a path or a name with bytes, on the page."""
    files = [(file.name, file.read_bytes()) if isinstance(file, Path) else file for file in files]
    page.evaluate(_DROP, [[name, base64.b64encode(data).decode()] for name, data in files])
