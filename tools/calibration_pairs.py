"""The pairs of descriptors that the score is fitted on, each with the truth about it."""

import json
import random
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cdva.codec import read
from cdva.descriptor import MID_GREY, Descriptor, Segment, Track
from cdva.matching import PreparedVideo

UNRELATED_PAIRS = 6000
OVERLAID_PAIRS = 250


class Pair(NamedTuple):
    """`copied` is the reference's span that the query shows. `clip` keeps a clip's pairs in one fold."""

    kind: str
    clip: str
    query: PreparedVideo
    reference: PreparedVideo
    copied: tuple[float, float] | None = None


def excerpt(descriptor: Descriptor, start: float, end: float) -> PreparedVideo:
    """Return a stretch of a descriptor as a video of its own."""
    first, last = round(start * 1000), min(round(end * 1000), descriptor.trailer.duration_ms)
    tracks, true_steps = [], [np.empty(0, np.float32)]
    for track in (track for segment in descriptor.segments for track in segment.tracks):
        if (kept := (track.times_ms >= first) & (track.times_ms < last)).any():
            # The first picture is given whole and exactly; its own step is put back below.
            levels, steps = track.levels[kept], track.steps[kept]
            levels[0], steps[0] = track.pictures()[kept][0].astype(np.int16) - MID_GREY, 1
            tracks.append(Track(track.box, track.times_ms[kept] - first, steps, levels))
            true_steps.append(track.steps[kept])
    keyframes = [
        replace(k, time_ms=k.time_ms - first) for k in descriptor.keyframes if first <= k.time_ms < last
    ]
    segment = Segment(0, last - first, tuple(keyframes), 0, tuple(tracks))
    trailer = replace(descriptor.trailer, duration_ms=last - first if last - first > 1 else 0)
    video = PreparedVideo(Descriptor(descriptor.header, (segment,), trailer))
    video.pictures.steps = np.concatenate(true_steps)
    return video


def still(descriptor: Descriptor, time: float) -> tuple[PreparedVideo, float]:
    """Return the keyframe nearest this time as a still image, and its time."""
    time = min((k.time_ms / 1000 for k in descriptor.keyframes), key=lambda other: abs(other - time))
    return excerpt(descriptor, time, time + 0.001), time


def pairs(truth_file: Path, descriptors: Path, r: random.Random) -> Iterator[Pair]:
    def load(folder: str) -> dict[str, PreparedVideo]:
        return {
            p.name.split(".")[0]: PreparedVideo(read(p))
            for p in sorted((descriptors / folder).glob("*.cdva"))
        }

    truth = json.loads(truth_file.read_text())
    families, references, queries = truth["references"], load("references"), load("queries")
    for name, copy in truth["queries"].items():
        if "reference" in copy:
            yield from _copy_pairs(copy, queries[name], references[copy["reference"]], r)
    for name, reference in references.items():
        for _ in range(3 if reference.duration > 4 else 0):
            cut, gap = r.uniform(1.5, reference.duration - 2), r.choice([0, 0.3, 1])
            early = excerpt(reference.descriptor, max(cut - r.uniform(2, 7), 0), cut)
            late = excerpt(reference.descriptor, cut + gap, cut + gap + 7)
            yield Pair("same scene", name, *r.sample([early, late], 2))

    unrelated = [
        (name, other)
        for name, copy in truth["queries"].items()
        for other in references
        if families[other] != families.get(copy.get("reference"))
    ]
    for number, (name, other) in enumerate(r.sample(unrelated, min(UNRELATED_PAIRS, len(unrelated)))):
        yield Pair("unrelated", other, queries[name], references[other])
        if number % 2:
            image, _ = still(queries[name].descriptor, r.uniform(0, queries[name].duration))
            yield Pair("unrelated", other, references[other], image)
    yield from _overlaid_pairs(load("overlaid"), references, r)


def _copy_pairs(
    copy: dict, query: PreparedVideo, reference: PreparedVideo, r: random.Random
) -> Iterator[Pair]:
    clip, (start, end), (first, last) = copy["reference"], copy["query_span"], copy["reference_span"]
    speed = (last - first) / (end - start)
    yield Pair("copy", clip, query, reference, (first, last))
    length = min(r.uniform(1.6, 3), end - start - 0.8)
    offset = r.uniform(0, end - start - 0.8 - length)
    short = excerpt(query.descriptor, start + offset, start + offset + length)
    yield Pair("copy", clip, short, reference, (first + speed * offset, first + speed * (offset + length)))
    for other in (max(first - 8, 0), first - 0.2), (last + 0.2, min(last + 8, reference.duration)):
        if other[1] - other[0] > 1.2:
            yield Pair("same scene", clip, r.choice([query, short]), excerpt(reference.descriptor, *other))
    for share in 0.25, 0.6:
        image, time = still(query.descriptor, start + share * (end - start))
        if start < time < end - 0.8:
            shown = first + speed * (time - start)
            yield Pair("copy", clip, reference, image, (shown, shown))
            if reference.duration - shown > 3:
                yield Pair("same scene", clip, excerpt(reference.descriptor, shown + 2, shown + 9), image)


def _overlaid_pairs(
    overlaid: dict[str, PreparedVideo], references: dict[str, PreparedVideo], r: random.Random
) -> Iterator[Pair]:
    for name in sorted(overlaid.keys() & references.keys()):
        yield Pair("copy", name, overlaid[name], references[name], (0.3, 3.3))
    couples = [(a, b) for a in overlaid for b in overlaid if a < b]
    couples.sort(key=lambda couple: -(overlaid[couple[0]].layouts @ overlaid[couple[1]].layouts.T).max())
    for a, b in couples[:OVERLAID_PAIRS]:
        yield Pair("shared overlay", a, overlaid[a], overlaid[b])
        yield Pair("shared overlay", a, overlaid[a], still(overlaid[b].descriptor, r.uniform(0, 3))[0])
