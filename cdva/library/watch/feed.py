"""A live source as one run of frames on one timeline, over any number of connections."""

import logging
import math
import os
import queue
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple, Self

from cdva.descriptor import Source, Trailer
from cdva.errors import VideoError
from cdva.video import Frame
from cdva.video.addresses import is_url, public_address
from cdva.video.live import LiveVideo, StreamSource, blank_frame, open_stream

FIRST_RETRY = 0.25
LONGEST_RETRY = 15.0
# A file that was last written longer ago than this is taken to be finished.
RECENTLY = 60.0
# A new connection goes on with the old one's clock if it starts within this many seconds of where it should.
SAME_CLOCK = 60.0
READ_AHEAD = 8
USUAL_FRAME = 0.04
_POLL_SECONDS = 0.1

_NO_SOURCE = Source("", 0, 0, 0, b"")

_log = logging.getLogger("cdva")


class Arrival(NamedTuple):
    """A frame in stream time, and the Unix time at which it was read."""

    frame: Frame
    clock: float


class _Connection(NamedTuple):
    """The video's own time `t` is stream time `t + shift`. What lies before `start` was seen already."""

    video: LiveVideo
    shift: float
    start: float


class Feed:
    """Reads in a thread of its own, so that a silent source never keeps the caller from stopping.

    Use it in a `with` block. While a connection is down, the picture is black and stream time runs on.
    """

    def __init__(
        self,
        source: StreamSource,
        interval: float | None,
        timeout: float,
        retry_for: float,
        threads: int | None,
        programme: int | None = None,
    ) -> None:
        self._programme = programme
        self._source, self._sampling, self._threads = source, interval, threads
        self._interval = interval or USUAL_FRAME
        self._timeout, self._retry_for = timeout, retry_for
        self._address = public_address(source) if isinstance(source, str) and is_url(source) else None
        self._queue: queue.Queue[Arrival | BaseException | None] = queue.Queue(READ_AHEAD)
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="cdva-feed", daemon=True)
        self._lock = threading.Lock()
        self._connection: _Connection | None = None
        self._earlier: Trailer | None = None
        self._sent_time = self._taken_time = -self._interval
        # The last true frame's stream time, its time on the source's own clock, and when it was passed on.
        self._last_time = self._last_stamp = self._last_moment = 0.0

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._closing.set()
        # A thread that waits for a silent pipe or server cannot be woken. It ends when its read returns.
        self._thread.join(5 * _POLL_SECONDS)

    def arrivals(self, stop: threading.Event) -> Iterator[Arrival]:
        """Yield frames until the source ends or `stop` is set. Raises VideoError."""
        while not stop.is_set():
            try:
                item = self._queue.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                continue
            if item is None:
                return
            if isinstance(item, BaseException):
                raise item
            self._taken_time = item.frame.time
            yield item

    @property
    def source(self) -> Source:
        """What the latest connection says of itself."""
        with self._lock:
            return self._connection.video.trailer().source if self._connection else _NO_SOURCE

    def trailer(self) -> Trailer:
        """Sum up the stream as far as `arrivals` has yielded it."""
        with self._lock:
            whole = self._summary()
        limit_ms = round((self._taken_time + self._interval) * 1000)
        spans = tuple((start, min(end, limit_ms)) for start, end in whole.spans_ms if start < limit_ms)
        duration_ms = max(spans[-1][1] if spans else 0, round(self._taken_time * 1000) + 1)
        return replace(
            whole, duration_ms=duration_ms, spans_ms=spans, damaged=whole.damaged or len(spans) > 1
        )

    def _summary(self) -> Trailer:
        if not self._connection:
            return Trailer(_NO_SOURCE, 0, ())
        latest = self._connection.video.trailer()
        shift_ms, start_ms = round(self._connection.shift * 1000), round(self._connection.start * 1000)
        spans = tuple(
            (max(start + shift_ms, start_ms), end + shift_ms)
            for start, end in latest.spans_ms
            if end + shift_ms > start_ms
        )
        if not (earlier := self._earlier):
            return replace(latest, spans_ms=spans)
        before = tuple((start, min(end, start_ms)) for start, end in earlier.spans_ms if start < start_ms)
        return replace(earlier, spans_ms=before + spans, damaged=earlier.damaged or latest.damaged)

    def _run(self) -> None:
        try:
            if self._read_connection():
                self._reconnect()
        except BaseException as error:
            self._send(error)
        else:
            self._send(None)

    def _reconnect(self) -> None:
        delay = FIRST_RETRY
        while not self._closing.is_set():
            if not self._retry_for:
                return
            _log.warning("%s: connection lost at %.1f s; reconnecting", self._address, self._last_time)
            self._send_frame(blank_frame(self._sent_time + self._interval))
            lost_time, lost_moment = self._last_time, time.monotonic()
            while self._last_time == lost_time:
                left = lost_moment + self._retry_for - time.monotonic()
                if self._closing.wait(min(delay, max(left, 0))):
                    return
                delay = min(2 * delay, LONGEST_RETRY)
                cause = f"{self._address}: no new frames"
                try:
                    if not self._read_connection():
                        return
                except VideoError as error:
                    cause = str(error)
                if self._last_time == lost_time:
                    if left <= 0:
                        raise VideoError(f"{cause}; gave up reconnecting after {self._retry_for:g} s")
                    self._send_frame(blank_frame(self._time_by_the_wall()))
            # A server that drops every connection at once is not asked ever faster.
            if self._connection and self._last_time - self._connection.start > 1:
                delay = FIRST_RETRY

    def _read_connection(self) -> bool:
        """Pass on one connection's frames, and say whether another connection may bring more."""
        with open_stream(
            self._source, self._may_grow(), self._timeout, self._threads, self._closing, self._programme, True
        ) as video:
            is_new, origin, shift = True, 0.0, 0.0
            for frame in video.frames(self._sampling):
                if self._closing.is_set():
                    return False
                if not frame.index:
                    origin = video.trailer().source.offset_ms / 1000
                stamp = origin + frame.time
                if is_new:
                    if (start := self._place(origin, stamp)) is None:
                        continue
                    is_new, shift = False, start - frame.time
                    self._adopt(_Connection(video, shift, start))
                frame.time += shift
                self._send_frame(frame)
                self._last_time, self._last_stamp, self._last_moment = frame.time, stamp, time.monotonic()
            self._require_whole(video)
            return video.is_broadcast

    def _place(self, origin: float, stamp: float) -> float | None:
        """Return the stream time of a new connection's frame, or None if the last one showed it already."""
        if not self._connection:
            return 0.0
        ahead, by_the_wall = stamp - self._last_stamp, self._time_by_the_wall()
        # A sender that starts again starts its clock again.
        restarted = origin <= self._connection.video.trailer().source.offset_ms / 1000 + self._interval
        if restarted or not -SAME_CLOCK < ahead < by_the_wall - self._last_time + SAME_CLOCK:
            return by_the_wall
        if ahead < self._interval / 2:
            return None
        return max(self._last_time + ahead, self._sent_time + self._interval)

    def _time_by_the_wall(self) -> float:
        return max(self._last_time + time.monotonic() - self._last_moment, self._sent_time + self._interval)

    def _adopt(self, connection: _Connection) -> None:
        with self._lock:
            if self._connection:
                _log.warning("%s: reconnected at %.1f s", self._address, connection.start)
                self._earlier = self._summary()
            self._connection = connection

    def _may_grow(self) -> bool:
        if self._address or not isinstance(self._source, str | os.PathLike):
            return False
        with suppress(OSError):
            return time.time() - os.stat(self._source).st_mtime < max(self._timeout, RECENTLY)
        return False

    def _require_whole(self, video: LiveVideo) -> None:
        """A download that broke off is not tried again, since it would air everything a second time."""
        trailer, expected = video.trailer(), video.expected_duration or -math.inf
        if self._address and trailer.damaged and trailer.duration_ms / 1000 < expected - 2:
            raise VideoError(f"{self._address}: broke off at {self._last_time:.1f} of {expected:.1f} s")

    def _send_frame(self, frame: Frame) -> None:
        self._sent_time = frame.time
        self._send(Arrival(frame, time.time()))

    def _send(self, item: Arrival | BaseException | None) -> None:
        while not self._closing.is_set():
            with suppress(queue.Full):
                return self._queue.put(item, timeout=_POLL_SECONDS)
