"""The pictures and facts that go with a match or a group, as the plain data that static/common draws."""

import logging
import os
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from operator import call
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cdva.codec import read
from cdva.descriptor import Block, Header
from cdva.errors import CdvaError
from cdva.library.dedup.results import Group
from cdva.library.exact.footage import programme_of
from cdva.library.sources import is_descriptor
from cdva.matching import Match, PreparedVideo
from cdva.matching.compare import reverse
from cdva.web.report.moments import Moment, closeup_box, match_moments, nearest_segment, partner, shown_time
from cdva.web.report.photos import candidate_moments, most_alike
from cdva.web.report.pictures import (
    Detail,
    Span,
    View,
    grid_picture,
    similarity_grid,
    source_frames,
    track_picture,
)

# The matrix shows this much on either side of what is shared, where that is a small part of a video.
_MARGIN_SHARE = 1.5
_LEAST_MARGIN_SECONDS = 10.0
# Where in a group's best copy its files are compared, as far as there is room.
_GROUP_SHARES = (0.5, 0.2, 0.8)
_VIDEOS_KEPT = 8

Frames = dict[View, dict]


class FrameSource(NamedTuple):
    """What is within reach of one video: its descriptor, and a way to decode frames of its file."""

    video: PreparedVideo | None
    decode: Callable[[Sequence[View], Detail, int | None], Frames] | None = None

    def shown(self, views: Sequence[View], detail: Detail) -> dict:
        """Return the video's facts, and a frame for each view: its file's, or else its descriptor's."""
        frames: Frames = {}
        origin = None
        if self.decode:
            try:
                programme = programme_of(self.video.descriptor.trailer if self.video else None)
                frames, origin = self.decode(views, detail, programme), "source"
            except CdvaError as error:
                logging.getLogger("cdva").warning("%s; its frames are not shown", error)
        if not origin and self.video and len(self.video.pictures):
            frames, origin = {view: track_picture(self.video, view.time) for view in views}, "descriptor"
        return self._facts() | {
            "pictures_from": origin,
            "unreadable": bool(self.decode) and origin != "source",
            "frames": [{"time": view.time, "region": view.region} | frames.get(view, {}) for view in views],
        }

    def _facts(self) -> dict:
        if not self.video:
            return {"offset": 0}
        source = self.video.descriptor.trailer.source
        return {
            "duration": self.video.duration,
            "width": source.width,
            "height": source.height,
            "size": source.size,
            "offset": source.offset_ms / 1000,
            "frame_rate": source.facts and float(source.facts.frame_rate or 0),
        }


class Illustrator:
    """Reads the descriptors and the videos that results name. `run` calls what decodes, here or in a worker.

    A query that is a video is encoded again, unless `prepared` holds it under its name.
    """

    def __init__(
        self,
        detail: Detail,
        prepared: Mapping[str, PreparedVideo] | None = None,
        run: Callable[..., Frames] = call,
    ) -> None:
        self._detail, self._prepared, self._run = detail, prepared or {}, run
        self._read = lru_cache(_VIDEOS_KEPT)(_read)

    def matches(self, matches: Sequence[Match], query: FrameSource | None = None) -> list[dict]:
        """Return the evidence of each of one query's matches. One pass over the query serves them all."""
        shown, views = list[tuple[dict, bool]](), list[View]()
        for match in matches:
            reference = self._frame_source(match.reference, match.reference_video, match.reference_in_reach)
            query = query or self._frame_source(
                match.query, match.query_video, match.query_in_reach, reference.video
            )
            ours, theirs = query.video, reference.video
            matrix, brightest = _matrix(match, ours, theirs, self._detail.cells)
            candidates = []
            if ours and theirs and ours.is_still != theirs.is_still:
                candidates = candidate_moments(match, ours, theirs, self._detail.moments)
            moments = candidates or match_moments(match, ours, self._detail) or [brightest]
            views += [moment.query for moment in moments]
            evidence: dict = {
                "reference": reference.shown([moment.reference for moment in moments], self._detail),
                "moments": [moment.numbers() for moment in moments],
                "matrix": matrix,
            }
            shown.append((evidence, bool(candidates)))
        if not query or not shown:
            return []
        side = query.shown(views, self._detail)
        frames = iter(side["frames"])
        for evidence, _ in shown:
            evidence["query"] = side | {"frames": [next(frames) for _ in evidence["moments"]]}
        return [most_alike(evidence) if has_candidates else evidence for evidence, has_candidates in shown]

    def group(self, group: Group) -> list[dict]:
        """Return the files of a group, each at the same moments and with the same close-ups."""
        duration = group.files[0].duration
        best = self._frame_source(group.files[0].name, None, False).video
        shares = _GROUP_SHARES[: self._detail.moments if duration else 1]
        times = sorted(shown_time(best, 0, duration, share) for share in shares)
        views = [
            View(time, (), closeup_box(best, time, self._detail.closeup) if best else None) for time in times
        ]
        segments = {match.query: reverse(match).segments for match in group.matches}

        def same_view(name: str, view: View) -> View:
            if not (shared := segments.get(name)):
                return view
            return partner(shared[nearest_segment(shared, view.time)], view.time, (), view.closeup)

        return [
            self._frame_source(file.name, file.video, file.in_reach).shown(
                [same_view(file.name, view) for view in views], self._detail
            )
            for file in group.files
        ]

    def _frame_source(
        self, name: str, file: str | None, in_reach: bool, like: PreparedVideo | None = None
    ) -> FrameSource:
        video = self._prepared.get(name) or self._read(name, like and like.descriptor.header)
        return FrameSource(
            video, partial(self._run, source_frames, Path(file)) if file and in_reach else None
        )


def _read(name: str, like: Header | None) -> PreparedVideo | None:
    # A pipe has been read to its end, and opening it again would wait for ever.
    if not os.path.isfile(name):
        return None
    try:
        if is_descriptor(name):
            return PreparedVideo(read(name, Block.GLOBAL | Block.DEEP | Block.TRACK), name)
        if like:
            from cdva.encoder import Settings, encode

            return PreparedVideo(encode(name, Settings.for_header(like)), name)
    except CdvaError as error:
        logging.getLogger("cdva").warning("%s; less of it is shown", error)
    return None


def _matrix(
    match: Match, query: PreparedVideo | None, reference: PreparedVideo | None, cells: int
) -> tuple[dict | None, Moment]:
    """Return the matrix, if the two can be compared, and the moment at which they look most alike."""
    starts = Moment(View(0.0), View(0.0))
    if not (query and reference and query.keyframes and reference.keyframes):
        return None, starts
    if query.descriptor.header.model != reference.descriptor.header.model:
        return None, starts
    spans = (
        _window([time for s in match.segments for time in (s.query_start, s.query_end)], query),
        _window([time for s in match.segments for time in (s.reference_start, s.reference_end)], reference),
    )
    grid = similarity_grid(query, reference, spans, cells)
    best = np.argwhere(grid == grid.max())
    row, column = ((best[len(best) // 2] + 0.5) / cells).tolist()
    matrix = {"picture": grid_picture(grid), "query_span": spans[0], "reference_span": spans[1]}
    return matrix, Moment(
        View(shown_time(query, *spans[0], row)), View(shown_time(reference, *spans[1], column))
    )


def _window(times: list[float], video: PreparedVideo) -> Span:
    start, end = min(times, default=0.0), max(times, default=video.duration)
    margin = max(_MARGIN_SHARE * (end - start), _LEAST_MARGIN_SECONDS)
    return round(max(start - margin, 0.0), 3), round(min(end + margin, video.duration), 3)
