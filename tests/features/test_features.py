import cv2
import numpy as np
import pytest
from support.footage import read_frames

from cdva.descriptor import Box, Keyframe, Model, Scfv
from cdva.encoder import Settings
from cdva.features import local, sift
from cdva.matching.propose.points import fit_pairs, point_set
from cdva.matching.similarity import DeepSet, scfv_similarities


@pytest.fixture(scope="module")
def picture(clips):
    return read_frames(clips["bigbuckbunny"], (240, 135), limit=1)[0]


def keyframe(picture):
    settings = Settings()
    scfv, features = settings.extractor().handcrafted(np.ascontiguousarray(picture), settings.point().sift)
    return Keyframe(0, Box(), picture.shape[1::-1], scfv, None, features)


@pytest.mark.parametrize("size", [(176, 99), (135, 240), (640, 360)])
def test_sift_agrees_with_opencv(picture, size):
    grey = cv2.resize(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), size, interpolation=cv2.INTER_AREA)
    grey = cv2.normalize(grey, None, 0, 255, cv2.NORM_MINMAX)
    ours = sift.detect(grey, 100)
    peer = cv2.SIFT.create(contrastThreshold=0.008, enable_precise_upscale=True)
    points, vectors = peer.detectAndCompute(grey, None)
    x, y, diameters, degrees = np.array([(*point.pt, point.size, point.angle) for point in points]).T
    sigmas = ours.sigmas[:, None]
    distances = (
        np.linalg.norm((ours.positions * size - 0.5)[:, None] - np.column_stack([x, y]), axis=2) / sigmas
    )
    turns = np.abs((ours.angles[:, None] - degrees / 360 + 0.5) % 1 - 0.5)
    errors = distances + np.abs(np.log(diameters / 2 / sigmas)) + 10 * turns
    cosines = np.vecdot(
        ours.vectors, np.sqrt(vectors / vectors.sum(axis=1, keepdims=True))[errors.argmin(axis=1)]
    )
    assert len(cosines) == 100
    assert np.mean((errors.min(axis=1) < 0.2) & (cosines > 0.98)) > 0.9


@pytest.mark.parametrize("shape", [(1, 1), (5, 2048), (2048, 6), (11, 11), (99, 176)])
def test_sift_takes_any_shape_and_finds_nothing_in_a_flat_picture(shape):
    assert sift.detect(np.full(shape, 90, np.uint8), 50).vectors.shape == (0, 128)
    points = sift.detect(np.random.default_rng(0).integers(0, 256, shape, np.uint8), 50)
    assert ((points.positions > 0) & (points.positions < 1)).all()
    assert np.linalg.norm(points.vectors, axis=1) == pytest.approx(1, abs=1e-4)


def test_mirroring_negates_the_odd_elements(picture):
    tables = Settings().extractor().sift_tables
    vectors = sift.detect(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), 50).vectors
    mirrored = local.project(vectors[:, sift.mirror_permutation()], tables)
    assert mirrored == pytest.approx(local.project(vectors, tables) * np.tile([1, -1], 64), abs=2e-3)


def test_a_short_code_is_a_prefix_of_a_long_one_and_uses_all_levels(picture):
    tables = Settings().extractor().sift_tables
    points = sift.detect(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), 100)
    short, long = (
        local.compress(points, local.project(points.vectors, tables), tables, n, 7) for n in (32, 96)
    )
    assert np.array_equal(short.levels, long.levels[:, :32])
    assert np.bincount(long.levels.ravel() + 1) / long.levels.size == pytest.approx([1 / 3] * 3, abs=0.06)


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (lambda p: p[:, ::-1], [[-1, 0, 240], [0, 1, 0]]),
        (np.rot90, [[0, 1, 0], [-1, 0, 240]]),
        (lambda p: cv2.resize(p[20:110, 40:200], (240, 135)), [[1.5, 0, -60], [0, 1.5, -30]]),
    ],
)
def test_local_features_give_the_transform(edit, expected, picture):
    query, reference = (point_set([keyframe(p)]) for p in (edit(picture), picture))
    inliers, (transform,) = fit_pairs(query, reference, np.array([[0, 0]]))
    assert inliers[0, 0] >= 12
    assert transform[:2, :2] == pytest.approx(np.array(expected)[:, :2], abs=0.04)
    assert transform[:2, 2] == pytest.approx(np.array(expected)[:, 2], abs=4)


def test_scfv_survives_a_mirror_and_tells_pictures_apart(picture, clips):
    other = read_frames(clips["bikes"], (240, 135), limit=1)[0]
    ((same, mirrored, unrelated),) = scfv_similarities(
        [keyframe(picture)], [keyframe(p) for p in (picture, picture[:, ::-1], other)]
    )
    assert same == pytest.approx(1)
    assert mirrored > 0.3
    assert unrelated < 0.03


def test_scfv_similarity_of_a_worked_case():
    def with_words(components, words):
        return Keyframe(0, Box(), (1, 1), Scfv(np.uint16(components), np.uint32(words)), None, None)

    # Of 8 Gaussians each, one is equal, one differs in 8 bits, one in all, and five are not shared.
    ours = with_words(range(8), [0] * 8)
    theirs = with_words([0, 1, 2, *range(100, 105)], [0, 0xFF, 0xFFFFFFFF, 0, 0, 0, 0, 0])
    assert scfv_similarities([ours], [theirs])[0, 0] == pytest.approx((1 + 0.5**3) / 8)


def test_deep_similarity_is_the_cosine_of_the_signs():
    bits = np.random.default_rng(0).integers(0, 2, (5, 100)).astype(np.uint16)
    deep = DeepSet([Keyframe(0, Box(), (1, 1), None, row, None) for row in bits], Model("", "", "", 100, 1))
    signs = 2.0 * bits - 1
    assert deep.similarities(deep) == pytest.approx(signs @ signs.T / 100, abs=1e-6)
