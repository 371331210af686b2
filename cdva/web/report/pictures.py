"""Pictures as data addresses: frames of a source, a descriptor's tiny pictures, and similarity matrices."""

import base64
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NamedTuple

import cv2
import numpy as np

from cdva.matching import PreparedVideo
from cdva.matching.results import Corners
from cdva.matching.similarity import blocks, fused_similarities
from cdva.video import open_video

Span = tuple[float, float]
Rectangle = tuple[float, float, float, float]

_JPEG_QUALITY = 78
# A close-up is there to show a file's own artefacts, so it must add few.
_CLOSEUP_QUALITY = 92
# Unrelated keyframes lie near the first, and are left clear. The best is solid, if it reaches the second.
_CLEAR_SIMILARITY, _LEAST_SOLID_SIMILARITY = 0.08, 0.4
_MATRIX_SHADES = 32
_MATRIX_BGR = (214, 111, 42)


@dataclass(frozen=True)
class Detail:
    """The longer side of a frame and of a close-up, the moments that get frames, and a matrix's cells."""

    side: int = 640
    closeup: int = 480
    moments: int = 12
    cells: int = 160


class View(NamedTuple):
    """A frame to show, with a region to outline and a rectangle to enlarge, both in 0..1 of the frame."""

    time: float
    region: Corners = ()
    closeup: Rectangle | None = None


def source_frames(
    source: Path | BinaryIO, views: Iterable[View], detail: Detail, programme: int | None
) -> dict[View, dict]:
    """Return the picture of each view, and its close-up if it has one."""
    frames: dict[View, dict] = {}
    with open_video(source, threads=1, programme=programme) as video:
        for view in sorted(set(views), key=lambda view: view.time):
            frame = video.frame_at(view.time)
            frames[view] = {
                "picture": _jpeg(frame.rgb(*_fitted(frame.width, frame.height, detail.side)), _JPEG_QUALITY)
            }
            if view.closeup:
                frames[view]["closeup"] = _closeup(
                    frame.rgb(frame.width, frame.height), view.closeup, detail.closeup
                )
    return frames


def _closeup(whole: np.ndarray, box: Rectangle, side: int) -> dict:
    height, width = whole.shape[:2]
    left, top, right, bottom = np.multiply(box, (width, height, width, height)).round().astype(int)
    part = whole[min(top, height - 1) : max(bottom, top + 1), min(left, width - 1) : max(right, left + 1)]
    part = cv2.resize(part, _fitted(part.shape[1], part.shape[0], side), interpolation=cv2.INTER_AREA)
    return {"picture": _jpeg(part, _CLOSEUP_QUALITY), "box": box}


def _fitted(width: int, height: int, side: int) -> tuple[int, int]:
    scale = min(side / max(width, height), 1)
    return max(round(width * scale), 1), max(round(height * scale), 1)


def _jpeg(rgb: np.ndarray, quality: int) -> str:
    settings = cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_OPTIMIZE, 1
    return _data_address("jpeg", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), settings)


def grey_picture(address: str) -> np.ndarray:
    data = np.frombuffer(base64.b64decode(address.partition(",")[2]), np.uint8)
    return cv2.GaussianBlur(np.asarray(cv2.imdecode(data, cv2.IMREAD_GRAYSCALE)), (0, 0), 1)


def track_picture(video: PreparedVideo, time: float) -> dict:
    """Return the descriptor's tiny picture nearest this time, and the part of the frame that it shows."""
    index = video.pictures.nearest(time)
    return {
        "picture": _data_address("png", video.pictures.picture(index)),
        "box": video.pictures.boxes[index].round(3).tolist(),
    }


def similarity_grid(
    query: PreparedVideo, reference: PreparedVideo, spans: tuple[Span, Span], cells: int
) -> np.ndarray:
    """Return the keyframes' similarities on a grid that is even in time, a row for each query time.

    A cell shows the keyframe nearest it, or the best of those that it holds.
    """
    rows, columns = _Axis(query, spans[0], cells), _Axis(reference, spans[1], cells)
    first, strips = rows.keyframes.start, []
    for block in blocks(rows.keyframes.stop - first, len(reference.keyframes)):
        values = fused_similarities(query, reference, slice(first + block.start, first + block.stop))
        strips.append(columns.pool(values[:, columns.keyframes], axis=1))
    return rows.pool(np.concatenate(strips), axis=0)


def grid_picture(grid: np.ndarray) -> str:
    """Paint similarity as opacity, which suits a light page and a dark one."""
    solid = max(float(grid.max()), _LEAST_SOLID_SIMILARITY)
    shades = np.interp(grid, (_CLEAR_SIMILARITY, solid), (0, _MATRIX_SHADES - 1)).round()
    pixels = np.empty((*grid.shape, 4), np.uint8)
    pixels[..., :3], pixels[..., 3] = _MATRIX_BGR, shades * (255 / (_MATRIX_SHADES - 1))
    return _data_address("png", pixels, (cv2.IMWRITE_PNG_COMPRESSION, 6))


class _Axis:
    """The `keyframes` that a span of time shows, and how they fall into its cells."""

    def __init__(self, video: PreparedVideo, span: Span, cells: int) -> None:
        times, starts = np.unique(video.keyframe_times, return_index=True)
        nearest = ((times[1:] + times[:-1]) / 2).searchsorted(np.linspace(*span, cells + 1))
        edges = np.append(starts, len(video.keyframes))[nearest[0] : nearest[-1] + 2]
        self.keyframes = slice(int(edges[0]), int(edges[-1]))
        self._time_starts, self._cell_starts = edges[:-1] - edges[0], nearest[:-1] - nearest[0]

    def pool(self, values: np.ndarray, axis: int) -> np.ndarray:
        # Keyframes of one time, which describe different parts of the frame, count as one.
        by_time = np.maximum.reduceat(values, self._time_starts, axis)
        return np.maximum.reduceat(by_time, self._cell_starts, axis)


def _data_address(kind: str, pixels: np.ndarray, settings: Sequence[int] = ()) -> str:
    _, data = cv2.imencode(f".{kind}", pixels, settings)
    return f"data:image/{kind};base64,{base64.b64encode(data.tobytes()).decode()}"
