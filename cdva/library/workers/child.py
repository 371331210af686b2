"""The worker's side of `workers.py`: tasks come on standard input, and messages go to standard output."""

import ctypes
import logging
import os
import pickle
import queue
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib import import_module
from typing import BinaryIO, NamedTuple

# No pickle starts with this.
HEARTBEAT = b"\0"
_LENGTH_BYTES = 8
_HEARTBEAT_SECONDS = 0.2
_PR_SET_PDEATHSIG = 1

_parent: BinaryIO | None = None
_sending = threading.Lock()
_last_heartbeat = 0.0


class Outcome(NamedTuple):
    """How a task ended, and the (level, message) pairs that it logged."""

    value: object
    error: BaseException | None
    logged: list[tuple[int, str]]


def send(pipe: BinaryIO, message: bytes) -> None:
    pipe.write(len(message).to_bytes(_LENGTH_BYTES, "little"))
    pipe.write(message)
    pipe.flush()


def receive(pipe: BinaryIO) -> Iterator[bytes]:
    """Yield the whole messages of a pipe, until it closes."""
    while len(prefix := pipe.read(_LENGTH_BYTES)) == _LENGTH_BYTES:
        length = int.from_bytes(prefix, "little")
        if len(message := pipe.read(length)) == length:
            yield message


def heartbeat(share: float = 0.0) -> None:
    """Say that the running task is getting on, and what share of it is done. Only a worker's is heard."""
    global _last_heartbeat
    if time.monotonic() - _last_heartbeat > _HEARTBEAT_SECONDS:
        _last_heartbeat = time.monotonic()
        _send_heartbeat(share)


def _send_heartbeat(share: float) -> None:
    if _parent:
        with _sending:
            send(_parent, HEARTBEAT + str(float(share)).encode())


class _Collector(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.logged: list[tuple[int, str]] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.logged.append((record.levelno, record.getMessage()))


def _perform(task: bytes) -> bytes:
    logger, collector = logging.getLogger("cdva"), _Collector()
    logger.addHandler(collector)
    try:
        call: Callable[[], object] = pickle.loads(task)
        _send_heartbeat(0.0)
        return pickle.dumps(Outcome(call(), None, collector.logged))
    except Exception as error:
        trace = "".join(traceback.format_exception(error))
        try:
            portable = pickle.loads(pickle.dumps(error))
        except Exception:
            portable = RuntimeError(f"{type(error).__name__}: {error}")
        portable.add_note(f"In the worker:\n{trace}")
        return pickle.dumps(Outcome(None, portable, collector.logged))
    finally:
        logger.removeHandler(collector)


def serve(preload: list[str]) -> None:
    """Import the modules in `preload`, then perform tasks until the parent goes."""
    global _parent, _last_heartbeat
    if sys.platform == "linux":
        # The closing pipe ends a worker everywhere, but not one that is stuck with the interpreter's lock.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    # Whatever a library reads or prints must stay clear of the two pipes.
    requests, _parent = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    tasks: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def listen() -> None:
        for task in receive(requests):
            tasks.put(task)
        os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    for module in preload:
        with suppress(Exception):  # The task that needs it will report the fault.
            import_module(module)
    while True:
        task = tasks.get()
        _last_heartbeat = 0.0
        outcome = _perform(task)
        with _sending, suppress(BrokenPipeError):
            send(_parent, outcome)
