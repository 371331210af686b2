"""Searching a library for the last seconds of a stream, again and again."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Protocol

import numpy as np

from cdva.errors import CdvaError
from cdva.files import AnyPath, is_same_file
from cdva.library.library import Library
from cdva.library.watch.airings import Airings, Sighting
from cdva.library.watch.candidates import SLACK, Reference
from cdva.library.watch.events import AiringEvent, Moment
from cdva.library.watch.versions import Held, VersionJudge
from cdva.library.watch.window import HISTORY_SECONDS
from cdva.matching import Match, PreparedVideo, compare

# A match takes about two seconds of footage, so this leaves two chances within five.
SEARCH_EVERY = 1.4
SEARCH_SECONDS = 6.0


class RecentStream(Protocol):
    @property
    def now(self) -> float: ...

    def query(self, seconds: float) -> tuple[PreparedVideo, float]: ...

    def greys_at(self, stream_times: np.ndarray) -> list[np.ndarray] | None: ...


class StreamSearch:
    """Turns a stream's samples into events. `recording` is its file, which the library may hold too."""

    def __init__(
        self,
        library: Library,
        stream: RecentStream,
        moment_at: Callable[[float], Moment],
        patience: float,
        recording: AnyPath | None,
    ) -> None:
        self._library, self._stream, self._recording = library, stream, recording
        self._airings = Airings(moment_at, patience, HISTORY_SECONDS)
        self._held: dict[str, Held] = {}
        self._judge = VersionJudge(stream.greys_at)
        self._searched_at, self._refresh_at = 0.0, 0.0

    def search_if_due(self) -> Iterator[AiringEvent]:
        """The times depend on the stream alone, not on how fast it is read."""
        if self._stream.now - self._searched_at > SEARCH_EVERY - 0.1:
            yield from self._search()

    def finish(self) -> Iterator[AiringEvent]:
        if self._stream.now > self._searched_at:
            yield from self._search()
        yield from self._airings.finish(self._stream.now)

    def close(self) -> None:
        self._judge.keep_only((), math.inf)

    def _search(self) -> Iterator[AiringEvent]:
        now = self._searched_at = self._stream.now
        if now >= self._refresh_at:
            self._refresh_at = now + self._library.follow()
        followed = self._airings.followed
        self._held = {name: held for name, held in self._held.items() if name in followed}
        self._judge.keep_only(followed, now - HISTORY_SECONDS)
        query, zero = self._stream.query(SEARCH_SECONDS)
        if query.pictures.blank.all():
            yield from self._airings.update(now, [], followed)
            return
        found = {match.reference: match for match in self._library.search(query)}
        new = [match for name, match in found.items() if name not in followed and self._hold(match, zero)]
        matches = {name: found.get(name) or compare(query, held.video) for name, held in self._held.items()}
        uncertain = {
            name for name in followed if query.pictures.blank[-1] or matches[name].relation == "same-scene"
        }
        sightings = []
        if zero > 0 and any(match.segments[0].query_start < SLACK for match in new):
            # An airing that is recognised late began before the seconds that were searched.
            history, earlier_zero = self._stream.query(HISTORY_SECONDS)
            longer = {name: compare(history, held.video) for name, held in self._held.items()}
            for name, match in longer.items():
                ongoing = tuple(s for s in match.segments if s.query_end + earlier_zero > zero - SLACK)
                longer[name] = replace(match, segments=ongoing)
            sightings = self._sightings(history, earlier_zero, longer)
        yield from self._airings.update(now, sightings + self._sightings(query, zero, matches), uncertain)

    def _sightings(self, query: PreparedVideo, zero: float, matches: dict[str, Match]) -> list[Sighting]:
        """Put the matches on the stream's clock, on which the query starts at `zero`."""
        matches = {name: match for name, match in matches.items() if match.segments}
        standings = self._judge.standings(query, zero, matches, self._held)
        return [
            Sighting(
                self._held[name].reference,
                [
                    replace(s, query_start=s.query_start + zero, query_end=s.query_end + zero)
                    for s in match.segments
                ],
                [
                    replace(one, start=one.start + zero, end=one.end + zero)
                    for one in match.differences
                    if one.start is not None and one.end is not None and one.kind != "length"
                ],
                *standings[name],
            )
            for name, match in matches.items()
        ]

    def _hold(self, match: Match, zero: float) -> bool:
        """Keep a library video at hand while it airs, and say whether there is reason to."""
        name, paths = match.reference, filter(None, (match.reference, match.reference_video))
        last_seen = zero + max((segment.query_end for segment in match.segments), default=-zero)
        is_itself = self._recording and any(is_same_file(path, self._recording) for path in paths)
        if is_itself or last_seen < self._airings.settled_until(name) + SLACK / 2:
            return False
        try:
            video = self._library.video(name)
        except CdvaError:
            return False
        self._held[name] = Held(
            Reference(name, match.reference_video, video.content_span), video, match.reference_in_reach
        )
        return True
