"""What a command or a call costs."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

CDVA, ENCODE, MATCH = (Path(sys.executable).with_name(name) for name in ("cdva", "cdva-encode", "cdva-match"))
NEW_FOLDER = object()


class Cost(NamedTuple):
    """`cpu_seconds` includes the workers. `megabytes` is the largest process's peak, with mapped pages."""

    seconds: float
    cpu_seconds: float
    megabytes: float


def run(*command: object, stdin: Path = Path(os.devnull)) -> Cost:
    """Run a command, in which NEW_FOLDER stands for an empty folder."""
    with tempfile.TemporaryDirectory() as folder, open(stdin, "rb") as source:
        words = [folder if word is NEW_FOLDER else str(word) for word in command]
        start = time.perf_counter()
        process = subprocess.Popen(words, stdin=source, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in ((0, 1) if command[0] == MATCH else (0,)):
        sys.exit(f"failed: {' '.join(words)}")
    return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000)


def timed(call: Callable[[], object]) -> tuple[float, object]:
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


def seconds_of(call: Callable[[], object]) -> float:
    return timed(call)[0]


def rounded(value: float) -> float:
    """Keep three digits, which is more than one run repeats."""
    return round(value) if value >= 100 else float(f"{value:.3g}")
