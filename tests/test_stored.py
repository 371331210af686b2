"""Descriptors that a release wrote keep opening, and keep matching what is encoded today."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from support.editing import described, part, resized, times
from support.footage import read_frames
from support.libraries import fill, names

import cdva
from cdva.matching import PreparedVideo, compare
from cdva.matching.propose.points import fit_pairs

FOLDER = Path(__file__).parent / "stored" / "1"
DEFAULT_PROFILE = ["default-1", "default-16", "default-64"]


@pytest.fixture(scope="module")
def cropped_excerpt(clips):
    pictures = part(read_frames(clips["bigbuckbunny"], (480, 270)), 1.2, 4.8)
    return described([resized(picture[30:240, 420:50:-1].copy()) for picture in pictures], crf=30)


@pytest.mark.parametrize("name", [*DEFAULT_PROFILE, "nip-16", "tnip-16"])
def test_every_feature_still_means_the_same(name, clips):
    stored = PreparedVideo(cdva.read(FOLDER / f"{name}.cdva"))
    source = stored.descriptor.trailer.source
    assert (source.name, source.width, source.height, stored.duration) == (
        "bigbuckbunny.mp4",
        1280,
        720,
        5.28,
    )

    fresh = PreparedVideo(
        cdva.encode(clips["bigbuckbunny"], cdva.Settings.for_header(stored.descriptor.header))
    )
    match = compare(fresh, stored)
    assert match.relation == "duplicate"
    assert times(match.segments[0]) == pytest.approx((0, 5.28, 0, 5.28), abs=0.2)
    # The tracks alone can make a match, so the features of the first frame are compared too.
    assert fresh.deep.similarities(stored.deep)[0, 0] > (0.99 if name == "tnip-16" else 0.85)
    assert fresh.scfv.similarities(stored.scfv)[0, 0] > 0.3
    inliers, _ = fit_pairs(fresh.points, stored.points, np.array([[0, 0]]))
    assert inliers[0, 0] > 0.6 * len(stored.keyframes[0].local.points)


def test_the_index_finds_an_edited_copy_in_them(cropped_excerpt, tmp_path):
    db = fill(tmp_path / "db")
    for name in DEFAULT_PROFILE:
        shutil.copy(FOLDER / f"{name}.cdva", db)
    matches = cdva.Library(db).search(cropped_excerpt)
    assert names(matches) == DEFAULT_PROFILE
    for match in matches:
        assert (match.relation, match.segments[0].mirrored) == ("contained", True)
        assert times(match.segments[0]) == pytest.approx((0, 3.6, 1.2, 4.8), abs=0.3)


def test_the_tables_for_vgg_are_those_of_the_release():
    """Its weights are too large to fetch for a test, so only its identity is checked."""
    assert cdva.Settings("nip").header().model.tables == "08e6d0e014240348"
