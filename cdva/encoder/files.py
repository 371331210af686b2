"""Encoding one video, to a file or to memory."""

import io
import logging
import os
from collections import deque
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from fractions import Fraction
from typing import Any, BinaryIO

from cdva.codec import loads
from cdva.descriptor import Descriptor, Trailer
from cdva.encoder.settings import Settings
from cdva.encoder.stream import StreamEncoder
from cdva.errors import ArgumentError, require_count, require_path, require_type
from cdva.files import DESCRIPTOR, usable_cores, write_output
from cdva.progress import Progress
from cdva.video import Video
from cdva.video.arrays import frames_input
from cdva.video.sources import Input, make_input

VideoSource = str | os.PathLike[str] | BinaryIO
Frames = Iterable[Any]

DEFAULT_SETTINGS = Settings()
MAX_EXTRACTION_THREADS = 4
FRAMES_AHEAD = 6


def encode(
    source: VideoSource | Frames,
    settings: Settings = DEFAULT_SETTINGS,
    *,
    rate: float | Fraction | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Descriptor:
    """Return the descriptor of a video or an image, given as a path, a binary file object or frames.

    Frames are uint8 RGB of the shape (height, width, 3), in an array, a tensor or any iterable, at `rate` a
    second. One alone is a still. `progress` is called with the seconds done and, if known, those expected.
    """
    output = io.BytesIO()
    _encode_into(output, source, settings, rate, threads, progress)
    return loads(output.getvalue())


def encode_file(
    source: VideoSource | Frames,
    target: str | os.PathLike[str],
    settings: Settings = DEFAULT_SETTINGS,
    *,
    rate: float | Fraction | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Trailer:
    """Write the descriptor to `target`, whole or not at all, in memory that does not grow with the video."""
    require_path("target", target)
    inputs = [source] if isinstance(source, str | os.PathLike) else []
    with write_output(target, DESCRIPTOR, inputs) as output:
        return _encode_into(output, source, settings, rate, threads, progress)


def _input_of(source: Any, rate: float | Fraction | None) -> Input:
    if not (isinstance(source, str | os.PathLike) or hasattr(source, "read")):
        return frames_input(source, rate)
    if rate is not None:
        raise ArgumentError("rate", "is for frames in memory; a file has its own")
    return make_input(source)


def _encode_into(
    output: BinaryIO,
    source: VideoSource | Frames,
    settings: Settings,
    rate: float | Fraction | None,
    threads: int | None,
    progress: Progress | None,
) -> Trailer:
    require_type("settings", settings, Settings, "a Settings")
    require_count("threads", threads)
    if not (progress is None or callable(progress)):
        raise ArgumentError("progress", f"must be a function, not {type(progress).__name__}")
    # One core is left to the decoder and the sampling, unless the paper's networks dwarf their work.
    spared = not settings.header().model.is_paper_profile
    extraction_threads = min(max((threads or usable_cores()) - spared, 1), MAX_EXTRACTION_THREADS)
    described: set[bool] = set()
    with (
        Video(_input_of(source, rate), threads, settings.programme, sound=True) as video,
        StreamEncoder(
            output, settings, extraction_threads, lambda _, found: described.add(bool(found))
        ) as encoder,
        ThreadPoolExecutor(1) as sampling,
    ):
        # The decoder works only while it is being fed, so sampling must not hold this thread up.
        pushes: deque[Future[None]] = deque()
        for frame in video.frames(encoder.profile.sample_interval):
            pushes.append(sampling.submit(encoder.push, frame))
            if len(pushes) > FRAMES_AHEAD:
                pushes.popleft().result()
            if progress:
                progress(frame.time, video.expected_duration)
        for push in pushes:
            push.result()
        encoder.push_sound(video.remaining_sound())
        trailer = video.trailer()
        encoder.finish(trailer)
    if True not in described:
        logging.getLogger("cdva").warning(
            "%s: every frame is blank, so it will match nothing", trailer.source.name
        )
    if trailer.damaged:
        spans = ", ".join(f"{start / 1000:.1f}-{end / 1000:.1f} s" for start, end in trailer.spans_ms[:8])
        more = ", ..." if len(trailer.spans_ms) > 8 else ""
        logging.getLogger("cdva").warning("%s: damaged; kept %s%s", trailer.source.name, spans, more)
    return trailer
