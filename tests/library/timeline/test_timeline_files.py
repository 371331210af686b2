"""Timelines, read back by OpenTimelineIO and rendered."""

import math
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import cv2
import numpy as np
import opentimelineio as otio
import pytest
from support.edits import rough, save, shot

from cdva.errors import CdvaError
from cdva.library.exact import make_exact
from cdva.library.timeline import write_timeline

FILM, NTSC = Fraction(24000, 1001), Fraction(30000, 1001)
TIMECODES = {FILM: "01:00:00:00", 25: "09:59:58:10", NTSC: "00:00:58;20"}
# The source or None, the seconds into it, the speed, and the query's frames.
EDIT = [
    ("a", 1, 1, 40),
    (None, 0, 1, 20),
    ("b", 4, -1, 35),
    ("a", 4.5, 0, 25),
    ("b", 0.5, 2, 30),
    ("a", 3, 0.5, 40),
]


def read(path, rate):
    return otio.adapters.read_from_file(str(path), **({"rate": float(rate)} if path.suffix == ".edl" else {}))


def rendered(timeline, rate, source_rates):
    """Return the source's name and frame for each of the timeline's frames."""
    frames = []
    for item in timeline.tracks[0]:
        count = round(item.duration().to_seconds() * rate)
        if isinstance(item, otio.schema.Gap):
            frames += [(None, 0)] * count
            continue
        name, start = Path(item.media_reference.target_url).stem, item.source_range.start_time
        own = float(source_rates[name])
        if whole := item.media_reference.available_range:
            assert whole.start_time == otio.opentime.from_timecode(TIMECODES[source_rates[name]], own)
            first = (start - whole.start_time).to_seconds()
        else:
            *clock, frame = TIMECODES[source_rates[name]].replace(";", ":").split(":")
            origin = otio.opentime.from_timecode(
                ":".join(clock) + (";" if rate == NTSC else ":") + "00", start.rate
            )
            first = (start - origin).to_seconds() - int(frame) * round(rate) // round(own) / rate
        speed = item.effects[0].time_scalar if item.effects else 1
        frames += [(name, math.floor((first + speed * n / rate) * own + 0.002)) for n in range(count)]
    return frames


@pytest.mark.parametrize(
    ("rate", "first", "second"),
    [(FILM, FILM, FILM), (25, 25, 25), (NTSC, NTSC, NTSC), (25, FILM, NTSC), (NTSC, 25, FILM)],
    ids=["23.976", "25", "drop-frame", "mixed in 25", "mixed in drop-frame"],
)
def test_a_rendered_timeline_shows_the_query(tmp_path, rate, first, second):
    rates = {"a": first, "b": second}
    films = {"a": shot(1, 6, first), "b": shot(2, 6, second), None: shot(9)}
    paths = {n: save(tmp_path / f"{n}.mov", films[n], own, TIMECODES[own]) for n, own in rates.items()}
    truth, pictures, spans = [], [], {"a": [], "b": []}
    for name, seconds, speed, count in EDIT:
        own, start = rates.get(name, 25), len(truth) / float(rate)
        numbers = [round(seconds * own) + math.floor(Fraction(speed) * n * own / rate) for n in range(count)]
        truth += [(name, number if name else 0) for number in numbers]
        pictures += [films[name][number] for number in numbers]
        if name:
            length = count / float(rate) - 0.2
            spans[name].append(
                (start + 0.1, start + 0.1 + length, seconds + 0.3, seconds + 0.3 + speed * length)
            )
    query = save(tmp_path / "query.mov", pictures, rate, TIMECODES[rate])
    matches = make_exact(rough(query, paths[name], *spans[name]) for name in "ab")

    write_timeline(tmp_path / "cut.otio", matches)
    timeline = read(tmp_path / "cut.otio", rate)
    assert rendered(timeline, rate, rates) == truth
    assert timeline.global_start_time == otio.opentime.from_timecode(TIMECODES[rate], float(rate))

    write_timeline(tmp_path / "cut.edl", matches)
    names, numbers = zip(*rendered(read(tmp_path / "cut.edl", rate), rate, rates), strict=True)
    assert list(names) == [name for name, _ in truth]
    assert np.abs(np.array(numbers) - [number for _, number in truth]).max() <= (first != rate)
    text = (tmp_path / "cut.edl").read_text()
    assert ("FCM: DROP FRAME" in text) == (rate == NTSC) and f" {TIMECODES[rate]} " in text


@pytest.mark.parametrize("name", ["cut.otio", "cut.edl"])
def test_a_dissolve(tmp_path, name):
    shares = np.clip((np.arange(100) - 39.5) / 20, 0, 1)
    pictures = [cv2.addWeighted(a, 1 - s, b, s, 0) for a, b, s in zip(shot(1), shot(2), shares, strict=False)]
    query, a, b = (
        save(tmp_path / f"{n}.mp4", p) for n, p in zip("qab", (pictures, shot(1), shot(2)), strict=True)
    )
    write_timeline(
        tmp_path / name, make_exact([rough(query, a, (0, 1.8, 0, 1.8)), rough(query, b, (2.3, 4, 2.3, 4))])
    )
    first, dissolve, second = track = read(tmp_path / name, 25).tracks[0]
    assert first.duration().value - dissolve.in_offset.value == pytest.approx(40, abs=2)
    assert dissolve.duration().value == pytest.approx(20, abs=2) and track.duration().value == 100
    assert second.source_range.start_time == first.duration() and second.media_reference.target_url.endswith(
        "b.mp4"
    )


@pytest.mark.parametrize("name", ["cut.otio", "cut.edl"])
def test_sources_out_of_reach_and_with_odd_names(tmp_path, name):
    names = "/away/take 1 of 20.mov", "/away/take 1 of 21\n002 \udcff.mov"
    matches = [rough("query", source, (n, n + 1, 2, 3)) for n, source in enumerate(names)]
    write_timeline(tmp_path / name, [replace(match, reference_in_reach=False) for match in matches])
    clips = list(read(tmp_path / name, 25).find_clips())
    assert [(clip.source_range.start_time.value, clip.duration().value) for clip in clips] == [(50, 25)] * 2
    assert clips[0].name == "take 1 of 20.mov"
    if name == "cut.edl":
        assert len({clip.metadata["cmx_3600"]["reel"] for clip in clips}) == 2


def test_no_other_file_is_overwritten(tmp_path):
    (tmp_path / "film.edl").write_bytes(b"\0\0\0 ftyp")
    for name, cause in ("film.edl", "will not be overwritten"), ("film.xml", r"\.otio or \.edl"):
        with pytest.raises(CdvaError, match=cause):
            write_timeline(tmp_path / name, [])
