"""A real Dask scheduler and two workers, all on the loopback interface."""

import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import cv2
import pytest
from support.footage import scene, write_video

from cdva.library import Library
from cdva.library import library as library_module
from cdva.library.batch.run import Batch
from cdva.library.dedup import find as dedup
from cdva.library.workers.executor import ClusterError, WorkerError, open_executor

dask = pytest.importorskip("dask")
distributed = pytest.importorskip("distributed")

LOOPBACK = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"


def wait_for(condition):
    for _ in range(3000):
        if value := condition():
            return value
        time.sleep(0.05)
    raise TimeoutError


class Cluster(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.workers = folder, []

    def start(self, program, *arguments):
        command = [sys.executable, "-m", f"distributed.cli.dask_{program}", *LOOPBACK, *arguments]
        process = self.enter_context(subprocess.Popen(command, cwd=self.folder))
        self.callback(process.kill)
        return process

    def start_scheduler(self):
        file = self.folder / "scheduler.json"
        self.scheduler = self.start("scheduler", "--port", "0", "--scheduler-file", file)
        wait_for(lambda: file.exists() and file.read_text().endswith("}"))
        self.address = json.loads(file.read_text())["address"]

    def with_workers(self, count):
        self.workers = [worker for worker in self.workers if worker.poll() is None]
        options = "--nthreads", "1", "--no-nanny", "--local-directory", self.folder
        self.workers += [
            self.start("worker", self.address, *options) for _ in range(count - len(self.workers))
        ]
        with distributed.Client(self.address, set_as_default=False) as client:
            client.wait_for_workers(count, timeout=120)
        return self.address

    def kill_a_worker(self):
        self.workers[0].kill()
        self.workers[0].wait()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        cluster.start_scheduler()
        yield cluster


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    folder = tmp_path_factory.mktemp("local")
    (folder / "in").mkdir()
    for seed in range(2):
        film = scene(seed, 5, 10)
        write_video(folder / f"in/film{seed}.mp4", film, 10)
        small = write_video(folder / "small.mp4", [cv2.resize(picture, (240, 136)) for picture in film], 10)
        small.rename(folder / "in" / os.fsdecode(b"small\xff%d.mp4" % seed))
    write_video(folder / "in/excerpt.mp4", film[:30], 10)
    (folder / "in/bad.mp4").write_text("not a video")
    Batch(workers=1).encode([folder / "in"], folder / "db")
    return folder


def descriptors(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir() if path.name != ".cdva-state"}


def test_encoding_gives_the_same_bytes_though_a_worker_is_killed_midway(cluster, local, tmp_path):
    command = [Path(sys.executable).with_name("cdva-encode"), "in", "-o", tmp_path]
    address = cluster.with_workers(2)
    with subprocess.Popen([*command, "--scheduler", address], cwd=local, stderr=subprocess.PIPE) as encoding:
        wait_for(
            lambda: len(list(tmp_path.glob("*.encoding/*.partial"))) == 2 or list(tmp_path.glob("*.cdva"))
        )
        cluster.kill_a_worker()
        *_, failure, summary = encoding.communicate()[1].decode().splitlines()
    assert failure.endswith("in/bad.mp4: not a video or an image")
    assert (summary, encoding.returncode) == ("cdva: 5 encoded, 1 failed", 2)
    assert descriptors(tmp_path) == descriptors(local / "db")


def test_dedup_and_search_give_the_same_results_though_a_worker_is_killed(cluster, local, monkeypatch):
    monkeypatch.chdir(local)
    monkeypatch.setattr(library_module, "TINY_FILES", 0)  # So that even these few files get an index.
    expected = dedup.find_duplicates("db", workers=1)
    assert (len(expected.groups), len(expected.overlaps)) == (2, 1)

    def kill_once_under_way(done, total):
        if 0 < done < total:
            cluster.kill_a_worker()

    os.remove("db/.cdva-state/duplicates.sqlite")
    address = cluster.with_workers(2)
    assert dedup.find_duplicates("db", scheduler=address, progress=kill_once_under_way) == expected

    library = Library("db")
    with open_executor(address) as executor:
        sharded = list(library.search_many(library.paths(), executor=executor))
    assert sharded == [library.search(path) for path in library.paths()]


def test_a_crash_costs_one_task_and_no_dask_worker(cluster):
    with open_executor(cluster.with_workers(2)) as executor:
        with pytest.raises(WorkerError, match="exited with status 3"):
            executor.submit(os._exit, 3).result()
        assert executor.submit(pow, 2, 5).result() == 32
        executor.submit(time.sleep, 600)  # Leaving must not wait for it.
    assert [worker.poll() for worker in cluster.workers] == [None, None]


def test_a_scheduler_that_goes_away_is_an_error(tmp_path):
    with Cluster(tmp_path) as cluster:
        cluster.start_scheduler()
        with open_executor(cluster.address) as executor:
            waiting = executor.submit(pow, 2, 5)
            with dask.config.set({"distributed.comm.timeouts.connect": "1s"}):
                cluster.scheduler.kill()
                with pytest.raises(ClusterError, match="lost the Dask scheduler"):
                    waiting.result()
                with (
                    pytest.raises(ClusterError, match="no Dask scheduler answers"),
                    open_executor(cluster.address),
                ):
                    pass


def test_a_command_tells_in_a_line_each_of_its_last_worker_and_its_scheduler_dying(local, tmp_path):
    command = [Path(sys.executable).with_name("cdva-encode"), local / "in", "-o", tmp_path / "db"]
    environment = os.environ | {"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "3s"}
    with Cluster(tmp_path) as cluster:
        cluster.start_scheduler()
        command += ["--scheduler", cluster.with_workers(1)]
        encoding = cluster.enter_context(
            subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment)
        )
        cluster.callback(encoding.kill)
        wait_for(lambda: list(tmp_path.glob("db/*.encoding/*.partial")))
        cluster.kill_a_worker()
        assert encoding.stderr.readline() == f"cdva: {cluster.address}: waiting for a Dask worker to join\n"
        cluster.scheduler.kill()
        lines = [line for line in encoding.stderr if "bad.mp4" not in line]
        assert (lines, encoding.wait()) == ([f"cdva: {cluster.address}: lost the Dask scheduler\n"], 2)
