"""The frames that a video shows at given times."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from cdva.video import Frame, open_video

# Offsets are often rounded to hundredths of a second, which must not select the frame before.
TIME_SLACK = 0.006


def frames_at(path: Path, times: Iterable[float]) -> Iterator[Frame]:
    """Yield the frame on screen at each of the rising `times`, until they pass the last frame."""
    pending = iter(times)
    wanted = next(pending, None)
    shown = None
    with open_video(path) as video:
        for frame in video.frames(interval=None):
            while shown is not None and wanted is not None and wanted + TIME_SLACK < frame.time:
                yield shown
                wanted = next(pending, None)
            if wanted is None:
                return
            shown = frame
        while shown is not None and wanted is not None and wanted - TIME_SLACK <= shown.time:
            yield shown
            wanted = next(pending, None)


def length_of(path: Path) -> float:
    """Return the seconds up to and including the last frame, by decoding, since headers can be wrong."""
    with open_video(path) as video:
        return max((frame.time for frame in video.frames(interval=None)), default=0) + TIME_SLACK
