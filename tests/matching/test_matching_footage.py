"""Copies that other people made, fixed cameras and other viewpoints, from the test data."""

import csv
from itertools import combinations

import pytest
from support.editing import described, part
from support.footage import read_frames

import cdva
from cdva.matching import PreparedVideo, compare


def test_real_copies_match_within_their_group_and_not_across(test_data):
    with open(test_data / "copies" / "manifest.csv", newline="") as manifest:
        groups = {row["file"]: row["group"] for row in csv.DictReader(manifest)}
    videos = {name: PreparedVideo(cdva.encode(test_data / "copies" / name)) for name in groups}
    wrong = [
        (query, reference)
        for couple in combinations(groups, 2)
        for query, reference in (couple, couple[::-1])
        # These two were cut from one source.
        if {groups[query], groups[reference]} != {"perception_v1", "perception_v2"}
        and compare(videos[query], videos[reference]).match != (groups[query] == groups[reference])
    ]
    assert wrong == []


@pytest.mark.parametrize(
    "clip",
    [
        "train/opencv_vtest",
        "train/pixeltable_bangkok_half_res",
        "test/editly_dancer1",
        "test/editly_kohlipe1",
    ],
)
def test_two_times_from_one_camera_are_no_match(clip, test_data):
    pictures = read_frames(test_data / "footage" / f"{clip}.mp4", (320, 180), limit=360)
    half = len(pictures) / 50
    match = compare(
        described(part(pictures, 0, half - 0.5)), described(part(pictures, half + 0.5, 2 * half - 0.1))
    )
    assert not match.match


@pytest.mark.parametrize(("name", "other"), [("graf", 2), ("graf", 3), ("wall", 2), ("wall", 3)])
def test_another_viewpoint_is_the_same_scene(name, other, test_data):
    def photo(name, number):
        return PreparedVideo(cdva.encode(test_data / "oxford" / name / f"img{number}.jpg"))

    match = compare(photo(name, other), photo(name, 1))
    assert (match.match, match.relation) == (False, "same-scene")
    assert match.score > compare(photo(name, other), photo("boat", 1)).score
