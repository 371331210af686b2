"""Goodness, categories and F1 against cases worked out on paper, and against brute force."""

import math
import tracemalloc

import numpy as np
import pytest

from cdva.analysis.characterization.detection import detection_curve
from cdva.analysis.characterization.goodness import Frames, categorize, elbow, goodness, time_series
from cdva.analysis.characterization.similarity import Blocks, nearest

NO_VECTORS = np.empty((0, 2), np.float32)


def on_circle(*degrees):
    return np.array([(math.cos(math.radians(d)), math.sin(math.radians(d))) for d in degrees], np.float32)


def cos(degrees):
    return math.cos(math.radians(degrees))


def frames_at(*rows):
    degrees, references, steps = zip(*rows, strict=True)
    return Frames(on_circle(*degrees), np.array(references), np.array(steps))


def series_of(*indices):
    """Each index is (reference, its goodness values)."""
    rows = [(0, reference, step) for step, (reference, values) in enumerate(indices) for _ in values]
    return time_series(frames_at(*rows), np.concatenate([values for _, values in indices]))


def random_vectors(random, count, dimension=8):
    vectors = random.normal(size=(count, dimension)).astype(np.float32)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def test_goodness_is_the_farthest_twin_less_the_nearest_rival():
    # The frame at 1 degree belongs to the same reference at another time: neither twin nor rival.
    frames = frames_at((0, 0, 0), (10, 0, 0), (30, 0, 0), (1, 0, 1), (50, 1, 0), (110, 1, 0))
    expected = [cos(30) - cos(25), cos(20) - cos(35), cos(30) - cos(20), np.nan, 0.5 - cos(20), 0.5 - cos(80)]
    np.testing.assert_allclose(goodness(frames, on_circle(-25)), expected, atol=1e-5)


def test_a_picture_that_another_reference_also_shows_ties_at_zero():
    vectors = np.repeat(random_vectors(np.random.default_rng(0), 1, 512), 5, axis=0)
    frames = Frames(vectors, np.array([0, 0, 0, 1, 1]), np.zeros(5, int))
    assert goodness(frames, vectors[:0]).tolist() == [0] * 5


@pytest.mark.parametrize(
    "blocks", [Blocks(), Blocks(1, 1), Blocks(7, 13), Blocks(16, 5), Blocks(9, 11, "cpu")]
)
def test_blocks_equal_brute_force(blocks):
    random = np.random.default_rng(1)
    vectors, negatives = random_vectors(random, 60), random_vectors(random, 45)
    references, steps = random.integers(4, size=60), random.integers(6, size=60)
    expected = []
    for i, x in enumerate(vectors):
        twins = [j for j in range(60) if j != i and (references[j], steps[j]) == (references[i], steps[i])]
        rivals = [*negatives, *(vectors[j] for j in range(60) if references[j] != references[i])]
        expected.append(min((x @ vectors[j] for j in twins), default=np.nan) - max(x @ y for y in rivals))
    found = goodness(Frames(vectors, references, steps), negatives, blocks)
    np.testing.assert_allclose(found, expected, atol=1e-5)
    assert nearest(vectors, negatives, blocks)[1].tolist() == (vectors @ negatives.T).argmax(axis=1).tolist()


def test_memory_does_not_grow_with_the_number_of_pairs():
    random = np.random.default_rng(2)
    frames = Frames(random_vectors(random, 2000), np.arange(2000) // 100, np.arange(2000) // 5)
    negatives = random_vectors(random, 20_000)
    tracemalloc.start()
    goodness(frames, negatives, Blocks(256, 256))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4e6  # The whole matrix takes 160e6.


def test_statistics_of_an_index():
    series = series_of((3, [-0.3, 0.1, 0.1, 0.5]))
    found = [series.minimum, series.mean, series.maximum, series.sigma, series.tau, series.counts]
    assert np.concatenate(found) == pytest.approx([-0.3, 0.1, 0.5, math.sqrt(0.08), 0.75, 4])


def test_every_category_and_its_boundaries():
    # Reference 0's consistent indices below zero have means -0.5, -0.3, -0.25, -0.05 and -0.15: beta -0.25.
    cases = [
        (0, [-0.5, -0.5], "W"),
        (0, [-0.34, -0.26], "W"),
        (0, [-0.25, -0.25], "NS"),  # z max = beta
        (0, [-0.09999, -0.00001], "NS"),
        (0, [-0.2, -0.1], "NS"),  # sigma = alpha
        (0, [-0.9, -0.79], "NC"),  # sigma just over alpha
        (0, [0.1, 0.9], "NC"),
        (0, [-0.02, 0.0], "PS"),  # z max = 0
        (0, [-0.01, 0.02], "PS"),
        (0, [0.0, 0.02], "FS"),  # z min = 0
        (1, [-0.7, -0.7, -0.7], "NS"),  # Alone below zero, so it is its own beta.
        (2, [0.3, 0.3], "FS"),
    ]
    result = categorize(series_of(*[case[:2] for case in cases]), alpha=0.05)
    assert result.categories.tolist() == [case[2] for case in cases]
    np.testing.assert_allclose(result.beta, [-0.25] * 10 + [-0.7, np.nan])
    assert result.counts() == {"NC": 2, "W": 2, "NS": 4, "PS": 2, "FS": 2}


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([0.5, 0.01, 0.02, 0.03, 0.04, 0.05, 0.25], 0.05),
        ([0, 0, 0, 0, 1], 0),
        ([0.1, 0.2, 0.3, 0.4], 0.4),
        ([0, 0.9, 0.95, 1], 1),
        ([0.2, 0.2], 0.2),
        ([0.3], 0.3),
    ],
)
def test_elbow(values, expected):
    assert elbow(np.array(values, float)) == expected


def test_alpha_is_the_elbow_of_sigma_by_default():
    result = categorize(series_of(*[(0, [0.2, 0.2 + 2 * sigma]) for sigma in (0.01, 0.02, 0.03, 0.3)]))
    assert result.alpha == pytest.approx(0.03)
    assert result.categories.tolist() == ["FS", "FS", "FS", "NC"]


def test_detection_counts_as_the_authors_do():
    training = frames_at((0, 0, 0), (90, 1, 0))
    # Right at 0.985, right at 0.766, the wrong reference, and nearest to a negative.
    testing = frames_at((10, 0, 0), (130, 1, 0), (85, 0, 1), (185, 1, 1))
    # One resembles a training negative at 0.866, the other a copy at 0.5.
    curve = detection_curve(training, on_circle(180), testing, on_circle(210, -60))
    at = [400, 600, 800, 900, 990]
    assert curve.precision[at] == pytest.approx([1 / 2, 2 / 3, 1 / 2, 1, 1])
    assert curve.recall[at] == pytest.approx([1 / 2, 1 / 2, 1 / 4, 1 / 4, 0])
    assert curve.f1[at] == pytest.approx([1 / 2, 4 / 7, 1 / 3, 2 / 5, 0])
    assert curve.best() == pytest.approx((4 / 7, 0.766, 2 / 3, 1 / 2))
    assert curve.at_paper_ratio().best() == pytest.approx((2 / 5, 0.984, 1, 1 / 4))


def test_other_references_stand_in_for_missing_negatives():
    training, testing = frames_at((0, 0, 0), (90, 1, 0)), frames_at((0, 0, 0), (50, 1, 0))
    curve = detection_curve(training, NO_VECTORS, testing, NO_VECTORS)
    assert curve.false_positives[[100, 642, 643]].tolist() == [1, 1, 0]
    assert curve.true_positives[[766, 767, 1000]].tolist() == [2, 1, 1]
