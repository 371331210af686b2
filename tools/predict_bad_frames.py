"""Measure how well signals that are cheap at encoding time predict a characterization's W and NC frames.

The signals come from the untransformed reference, which is all that an encoder sees.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
from sklearn.metrics import roc_curve

from cdva.analysis.characterization.sampling import frames_at
from cdva.analysis.delimited import read_rows
from cdva.descriptor import Box
from cdva.encoder.samples import SAMPLE_AREA
from cdva.encoder.settings import Settings
from cdva.features.extractor import size_with_area
from cdva.video import Frame
from cdva.video.borders import crop, picture_box

FLAT_GRADIENT = 2.0
RESAMPLES = 1000
TARGETS = (("W", "NC"), ("W",), ("NC",), ("PS", "FS"))


def grey_sample(frame: Frame) -> np.ndarray:
    rgb = frame.rgb(*size_with_area(frame.width, frame.height, SAMPLE_AREA))
    return cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)


def signals(whole: np.ndarray, neighbour: np.ndarray) -> dict[str, float]:
    """Grey levels are 0..255, gradients levels per pixel, all inside the borders."""
    box = picture_box(whole, Box())
    grey = crop(whole, box)
    gradient = np.hypot(*(cv2.Sobel(grey, cv2.CV_32F, dx, 1 - dx, scale=1 / 8) for dx in (0, 1)))
    return {
        "contrast": float(grey.std()),
        "gradient energy": float(np.sqrt((gradient**2).mean())),
        "flat share": float((gradient < FLAT_GRADIENT).mean()),
        "SIFT points": len(cv2.SIFT.create().detect(grey, None)),
        "frame difference": float(crop(cv2.absdiff(whole, neighbour), box).mean()),
    }


def measure(video: Path, times: list[float]) -> list[dict[str, float]]:
    """Each frame is compared with the encoder's sample before it, the first with the one after."""
    interval = Settings().resolved_profile().sample_interval
    pairs = [(time, abs(time - interval)) for time in times]
    wanted = sorted({time for pair in pairs for time in pair})
    greys = [grey_sample(frame) for frame in frames_at(video, wanted)]
    at = {time: greys[min(position, len(greys) - 1)] for position, time in enumerate(wanted)}
    return [signals(at[time], at[other]) for time, other in pairs]


def auc(truth: np.ndarray, values: np.ndarray) -> float:
    """The chance that a frame of the target has a higher value than another frame."""
    if truth.all() or not truth.any():
        return np.nan
    others = np.sort(values[~truth])
    below = [np.searchsorted(others, values[truth], side) for side in ("left", "right")]
    return float(np.mean(below)) / len(others)


def table_row(truth: np.ndarray, values: np.ndarray, resamples: list[np.ndarray]) -> str:
    """The rule is the one whose hit rate most exceeds its false alarm rate, on these same frames."""
    sign = 1 if auc(truth, values) >= 0.5 else -1
    scores = sign * values
    low, high = np.nanpercentile([auc(truth[rows], scores[rows]) for rows in resamples], [2.5, 97.5])
    false_alarms, hits, thresholds = roc_curve(truth, scores)
    best = np.argmax(hits - false_alarms)
    rule = f"{'>=' if sign > 0 else '<='} {sign * thresholds[best]:.3g}"
    caught = f"{hits[best]:.0%} | {false_alarms[best]:.0%}"
    return f"{auc(truth, scores):.2f} | {low:.2f}-{high:.2f} | {rule} | {caught}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", type=Path, help="the folder that was characterized")
    parser.add_argument("report", type=Path, help="the output folder of that run")
    options = parser.parse_args()

    by_reference = defaultdict(list)
    for row in read_rows(options.report / "indices.csv", ("reference", "time", "category")):
        by_reference[row.text("reference")].append(row)
    measured, groups = [], []
    for name, rows in by_reference.items():
        groups.append(len(measured) + np.arange(len(rows)))
        measured += measure(options.videos / name, [row.number("time") for row in rows])
    categories = [row.text("category") for rows in by_reference.values() for row in rows]
    # Frames of one video are alike, so whole references are resampled.
    draws = np.random.default_rng(0).integers(len(groups), size=(RESAMPLES, len(groups)))
    resamples = [np.concatenate([groups[number] for number in draw]) for draw in draws]

    print("| Target | Signal | AUC | 95% interval | Rule | Caught | Others caught |\n" + "|---" * 7 + "|")
    for target in TARGETS:
        truth = np.isin(categories, target)
        if 0 < truth.sum() < len(truth):
            for signal in measured[0]:
                result = table_row(truth, np.array([each[signal] for each in measured]), resamples)
                print(f"| {' or '.join(target)} ({truth.sum()}) | {signal} | {result} |")


if __name__ == "__main__":
    main()
