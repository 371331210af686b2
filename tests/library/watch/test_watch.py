import io
import json
import re
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

import av
import pytest
from library.watch.test_watch_feed import serving
from support.footage import scene, write_video

from cdva.codec import read, recover
from cdva.encoder import encode_file
from cdva.errors import CdvaError, VideoError
from cdva.library import Library
from cdva.library.watch.watcher import WatchOptions, watch

WRAP = 2**33 / 90_000


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("watch")


@pytest.fixture(scope="module")
def piece(folder):
    """Return MPEG-TS bytes of a scene, from `start` to `end` seconds into it, on a clock from `clock`."""

    def piece(seed, end, start=0, clock=0.0, size=(320, 180)):
        path = folder / f"{seed}-{start}-{end}-{clock}-{size[0]}.ts"
        if not path.exists():
            pictures = scene(seed, end, size=size)[start * 25 :]
            write_video(path, pictures, times=[clock + n / 25 for n in range(len(pictures))])
        return path.read_bytes()

    return piece


@pytest.fixture(scope="module")
def db(folder, piece):
    for name, seed, seconds in ("advert", 1, 6), ("film", 2, 16):
        encode_file(io.BytesIO(piece(seed, seconds)), folder / "db" / f"{name}.cdva")
    return folder / "db"


def airings(events):
    return [
        (Path(event.airing.reference).stem, event.airing.start.seconds, event.airing.end.seconds)
        for event in events
        if event.kind == "end"
    ]


def near(*expected):
    return [
        (name, pytest.approx(start, abs=0.5), pytest.approx(end, abs=0.5)) for name, start, end in expected
    ]


@contextmanager
def watching(db, data, *options):
    """Start the command on a pipe that stays open, and yield it with its first event."""
    command = [Path(sys.executable).with_name("cdva"), "watch", "-", db, "--json", *options]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, **pipes) as process:
        rescue = threading.Timer(180, process.kill)
        rescue.start()
        try:
            process.stdin.write(data)
            process.stdin.flush()
            yield process, json.loads(process.stdout.readline())
        finally:
            rescue.cancel()
            process.kill()


def test_airings_over_splices_a_wrap_and_a_change_of_size(db, piece, tmp_path):
    stream = piece(11, 3, clock=WRAP - 2) + piece(1, 6) + piece(1, 6) + piece(12, 4, size=(256, 192))
    stream += piece(2, 12, start=5, clock=500.0) + piece(11, 3)
    events = list(watch(io.BytesIO(stream), db, WatchOptions(keep=tmp_path / "kept.cdva")))
    assert airings(events) == near(("advert", 3, 9), ("advert", 9, 15), ("film", 19, 26))
    starts = [event for event in events if event.kind == "start"]
    assert [event.airing.number for event in starts] == [1, 2, 3]
    assert all(event.at.seconds - event.airing.start.seconds < 4.5 for event in starts)
    assert (events[-1].airing.reference_start, events[-1].airing.reference_end) == pytest.approx(
        (5, 12), abs=0.5
    )
    assert read(tmp_path / "kept.cdva").duration == pytest.approx(29, abs=0.2)
    assert {Path(match.reference).stem for match in Library(db).search(tmp_path / "kept.cdva")} == {
        "advert",
        "film",
    }


def test_a_video_added_meanwhile_is_recognised(db, piece, tmp_path):
    shutil.copy(db / "advert.cdva", tmp_path)
    events = []
    for event in watch(io.BytesIO(piece(1, 6) + piece(2, 16)), tmp_path):
        events.append(event)
        if event.kind == "end" and event.airing.number == 1:
            shutil.copy(db / "film.cdva", tmp_path)
    assert airings(events) == near(("advert", 0, 6), ("film", 6, 22))


def test_an_airing_goes_on_over_a_lost_connection(db, piece, tmp_path):
    events, options = [], WatchOptions(keep=tmp_path / "kept.cdva", retry_for=1)
    parts = piece(2, 5, clock=100.0), piece(2, 16, start=11, clock=111.0)
    with serving(*parts) as address, pytest.raises(VideoError, match="gave up"):
        for event in watch(f"tcp://name:secret@{address}", db, options):
            events.append(event)
    assert airings(events) == near(("film", 0, 16))
    kept = read(options.keep)
    assert kept.trailer.spans_ms == ((0, 5000), (11000, 16000))
    assert not any(5000 < keyframe.time_ms < 11000 for keyframe in kept.keyframes)
    assert b"secret" not in options.keep.read_bytes()


def test_a_leap_in_the_clock_costs_no_searches(db, tmp_path):
    pictures = scene(11, 1) + scene(1, 6)
    times = [number / 25 + 1e6 * (number >= 25) for number in range(len(pictures))]
    path = write_video(tmp_path / "leap.mkv", pictures, times=times)
    assert airings(watch(path, db, WatchOptions(timeout=0.01))) == near(("advert", 1e6 + 1, 1e6 + 7))


def test_a_programme_is_chosen_and_the_others_are_told_of(db, tmp_path, caplog):
    def add_second(container, _):
        second = container.add_stream("libx264", 25, {"preset": "veryfast"}, width=320, height=180)
        frames = (av.VideoFrame.from_ndarray(picture, "rgb24") for picture in scene(1, 3))
        container.mux([packet for frame in [*frames, None] for packet in second.encode(frame)])

    path = write_video(tmp_path / "two.mkv", scene(11, 3, size=(384, 216)), prepare=add_second)
    assert not list(watch(path, db, WatchOptions(timeout=0.01))) and "only 1 is read" in caplog.text
    assert airings(watch(path, db, WatchOptions(timeout=0.01, programme=2))) == near(("advert", 0, 3))


def test_closing_the_iterator_completes_the_kept_descriptor(db, piece, tmp_path):
    events = watch(io.BytesIO(piece(2, 16)), db, WatchOptions(keep=tmp_path / "kept.cdva"))
    recognised = next(events).at.seconds
    events.close()
    assert recognised <= read(tmp_path / "kept.cdva").duration < 16


def test_the_command_prints_both_events(db, piece, run, tmp_path):
    (tmp_path / "a.ts").write_bytes(piece(11, 3) + piece(1, 6))
    result = run("cdva", "watch", tmp_path / "a.ts", db, "--start-timecode", "09:59:58:00", "--timeout", 0.1)
    assert (result.returncode, result.stderr) == (0, "")
    start, end = result.stdout.splitlines()
    assert re.match(
        r"start #1  [-\d]{10} [:\d]{8}  stream 0:0[23]\.\d  timecode 10:00:0[01]:\d\d .*advert", start
    )
    assert re.match(r"end   #1 .* timecode 10:00:0[01]:\d\d-10:00:0[67]:\d\d .*advert.cdva .*%\)$", end)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_airing_and_the_kept_descriptor(db, piece, tmp_path, number):
    with watching(db, piece(2, 16), "--keep", tmp_path / "kept.cdva") as (process, start):
        process.send_signal(number)
        assert (process.wait(), process.stderr.read()) == (0, b"")
        end = json.loads(process.stdout.read())
    assert (start["event"], end["event"], end["airing"]) == ("start", "end", 1)
    assert datetime.fromisoformat(start["clock_start"]) <= datetime.fromisoformat(end["clock_end"])
    assert read(tmp_path / "kept.cdva").duration == pytest.approx(end["stream_end"], abs=0.5)


def test_a_killed_watch_leaves_segments_to_recover(db, piece, tmp_path):
    kept = tmp_path / "kept.cdva"
    with watching(db, piece(2, 16) * 3, "--keep", kept) as (process, _):
        while not recover(kept).segments and process.poll() is None:
            time.sleep(0.05)
    assert recover(kept).duration >= 10


def test_no_file_is_overwritten_or_left_behind(db, tmp_path):
    kept = tmp_path / "kept.cdva"
    with pytest.raises(VideoError, match="no such file"):
        next(watch(tmp_path / "missing.ts", db, WatchOptions(keep=kept)))
    assert not kept.exists()
    kept.write_text("precious")
    for path, cause in (kept, "will not be overwritten"), (db / "new.cdva", "lies in the library"):
        with pytest.raises(CdvaError, match=cause):
            next(watch(io.BytesIO(), db, WatchOptions(keep=path)))
    assert kept.read_text() == "precious"


@pytest.mark.parametrize(
    "options",
    [
        {"timeout": 0},
        {"retry_for": float("nan")},
        {"patience": 1},
        {"start_timecode": "noon"},
        {"timecode_rate": 25},
        {"start_timecode": "10:00:00;00", "timecode_rate": 25},
    ],
)
def test_impossible_options(options):
    with pytest.raises(CdvaError):
        WatchOptions(**options)


def test_swapped_arguments_show_no_password(db, run):
    result = run("cdva", "watch", db, "rtsp://name:secret@127.0.0.1/main")
    assert result.returncode == 2 and "source comes first" in result.stderr and "secret" not in result.stderr
