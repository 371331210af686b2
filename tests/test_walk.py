"""Links cannot make a folder's listing grow, or lead it astray."""

import os
from itertools import permutations

from cdva.video import find_media


def listed(folder):
    return [path.relative_to(folder).as_posix() for path in find_media(folder)]


def touch(*paths):
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()


def test_folders_that_link_to_each_other_are_listed_once_by_their_own_names(tmp_path):
    touch(*(tmp_path / name / "clip.mp4" for name in "abcdef"))
    for name, other in permutations("abcdef", 2):
        (tmp_path / name / other).symlink_to(tmp_path / other)
    assert listed(tmp_path) == [f"{name}/clip.mp4" for name in "abcdef"]


def test_links_upwards_pull_in_no_siblings(tmp_path):
    touch(*(tmp_path / name for name in ("home/top/a.mp4", "home/b.mp4", "disk/linked/c.mp4", "disk/d.mp4")))
    top = tmp_path / "home/top"
    (top / "linked").symlink_to(tmp_path / "disk/linked")
    for folder in top, top / "linked":
        (folder / "up").symlink_to(os.pardir)
    assert listed(top) == ["a.mp4", "linked/c.mp4"]


def test_a_link_to_a_disk_that_is_away_is_listed_so_that_it_is_reported(tmp_path):
    for name in "disk2", "notes.txt":
        (tmp_path / name).symlink_to(tmp_path / "nowhere")
    assert listed(tmp_path) == ["disk2"]
