"""How two videos that match differ, and so whether they are duplicates or versions."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from cdva.matching.pictures import TrackPictures
from cdva.matching.propose.layouts import gists
from cdva.matching.residue import (
    FRAME,
    cell_centres,
    cell_size,
    frames_coincide,
    mapped,
    perspective,
    residue,
    samples_of,
    values_at,
)
from cdva.matching.results import Corners, Difference, DifferenceKind, Match, Relation, SharedSegment
from cdva.matching.sound import compare_sound
from cdva.matching.video import PreparedVideo

# Seconds. Less than this is within what the samples can tell.
TIME_SLACK = 0.45
SPEED_SLACK = 0.01
DRIFT_SLACK = 0.2
LEAST_TURN = 2
# Correlations of gists: of a copy with the same framing, and of other footage.
ALIKE, UNLIKE = 0.9, 0.45
# Differences of one kind are one if less than so many seconds part them.
JOINED_WITHIN = 1.0
# Grey levels: the shift of tones that shows, the range of a flat border, and the brightest of black bars.
TONE_SLACK = 7.0
FLAT_RANGE = 24
BLACK = 30
# Chroma levels, and a share of the saturation.
GREY = 1
COLOUR_SLACK = 3.5
SATURATION_SLACK = 0.15
# A brief overlay covers this share of the picture, summed over its samples. Fast motion can mimic less.
LEAST_OVERLAY = 0.02
# A cell is cut off if its centre lies outside the other picture by this share of a side.
CROP_SLACK = 0.02
# A picture with borders all round is an inset if neither side has this share of the frame's.
FRAMED_SHARE = 0.9
# An inset's edge is this many times as sharp as what lies beside it.
SEAM_CONTRAST = 1.7
_SEAM_SAMPLES = 12


def with_differences(match: Match, query: PreparedVideo, reference: PreparedVideo) -> Match:
    """Return the match with its `differences` and `sound`.

    A match that covers both videos comes in as a `duplicate`, and stays one only if it has no difference.
    """
    if not match.segments:
        return match
    segments = _without_repeats(match.segments)
    heard = compare_sound(query.descriptor, reference.descriptor, segments)
    timing = () if query.is_still or reference.is_still else _timing(segments, query, reference)
    found = [*timing, *heard.differences]
    for segment in segments:
        found += _looks(segment, query, reference)
    differences = joined(found)
    relation: Relation = match.relation
    if query.is_still != reference.is_still:
        relation = "contained" if query.is_still else "contains"
    elif relation == "duplicate" and _is_multiplex(query) != _is_multiplex(reference):
        relation = "contains" if _is_multiplex(query) else "contained"
    elif relation == "duplicate" and differences:
        relation = "version"
    return replace(match, relation=relation, differences=differences, sound=heard.sound)


def reversed_differences(match: Match) -> tuple[Difference, ...]:
    """Return the match's differences with the reference's times and regions. What it lacks has no time."""
    return joined(_on_reference(difference, match.segments) for difference in match.differences)


def joined(differences: Iterable[Difference]) -> tuple[Difference, ...]:
    """Return them by kind and time, with those that run on from each other as one."""
    result: list[Difference] = []
    for new in sorted(set(differences), key=lambda d: (d.kind, d.start is None, d.start, d.end, d.region)):
        old = result[-1] if result and result[-1].kind == new.kind else None
        if old is None or old.end is None or new.start is None or new.start > old.end + JOINED_WITHIN:
            result.append(new)
        else:
            region = old.region if old.region == new.region else rectangle([*old.region, *new.region])
            result[-1] = replace(old, end=max(old.end, new.end or 0), region=region)
    return tuple(result)


def rectangle(points: np.ndarray | Sequence[Sequence[float]]) -> Corners:
    """Return the upright rectangle around these points, inside the frame."""
    left, top, right, bottom = np.append(np.min(points, 0), np.max(points, 0)).clip(0, 1).round(3).tolist()
    return (left, top), (right, top), (right, bottom), (left, bottom)


def _is_multiplex(video: PreparedVideo) -> bool:
    facts = video.descriptor.trailer.source.facts
    return facts is not None and len(facts.programmes) > 1


def _on_reference(difference: Difference, segments: Sequence[SharedSegment]) -> Difference:
    start, end = difference.start, difference.end
    if start is None or end is None or difference.kind == "length":
        return Difference(difference.kind)

    def shared(segment: SharedSegment, first: float, last: float) -> float:
        return min(segment.query_end, last) - max(segment.query_start, first)

    own = [s for s in _without_repeats(segments) if shared(s, start, end) > 0]
    own = own or [max(segments, key=lambda s: shared(s, start, end))]
    times = [s.reference_time(min(max(t, s.query_start), s.query_end)) for s in own for t in (start, end)]
    transform = perspective(own[0].query_region, own[0].reference_region)
    region = difference.region and rectangle(mapped(transform, difference.region))
    return Difference(difference.kind, round(min(times), 3), round(max(times), 3), region)


def _without_repeats(segments: Sequence[SharedSegment]) -> list[SharedSegment]:
    """Leave out the further places at which the reference shows what a longer segment accounts for."""
    kept: list[SharedSegment] = []
    for new in sorted(segments, key=lambda s: (s.query_start - s.query_end, -s.score)):
        middle = (new.query_start + new.query_end) / 2
        if not any(old.query_start <= middle <= old.query_end for old in kept):
            kept.append(new)
    return sorted(kept, key=lambda s: s.query_start)


def _timing(
    segments: Sequence[SharedSegment], query: PreparedVideo, reference: PreparedVideo
) -> Iterator[Difference]:
    for start, end in _gaps(query, [(s.query_start, s.query_end) for s in segments]):
        yield Difference("length", round(start, 3), round(end, 3))
    offsets = [s.reference_start - s.query_start for s in segments]
    retimed = [s for s in segments if _is_retimed(s)]
    is_recut = not retimed and max(offsets) - min(offsets) > TIME_SLACK
    if is_recut or any(_gaps(reference, [(s.reference_start, s.reference_end) for s in segments])):
        yield Difference("length")
    yield from (Difference("speed", s.query_start, s.query_end) for s in retimed)


def _is_retimed(segment: SharedSegment) -> bool:
    change, seconds = abs(segment.speed - 1), segment.query_end - segment.query_start
    return segment.reversed or (change > SPEED_SLACK and change * seconds > DRIFT_SLACK)


def _gaps(video: PreparedVideo, spans: list[tuple[float, float]]) -> Iterator[tuple[float, float]]:
    """Yield the stretches outside these spans that show something."""
    reached = 0.0
    for start, end in [*sorted(spans), (video.duration, video.duration)]:
        if start - reached > TIME_SLACK:
            pictures = video.pictures.between(reached + TIME_SLACK / 2, start - TIME_SLACK / 2)
            if not (len(pictures) and video.pictures.blank[pictures].all()):
                yield reached, start
        reached = max(reached, end)


def _looks(segment: SharedSegment, query: PreparedVideo, reference: PreparedVideo) -> Iterator[Difference]:
    start, end = segment.query_start, segment.query_end
    if segment.mirrored:
        yield Difference("mirrored", start, end)
    if LEAST_TURN <= segment.rotation <= 360 - LEAST_TURN:
        yield Difference("turned", start, end)
    ours, theirs = query.pictures, reference.pictures
    if not (len(ours) and len(theirs)):
        return
    if framing := _framing(segment, ours, theirs):
        yield Difference(framing, start, end, rectangle(segment.query_region or FRAME))
    yield from _replaced(segment, query, reference)
    left = residue(ours, theirs, segment)
    if left.tone_shift > TONE_SLACK or _is_recoloured(segment, query, reference, bool(framing)):
        yield Difference("colour", start, end)
    to_frame = perspective(FRAME, segment.query_region)
    marked = np.flatnonzero(left.patches[:, 2])
    for run in np.split(marked, np.flatnonzero(np.diff(left.times[marked]) > JOINED_WITHIN) + 1):
        area = (left.patches[run, 2:] - left.patches[run, :2]).prod(axis=1).sum()
        if len(run) and (area >= LEAST_OVERLAY or 2 * len(run) >= len(left.times)):
            # Motion hides a part of an overlay in most samples, and a stray cell shows in few.
            low, high = np.quantile(left.patches[run], [0.15, 0.85], axis=0)
            corners = rectangle([low[:2], high[2:]])
            first = left.times[run[0] - 1] if run[0] > 1 else start
            last = left.times[run[-1] + 1] if run[-1] + 1 < len(left.times) else end
            yield Difference("overlay", float(first), float(last), rectangle(mapped(to_frame, corners)))


def _replaced(segment: SharedSegment, query: PreparedVideo, reference: PreparedVideo) -> Iterator[Difference]:
    """Yield where the query shows other footage altogether, which a segment may bridge for a moment."""
    indices = samples_of(query.pictures, segment.query_start, segment.query_end)
    times = query.pictures.times[indices]
    shown = np.interp(times, *zip(*((t, segment.reference_time(t)) for t in times[[0, -1]]), strict=True))
    others = np.rint(reference.pictures.positions(shown)).astype(np.int64)
    likeness = np.vecdot(gists(query.layouts[indices]), gists(reference.layouts[others]))
    unlike = np.flatnonzero(
        (likeness < UNLIKE) & ~(query.pictures.blank[indices] & reference.pictures.blank[others])
    )
    for run in (
        np.split(unlike, np.flatnonzero(np.diff(unlike) > 1) + 1) if np.median(likeness) > ALIKE else []
    ):
        if len(run) and times[run[-1]] - times[run[0]] > TIME_SLACK / 2:
            yield Difference("overlay", float(times[run[0]]), float(times[run[-1]]), FRAME)


def _is_recoloured(
    segment: SharedSegment, query: PreparedVideo, reference: PreparedVideo, is_reframed: bool
) -> bool:
    ours = _colours(query, segment.query_start, segment.query_end)
    theirs = _colours(reference, segment.reference_start, segment.reference_end)
    if not (len(ours) and len(theirs)):
        return False
    duller, richer = sorted([ours[:, 2].max(), theirs[:, 2].max()])
    if duller <= GREY and richer > duller + COLOUR_SLACK * (1 + is_reframed):
        return True
    # The keyframes fall at other moments, so only ranges that lie apart are a difference. Two parts of a
    # picture have different colours anyway.
    apart = np.maximum(ours.min(axis=0) - theirs.max(axis=0), theirs.min(axis=0) - ours.max(axis=0))
    return not is_reframed and bool(apart.max() > max(COLOUR_SLACK, SATURATION_SLACK * richer))


def _colours(video: PreparedVideo, start: float, end: float) -> np.ndarray:
    times = video.keyframe_times
    during = video.keyframes[times.searchsorted(start) : times.searchsorted(end, "right")]
    return np.array([keyframe.colour for keyframe in during if keyframe.colour])


def _framing(segment: SharedSegment, query: TrackPictures, reference: TrackPictures) -> DifferenceKind | None:
    """Say whether one shows more around the other's picture: of the same scene, or of something else."""
    transform = perspective(segment.query_region, segment.reference_region)
    ours = _spread(query, segment.query_start, segment.query_end)
    theirs = _spread(reference, segment.reference_start, segment.reference_end)
    # Borders change with the picture, so both are taken at one moment.
    our_middle = ours[len(ours) // 2]
    their_middle = reference.nearest(segment.reference_time(query.times[our_middle]))
    kind: DifferenceKind | None = None
    for pictures, indices, middle, outwards, other_box in (
        (query, ours, our_middle, transform, reference.boxes[their_middle]),
        (reference, theirs, their_middle, np.linalg.pinv(transform), query.boxes[our_middle]),
    ):
        outline = mapped(np.linalg.pinv(outwards), rectangle(other_box.reshape(2, 2)))
        if _shows_more(pictures, middle, outwards, other_box):
            if frames_coincide(segment):
                # What hides an edge of the picture was taken for a border.
                return "overlay"
            if _has_seam(pictures, indices, outline):
                return "inset"
            kind = "cropped"
        elif np.ptp(outline, axis=0).max() < FRAMED_SHARE * np.ptp(other_box.reshape(2, 2), axis=0).max():
            kind = kind or "inset"
    return kind


def _spread(pictures: TrackPictures, start: float, end: float) -> np.ndarray:
    samples = samples_of(pictures, start, end)
    return samples[:: 1 + len(samples) // _SEAM_SAMPLES]


def _shows_more(pictures: TrackPictures, index: int, transform: np.ndarray, other_box: np.ndarray) -> bool:
    """Say whether the picture reaches past the other's box with more than a border, or past its frame."""
    picture, box = pictures.picture(index), pictures.boxes[index]
    there = mapped(transform, box[:2] + cell_centres(*picture.shape[::-1]) * (box[2:] - box[:2]))
    past_box = picture[
        ((there < other_box[:2] - CROP_SLACK) | (there > other_box[2:] + CROP_SLACK)).any(axis=2)
    ]
    past_frame = picture[(np.abs(there - 0.5) > 0.5 + CROP_SLACK).any(axis=2)]
    return bool(len(past_box) and (np.ptp(past_box) > FLAT_RANGE or past_frame.max(initial=0) > BLACK))


def _has_seam(pictures: TrackPictures, indices: np.ndarray, outline: np.ndarray) -> bool:
    """Say whether the pictures jump across the outline, or are unrelated there, unlike a crop's."""
    cell = cell_size(pictures, indices[len(indices) // 2])
    along, across = np.linspace(0.1, 0.9, 12)[:, None], np.array([-2.4, -0.8, 0.8, 2.4])[:, None, None]
    sides = []
    for first, second in zip(outline, np.roll(outline, -1, axis=0), strict=True):
        x, y = (second - first) / cell
        normal = np.array([-y, x]) / max(np.hypot(x, y), 1e-6) * cell
        values = values_at(pictures, indices, first + along * (second - first) + across * normal)
        lines = values.reshape(len(indices), 4, -1).swapaxes(0, 1).reshape(4, -1)
        sides.append(lines[:, (lines >= 0).all(axis=0)])
    if not (lines := np.hstack(sides)).size:
        return False
    # The geometric mean heeds an edge that runs all along, and not a few strong ones of the scene's.
    one_side, seam, other_side = np.exp(np.log(2 + np.abs(np.diff(lines, axis=0))).mean(axis=1))
    lines -= lines.mean(axis=1, keepdims=True)
    lines /= np.linalg.norm(lines, axis=1, keepdims=True) + 1
    likeness = np.vecdot(lines[:-1], lines[1:])
    return bool(seam > SEAM_CONTRAST * min(one_side, other_side) or likeness[1] < likeness[::2].mean() / 2)
