"""Watching a live stream for airings of a library's videos."""

import logging
import math
import os
import threading
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import BinaryIO

from cdva.codec import DescriptorFile
from cdva.descriptor import Keyframe
from cdva.encoder import Settings, StreamEncoder
from cdva.encoder.samples import Sample
from cdva.errors import CdvaError, VideoError
from cdva.files import usable_cores
from cdva.library.library import Library
from cdva.library.timecode import TimecodeClock, split_timecode
from cdva.library.watch.airings import AiringEvent
from cdva.library.watch.feed import Feed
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
    """

    keep: Path | None = None
    start_timecode: str | None = None
    timecode_rate: float | None = None
    timeout: float = 10.0
    retry_for: float = 300.0
    patience: float = 10.0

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

    def timecodes(self, frame_rate: Fraction | None) -> TimecodeClock | None:
        if self.start_timecode is None:
            return None
        if not (rate := self.timecode_rate or frame_rate) or not 1 <= rate < 1000:
            raise CdvaError("the stream states no usable frame rate; give one with --timecode-rate")
        return TimecodeClock.starting_at(self.start_timecode, rate)


DEFAULT_OPTIONS = WatchOptions()


def watch(
    source: StreamSource,
    library: Library | str | os.PathLike[str],
    options: WatchOptions = DEFAULT_OPTIONS,
    stop: threading.Event | None = None,
) -> Generator[AiringEvent, None, None]:
    """Yield an event when an airing is recognised and another when it ends, until the source ends.

    The source is a URL, the path of a file that may be growing, or a binary file object. Setting `stop`, from
    any thread or a signal handler, ends the airings in progress and then the iteration. They end before a
    `VideoError` too. The kept descriptor is completed in these cases, and when the generator is closed.
    """
    library = library if isinstance(library, Library) else Library(library)
    settings = _settings_for(library)
    window = Window(settings.header(), settings.point().track.coarseness)
    lookout = StreamSearch(library, window, options.patience)
    # The encoder hands over samples in bursts. Taking them one by one keeps the results independent of that.
    extracted: deque[tuple[Sample, list[Keyframe]]] = deque()

    def events() -> Iterator[AiringEvent]:
        while extracted:
            window.add(*extracted.popleft())
            yield from lookout.look()

    interval, threads = settings.resolved_profile().sample_interval, min(usable_cores(), MAX_DECODING_THREADS)
    failure, started = None, False
    with (
        _new_file(options.keep, library) if options.keep else nullcontext() as output,
        StreamEncoder(output, settings, 1, lambda *sample: extracted.append(sample)) as encoder,
        Feed(source, interval, options.timeout, options.retry_for, threads) as feed,
    ):
        try:
            for frame, clock in feed.arrivals(stop or threading.Event()):
                if not started:
                    lookout.timecodes, started = options.timecodes(feed.frame_rate), True
                window.note_frame(frame.time, clock, (frame.width, frame.height))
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
    yield from lookout.finish()
    if failure:
        raise failure


def _settings_for(library: Library) -> Settings:
    if not (paths := library.paths()):
        logging.getLogger("cdva").warning("%s: holds no descriptors yet", library.path)
        return Settings(tables=library.tables)
    with DescriptorFile(paths[0]) as file:
        return Settings.for_header(file.header, library.tables)


def _new_file(path: Path, library: Library) -> BinaryIO:
    """Written in place rather than renamed at the end, so that a killed process leaves it to be recovered."""
    if path.resolve().is_relative_to(library.path.resolve()):
        raise CdvaError(f"{path}: lies in the library, which would then hold the stream itself")
    if os.path.lexists(path):
        raise CdvaError(f"{path}: exists and will not be overwritten; remove it or choose another name")
    path.parent.mkdir(parents=True, exist_ok=True)
    return open(path, "xb")
