"""Moving lesser copies aside and back. The groups are planted, so any bytes will do for most videos."""

import errno
import hashlib
import json
import os
import shutil
from itertools import count
from pathlib import Path

import cv2
import pytest
from support.footage import scene, write_video

from cdva.errors import CdvaError
from cdva.library.dedup import Duplicates, quarantine, restore
from cdva.library.dedup.quarantining.run import prepare_quarantine
from cdva.library.dedup.results import Group, Member


@pytest.fixture
def videos(tmp_path):
    (tmp_path / "videos/old").mkdir(parents=True)
    return tmp_path / "videos"


@pytest.fixture
def other_disk(monkeypatch):
    """Make every move between the videos and the quarantine folder a copy."""
    rename = os.rename

    def rename_on_one_disk(source, target):
        if ("held" in Path(source).parts) != ("held" in Path(target).parts):
            raise OSError(errno.EXDEV, "Invalid cross-device link")
        rename(source, target)

    monkeypatch.setattr(os, "rename", rename_on_one_disk)


def found_in(videos, *groups, unverified=()):
    """Each group is the names of its files, best first. Those that do not exist are made."""

    def member(name, state):
        if not (path := videos / name).exists():
            path.write_bytes(os.fsencode(name) * 100)
        digest = hashlib.sha256(path.read_bytes()).hexdigest()
        state = "unverified" if name in unverified else state
        return Member(f"{path}.cdva", str(path), True, state, 1, 1.0, 2, 2, sha256=digest)

    files = [(member(best, "best"), *(member(name, "verified") for name in rest)) for best, *rest in groups]
    return Duplicates([Group(own, "", ()) for own in files], [], [], 0, [])


def contents(folder):
    files = [path for path in folder.rglob("*") if path.is_file() and ".cdva-" not in str(path)]
    return {str(path.relative_to(folder)): (path.read_bytes(), path.stat().st_mtime_ns) for path in files}


def moved(moves, videos):
    return sorted(str(file.origin.relative_to(videos)) for file in moves.files)


def write_plan(path, videos, keep, **lists):
    decision = {kind: [str(videos / name) for name in names] for kind, names in lists.items()}
    path.write_text(json.dumps({"cdva_plan": 1, "decisions": [{"keep": str(videos / keep), **decision}]}))
    return path


@pytest.mark.parametrize("far", [False, True])
def test_verified_copies_move_and_come_back_as_they_were(videos, tmp_path, far, request):
    if far:
        request.getfixturevalue("other_disk")
    odd = os.fsdecode(b"old/caf\xe9.mp4")
    found = found_in(videos, ["a.mp4", "old/a.mp4", odd, "maybe.mp4"], unverified=["maybe.mp4"])
    before = contents(videos)
    moves = quarantine(found, tmp_path / "held")
    assert (moved(moves, videos), moves.faults) == (["old/a.mp4", odd], [])
    assert sorted(contents(videos)) == ["a.mp4", "maybe.mp4"]
    assert moves.files[0].held == tmp_path / "held" / videos.relative_to("/") / "old/a.mp4"
    assert quarantine(found, tmp_path / "held").faults == []
    (videos / "old").rmdir()
    assert moved(restore(tmp_path / "held"), videos) == ["old/a.mp4", odd]
    assert (contents(videos), os.listdir(tmp_path / "held")) == (before, [".cdva-quarantine"])


@pytest.mark.parametrize("changed", ["a.mp4", "b.mp4"])
def test_nothing_moves_if_either_file_has_changed(videos, tmp_path, changed):
    found, status = found_in(videos, ["a.mp4", "b.mp4"]), (videos / changed).stat()
    (videos / changed).write_bytes(bytes(status.st_size))
    os.utime(videos / changed, ns=(status.st_atime_ns, status.st_mtime_ns))
    moves = quarantine(found, tmp_path / "held")
    assert moves.files == [] and f"{changed}: has changed" in moves.faults[0]
    (videos / changed).unlink()
    assert quarantine(found, tmp_path / "held").files == []


def test_no_file_is_replaced_in_either_direction(videos, tmp_path):
    quarantine(found_in(videos, ["a.mp4", "b.mp4"]), tmp_path / "held")
    (videos / "b.mp4").write_bytes(b"a newer file")
    assert "is taken by another file" in restore(tmp_path / "held").faults[0]
    assert len(quarantine(found_in(videos, ["a.mp4", "b.mp4"]), tmp_path / "held").files) == 1
    assert sorted(data for data, _ in contents(tmp_path / "held").values()) == [
        b"a newer file",
        b"b.mp4" * 100,
    ]


def test_links_stay(videos, tmp_path):
    found = found_in(videos, ["a.mp4", "hard.mp4", "soft.mp4"])
    os.link(videos / "hard.mp4", tmp_path / "hard.mp4")
    (videos / "favourite").symlink_to("soft.mp4")
    moves = quarantine(found, tmp_path / "held")
    assert (moves.files, len(moves.left), moves.faults) == ([], 2, [])


def test_a_sidecar_goes_along_only_if_the_copy_to_keep_has_the_same(videos, tmp_path):
    for name in "film.mp4", "film.avi":
        write_video(videos / name, scene(1, 0.2, size=(64, 36)))
    for name, text in {"film.srt": "one", "b.srt": "one", "b.mp4.cdva": "", "c.en.srt": "two"}.items():
        (videos / name).write_text(text)
    moves = quarantine(found_in(videos, ["film.mp4", "film.avi", "b.mp4", "c.mp4"]), tmp_path / "held")
    assert moved(moves, videos) == ["b.mp4", "b.mp4.cdva", "b.srt", "film.avi"]
    assert moves.left == [f"{videos}/c.mp4: stays, as the copy to keep has nothing like its sidecar c.en.srt"]


def test_a_live_photo_moves_whole_and_only_for_another(videos, tmp_path):
    for name in "abc":
        write_video(videos / f"{name}.mov", pictures := scene(1, 0.4, size=(64, 36)))
        cv2.imwrite(str(videos / f"{name}.jpg"), pictures[0])
    moves = quarantine(found_in(videos, ["a.jpg", "b.jpg", "c.jpg"], ["a.mov", "b.mov"]), tmp_path / "held")
    assert moved(moves, videos) == ["b.jpg", "b.mov"]
    assert moves.left == [f"{videos}/c.jpg: stays, as it forms a pair with c.mov"]
    assert quarantine(found_in(videos, ["a.jpg", "c.jpg"], ["c.mov", "a.mov"]), tmp_path / "held").files == []


def test_a_plan_moves_only_what_it_names_and_what_still_holds(videos, tmp_path):
    found = found_in(
        videos,
        ["a.mp4", "b.mp4", "c.mp4", "d.mp4", "e.mp4"],
        ["x.mp4", "y.mp4"],
        unverified=["d.mp4", "e.mp4"],
    )
    plan = write_plan(
        tmp_path / "plan.json", videos, "b.mp4", copies=["a.mp4", "d.mp4"], versions=["e.mp4", "y.mp4"]
    )
    moves = quarantine(found, tmp_path / "held", plan)
    assert moved(moves, videos) == ["a.mp4", "e.mp4"]
    assert [Path(fault.split(":")[0]).name for fault in moves.faults] == ["d.mp4", "y.mp4"]


def test_bad_plans_and_folders_are_refused_before_any_work(videos, tmp_path):
    plan = write_plan(tmp_path / "plan.json", videos, "a.mp4", copies=["a.mp4"])
    (tmp_path / "other").mkdir()
    (tmp_path / "other/film.mp4").write_text('{"cdva_plan": 1, "decisions": [{"keep": "/a", "copys": []}]}')
    for folder, file, message in [
        (tmp_path / "held", plan, "both kept and moved"),
        (tmp_path / "held", tmp_path / "other/film.mp4", "not a plan .* unknown field"),
        (videos / "held", None, "lies in"),
        (tmp_path, None, "of its own"),
        (tmp_path / "other", None, "holds other files"),
    ]:
        with pytest.raises(CdvaError, match=message):
            prepare_quarantine(folder, videos, file)
    with pytest.raises(CdvaError, match="not a quarantine folder"):
        restore(videos)


def test_a_full_disk_leaves_a_set_where_it_was(videos, tmp_path, other_disk, monkeypatch):
    found = found_in(videos, ["a.mp4", "b.mp4", "c.mp4"])
    (videos / "b.mp4.cdva").write_text("a descriptor")
    before, copy = contents(videos), shutil.copyfile

    def copy_until_full(source, target):
        if source.suffix == ".cdva":
            target.write_text("a desc")
            raise OSError(errno.ENOSPC, "No space left on device")
        copy(source, target)

    monkeypatch.setattr(shutil, "copyfile", copy_until_full)
    moves = quarantine(found, tmp_path / "held")
    assert (moves.files, moves.faults) == ([], [f"{videos}/b.mp4: was not moved: No space left on device"])
    assert (contents(videos), os.listdir(tmp_path / "held")) == (before, [".cdva-quarantine"])


def dies_at(step, action):
    """Run the action in a child that ends, as if killed, before its `step`th change to a folder."""
    if not (child := os.fork()):
        steps = count()

        def mortal(function):
            return lambda *args, **options: os._exit(1) if next(steps) == step else function(*args, **options)

        os.rename, os.unlink, os.fsync, os.replace = map(mortal, (os.rename, os.unlink, os.fsync, os.replace))
        try:
            action()
        finally:
            os._exit(0)
    return bool(os.waitpid(child, 0)[1])


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_kill_at_any_step_loses_nothing_and_the_next_run_completes(
    videos, tmp_path, other_disk, monkeypatch
):
    monkeypatch.setattr(os, "fsync", lambda handle: None)
    found, held = found_in(videos, ["a.mp4", "b.mp4"]), tmp_path / "held"
    (videos / "b.mp4.cdva").write_text("a descriptor")
    before = contents(videos)
    for step in count():
        died = dies_at(step, lambda: quarantine(found, held))
        assert set(before.values()) <= set(contents(tmp_path).values())
        assert (quarantine(found, held).faults, list(contents(videos))) == ([], ["a.mp4"])
        died |= dies_at(step, lambda: restore(held))
        assert set(before.values()) <= set(contents(tmp_path).values())
        assert (restore(held).faults, contents(videos), contents(held)) == ([], before, {})
        assert not list(tmp_path.rglob("*.moving"))
        if not died:
            break
    assert step > 10
