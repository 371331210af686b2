"""Runs that are killed, interrupted or out of room lose nothing."""

import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support import ROOT
from support.footage import scene, write_video

from cdva.library.batch.run import Batch

TOOL = ROOT / "benchmarks" / "trials" / "kill_test.py"


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("videos")
    for seed, seconds in enumerate([1, 8]):
        write_video(folder / f"{seed}.mp4", scene(seed, seconds, 10, (160, 96)), 10)
    return folder


@pytest.fixture(scope="module")
def complete(videos, tmp_path_factory):
    folder = tmp_path_factory.mktemp("complete")
    Batch(workers=1).encode([videos], folder)
    return folder


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name != ".cdva-state"}


def test_a_kill_in_each_phase(videos):
    result = subprocess.run([sys.executable, TOOL, videos, "--kills=3", "--workers=1"], capture_output=True)
    assert result.stdout.startswith(b"3 kills (1 while encoding, 1 while indexing, 1 while"), result.stderr


def test_no_room_keeps_the_old_descriptors_and_the_next_run_completes(videos, complete, run, tmp_path):
    expected = files(complete)
    room = len(expected["0.mp4.cdva"]) + 100

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    shutil.copy(complete / "1.mp4.cdva", tmp_path)
    result = run("cdva-encode", videos, "-o", tmp_path, "--force", "--workers=1", preexec_fn=limit_files)
    assert result.returncode == 2
    assert result.stderr.endswith("1.mp4.cdva: File too large\ncdva: 1 encoded, 1 failed\n")
    assert files(tmp_path) == expected
    result = run("cdva-encode", videos, "-o", tmp_path, "--workers=1")
    assert (result.returncode, result.stderr, files(tmp_path)) == (0, "cdva: 2 up to date\n", expected)


def test_ctrl_c_leaves_no_traceback_and_only_whole_descriptors(videos, complete, tmp_path):
    command = [Path(sys.executable).with_name("cdva-encode"), videos, "-o", tmp_path, "--workers=1"]

    def heed_interrupts():
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # A shell's background jobs inherit "ignore".

    with subprocess.Popen(command, stderr=subprocess.PIPE, preexec_fn=heed_interrupts) as process:
        while process.poll() is None and not list(tmp_path.glob("*.encoding/*.partial")):
            time.sleep(0.005)
        process.send_signal(signal.SIGINT)
        assert b"Traceback" not in process.communicate()[1]
    assert process.returncode == 130
    assert files(tmp_path).items() <= files(complete).items()
