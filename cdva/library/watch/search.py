"""Searching a library for the last seconds of a stream, again and again."""

import logging
import time
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime

from cdva.errors import CdvaError
from cdva.library.library import Library
from cdva.library.timecode import TimecodeClock
from cdva.library.watch.airings import AiringEvent, Airings, Moment, Sighting
from cdva.library.watch.window import HISTORY_SECONDS, Window
from cdva.matching import Match, PreparedVideo, compare

# A match takes about two seconds of footage, so this leaves two chances within five.
SEARCH_EVERY = 1.4
SEARCH_SECONDS = 6.0
# Stream seconds between looks for new library files: the shortest, unless a large library makes them costly.
REFRESH_EVERY = (3.0, 60.0)
REFRESH_SHARE = 0.02


class StreamSearch:
    """Turns a window's samples into events. `timecodes` may be set until the first search."""

    def __init__(self, library: Library, window: Window, patience: float) -> None:
        self.timecodes: TimecodeClock | None = None
        self._library, self._window = library, window
        self._airings = Airings(self._moment_at, patience, HISTORY_SECONDS)
        self._videos: dict[str, PreparedVideo] = {}
        self._searched_at, self._refresh_at = 0.0, 0.0

    def look(self) -> Iterator[AiringEvent]:
        """Search if it is time to. The times depend on the stream alone, not on how fast it is read."""
        if self._window.now - self._searched_at > SEARCH_EVERY - 0.1:
            yield from self._search()

    def finish(self) -> Iterator[AiringEvent]:
        if self._window.now > self._searched_at:
            yield from self._search()
        yield from self._airings.finish(self._window.now)

    def _search(self) -> Iterator[AiringEvent]:
        now = self._searched_at = self._window.now
        if now >= self._refresh_at:
            self._refresh()
        on_air = set(self._airings.on_air)
        self._videos = {name: video for name, video in self._videos.items() if name in on_air}
        query, zero = self._window.query(SEARCH_SECONDS)
        if query.pictures.blank.all():
            yield from self._airings.update(now, [], on_air)
            return
        matches = {match.reference: match for match in self._library.search(query)}
        for name in on_air - matches.keys():
            matches[name] = compare(query, self._videos[name])
        sightings = []
        for name, match in matches.items():
            if name in on_air:
                sightings += self._sightings(name, match, zero)
            elif self._load(name):
                sightings += self._traced_back(name, match, zero)
        uncertain = {
            name for name in on_air if query.pictures.blank[-1] or matches[name].relation == "same-scene"
        }
        yield from self._airings.update(now, sightings, uncertain)

    def _traced_back(self, name: str, match: Match, zero: float) -> list[Sighting]:
        """An airing that is recognised late began before the seconds that were searched."""
        sightings = self._sightings(name, match, zero)
        if match.segments[0].query_start < 1:
            history, earlier_zero = self._window.query(HISTORY_SECONDS)
            longer = self._sightings(name, compare(history, self._videos[name]), earlier_zero)
            return [sighting for sighting in longer if sighting.segment.query_end > zero] or sightings
        return sightings

    def _sightings(self, name: str, match: Match, zero: float) -> list[Sighting]:
        content = self._videos[name].content_span
        return [
            Sighting(
                name, content, replace(s, query_start=s.query_start + zero, query_end=s.query_end + zero)
            )
            for s in match.segments
        ]

    def _load(self, name: str) -> bool:
        """Hold a library video while it airs, and say whether it is still there."""
        try:
            self._videos[name] = self._library.video(name)
        except CdvaError:
            return False
        return True

    def _refresh(self) -> None:
        began = time.thread_time()
        shortest, longest = REFRESH_EVERY
        try:
            self._library.refresh()
            wait = (time.thread_time() - began) / REFRESH_SHARE
        except (CdvaError, OSError) as error:
            logging.getLogger("cdva").warning("%s; watching on with the library as it was", error)
            wait = longest
        self._refresh_at = self._window.now + min(max(wait, shortest), longest)

    def _moment_at(self, seconds: float) -> Moment:
        clock = datetime.fromtimestamp(self._window.clock_at(seconds), UTC).astimezone()
        return Moment(round(seconds, 3), clock, self.timecodes.at(seconds) if self.timecodes else None)
