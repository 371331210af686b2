"""No batch gives a video another's descriptor, or replaces one by less."""

import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import av
import cv2
import pytest
from support.footage import scene, texture, write_video

from cdva import Batch, Library, Settings, read
from cdva.library.sources import source_path

BATCH = Batch(workers=1)
RELEASED = Path(__file__).with_name("released")


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def picture(path, seed=0):
    """An uncompressed still, so that its bytes can be changed between the fingerprint's samples."""
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_bytes(cv2.imencode(".bmp", texture(seed, 640, 480))[1].tobytes())
    return Path(path)


def overwrite_unsampled(path, data=bytes(100_000)):
    """Change bytes that no fingerprint reads, and put the file's time back. Return the bytes that were."""
    before = os.stat(path)
    with open(path, "r+b") as file:
        old = os.pread(file.fileno(), len(data), 20_000)
        os.pwrite(file.fileno(), data, 20_000)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    return old


def counts(summary):
    return len(summary.encoded), len(summary.current), len(summary.reused), len(summary.failures)


def when_under_way(action):
    """Return a progress callback that acts once, while the file is being encoded."""
    waiting = [action]
    return lambda done, total: waiting and waiting.pop()()


@pytest.mark.parametrize("record_is_lost", [False, True])
def test_a_corrupt_copy_inherits_nothing(record_is_lost):
    BATCH.encode([picture("a.bmp")], "db")
    if record_is_lost:
        shutil.rmtree("db/.cdva-state")
    overwrite_unsampled(shutil.copy2("a.bmp", "corrupt.bmp"))
    assert counts(BATCH.encode(["corrupt.bmp"], "db")) == (1, 0, 0, 0)
    assert read("db/corrupt.bmp.cdva").segments != read("db/a.bmp.cdva").segments


def test_a_corrupt_namesake_does_not_keep_a_descriptor_that_was_named():
    original = picture("d1/a.bmp")
    shutil.copytree("d1", "d2")
    overwrite_unsampled("d2/a.bmp")
    BATCH.encode([original], "a.cdva")
    assert counts(BATCH.encode(["d2/a.bmp"], "a.cdva")) == (1, 0, 0, 0)
    assert source_path("a.cdva") == Path("d2/a.bmp").absolute()


@pytest.mark.parametrize("first", ["stays", "is deleted", "differs only between the samples"])
def test_another_folders_video_of_the_same_name_is_refused(first):
    BATCH.encode([picture("d1/0001.bmp", 1)], "db")
    before = Path("db/0001.bmp.cdva").read_bytes()
    second = picture("d2/0001.bmp", 1 if "samples" in first else 2)
    overwrite_unsampled(second)
    if first == "is deleted":
        shutil.rmtree("d1")
    [(_, message)] = BATCH.encode([second], "db").failures
    assert f"describes another video, {Path('d1/0001.bmp').absolute()}; encode into a subfolder" in message
    assert Path("db/0001.bmp.cdva").read_bytes() == before
    forced = Batch(workers=1, force=True).encode([second], "db")
    assert bool(forced.encoded) == (first == "is deleted")


def test_a_new_video_may_take_the_name_of_one_that_has_moved_on():
    BATCH.encode([picture("d1/a.bmp", 1)], "db")
    before = read("db/a.bmp.cdva").segments
    os.rename("d1", "d2")
    os.rename("d2/a.bmp", "d2/b.bmp")
    picture("d2/a.bmp", 2)
    assert counts(BATCH.encode(["d2"], "db")) == (1, 0, 1, 0)
    assert read("db/b.bmp.cdva").segments == before != read("db/a.bmp.cdva").segments


@pytest.mark.parametrize("name", ["film.mkv", "film.ts"])
def test_a_whole_descriptor_is_not_replaced_by_a_stump(name):
    film = write_video(Path(name), scene(0, 4, 10, (160, 96)), 10, options={"bf": "0"})
    BATCH.encode([film], "db")
    # Between two frames, so that nothing in a transport stream says that it was cut.
    with av.open(film) as container:
        os.truncate(film, list(container.demux())[30].pos)
    [(_, message)] = BATCH.encode([film], "db").failures
    assert "cut short" in message and "--force" in message
    assert read(f"db/{name}.cdva").duration == 4
    assert counts(Batch(workers=1, force=True).encode([film], "db")) == (1, 0, 0, 0)
    assert read(f"db/{name}.cdva").trailer.spans_ms[-1][1] < 4000


def test_a_video_that_was_exported_again_shorter_is_encoded_again():
    for seconds in 2, 1:
        film = write_video(Path("film.mp4"), scene(0, seconds, 10, (160, 96)), 10)
        assert counts(BATCH.encode([film], "db")) == (1, 0, 0, 0)


def test_two_batches_with_other_settings_leave_the_descriptor_that_is_on_record():
    source, finer = picture("a.bmp"), Batch(Settings(operating_point=64), workers=1)
    rival = []
    summary = Batch(
        workers=1, progress=when_under_way(lambda: rival.append(finer.encode([source], "db")))
    ).encode([source], "db")
    assert counts(summary) == counts(rival[0]) == (1, 0, 0, 0)
    assert read("db/a.bmp.cdva").header.operating_point == 16
    assert counts(BATCH.encode([source], "db")) == (0, 1, 0, 0)
    assert sorted(os.listdir("db")) == [".cdva-state", "a.bmp.cdva"]


def test_of_two_batches_with_other_sources_the_later_is_refused():
    slow, quick = picture("d1/a.bmp", 1), picture("d2/a.bmp", 2)
    summary = Batch(workers=1, progress=when_under_way(lambda: BATCH.encode([quick], "db"))).encode(
        [slow], "db"
    )
    assert counts(summary) == (0, 0, 0, 1)
    assert source_path("db/a.bmp.cdva") == quick.absolute()


def test_a_batch_that_is_interrupted_does_not_harm_another():
    source = picture("a.bmp")

    def interrupt():
        raise KeyboardInterrupt

    def run_rival():
        with pytest.raises(KeyboardInterrupt):
            Batch(workers=1, progress=when_under_way(interrupt)).encode([source], "db")

    assert counts(Batch(workers=1, progress=when_under_way(run_rival)).encode([source], "db")) == (1, 0, 0, 0)


def test_a_download_that_fills_its_holes_meanwhile_is_encoded_again():
    source = picture("a.bmp")
    missing = overwrite_unsampled(source)
    Batch(workers=1, progress=when_under_way(lambda: overwrite_unsampled(source, missing))).encode(
        [source], "db"
    )
    holed = read("db/a.bmp.cdva")
    assert counts(BATCH.encode([source], "db")) == (1, 0, 0, 0)
    assert read("db/a.bmp.cdva").segments != holed.segments


def test_a_descriptor_whose_start_was_zeroed_is_replaced():
    BATCH.encode([picture("a.bmp")], "db")
    whole = Path("db/a.bmp.cdva").read_bytes()
    Path("db/a.bmp.cdva").write_bytes(bytes(1024) + whole[1024:])
    assert counts(BATCH.encode(["a.bmp"], "db")) == (1, 0, 0, 0)
    assert Path("db/a.bmp.cdva").read_bytes() == whole


@pytest.mark.parametrize(
    "name", [".a.bmp", "a" * 248 + ".bmp", "猫" * 83 + ".bmp"], ids=["hidden", "long", "wide"]
)
def test_any_legal_name_gives_a_descriptor_that_is_searched(name):
    assert counts(BATCH.encode([picture(name)], "db")) == (1, 0, 0, 0)
    [found] = Library("db").search(name)
    assert source_path(found.reference) == Path(name).absolute()


def test_another_machines_device_numbers_change_nothing():
    BATCH.encode([picture("in/a.bmp")], "db")
    with closing(sqlite3.connect("db/.cdva-state/sources.sqlite")) as record, record:
        size, modified, changed, _, inode = (
            record.execute("SELECT source_stamp FROM entries").fetchone()[0].split()
        )
        record.execute("UPDATE entries SET source_stamp = ?", [f"{size} {modified} {changed} 12345 {inode}"])
    os.rename("in/a.bmp", "in/b.bmp")
    assert counts(BATCH.encode(["in/b.bmp"], "db")) == (0, 0, 1, 0)
    assert [path.name for path in Path("db").glob("*.cdva")] == ["b.bmp.cdva"]


@pytest.fixture
def released():
    """A library of version 0.1.0, whose video is in videos/."""
    os.makedirs("db/.cdva-state")
    os.mkdir("videos")
    video = Path(shutil.copy(RELEASED / "clip.mp4", "videos")).absolute()
    shutil.copy(RELEASED / "clip.mp4.cdva", "db")
    with (
        closing(sqlite3.connect(shutil.copy(RELEASED / "sources.sqlite", "db/.cdva-state"))) as record,
        record,
    ):
        status = video.stat()
        stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_dev} {status.st_ino}"
        record.execute("UPDATE entries SET source = ?, source_stamp = ?", [bytes(video), stamp])
    return video


def test_the_released_record_opens_and_outlives_its_upgrade(released):
    assert source_path("db/clip.mp4.cdva") == released
    BATCH.encode([picture("new.bmp")], "db")
    assert source_path("db/clip.mp4.cdva") == released
    assert source_path("db/new.bmp.cdva") == Path("new.bmp").absolute()


@pytest.mark.parametrize("name", ["clip.mp4", "renamed.mp4"])
def test_a_released_descriptor_is_encoded_again_once(released, name):
    video = released.rename(released.with_name(name))
    assert [counts(BATCH.encode([video], "db")) for _ in range(2)] == [(1, 0, 0, 0), (0, 1, 0, 0)]
    [descriptor] = Path("db").glob("*.cdva")
    assert read(descriptor).trailer.source.facts.codec == "h264"


def test_a_released_descriptor_stays_if_its_video_is_damaged_by_now(released):
    data = released.read_bytes()
    released.write_bytes(data[:7000] + bytes(2500) + data[9500:])
    assert counts(BATCH.encode([released], "db")) == (0, 0, 0, 1)
    assert Path("db/clip.mp4.cdva").read_bytes() == (RELEASED / "clip.mp4.cdva").read_bytes()
