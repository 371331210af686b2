"""Finding each video's nearest twins: those of its length that look and sound most like it.

Among many takes of one scene, or many slides on one template, the index cannot tell a copy from the rest.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from cdva.codec import DescriptorFile
from cdva.descriptor import SOUND_BANDS, Block
from cdva.matching.pictures import TrackPictures
from cdva.matching.residue import samples_of

MOMENTS = (0.25, 0.5, 0.75)
MOMENT_SECONDS = 0.45
CELLS = (32, 18)
# Levels for each decibel: enough to choose among songs over one cover, and too few to outweigh a picture.
SOUND_WEIGHT = 3
TWINS = 2
# Twins are no further apart than this: in seconds of length, and in grey levels (root mean square).
LENGTH_SLACK = 0.5
FARTHEST = 6.0
_PICTURE_BYTES = len(MOMENTS) * CELLS[0] * CELLS[1]
_ROWS_AT_ONCE = 256


def signature_of(file: DescriptorFile) -> bytes:
    """Return the mean picture, and then the mean spectrum, around a few moments of the video."""
    pictures = np.zeros((len(MOMENTS), CELLS[1], CELLS[0]), np.float32)
    spectra = np.zeros((len(MOMENTS), SOUND_BANDS), np.float32)
    for number, share in enumerate(MOMENTS):
        middle = share * file.trailer.duration_ms / 1000
        start, end = middle - MOMENT_SECONDS, middle + MOMENT_SECONDS
        segments = [
            file.segment(index, Block.TRACK | Block.SOUND)
            for index, entry in enumerate(file.directory)
            if entry.start_ms <= 1000 * end and entry.end_ms >= 1000 * start
        ]
        tracks = TrackPictures([track for segment in segments for track in segment.tracks])
        if len(tracks):
            shown = [cv2.resize(tracks.picture(index), CELLS) for index in samples_of(tracks, start, end)]
            pictures[number] = np.mean(shown, axis=0)
        if runs := [run.decibels() for segment in segments for run in segment.sound]:
            spectrum = np.concatenate(runs).mean(axis=0)
            spectra[number] = SOUND_WEIGHT * (spectrum - spectrum.mean())
    return np.append(pictures, 128 + spectra).round().clip(0, 255).astype(np.uint8).tobytes()


def nearest_twins(
    signatures: Sequence[bytes], durations: Sequence[float], asked: Sequence[int]
) -> dict[int, list[int]]:
    """Return the twins of each of the `asked` videos, nearest first."""
    order = np.argsort(durations, kind="stable")
    lengths = np.array(durations)[order]
    table = np.array([np.frombuffer(signatures[video], np.uint8) for video in order])
    places, twins = np.sort(order.argsort()[np.array(asked, np.int64)]), {}
    for first in range(0, len(places), _ROWS_AT_ONCE):
        rows = places[first : first + _ROWS_AT_ONCE]
        low = lengths.searchsorted(lengths[rows[0]] - LENGTH_SLACK)
        high = lengths.searchsorted(lengths[rows[-1]] + LENGTH_SLACK, "right")
        seen = _squared_distances(table[rows, :_PICTURE_BYTES], table[low:high, :_PICTURE_BYTES])
        distances = seen + _squared_distances(table[rows, _PICTURE_BYTES:], table[low:high, _PICTURE_BYTES:])
        distances[seen > FARTHEST**2 * _PICTURE_BYTES] = np.inf
        distances[np.abs(lengths[rows, None] - lengths[low:high]) > LENGTH_SLACK] = np.inf
        distances[np.arange(len(rows)), rows - low] = np.inf
        for row, own in zip(rows, distances, strict=True):
            near = np.flatnonzero(own < np.inf)
            twins[int(order[row])] = order[low + near[own[near].argsort(kind="stable")[:TWINS]]].tolist()
    return twins


def _squared_distances(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    ours, theirs = ours - np.float32(128), theirs - np.float32(128)
    return np.vecdot(ours, ours)[:, None] + np.vecdot(theirs, theirs) - 2 * ours @ theirs.T
