"""Comparing a query with one file of the library, decoding no more of it than the answer needs."""

import os
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from cdva.codec import DescriptorFile
from cdva.descriptor import Descriptor, Segment
from cdva.errors import DescriptorError
from cdva.library.listing import Location
from cdva.library.search.video_cache import whole_video
from cdva.matching import Match, PreparedVideo, Scoring, compare
from cdva.matching.pictures import TrackPictures

# A video this short is decoded whole, and so is one of which this share is needed.
WHOLE_UP_TO_MS = 40_000
WHOLE_FROM_SHARE = 0.6
# What is decoded on either side of a hit, and of a match. The second exceeds the matcher's stride.
HIT_MARGIN_MS = 2_500
MATCH_MARGIN_MS = 15_000


class Job(NamedTuple):
    """Compare the query around these `segments` of the file, or with all of it if None.

    A job that is not `final` only screens: it neither widens a match nor measures coverage. `hints` are
    further segments that are worth a brief look.
    """

    query: PreparedVideo
    reference: Location
    segments: Sequence[int] | None = None
    final: bool = True
    hints: Sequence[int] = ()


class Comparison(NamedTuple):
    """A file that was deleted meanwhile has neither `result` nor `fault`."""

    result: Match | None
    fault: str | None = None
    saw_all: bool = False


def judge(scoring: Scoring, job: Job) -> Comparison:
    try:
        if job.segments is not None:
            with job.reference.open() as file:
                if result := _Excerpt(file).compare(job, job.segments, scoring):
                    return Comparison(result)
        return Comparison(compare(job.query, whole_video(job.reference), scoring), saw_all=True)
    except DescriptorError as error:
        return Comparison(None, str(error) if os.path.lexists(job.reference.path) else None)


class _Excerpt:
    """The segments of a file that were decoded so far."""

    def __init__(self, file: DescriptorFile) -> None:
        self._file = file
        self._starts, self._ends = (
            np.array([entry[:2] for entry in file.directory], np.int64).reshape(-1, 2).T
        )
        self._decoded: dict[int, Segment] = {}

    def compare(self, job: Job, hits: Sequence[int], scoring: Scoring) -> Match | None:
        """Return the result, or None if the whole file should be compared instead."""
        has_shrunk = max([*hits, *job.hints]) >= len(self._starts)
        if has_shrunk or self._file.trailer.duration_ms <= WHOLE_UP_TO_MS:
            return None
        margin = MATCH_MARGIN_MS if job.final else HIT_MARGIN_MS
        wanted = self._around(self._spans(hits), margin) | self._around(self._spans(job.hints), HIT_MARGIN_MS)
        if job.final:
            wanted |= self._blank_ends()
        while len(wanted) < WHOLE_FROM_SHARE * len(self._starts):
            segments = tuple(self._segment(index) for index in sorted(wanted))
            reference = PreparedVideo(
                Descriptor(self._file.header, segments, self._file.trailer), self._file.name
            )
            result = compare(job.query, reference, scoring)
            spans = [(1000 * s.reference_start, 1000 * s.reference_end) for s in result.segments]
            if not job.final or self._around(spans, MATCH_MARGIN_MS) <= wanted:
                return result
            wanted |= self._around(spans, margin)
            margin *= 2
        return None

    def _spans(self, indices: Sequence[int]) -> list[tuple[float, float]]:
        return [(self._starts[index], self._ends[index]) for index in indices]

    def _around(self, spans: Iterable[tuple[float, float]], margin: int) -> set[int]:
        near = np.zeros(len(self._starts), bool)
        for start, end in spans:
            near |= (self._ends > start - margin) & (self._starts < end + margin)
        return set(np.flatnonzero(near).tolist())

    def _blank_ends(self) -> set[int]:
        """Return the segments from either end up to the first picture that shows something."""
        ends, indices = set(), range(len(self._starts))
        for inwards in (indices, reversed(indices)):
            for index in inwards:
                ends.add(index)
                tracks = self._segment(index).tracks
                if tracks and not TrackPictures(tracks).blank.all():
                    break
        return ends

    def _segment(self, index: int) -> Segment:
        if index not in self._decoded:
            self._decoded[index] = self._file.segment(index)
        return self._decoded[index]
