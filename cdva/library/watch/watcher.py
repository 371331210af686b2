"""Watching a live stream for airings of a library's videos."""

import logging
import math
import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

from cdva.codec import DescriptorFile
from cdva.descriptor import Keyframe, Source, Trailer
from cdva.encoder import Settings, StreamEncoder
from cdva.encoder.samples import Sample
from cdva.errors import CdvaError, VideoError
from cdva.files import AnyPath, usable_cores
from cdva.library.library import Library
from cdva.library.sources import is_descriptor
from cdva.library.timecode import TimecodeClock, split_timecode
from cdva.library.watch.events import AiringEvent, Moment
from cdva.library.watch.feed import Feed
from cdva.library.watch.replay import Replay
from cdva.library.watch.search import StreamSearch
from cdva.library.watch.window import Window
from cdva.video.live import StreamSource

# Each further decoding thread holds back a frame, which delays every announcement.
MAX_DECODING_THREADS = 4


@dataclass(frozen=True)
class WatchOptions:
    """All times are seconds.

    `keep` is a new file for the stream's descriptor. `start_timecode` labels the first frame, counting at
    `timecode_rate` or else at the stream's frame rate. A server or a growing file may be silent for
    `timeout`. A lost connection is tried again for `retry_for`. An airing unseen for `patience` is over.
    `start_time` is when the first frame was broadcast: local time, unless it has a zone.
    """

    keep: Path | None = None
    start_timecode: str | None = None
    timecode_rate: float | None = None
    timeout: float = 10.0
    retry_for: float = 300.0
    patience: float = 10.0
    start_time: datetime | None = None
    programme: int | None = None

    def __post_init__(self) -> None:
        if not 0 < self.timeout <= 86_400:
            raise CdvaError(f"the timeout must be over 0 s and at most a day, not {self.timeout:g}")
        if not self.retry_for >= 0:
            raise CdvaError(f"the time to retry for must be 0 s or more, not {self.retry_for:g}")
        if not 3 <= self.patience < math.inf:
            raise CdvaError(f"the patience must be finite and at least 3 s, not {self.patience:g}")
        if self.start_timecode is not None:
            split_timecode(self.start_timecode)
        if self.timecode_rate is not None:
            if self.start_timecode is None or not 1 <= self.timecode_rate < 1000:
                raise CdvaError("a timecode rate needs a start timecode, and must be from 1 to 999")
            self.timecodes(None)

    def timecodes(self, source: Source | None) -> TimecodeClock | None:
        if self.start_timecode is None:
            return None
        frame_rate = source.facts.frame_rate if source and source.facts else None
        if not (rate := self.timecode_rate or frame_rate) or not 1 <= rate < 1000:
            raise CdvaError("the stream states no usable frame rate; give one with --timecode-rate")
        return TimecodeClock.starting_at(self.start_timecode, rate)


DEFAULT_OPTIONS = WatchOptions()


def watch(
    source: StreamSource,
    library: Library | str | os.PathLike[str],
    options: WatchOptions = DEFAULT_OPTIONS,
    stop: threading.Event | None = None,
) -> Generator[AiringEvent, None, Trailer | None]:
    """Yield an event when an airing is recognised and another when it ends, until the source ends.

    The source is a URL, a file that may be growing, a recording's descriptor, or a binary file object.
    Setting `stop`, from any thread or a signal handler, ends the airings in progress and then the iteration.
    They end before a `VideoError` too. The kept descriptor is completed in these cases, and when the
    generator is closed. Its return value sums up what was read.
    """
    library = library if isinstance(library, Library) else Library(library)
    path = source if isinstance(source, str | os.PathLike) and os.path.isfile(source) else None
    if path and is_descriptor(path):
        return (yield from _replayed(path, library, options, stop or threading.Event()))
    return (yield from _watched(source, path, library, options, stop or threading.Event()))


class _Clocks:
    """Gives a stream time its time of day and its timecode. `timecodes` may be set until the first search."""

    def __init__(self, start_time: datetime | None, arrival_at: Callable[[float], float]) -> None:
        self.timecodes: TimecodeClock | None = None
        self._start_time, self._arrival_at = start_time, arrival_at

    def moment_at(self, seconds: float) -> Moment:
        start = self._start_time
        # Counted in Unix time, so that a recording may run over a change to or from summer time.
        unix_time = start.timestamp() + seconds if start else self._arrival_at(seconds)
        clock = datetime.fromtimestamp(round(unix_time, 3), UTC).astimezone(start.tzinfo if start else None)
        return Moment(round(seconds, 3), clock, self.timecodes.at(seconds) if self.timecodes else None)


def _watched(
    source: StreamSource, path: AnyPath | None, library: Library, options: WatchOptions, stop: threading.Event
) -> Generator[AiringEvent, None, Trailer | None]:
    settings = _settings_for(library)
    # The encoder hands over samples in bursts. Taking them one by one keeps the results independent of that.
    extracted: deque[tuple[Sample, list[Keyframe]]] = deque()

    def events() -> Iterator[AiringEvent]:
        while extracted:
            window.add(*extracted.popleft())
            yield from search.search_if_due()

    interval, threads = settings.resolved_profile().sample_interval, min(usable_cores(), MAX_DECODING_THREADS)
    failure, started = None, False
    with (
        ExitStack() as stack,
        _new_file(options.keep, library) if options.keep else nullcontext() as output,
        StreamEncoder(output, settings, 1, lambda *sample: extracted.append(sample)) as encoder,
        Feed(source, interval, options.timeout, options.retry_for, threads, options.programme) as feed,
    ):
        window = Window(settings.header(), settings.point().track.coarseness, encoder.sound_between)
        clocks = _Clocks(options.start_time, window.clock_at)
        search = StreamSearch(library, window, clocks.moment_at, options.patience, path)
        stack.callback(search.close)
        try:
            for frame, clock in feed.arrivals(stop):
                if not started:
                    clocks.timecodes, started = options.timecodes(feed.source), True
                window.note_frame(
                    frame.time, clock, replace(feed.source, width=frame.width, height=frame.height)
                )
                encoder.push(frame)
                yield from events()
        except VideoError as error:
            failure = error
        finally:
            if started:
                encoder.finish(feed.trailer())
            elif options.keep:
                options.keep.unlink()
        yield from events()
        yield from search.finish()
    if failure:
        raise failure
    return feed.trailer() if started else None


def _replayed(
    path: AnyPath, library: Library, options: WatchOptions, stop: threading.Event
) -> Generator[AiringEvent, None, Trailer]:
    if options.keep:
        raise CdvaError(f"{path}: is a descriptor already, so there is none to keep")
    with DescriptorFile(path) as file:
        replay = Replay(file)
        clocks = _Clocks(options.start_time, replay.clock_at)
        clocks.timecodes = options.timecodes(file.trailer.source)
        search = StreamSearch(library, replay, clocks.moment_at, options.patience, path)
        while not stop.is_set() and replay.advance():
            yield from search.search_if_due()
        yield from search.finish()
        return file.trailer


def _settings_for(library: Library) -> Settings:
    if not library.header:
        logging.getLogger("cdva").warning("%s: holds no descriptors yet", library.path)
        return Settings(tables=library.tables)
    return Settings.for_header(library.header, library.tables)


def _new_file(path: Path, library: Library) -> BinaryIO:
    """Written in place rather than renamed at the end, so that a killed process leaves it to be recovered."""
    if path.resolve().is_relative_to(library.path.resolve()):
        raise CdvaError(f"{path}: lies in the library, which would then hold the stream itself")
    if os.path.lexists(path):
        raise CdvaError(f"{path}: exists and will not be overwritten; remove it or choose another name")
    path.parent.mkdir(parents=True, exist_ok=True)
    return open(path, "xb")
