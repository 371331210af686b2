"""The executor: faults cost one task, and workers do not outlive their parent."""

import logging
import os
import subprocess
import sys
import time

import psutil
import pytest

from cdva.errors import CdvaError
from cdva.library.workers.executor import WorkerError, heartbeat, open_executor


def slow_but_alive(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        heartbeat(0.5)
        time.sleep(0.05)
    return seconds


def noisy(text):
    print("not a message")
    logging.getLogger("cdva").warning("%s", text)
    return text, sys.stdin.read()


def test_a_crash_or_an_error_costs_one_task():
    with open_executor(None, 2) as executor:
        crash, error = executor.submit(os._exit, 7), executor.submit(int, "x")
        assert list(executor.map(abs, range(-9, 0))) == list(range(9, 0, -1))
        with pytest.raises(WorkerError, match="exited with status 7"):
            crash.result()
        with pytest.raises(ValueError, match="invalid literal"):
            error.result()


def test_a_silent_task_is_stopped_and_one_with_a_heartbeat_is_not():
    shares = set()
    with open_executor(None, 2, patience=2) as executor:
        hung = executor.submit(time.sleep, 600)
        [(_, alive)] = executor.run_each(slow_but_alive, [3], lambda item, share: shares.add(share))
        assert (alive.result(), shares) == (3, {0, 0.5})
        with pytest.raises(WorkerError, match="no progress for 2 s"):
            hung.result()


def test_workers_are_kept_and_their_output_and_warnings_do_no_harm(caplog):
    with open_executor(None, 1) as executor:
        worker = executor.submit(os.getpid).result()
        assert executor.submit(noisy, "odd \udcff").result() == ("odd \udcff", "")
        assert executor.submit(os.getpid).result() == worker != os.getpid()
        executor.submit(time.sleep, 600)
    assert caplog.messages == ["odd \udcff"]
    assert not psutil.pid_exists(worker)


def test_a_script_needs_no_main_guard_and_its_busy_worker_dies_with_it(tmp_path):
    (tmp_path / "script.py").write_text(
        "import os, time\n"
        "from cdva.library.workers.executor import open_executor\n"
        "with open_executor(None, 1) as executor:\n"
        "    worker = executor.submit(os.getpid).result()\n"
        "    busy = executor.submit(time.sleep, 600)\n"
        "    print(worker, flush=True)\n"
        "    busy.result()\n"
    )
    with subprocess.Popen([sys.executable, tmp_path / "script.py"], stdout=subprocess.PIPE) as parent:
        worker = psutil.Process(int(parent.stdout.readline()))
        parent.kill()
    _, alive = psutil.wait_procs([worker], timeout=10)
    assert all(process.status() == psutil.STATUS_ZOMBIE for process in alive)


def test_no_workers_is_refused():
    with pytest.raises(CdvaError, match="at least 1"), open_executor(None, 0):
        pass
