"""Worker processes, each of which can crash or hang without harm to the others.

The standard pool breaks as a whole when one process dies, and re-imports the caller's main script.
"""

import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import BinaryIO, cast

from cdva.errors import CdvaError
from cdva.library.workers.child import HEARTBEAT, Outcome, receive, send

Watcher = Callable[[float], None]

# Ctrl-C is the parent's to handle.
_BOOTSTRAP = (
    "import signal, sys; signal.signal(signal.SIGINT, signal.SIG_IGN); sys.path[:] = sys.argv[2:]; "
    "from cdva.library.workers.child import serve; serve(sys.argv[1].split())"
)
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_TICK_SECONDS = 0.5
# Added to the patience until a task has begun, for starting the process and importing.
_START_SECONDS = 120.0


class WorkerError(CdvaError):
    """The process that ran a task crashed, hung or was lost."""


class ClusterError(CdvaError):
    """The Dask scheduler cannot be reached."""


class _Process:
    def __init__(self, preload: Sequence[str] = ()) -> None:
        self._arguments = [" ".join(preload), *map(str, sys.path)]
        self._messages: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        started: Future[subprocess.Popen[bytes]] = Future()
        threading.Thread(target=self._start_and_listen, args=(started,), daemon=True).start()
        self.child = started.result()

    def _start_and_listen(self, started: "Future[subprocess.Popen[bytes]]") -> None:
        # Linux ties a child's life to the thread that started it, so this thread lasts as long as the child.
        try:
            child = subprocess.Popen(
                [sys.executable, "-P", "-c", _BOOTSTRAP, *self._arguments],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=_ONE_THREAD | dict(os.environ),
            )
        except OSError as error:
            started.set_exception(WorkerError(f"cannot start a worker: {error.strerror}"))
            return
        started.set_result(child)
        with suppress(BrokenPipeError), child:
            for message in receive(cast(BinaryIO, child.stdout)):
                self._messages.put(message)
        self._messages.put(None)

    def perform(self, task: bytes, patience: float, watch: Watcher | None = None) -> bytes:
        with suppress(OSError, ValueError):  # A dead child is reported below.
            send(cast(BinaryIO, self.child.stdin), task)
        # Counted in ticks, so that time spent suspended is not taken for a hang.
        silence, share = -_START_SECONDS, 0.0
        while silence < patience:
            try:
                message = self._messages.get(timeout=_TICK_SECONDS)
            except queue.Empty:
                silence += _TICK_SECONDS
            else:
                if message is None:
                    raise WorkerError(_cause_of_death(self.child.wait()))
                if not message.startswith(HEARTBEAT):
                    return message
                silence, share = 0.0, float(message.removeprefix(HEARTBEAT))
            if watch:
                watch(share)
        raise WorkerError(f"the worker made no progress for {patience:g} s, and was stopped")

    def stop(self) -> None:
        self.child.kill()
        # A process that waits for a lost disk may outlast even this signal.
        with suppress(subprocess.TimeoutExpired):
            self.child.wait(5)


def _cause_of_death(status: int) -> str:
    if status >= 0:
        return f"the worker exited with status {status}"
    if -status == signal.SIGKILL:
        return "the worker was killed, perhaps for lack of memory"
    return f"the worker crashed ({signal.strsignal(-status)})"


class Processes:
    """One process for each thread that is in `perform`, kept for later tasks. `ready` start at once."""

    def __init__(self, ready: int = 0, preload: Sequence[str] = ()) -> None:
        self._lock = threading.Lock()
        self._idle = [_Process(preload) for _ in range(ready)]
        self._all = set(self._idle)
        self._closed = False

    def perform(self, task: bytes, patience: float, watch: Watcher | None = None) -> bytes:
        """Run a pickled call, and return its pickled `Outcome`."""
        process = self._take()
        try:
            outcome = process.perform(task, patience, watch)
        except Exception as error:
            process.stop()
            with self._lock:
                self._all.discard(process)
            if not isinstance(error, WorkerError):
                raise
            return pickle.dumps(Outcome(None, error, []))
        with self._lock:
            self._idle.append(process)
        return outcome

    def _take(self) -> _Process:
        with self._lock:
            if self._closed:
                raise WorkerError("the workers were shut down")
            while self._idle:
                process = self._idle.pop()
                if process.child.poll() is None:
                    return process
                self._all.discard(process)
            self._all.add(process := _Process())
            return process

    def close(self) -> None:
        with self._lock:
            self._closed = True
            processes, self._all = self._all, set()
        for process in processes:
            process.stop()
