"""Comparing two pictures that should be the same: where they are not, and which has more detail."""

import cv2
import numpy as np

from cdva.compiled import kernel

BLOCK = 8
COARSEST_AREA = 200 * 150
# A block's worst pixel may be off by so many grey levels, plus this share of the block's gradient.
FLAT_ERROR = 8.8
GRADIENT_ERROR = 0.55
# That grows with the copy's roughness: the error that most of the blocks with texture stay under.
ROUGHNESS_WEIGHT = 3.3
ROUGHNESS_QUANTILE = 0.8
TEXTURED = 1.5
# Coding noise fades as the picture shrinks, and what does not is no noise.
ROUGHNESS_LEFT_BY_OCTAVE = 0.6

SPECTRUM_LINES = 96
# In shares of the smaller picture's highest frequency. Above these bands, coding adds as much as it takes.
DETAIL_BANDS = ((0.15, 0.4), (0.4, 0.7))
# An enlargement has less than this share of the power in the lower band in the one past its source's limit.
BEYOND_BANDS = ((0.5, 0.7), (1.1, 1.3))
REAL_BEYOND = 0.17

_TERMS = 7
_ROWS_FITTED = 48


def misfits(ours: np.ndarray, theirs: np.ndarray, roughest: float) -> list[np.ndarray]:
    """Return each block's error at every octave, finest first. Over 1 is more than an encoding explains.

    The pictures are grey and of one size. `roughest` bounds what is forgiven for being wrong all over.
    """
    octaves = []
    ours, theirs = (cv2.GaussianBlur(_in_whole_blocks(grey), (5, 5), 0.8) for grey in (ours, theirs))
    while True:
        sums = _products(ours, theirs)
        damping = sums[-2, -2] * np.diag(np.arange(_TERMS) < _TERMS - 1)
        weights = np.linalg.solve(sums[:-1, :-1] + damping, sums[:-1, -1]).astype(np.float32)
        peaks, gradients = _blocks(ours, theirs, weights)
        errors = peaks / (FLAT_ERROR + GRADIENT_ERROR * gradients)
        textured = errors[gradients > TEXTURED]
        rank = int(ROUGHNESS_QUANTILE * len(textured))
        roughness = min(np.partition(textured, rank)[rank], roughest) if len(textured) else 0
        octaves.append(errors / (1 + ROUGHNESS_WEIGHT * roughness))
        if ours.size <= COARSEST_AREA:
            return octaves
        ours, theirs = (_in_whole_blocks(cv2.pyrDown(grey)) for grey in (ours, theirs))
        roughest *= ROUGHNESS_LEFT_BY_OCTAVE


def _in_whole_blocks(grey: np.ndarray) -> np.ndarray:
    """Pad the picture to whole blocks inside a margin of one pixel, so that no pixel goes unseen."""
    below, right = (-side % BLOCK + 1 for side in grey.shape)
    return cv2.copyMakeBorder(grey, 1, below, 1, right, cv2.BORDER_REFLECT)


def detail_lead(ours: np.ndarray, theirs: np.ndarray) -> float:
    """Return the logarithm of how much more detail we have. The grey pictures are each at their own size.

    Scaling in either direction, and coding, only ever weaken a picture's middle frequencies.
    """
    leads = []
    for pair in ((ours, theirs), (ours.T, theirs.T)):
        our_power, their_power = map(_power, pair)
        smaller, larger = sorted([our_power, their_power], key=len)

        def within(power: np.ndarray, band: tuple[float, float], top: int = len(smaller)) -> float:
            part = power[int(band[0] * top) : int(band[1] * top) + 1]
            return float(part.sum() / max(len(part), 1)) + 1e-6

        lead = np.mean([np.log(within(our_power, band) / within(their_power, band)) for band in DETAIL_BANDS])
        if within(larger, BEYOND_BANDS[1]) > REAL_BEYOND * within(larger, BEYOND_BANDS[0]):
            lead += np.log(len(our_power) / len(their_power))
        leads.append(lead)
    return float(np.mean(leads))


def _power(grey: np.ndarray) -> np.ndarray:
    """Return the power at each number of cycles a row, along rows at the same places for any size."""
    height, width = grey.shape
    rows = grey[((np.arange(SPECTRUM_LINES) + 0.5) * height / SPECTRUM_LINES).astype(int)].astype(np.float32)
    tapered = (rows - rows.mean(axis=1, keepdims=True)) * np.hanning(width).astype(np.float32)
    return (np.abs(np.fft.rfft(tapered) / width) ** 2).mean(axis=0)


@kernel
def _terms(ours: np.ndarray, theirs: np.ndarray, y: int, out: np.ndarray) -> None:
    """Fill in what blur, a shift or a stretch of a pixel, and more contrast would each do along a row.

    The last of `out` gets the pictures' difference, and the one before it is left to stand for brightness.
    """
    width, down = ours.shape[1], np.float32(y / ours.shape[0] - 0.5)
    our_up, our_row, our_low = ours[y - 1], ours[y], ours[y + 1]
    their_up, their_row, their_low = theirs[y - 1], theirs[y], theirs[y + 1]
    blur, shift_x, shift_y, stretch_x, stretch_y = out[0], out[1], out[2], out[3], out[4]
    contrast, difference, step = out[5], out[_TERMS], np.float32(1 / width)
    for x in range(width - 2):
        shift_x[x] = np.float32(our_row[x + 2] + their_row[x + 2]) - np.float32(our_row[x] + their_row[x])
    for x in range(width - 2):
        shift_y[x] = np.float32(our_low[x + 1] + their_low[x + 1]) - np.float32(
            our_up[x + 1] + their_up[x + 1]
        )
    for x in range(width - 2):
        contrast[x] = np.float32(our_row[x + 1] + their_row[x + 1]) - np.float32(256)
        difference[x] = np.float32(our_row[x + 1]) - np.float32(their_row[x + 1])
    for x in range(width - 2):
        before = np.float32(our_row[x] + their_row[x] + our_up[x + 1] + their_up[x + 1]) - np.float32(512)
        blur[x] = before + before + shift_x[x] + shift_y[x] - np.float32(4) * contrast[x]
    for x in range(width - 2):
        stretch_x[x] = shift_x[x] * (np.float32(x) * step - np.float32(0.5))
        stretch_y[x] = shift_y[x] * down


@kernel
def _products(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """Return the sums that fit the terms to the difference by least squares, from some of the rows."""
    terms = np.ones((_TERMS + 1, ours.shape[1] - 2), np.float32)
    sums = np.zeros((_TERMS + 1, _TERMS + 1))
    for y in range(1, ours.shape[0] - 1, 1 + ours.shape[0] // _ROWS_FITTED):
        _terms(ours, theirs, y, terms)
        for i in range(_TERMS):
            for j in range(i, _TERMS + 1):
                total, first, second = np.float32(0), terms[i], terms[j]
                for x in range(len(first)):
                    total += first[x] * second[x]
                sums[i, j] += total
                sums[j, i] = sums[i, j]
    return sums


@kernel
def _blocks(ours: np.ndarray, theirs: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each block's greatest error that the terms leave, and the lesser of the two mean gradients."""
    rows, columns = (ours.shape[0] - 2) // BLOCK, (ours.shape[1] - 2) // BLOCK
    terms = np.ones((_TERMS + 1, ours.shape[1] - 2), np.float32)
    lines = np.empty((3, terms.shape[1]), np.float32)
    peaks, gradients = np.empty((rows, columns), np.float32), np.empty((rows, columns), np.float32)
    error, worst, our_steps, their_steps = terms[_TERMS], lines[0], lines[1], lines[2]
    for row in range(rows):
        lines[:] = 0
        for y in range(row * BLOCK + 1, (row + 1) * BLOCK + 1):
            _terms(ours, theirs, y, terms)
            for term in range(_TERMS):
                weight, values = weights[term], terms[term]
                for x in range(len(error)):
                    error[x] -= weight * values[x]
            for x in range(len(error)):
                worst[x] = max(worst[x], abs(error[x]))
            _add_steps(ours, y, our_steps)
            _add_steps(theirs, y, their_steps)
        for column in range(columns):
            peak = our_sum = their_sum = np.float32(0)
            for x in range(column * BLOCK, (column + 1) * BLOCK):
                peak, our_sum, their_sum = (
                    max(peak, worst[x]),
                    our_sum + our_steps[x],
                    their_sum + their_steps[x],
                )
            peaks[row, column], gradients[row, column] = peak, min(our_sum, their_sum) / (2 * BLOCK * BLOCK)
    return peaks, gradients


@kernel
def _add_steps(picture: np.ndarray, y: int, out: np.ndarray) -> None:
    up, middle, low = picture[y - 1], picture[y], picture[y + 1]
    for x in range(len(out)):
        across = np.float32(middle[x + 2]) - np.float32(middle[x])
        out[x] += abs(across) + abs(np.float32(low[x + 1]) - np.float32(up[x + 1]))
