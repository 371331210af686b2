"""How many pixels a picture needs, whatever number it has."""

import numpy as np

LINES = 64
# Detail ends at the frequency above which only this much is left: a share of the contrast, and no less
# than the grey levels that rounding and coding add.
FAINT_SHARE = 0.04
FAINT_LEVELS = 1.0


def real_detail(grey: np.ndarray) -> int:
    """Return the pixels that would hold all but the faintest detail of a uint8 picture."""
    return round(_samples_needed(grey) * _samples_needed(grey.T))


def _samples_needed(grey: np.ndarray) -> float:
    """Measure along rows that lie at the same places in a picture of any size."""
    height, width = grey.shape
    rows = grey[((np.arange(LINES) + 0.5) * height / LINES).astype(int)].astype(np.float32)
    # Without the taper, the step from one end of a row to the other would pass for detail.
    taper = np.hanning(width + 2)[1:-1] ** 0.5
    spectra = np.fft.rfft((rows - rows.mean(axis=1, keepdims=True)) * taper)
    power = 2 * (np.abs(spectra) ** 2).mean(axis=0) / (width * (taper**2).sum())
    from_the_top = power[::-1].cumsum()
    faint = max(FAINT_SHARE**2 * from_the_top[-1], FAINT_LEVELS**2)
    return min(2 * float(np.count_nonzero(from_the_top > faint)), width)
