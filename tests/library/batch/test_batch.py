"""Batches: what is encoded, what is skipped, and what follows a moved video."""

import errno
import os
import shutil
import signal
import threading
from dataclasses import replace
from pathlib import Path

import cv2
import psutil
import pytest
from support.footage import scene, texture, write_video

from cdva.codec import read
from cdva.encoder import Settings
from cdva.errors import CdvaError, ModelError
from cdva.library.batch import run as batch_module
from cdva.library.batch import task as batch_task
from cdva.library.batch.run import Batch
from cdva.library.batch.targets import Targets
from cdva.library.source_record import Record
from cdva.library.sources import source_path
from cdva.video import fingerprint

ODD_NAME = os.fsdecode(b"-odd %s:'\xff\n.mp4")
NAMES = ["a.mp4", "b.mp4", f"deep/{ODD_NAME}"]
BATCH = Batch(workers=1)


def clip(path, seed):
    path.parent.mkdir(parents=True, exist_ok=True)
    return write_video(path.with_name("new.mp4"), scene(seed, 1, 10, (160, 96)), 10).rename(path)


def contents(folder):
    """Every file but the record, by its path within the folder."""
    files = (path for path in Path(folder).rglob("*") if path.is_file() and ".cdva-state" not in path.parts)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def counts(summary):
    return len(summary.encoded), len(summary.current), len(summary.reused), len(summary.failures)


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    for seed, name in enumerate(NAMES):
        clip(folder / "in" / name, seed)
    (folder / "in" / "notes.txt").write_text("not media")
    assert counts(Batch(workers=2).encode([folder / "in"], folder / "db")) == (3, 0, 0, 0)
    return folder


@pytest.fixture
def library(first, tmp_path, monkeypatch):
    """The working folder, with in/ and db/ copied there, as to another disk."""
    shutil.copytree(first, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    assert counts(BATCH.encode(["in"], "db")) == (0, 3, 0, 0)
    return tmp_path


def test_the_tree_is_mirrored_and_workers_write_what_one_process_does(first, tmp_path):
    assert sorted(contents(first / "db")) == [f"{name}.cdva" for name in NAMES]
    Batch().encode([first / "in" / NAMES[2]], tmp_path / "one.cdva")
    assert os.listdir(tmp_path) == ["one.cdva"]
    assert (tmp_path / "one.cdva").read_bytes() == contents(first / "db")[f"{NAMES[2]}.cdva"]


def test_the_sampling_is_part_of_the_settings_though_no_header_holds_it():
    default, histogram, uniform = (
        batch_task.recipe_of(Settings("nip", backbone="mobilenetv3_large_100", sampling=sampling))
        for sampling in (None, "histogram", "uniform")
    )
    assert default == histogram != uniform


def test_a_second_run_opens_no_file_and_starts_no_worker(library, monkeypatch):
    monkeypatch.delattr(batch_module, "open_executor")
    monkeypatch.delattr(Targets, "reuse")
    assert counts(BATCH.encode(["in"], "db")) == (0, 3, 0, 0)


def test_one_input_needs_no_worker_and_is_encoded_again_for_other_settings(library, monkeypatch):
    monkeypatch.delattr(batch_module, "open_executor")
    assert counts(BATCH.encode(["in/a.mp4"], "db")) == (0, 1, 0, 0)
    assert counts(replace(BATCH, force=True).encode(["in/a.mp4"], "db")) == (1, 0, 0, 0)
    assert counts(Batch(Settings(operating_point=64)).encode(["in/a.mp4"], "db")) == (1, 0, 0, 0)
    assert read("db/a.mp4.cdva").header.operating_point == 64
    assert [counts(BATCH.encode(["in/a.mp4"], "a.cdva")) for _ in range(2)] == [(1, 0, 0, 0), (0, 1, 0, 0)]


def test_changed_videos_and_damaged_descriptors_are_encoded_again_and_touched_ones_are_not(library):
    before = contents("db")
    clip(library / "in/a.mp4", 7)
    os.utime("in/b.mp4", (1, 1))
    damaged = bytearray(before[f"{NAMES[2]}.cdva"])
    damaged[len(damaged) // 2] ^= 1
    Path(f"db/{NAMES[2]}.cdva").write_bytes(damaged)
    summary = BATCH.encode(["in"], "db")
    assert (summary.current, len(summary.encoded)) == ([Path("db/b.mp4.cdva")], 2)
    assert [name for name, data in contents("db").items() if data != before[name]] == ["a.mp4.cdva"]


def test_an_edit_that_the_fingerprint_misses_is_noticed(tmp_path):
    picture, source = texture(0, 640, 480), tmp_path / "picture.bmp"
    cv2.imwrite(str(source), picture)
    before = fingerprint(source)
    BATCH.encode([source], tmp_path / "db")
    picture[20:50] = 0
    cv2.imwrite(str(source), picture)
    assert fingerprint(source) == before
    assert counts(BATCH.encode([source], tmp_path / "db")) == (1, 0, 0, 0)


def test_moved_renamed_and_copied_videos_are_not_encoded_again(library):
    before = read(f"db/{NAMES[2]}.cdva")
    os.renames(f"in/{NAMES[2]}", "in/other/c.mp4")
    shutil.copy("in/a.mp4", "in/twin.mp4")
    assert counts(BATCH.encode(["in"], "db")) == (0, 2, 2, 0)
    assert sorted(os.listdir("db")) == [".cdva-state", "a.mp4.cdva", "b.mp4.cdva", "other", "twin.mp4.cdva"]
    after = read("db/other/c.mp4.cdva")
    assert (after.segments, after.trailer.source.name) == (before.segments, "c.mp4")
    assert source_path("db/other/c.mp4.cdva") == library / "in/other/c.mp4"
    assert source_path("db/twin.mp4.cdva") == library / "in/twin.mp4"


def test_videos_may_swap_their_names(library):
    a, b = read("db/a.mp4.cdva"), read("db/b.mp4.cdva")
    for old, new in ("a", "c"), ("b", "a"), ("c", "b"):
        os.rename(f"in/{old}.mp4", f"in/{new}.mp4")
    assert counts(BATCH.encode(["in"], "db")) == (0, 1, 2, 0)
    assert (read("db/a.mp4.cdva").segments, read("db/b.mp4.cdva").segments) == (b.segments, a.segments)


def test_a_renamed_folder_with_a_new_twin_keeps_every_descriptor(library):
    os.rename("in", "videos")
    shutil.copy("videos/a.mp4", "videos/twin.mp4")
    assert counts(BATCH.encode(["videos"], "db")) == (0, 3, 1, 0)
    assert len(contents("db")) == 4


def test_descriptors_of_deleted_videos_and_of_unplugged_disks_stay(library):
    record, target = Record(Path("db")), Path("db/a.mp4.cdva")
    entry = record.entries()[target]
    record.update({target: entry._replace(source=entry.source._replace(disk="/unplugged"))})
    os.rename("in/a.mp4", "in/c.mp4")
    os.remove("in/b.mp4")
    assert counts(BATCH.encode(["in"], "db")) == (0, 1, 1, 0)
    assert {"a.mp4.cdva", "b.mp4.cdva", "c.mp4.cdva"} < contents("db").keys()
    assert source_path("db/b.mp4.cdva") is None


def test_a_damaged_record_costs_no_encoding_of_what_stayed_in_place(library):
    for path in Path("db/.cdva-state").iterdir():
        path.write_bytes(b"rubbish" * 999)
    os.rename("in/a.mp4", "in/c.mp4")
    assert counts(BATCH.encode(["in"], "db")) == (1, 2, 0, 0)
    assert len(Record(Path("db")).entries()) == 3


def test_a_source_is_found_beside_its_descriptor_and_only_if_unchanged(first, tmp_path):
    descriptor = shutil.copy(first / "db/a.mp4.cdva", tmp_path / "renamed.cdva")
    shutil.copy(first / "in/a.mp4", tmp_path)
    assert source_path(descriptor) == tmp_path / "a.mp4"
    shutil.copy(first / "in/b.mp4", tmp_path / "a.mp4")
    assert source_path(descriptor) is None
    assert source_path(tmp_path / "a.mp4") is None


def test_failures_cost_one_file_each_and_keep_the_old_descriptor(library):
    before = contents("db")
    Path("in/a.mp4").write_text("no longer a video")
    Path("in/lost.mp4").symlink_to("nowhere")
    clip(library / "in/blocked.mp4", 8)
    os.mkdir("db/blocked.mp4.cdva")
    assert [failure.message for failure in BATCH.encode(["in"], "db").failures] == [
        "in/a.mp4: not a video or an image",
        "db/blocked.mp4.cdva: exists and is not a descriptor, so it will not be overwritten",
        "in/lost.mp4: no such file",
    ]
    assert contents("db") == before


def test_a_worker_that_dies_in_the_decoder_costs_one_file(first, tmp_path):
    once = threading.Lock()

    def kill_the_worker(done, total):
        if list(tmp_path.glob("*.encoding/*.partial")) and once.acquire(blocking=False):
            [worker] = [
                child for child in psutil.Process().children() if "workers.child" in str(child.cmdline())
            ]
            worker.send_signal(signal.SIGKILL)

    long = write_video(tmp_path / "long.mp4", scene(9, 4, 10) * 8, 10)
    summary = replace(BATCH, progress=kill_the_worker).encode([first / "in/a.mp4", long], tmp_path)
    assert summary.failures == [(long, f"{long}: the worker was killed, perhaps for lack of memory")]
    assert sorted(os.listdir(tmp_path)) == [".cdva-state", "a.mp4.cdva", "long.mp4"]


def test_a_full_disk_ends_the_batch(library, monkeypatch):
    def full(*arguments, **options):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(batch_task, "encode_file", full)
    monkeypatch.setattr(batch_module, "is_pipe", lambda source: True)  # Keeps the work in this process.
    summary = replace(BATCH, force=True).encode(["in"], "db")
    assert (summary.disk_full, len(summary.failures), len(summary.left)) == (True, 1, 2)


def test_progress_ends_at_the_bytes_of_what_had_to_be_encoded(first, tmp_path):
    calls = []
    Batch(progress=lambda *call: calls.append(call)).encode([first / "in/a.mp4"], tmp_path)
    size = (first / "in/a.mp4").stat().st_size
    assert calls[-1] == pytest.approx((size, size))
    assert len(calls) > 3


@pytest.mark.parametrize(
    ("inputs", "output", "message"),
    [
        (["in", "other/a.mp4"], "out", "in/a.mp4 and other/a.mp4 would both be written to out/a.mp4.cdva"),
        (["in"], "out.cdva", "these inputs need a folder"),
        (["in"], "in/a.mp4", "is a file"),
        (["in/a.mp4"], "in/a.mp4", "is the input"),
        (["in/a.mp4"], "-", "must be a file or a folder"),
    ],
)
def test_an_output_that_cannot_hold_the_inputs_is_refused_before_any_work(library, inputs, output, message):
    before = contents(".")
    with pytest.raises(CdvaError, match=message):
        BATCH.encode(inputs, output)
    assert contents(".") == before


def test_missing_tables_stop_the_batch(first, tmp_path):
    with pytest.raises(ModelError, match="no such tables"):
        Batch(Settings(tables=tmp_path)).encode([first / "in"], tmp_path)
