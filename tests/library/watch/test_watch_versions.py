"""A play log of adverts that come in several versions."""

import csv
import json
import shutil
from datetime import datetime
from pathlib import Path

import cv2
import numpy as np
import pytest
from support.editing import pasted
from support.footage import scene, write_video
from support.sounds import tune, write_talkie

from cdva.encoder import encode_file
from cdva.library import Library
from cdva.library.watch import WatchOptions, watch

START = "2027-03-01T23:59:50+01:00"
AIRED = [("long", 2, 8), ("=price 249", 8, 12), ("short", 14, 18), ("french", 18, 23)]


def priced(pictures, price):
    return [cv2.putText(p.copy(), f"ONLY {price}", (20, 160), 0, 0.5, (255, 255, 0), 1) for p in pictures]


def with_logo(picture):
    return cv2.rectangle(picture.copy(), (280, 10), (310, 30), (255, 255, 255), -1)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("versions")
    (folder / "adverts").mkdir()
    a, b, c, filler, offer, talk = (scene(seed, n) for seed, n in enumerate([2, 2, 2, 2, 4, 5], 21))
    adverts = {
        "long": (a + b + c, tune(1, 6)),
        "short": (a + c, tune(2, 4)),
        "price 199": (priced(offer, 199), tune(3, 4)),
        "=price 249": (priced(offer, 249), tune(3, 4)),
        "english": (talk, tune(4, 5)),
        "french": (talk, tune(5, 5)),
    }
    for name, advert in adverts.items():
        write_talkie(folder / "adverts" / f"{name}.mp4", *advert)
    order = None, "long", "=price 249", None, "short", "french", None
    pictures, sounds = zip(*(adverts.get(name, (filler, tune(6, 2))) for name in order), strict=True)
    write_talkie(
        folder / "air.mkv", [with_logo(p) for part in pictures for p in part], np.concatenate(sounds)
    )
    return folder


def aired(records):
    return [
        (Path(r["reference_video"]).stem, float(r["stream_start"]), float(r["stream_end"])) for r in records
    ]


def near(expected):
    return [
        (name, pytest.approx(start, abs=0.4), pytest.approx(end, abs=0.4)) for name, start, end in expected
    ]


def end_records(source, library, **options):
    events = watch(source, library, WatchOptions(timeout=0.01, **options))
    return [event.as_json() for event in events if event.kind == "end"]


def test_the_command_logs_each_slot_once_with_the_broadcasts_times(folder, run):
    options = "--json", "--csv", "log.csv", "--start-time", START, "--timeout", 0.01
    result = run("cdva", "watch", "air.mkv", "adverts", *options, cwd=folder)
    assert (result.returncode, result.stderr) == (0, "")
    events = [json.loads(line) for line in result.stdout.splitlines()]
    ends = [event for event in events if event["event"] == "end"]
    assert aired(ends) == near(AIRED) and len(events) == 8
    losers = [[Path(other["reference_video"]).stem for other in end["alternatives"]] for end in ends]
    assert losers == [["short"], ["price 199"], ["long"], ["english"]]
    assert not any(end["ambiguous"] for end in ends) and min(end["coverage"] for end in ends) > 0.9
    assert ends[2]["clock_start"].startswith("2027-03-02T00:00:0") and ends[2]["clock_start"].endswith(
        "+01:00"
    )
    with open(folder / "log.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    assert aired(rows) == aired(ends) and [row["clock_end"] for row in rows] == [e["clock_end"] for e in ends]
    assert len(list((folder / "adverts").iterdir())) == 6


def test_a_recordings_descriptor_gives_the_same_slots(folder):
    encode_file(folder / "air.mkv", folder / "air.cdva")
    ends = end_records(folder / "air.cdva", folder / "adverts", start_time=datetime.fromisoformat(START))
    found, offer = aired(ends), ends[1]
    assert found[::2] + found[3:] == near(AIRED[::2] + AIRED[3:])
    # Its tiny pictures may not show the price, but then it does not claim to know.
    assert found[1] == near(AIRED)[1] or offer["ambiguous"]
    assert offer["clock_start"].startswith("2027-03-01T23:59:5")


def test_copies_cannot_be_told_apart_and_the_recording_is_no_rival(folder, tmp_path):
    for name in "a.mp4", "b.mp4":
        shutil.copy(folder / "adverts" / "english.mp4", tmp_path / name)
    recording = write_video(tmp_path / "air.mp4", scene(24, 2) + scene(26, 5))
    (end,) = end_records(recording, tmp_path)
    assert end["ambiguous"] and [other["tied"] for other in end["alternatives"]] == [True]
    assert {Path(one["reference_video"]).stem for one in (end, *end["alternatives"])} == {"a", "b"}


def test_two_videos_on_the_screen_at_once_both_air(folder, tmp_path):
    shots = scene(21, 2) + scene(22, 2) + scene(23, 1)
    pictures = [pasted(p, ground, 160, 0, (160, 90)) for p, ground in zip(scene(26, 5), shots, strict=True)]
    ends = end_records(write_video(tmp_path / "air.mp4", pictures), Library(folder / "adverts"))
    assert {name.replace("french", "english") for name, *_ in aired(ends)} == {"long", "english"}
    assert len(ends) == 2


def test_matching_a_recording_gives_the_same_log(folder, run):
    options = "--airings", "--json", "--csv", "match.csv", "--start-time", START
    result = run("cdva-match", "air.mkv", "adverts", *options, cwd=folder)
    ends = [json.loads(line) for line in result.stdout.splitlines()]
    assert result.returncode == 0 and aired(ends) == near(AIRED)
    with open(folder / "match.csv", newline="") as file:
        assert aired(csv.DictReader(file)) == aired(ends)
