"""Opens a video or an image, and hands out its frames by time."""

import math
import os
from collections.abc import Iterable, Iterator
from typing import BinaryIO, Self

from cdva.descriptor import Source, Trailer
from cdva.video.decoding import Decoded, Decoder
from cdva.video.picture import Frame
from cdva.video.seeking import Seeker
from cdva.video.sources import Input, make_input


def open_video(source: str | os.PathLike[str] | BinaryIO, threads: int | None = None) -> "Video":
    """Open a local file, or a binary file object from its present position. Raises VideoError.

    `threads` is the number of cores to decode on, by default all. A file object is left open.
    """
    return Video(make_input(source), threads)


class Video:
    """An open video. `expected_duration` is the header's claim in seconds, fit for a progress bar only."""

    def __init__(self, source: Input, threads: int | None) -> None:
        self._source = source
        self._threads = threads
        try:
            self._decoder = Decoder(source, threads)
        except BaseException:
            source.close()
            raise
        self._seeker = Seeker(source, threads)
        self._started = False
        self._size = (0, 0)
        self.expected_duration = self._decoder.expected_duration

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._decoder.close()
        self._seeker.close()
        self._source.close()

    def frames(self, interval: float | None = 0.2) -> Iterator[Frame]:
        """Yield about one frame every `interval` seconds, or with None every frame, decoded exactly.

        Each call starts from the beginning, which a pipe allows once. Raises VideoError if nothing decodes.
        """
        if interval is not None and not 0 < interval < math.inf:
            raise ValueError(f"the interval must be positive, not {interval}")
        if self._started:
            self._require_seekable()
            self._decoder.close()
            self._decoder = Decoder(self._source, self._threads)
        self._started = True
        pictures = self._decoder.pictures(interval)
        for index, decoded in enumerate(pictures if interval is None else _sample(pictures, interval)):
            frame = Frame(decoded, index)
            if not index:
                self._size = frame.width, frame.height
            yield frame

    def frame_at(self, seconds: float) -> Frame:
        """Return the frame that is on show at `seconds`, with the index 0. It does not disturb `frames`."""
        self._require_seekable()
        return Frame(self._seeker.picture_at(seconds), 0)

    def trailer(self) -> Trailer:
        """Sum up what `frames` has read so far."""
        decoder, source = self._decoder, self._source
        spans = ((0, 0),) if decoder.is_still else decoder.coverage.spans_ms()
        return Trailer(
            Source(source.name, source.size, *self._size, source.fingerprint, round(decoder.offset * 1000)),
            duration_ms=spans[-1][1] if spans else 0,
            spans_ms=spans,
            damaged=decoder.coverage.damaged,
        )

    def _require_seekable(self) -> None:
        if not self._source.seekable:
            raise self._source.error("a pipe or a live stream can be read only once, from start to end")


def _sample(pictures: Iterable[Decoded], interval: float) -> Iterator[Decoded]:
    """Yield the picture nearest each multiple of `interval`, as soon as it is known to be, and the last."""
    tick = previous_time = yielded_time = 0.0
    waiting = None

    def tick_after(time: float) -> float:
        return (math.floor(time / interval + 1e-6) + 1) * interval

    for picture in pictures:
        midpoint = (previous_time + picture.time) / 2
        if tick < midpoint:
            if waiting:
                yielded_time = waiting.time
                yield waiting
            tick = tick_after(midpoint)
        previous_time, waiting = picture.time, picture
        if tick <= picture.time + 1e-9:
            yielded_time, waiting = picture.time, None
            tick = tick_after(picture.time)
            yield picture
    if waiting and waiting.time - yielded_time > interval / 2:
        yield waiting
