"""Encoding one video, to a file or to memory."""

import io
import logging
import os
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import BinaryIO

from cdva.codec import loads
from cdva.codec.metadata import MAGIC
from cdva.descriptor import Descriptor, Trailer
from cdva.encoder.settings import Settings
from cdva.encoder.stream import StreamEncoder
from cdva.errors import CdvaError
from cdva.files import atomic_write, usable_cores
from cdva.progress import Progress
from cdva.video import open_video

VideoSource = str | os.PathLike[str] | BinaryIO

DEFAULT_SETTINGS = Settings()
MAX_EXTRACTION_THREADS = 4
FRAMES_AHEAD = 6


def encode(
    source: VideoSource,
    settings: Settings = DEFAULT_SETTINGS,
    *,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Descriptor:
    """Return the descriptor of a video or an image, given as a path or as a binary file object.

    `progress` is called with the seconds done and the seconds expected, if those are known.
    """
    output = io.BytesIO()
    _encode_into(output, source, settings, threads, progress)
    return loads(output.getvalue())


def encode_file(
    source: VideoSource,
    target: str | os.PathLike[str],
    settings: Settings = DEFAULT_SETTINGS,
    *,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Trailer:
    """Write the descriptor to `target`, whole or not at all, in memory that does not grow with the video."""
    target = Path(target)
    if target.exists() and not is_replaceable(target):
        raise CdvaError(f"{target}: exists and is not a descriptor, so it will not be overwritten")
    with atomic_write(target) as output:
        return _encode_into(output, source, settings, threads, progress)


def is_replaceable(target: Path) -> bool:
    """Say whether a file is empty or a descriptor, as opposed to a video named by mistake."""
    if not target.is_file():
        return False
    with open(target, "rb") as file:
        return MAGIC.startswith(file.read(len(MAGIC)))


def _encode_into(
    output: BinaryIO, source: VideoSource, settings: Settings, threads: int | None, progress: Progress | None
) -> Trailer:
    # One core is left to the decoder and the sampling, unless the paper's networks dwarf their work.
    spared = not settings.header().model.is_paper_profile
    extraction_threads = min(max((threads or usable_cores()) - spared, 1), MAX_EXTRACTION_THREADS)
    described: set[bool] = set()
    with (
        open_video(source, threads, settings.programme, sound=True) as video,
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
