"""The whole characterization: from an input to its curves and categories."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cdva.analysis.characterization.copies import MAX_COPIES, make_dataset
from cdva.analysis.characterization.dataset import Dataset, Side, Split, split
from cdva.analysis.characterization.detection import Curve, detection_curve
from cdva.analysis.characterization.features import DEFAULT_FEATURE, Feature, FeatureStore, parse_features
from cdva.analysis.characterization.goodness import Categorization, Frames, categorize, goodness, time_series
from cdva.analysis.characterization.similarity import CPU_BLOCKS, CUDA_BLOCKS, Blocks
from cdva.analysis.characterization.truth import TABLE_SUFFIXES, find_truth, read_truth
from cdva.errors import ArgumentError, CdvaError
from cdva.extras import require_research
from cdva.features.deep import DEVICES
from cdva.files import cache_folder
from cdva.progress import Progress

MAX_RATE = 120
FEW_INDICES = 100


@dataclass(frozen=True, slots=True)
class Options:
    """Rates are frames a second: of copies for detection, of negatives, and of copies for goodness.

    Frames are categorized with VGG-16 and MAC if that is among `features`, else with the first. `copies`
    and `segment` (seconds of each reference) apply to a folder of videos. `videos` is the folder that holds
    a table's videos, if they are not beside it.
    """

    features: Sequence[str] = (DEFAULT_FEATURE,)
    rate: float = 1.0
    negative_rate: float | None = None
    series_rate: float | None = None
    alpha: float | None = None
    copies: int = 5
    segment: float = 25.0
    seed: int = 0
    videos: Path | None = None
    device: str = "cpu"

    def __post_init__(self) -> None:
        if self.device not in DEVICES:
            raise ArgumentError("device", f"must be one of {', '.join(DEVICES)}, not {self.device}")
        limits = {
            "rate": (self.rate, 0.001, MAX_RATE),
            "negative_rate": (self.negative_rate, 0.001, MAX_RATE),
            "series_rate": (self.series_rate, 0.001, MAX_RATE),
            "alpha": (self.alpha, 0, 1),
            "copies": (self.copies, 2, MAX_COPIES),
            "segment": (self.segment, 1, math.inf),
            "seed": (self.seed, 0, math.inf),
        }
        for name, (value, low, high) in limits.items():
            if value is not None and not low <= value <= high:
                bounds = f"at least {low}" if high == math.inf else f"from {low} to {high}"
                raise ArgumentError(name, f"must be {bounds}, not {value:g}")


@dataclass(frozen=True, slots=True)
class Rates:
    copies: float
    negatives: float
    series: float


@dataclass(frozen=True, slots=True)
class Study:
    """The results. References are numbered in the dataset's order; `frames` counts them by side and kind."""

    dataset: Dataset
    split: Split
    rates: Rates
    seed: int
    frames: dict[str, int]
    curves: dict[Feature, Curve]
    categorized_feature: Feature
    categorization: Categorization
    notes: tuple[str, ...]


def _no_progress(done: float, total: float | None) -> None:
    """Stand in where nobody watches."""


def load_dataset(source: Path, options: Options, progress: Progress = _no_progress) -> Dataset:
    """Read a table of copies, or a folder that holds one, or make copies of a folder's videos."""
    if not source.exists():
        raise CdvaError(f"{source}: no such file or folder")
    if not source.is_dir():
        if source.suffix.lower() not in TABLE_SUFFIXES:
            raise CdvaError(f"{source}: give a folder of videos, or a CSV file that lists copies")
        return read_truth(source, options.videos or source.parent)
    if table := find_truth(source):
        return read_truth(table, options.videos or source)
    folder = cache_folder() / "characterization" / "copies"
    return make_dataset(source, folder, options.copies, options.segment, options.seed, progress)


def characterize(source: Path, options: Options | None = None, progress: Progress = _no_progress) -> Study:
    """Compare the features on this input and categorize its frames.

    `progress` hears (done, total) while copies are made, and again from zero while frames are described.
    """
    require_research("characterization")
    options = options or Options()
    features = parse_features(options.features)
    dataset = load_dataset(source, options, progress)
    negative_rate = options.negative_rate or dataset.negative_rate or options.rate
    rates = Rates(options.rate, negative_rate, options.series_rate or options.rate)
    sides = split(dataset, options.seed)
    store = FeatureStore(features, cache_folder() / "characterization" / "features", options.device)
    categorized = next((feature for feature in features if feature.name == DEFAULT_FEATURE), features[0])

    work = [(clip, rates.copies, features) for reference in dataset.references for clip in reference.clips]
    work += [(clip, rates.negatives, features) for clip in dataset.negatives]
    work += [(clip, rates.series, [categorized]) for clips in sides.series.copies for clip in clips]
    for done, (clip, rate, wanted) in enumerate(work):
        progress(done, len(work))
        store.extract(wanted, clip, rate)

    blocks, curves = CUDA_BLOCKS if options.device == "cuda" else CPU_BLOCKS, {}
    for feature in features:
        curves[feature], frames = _detect(store, feature, sides, rates, blocks)
    copied, negatives = _gather(store, categorized, sides.series, rates.series, rates.negatives)
    if not copied.twins():
        raise CdvaError(
            f"{source}: too little input: no sampled frame occurs in two copies; check the offsets"
        )
    result = categorize(time_series(copied, goodness(copied, negatives, blocks)), options.alpha)
    frames["series"] = int(result.series.counts.sum())
    return Study(
        dataset, sides, rates, options.seed, frames, curves, categorized, result, _notes(dataset, result)
    )


def _detect(
    store: FeatureStore, feature: Feature, sides: Split, rates: Rates, blocks: Blocks
) -> tuple[Curve, dict[str, int]]:
    training, training_negatives = _gather(store, feature, sides.training, rates.copies, rates.negatives)
    testing, testing_negatives = _gather(store, feature, sides.testing, rates.copies, rates.negatives)
    frames = {
        "training_copies": len(training.vectors),
        "training_negatives": len(training_negatives),
        "testing_copies": len(testing.vectors),
        "testing_negatives": len(testing_negatives),
    }
    return detection_curve(training, training_negatives, testing, testing_negatives, blocks), frames


def _gather(
    store: FeatureStore, feature: Feature, side: Side, rate: float, negative_rate: float
) -> tuple[Frames, np.ndarray]:
    vectors, references, steps = [], [], []
    for number, clips in enumerate(side.copies):
        for clip in clips:
            vectors.append(store.vectors(feature, clip, rate))
            references.append(np.full(len(vectors[-1]), number))
            steps.append(clip.first_step(rate) + np.arange(len(vectors[-1])))
    frames = Frames(np.concatenate(vectors), np.concatenate(references), np.concatenate(steps))
    negatives = [store.vectors(feature, clip, negative_rate) for clip in side.negatives]
    return frames, np.concatenate([frames.vectors[:0], *negatives])


def _notes(dataset: Dataset, result: Categorization) -> tuple[str, ...]:
    notes = list(dataset.notes)
    if not dataset.negatives:
        notes.append(
            "no unrelated videos are given, so each reference's frames serve as negatives of the others"
        )
    if (count := len(result.categories)) < FEW_INDICES:
        notes.append(
            f"only {count} indices: alpha and the shares are rough; add videos or raise the series rate"
        )
    if ties := int((result.series.minimum == 0).sum()):
        notes.append(
            f"{ties} indices tie with an unrelated frame, as blank frames do; "
            "the paper's Table 6 counts a goodness of zero as separable"
        )
    return tuple(notes)
