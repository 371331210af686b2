"""Example frames for each category, each shown as it appears in several copies."""

from collections import defaultdict
from dataclasses import dataclass, field

import cv2
import numpy as np

from cdva.analysis.characterization.dataset import Clip
from cdva.analysis.characterization.goodness import Categorization, Category
from cdva.analysis.characterization.sampling import frames_at
from cdva.analysis.characterization.study import Study

EXAMPLES = 9
COPIES_SHOWN = 3
THUMBNAIL_SIDE = 192


@dataclass(frozen=True, slots=True)
class Example:
    index: int
    jpegs: list[bytes] = field(default_factory=list)


def choose_examples(result: Categorization, category: Category) -> list[int]:
    """Return the most marked indices of a category, taking from every reference before any gives a second."""
    series = result.series
    mildness = {Category.NC: -series.sigma, Category.W: series.maximum, Category.NS: series.maximum}
    members = np.flatnonzero(result.categories == category.name)
    turns: dict[int, int] = defaultdict(int)
    ranked: list[tuple[int, int, int]] = []
    for index in members[np.argsort(mildness.get(category, -series.mean)[members], kind="stable")]:
        turns[series.references[index]] += 1
        ranked.append((turns[series.references[index]], len(ranked), int(index)))
    return [index for *_, index in sorted(ranked)[:EXAMPLES]]


def contact_sheets(study: Study) -> dict[Category, list[Example]]:
    series, rate = study.categorization.series, study.rates.series
    sheets = {
        each: [Example(index) for index in choose_examples(study.categorization, each)] for each in Category
    }
    wanted: dict[Clip, dict[float, Example]] = defaultdict(dict)
    for example in (example for sheet in sheets.values() for example in sheet):
        step = int(series.steps[example.index])
        clips = study.split.series.copies[series.references[example.index]]
        for clip in [clip for clip in clips if clip.holds(step, rate)][:COPIES_SHOWN]:
            wanted[clip][clip.time_of(step, rate)] = example
    for clip, examples in wanted.items():
        times = sorted(examples)
        for time, frame in zip(times, frames_at(clip.path, times), strict=False):
            scale = THUMBNAIL_SIDE / max(frame.width, frame.height)
            rgb = frame.rgb(max(1, round(frame.width * scale)), max(1, round(frame.height * scale)))
            jpeg = cv2.imencode(".jpg", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, 80])[
                1
            ]
            examples[time].jpegs.append(jpeg.tobytes())
    return sheets
