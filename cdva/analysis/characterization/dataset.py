"""References with their aligned copies, unrelated videos, and their split into training and testing."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, takewhile
from pathlib import Path
from typing import TypeVar

import numpy as np

TRAINING_SHARE = 0.6
MIN_REFERENCES = 2
_STEP_SLACK = 1e-6

_Item = TypeVar("_Item")


@dataclass(frozen=True, slots=True)
class Clip:
    """`length` seconds of a reference, whose first frame falls at `offset` seconds in this file.

    The offset is negative where the file begins inside the reference.
    """

    path: Path
    offset: float = 0.0
    length: float = math.inf

    def first_step(self, rate: float) -> int:
        return max(0, math.ceil(-self.offset * rate - _STEP_SLACK))

    def holds(self, step: int, rate: float) -> bool:
        return self.first_step(rate) <= step < self.length * rate - _STEP_SLACK

    def time_of(self, step: int, rate: float) -> float:
        return self.offset + step / rate

    def times(self, rate: float) -> Iterator[float]:
        """Yield the times in this file of the reference's samples, `rate` a second."""
        steps = takewhile(lambda step: self.holds(step, rate), count(self.first_step(rate)))
        return (self.time_of(step, rate) for step in steps)


@dataclass(frozen=True, slots=True)
class Reference:
    """Footage that occurs at least twice."""

    name: str
    clips: tuple[Clip, ...]


@dataclass(frozen=True, slots=True)
class Dataset:
    """`negative_rate` is the frames a second that suit the negatives, if not the copies' rate."""

    description: str
    references: tuple[Reference, ...]
    negatives: tuple[Clip, ...]
    negative_rate: float | None = None
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Side:
    """The clips of each reference, in the dataset's order, and the negatives."""

    copies: list[list[Clip]]
    negatives: list[Clip]


@dataclass(frozen=True, slots=True)
class Split:
    """`series` is what goodness is measured on: the training side, with two clips a reference at least."""

    training: Side
    testing: Side
    series: Side


def divide(items: list[_Item]) -> tuple[list[_Item], list[_Item]]:
    """Cut a list 60 to 40. The second part is never left empty."""
    cut = min(round(TRAINING_SHARE * len(items)), len(items) - 1)
    return items[:cut], items[cut:]


def split(dataset: Dataset, seed: int) -> Split:
    """Split by whole clips, so that neighbouring frames of one file never face each other."""
    random = np.random.default_rng(seed)

    def shuffled(clips: tuple[Clip, ...]) -> list[Clip]:
        return [clips[position] for position in random.permutation(len(clips))]

    copies = [divide(shuffled(reference.clips)) for reference in dataset.references]
    training_negatives, testing_negatives = divide(shuffled(dataset.negatives))
    return Split(
        Side([training for training, _ in copies], training_negatives),
        Side([testing for _, testing in copies], testing_negatives),
        Side([own if len(own) > 1 else own + other for own, other in copies], training_negatives),
    )
