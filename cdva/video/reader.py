"""Opens a video or an image, and hands out its frames by time."""

import math
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import closing
from fractions import Fraction
from functools import partial
from typing import BinaryIO, Self

from cdva.descriptor import SoundRun, Source, Trailer
from cdva.video.decoding import Decoded, Decoder
from cdva.video.facts import PictureFacts
from cdva.video.picture import Frame
from cdva.video.seeking import Seeker
from cdva.video.sources import Input, make_input
from cdva.video.spectrogram import Spectrogram, between, quantise


def open_video(
    source: str | os.PathLike[str] | BinaryIO,
    threads: int | None = None,
    programme: int | None = None,
    sound: bool = False,
) -> "Video":
    """Open a local file, or a binary file object from its present position. Raises VideoError.

    `threads` is the number of cores to decode on, by default all. `programme` chooses where there are
    several. With `sound`, frames bring the main soundtrack along. A file object is left open.
    """
    return Video(make_input(source), threads, programme, sound)


def read_sound(
    source: str | os.PathLike[str] | BinaryIO, index: int = 0, programme: int | None = None
) -> tuple[SoundRun, ...]:
    """Return the fingerprint of the soundtrack `facts.sound[index]`, at its finest. Raises VideoError."""
    with closing(make_input(source)) as opened, closing(Decoder(opened, 1, programme, index)) as decoder:
        decoder.skip_pictures()
        return quantise(between(decoder.take_sound(), 0, sys.maxsize))


class Video:
    """An open video. `expected_duration` is the header's claim in seconds, fit for a progress bar only."""

    def __init__(
        self, source: Input, threads: int | None, programme: int | None = None, sound: bool = False
    ) -> None:
        self._source = source
        self._open_decoder = partial(Decoder, source, threads, programme, 0 if sound else None)
        try:
            self._decoder = self._open_decoder()
        except BaseException:
            source.close()
            raise
        self._seeker = Seeker(partial(Decoder, source, threads, programme))
        self._picture_facts = PictureFacts()
        self._started = False
        self._size = (0, 0)
        self.expected_duration = self._decoder.expected_duration

    @property
    def frame_rate(self) -> Fraction | None:
        return self._decoder.stream_facts.stated.frame_rate or None

    @property
    def start_timecode(self) -> str | None:
        return self._decoder.stream_facts.stated.timecode or None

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
            self._decoder = self._open_decoder()
        self._started = True
        pictures = self._decoder.pictures(interval)
        for index, decoded in enumerate(pictures if interval is None else _sample(pictures, interval)):
            frame = Frame(decoded, index)
            if not index:
                self._size = frame.width, frame.height
            frame.sound = [piece.shifted(-round(1000 * frame.time)) for piece in self._decoder.take_sound()]
            self._picture_facts.note(frame)
            yield frame

    def remaining_sound(self) -> list[Spectrogram]:
        """Return the sound that came after the last of `frames`, timed from the first."""
        return self._decoder.take_sound()

    def frame_at(self, seconds: float) -> Frame:
        """Return the frame that is on show at `seconds`, with the index 0. It does not disturb `frames`."""
        self._require_seekable()
        return Frame(self._seeker.picture_at(seconds), 0)

    def frames_from(self, seconds: float) -> Iterator[Frame]:
        """Yield the frame that is on show at `seconds`, and all after it. It shares `frame_at`'s place."""
        self._require_seekable()
        for index, decoded in enumerate(self._seeker.pictures_from(seconds)):
            yield Frame(decoded, index)

    def trailer(self) -> Trailer:
        """Sum up what `frames` has read so far."""
        decoder, source = self._decoder, self._source
        spans = ((0, 0),) if decoder.is_still else decoder.coverage.spans_ms()
        duration_ms, offset_ms = spans[-1][1] if spans else 0, round(decoder.offset * 1000)
        facts = self._picture_facts.added_to(decoder.stream_facts.facts(duration_ms))
        return Trailer(
            Source(source.name, source.size, *self._size, source.fingerprint, offset_ms, facts),
            duration_ms=duration_ms,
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
