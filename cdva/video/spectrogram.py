"""The fingerprint of sound: how loud each of a few bands is, a dozen times a second."""

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

import numpy as np

from cdva.descriptor import (
    SOUND_BANDS,
    SOUND_INTERVAL_MS,
    SOUND_OCTAVES_PER_BAND,
    SOUND_SILENCE_DBFS,
    SOUND_STEPS_PER_DECIBEL,
    SoundRun,
)

SAMPLE_RATE = 8000
LOWEST_BAND_HZ = 140
# Windows and bands overlap enough that a copy's rows and bands can be worked out between them.
WINDOW = 2560
BAND_SIGMA = 0.5
# Codecs keep nothing that lies this far under a row's whole energy, so no bits are spent on it.
MASKED_SHARE = 3e-4
FINEST_STEP = 2

_HOP = SAMPLE_RATE * SOUND_INTERVAL_MS // 1000
_ROUNDING_MS = 2


class Spectrogram(NamedTuple):
    """Float32 rows of decibels above silence, `SOUND_INTERVAL_MS` apart from `start_ms` on."""

    start_ms: int
    decibels: np.ndarray

    @property
    def end_ms(self) -> int:
        """The time of the row that would come next."""
        return self.start_ms + len(self.decibels) * SOUND_INTERVAL_MS

    def shifted(self, milliseconds: int) -> "Spectrogram":
        return Spectrogram(self.start_ms + milliseconds, self.decibels)


class Analyser:
    """Turns unbroken mono samples, the first of them at `start` seconds, into rows."""

    def __init__(self, start: float) -> None:
        self._next_ms = round(1000 * (start + WINDOW / 2 / SAMPLE_RATE))
        self._samples = np.empty(0, np.float32)

    def push(self, samples: np.ndarray) -> list[Spectrogram]:
        # Damaged packets can decode to anything.
        self._samples = np.concatenate([self._samples, np.nan_to_num(samples).clip(-4, 4)])
        if len(self._samples) < WINDOW:
            return []
        taper, bands = _weights()
        spectra = np.fft.rfft(np.lib.stride_tricks.sliding_window_view(self._samples, WINDOW)[::_HOP] * taper)
        energy = (spectra.real**2 + spectra.imag**2) @ bands
        energy += MASKED_SHARE * energy.sum(axis=1, keepdims=True) + 1
        rows = Spectrogram(self._next_ms, 10 * np.log10(energy, dtype=np.float32))
        self._next_ms, self._samples = rows.end_ms, self._samples[len(energy) * _HOP :]
        return [rows]


@cache
def _weights() -> tuple[np.ndarray, np.ndarray]:
    """Return the window, and each frequency's weight in each band, such that silence has the energy 1."""
    taper = np.hanning(WINDOW)
    hertz = np.fft.rfftfreq(WINDOW, 1 / SAMPLE_RATE).clip(1)
    places = np.log2(hertz / LOWEST_BAND_HZ) / SOUND_OCTAVES_PER_BAND
    bands = np.exp(-0.5 * ((places[:, None] - np.arange(SOUND_BANDS)) / BAND_SIGMA) ** 2)
    bands[bands < 1e-6] = 0
    bands *= 2 / (WINDOW * (taper**2).sum()) / 10 ** (SOUND_SILENCE_DBFS / 10)
    return taper.astype(np.float32), bands.astype(np.float32)


def between(pieces: Iterable[Spectrogram], start_ms: int, end_ms: int) -> list[Spectrogram]:
    """Return the rows from `start_ms` up to `end_ms` in unbroken runs, less those that go back in time."""
    runs: list[list[Spectrogram]] = []
    for piece in pieces:
        first, last = (max(-((piece.start_ms - time) // SOUND_INTERVAL_MS), 0) for time in (start_ms, end_ms))
        kept = Spectrogram(piece.start_ms + first * SOUND_INTERVAL_MS, piece.decibels[first:last])
        if len(kept.decibels):
            if not runs or abs(kept.start_ms - runs[-1][-1].end_ms) > _ROUNDING_MS:
                runs.append([])
            runs[-1].append(kept)
            start_ms = kept.end_ms - _ROUNDING_MS
    return [Spectrogram(run[0].start_ms, np.concatenate([piece.decibels for piece in run])) for run in runs]


def quantise(runs: Iterable[Spectrogram], step: int = FINEST_STEP) -> tuple[SoundRun, ...]:
    scale = SOUND_STEPS_PER_DECIBEL / step
    return tuple(
        SoundRun(run.start_ms, step, np.rint(run.decibels * scale).clip(0, 255).astype(np.uint8))
        for run in runs
    )
