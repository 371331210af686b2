"""The track block: runs of tiny pictures, each level predicted by a small adaptive filter."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cdva.codec import limits
from cdva.codec.arithmetic import checked_array, finish_encoding, start_decoding, start_encoding
from cdva.codec.fields import Cursor, FormatError, check_range, pack_box, pack_numbers, pack_signed
from cdva.codec.limits import MAX_TRACK_LEVEL
from cdva.codec.track_model import code_track
from cdva.descriptor import Box, Track

_LOAD_PER_PICTURE = 16


class _Outline(NamedTuple):
    box: Box
    first_ms: int
    shape: tuple[int, int, int]


def _parse_preamble(payload: bytes, start_ms: int) -> tuple[list[_Outline], int, int]:
    """Return the tracks' outlines, the preamble's size and the block's load."""
    cursor = Cursor(payload)
    outlines, load = [], 0
    for _ in range(cursor.number("the count of tracks", 1, limits.MAX_TRACKS)):
        box = cursor.box()
        first_ms = check_range(
            "a track's time", start_ms + cursor.signed("a track's time"), 0, limits.MAX_TIME_MS
        )
        count = cursor.number("a track's count of pictures", 1, limits.MAX_TRACK_PICTURES)
        rows = cursor.number("a track's height", 1, limits.MAX_TRACK_SIDE)
        columns = cursor.number("a track's width", 1, limits.MAX_TRACK_SIDE)
        outlines.append(_Outline(box, first_ms, (count, rows, columns)))
        load += count * (rows * columns + _LOAD_PER_PICTURE)
    return outlines, cursor.position, load


def encode(tracks: Sequence[Track], start_ms: int) -> bytes:
    preamble = pack_numbers(len(tracks))
    for track in tracks:
        if track.levels.ndim != 3 or not track.times_ms.size:
            raise FormatError("a track needs at least one picture")
        first_ms = int(track.times_ms[0])
        preamble += pack_box(track.box) + pack_signed(first_ms - start_ms) + pack_numbers(*track.levels.shape)
    outlines, _, load = _parse_preamble(preamble, start_ms)
    coder = start_encoding(load)
    for track, (_, _, shape) in zip(tracks, outlines, strict=True):
        times_ms = checked_array("a track's times", track.times_ms, shape[:1], 0, limits.MAX_TIME_MS)
        steps = checked_array("a track's steps", track.steps, shape[:1], 1, 255)
        levels = checked_array("a track's levels", track.levels, shape, -MAX_TRACK_LEVEL, MAX_TRACK_LEVEL)
        code_track(
            coder, times_ms.astype(np.int64), steps.astype(np.uint8), levels.astype(np.int16, order="C")
        )
    return finish_encoding(coder, preamble, load)


def decode(payload: bytes, start_ms: int) -> tuple[Track, ...]:
    outlines, preamble_size, load = _parse_preamble(payload, start_ms)
    coder = start_decoding(payload, preamble_size, load)
    tracks = []
    for box, first_ms, shape in outlines:
        times_ms = np.full(shape[0], first_ms, np.int64)
        steps, levels = np.zeros(shape[0], np.uint8), np.zeros(shape, np.int16)
        code_track(coder, times_ms, steps, levels)
        tracks.append(Track(box, times_ms, steps, levels))
    return tuple(tracks)
