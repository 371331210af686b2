"""Fuzz the descriptor reader with atheris (`pip install atheris`), checksums bypassed.

    python tools/fuzz_reader.py -max_total_time=1200

Other options go to libFuzzer too. A finding is an error other than DescriptorError, an index out of
bounds in a kernel, a hang, much memory, or records that do not survive being encoded again. It is saved
in the current folder; give its path as the only argument to run it again.
"""

import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path

import atheris

ROOT = Path(__file__).resolve().parent.parent
STREAMS = ROOT / "bitstream"
LIMITS = ["-rss_limit_mb=1024", "-malloc_limit_mb=512", "-timeout=10", "-max_len=8192"]
SCRATCH = ROOT / "build" / "fuzz"  # libFuzzer exits without the clean-up that a temporary folder needs.

# Kernels with bounds checks must not get into the ordinary cache, nor come from it.
os.environ.update(NUMBA_BOUNDSCHECK="1", NUMBA_CACHE_DIR=str(SCRATCH))

# The block modules are imported later, and so not instrumented: numba could not compile them otherwise.
with atheris.instrument_imports(include=["cdva.codec"]):
    from cdva.codec import dumps, fields, loads, reader, recover
from cdva.errors import DescriptorError  # noqa: E402


def read_one(data: bytes) -> None:
    descriptor = None
    try:
        descriptor = loads(data)
    except DescriptorError:
        # Recovery needs no directory, so it reaches the blocks of a stream whose length has changed.
        path = SCRATCH / "input.cdva"
        path.write_bytes(data)
        with suppress(DescriptorError):
            descriptor = recover(path)
    if descriptor and loads(dumps(descriptor)) != descriptor:
        raise AssertionError("the decoded records do not survive a round trip")


def main() -> None:
    shutil.rmtree(SCRATCH, ignore_errors=True)
    corpus = SCRATCH / "corpus"
    corpus.mkdir(parents=True)
    reader.without_checksum = lambda what, data, seed=0: data[: -fields.CHECKSUM_BYTES]
    read_one((STREAMS / "valid" / "every-block.cdva").read_bytes())  # Compiling must not count as a hang.
    options = sys.argv[1:]
    if all(option.startswith("-") for option in options):
        options += [str(corpus), str(STREAMS)]
    atheris.Setup([sys.argv[0], *LIMITS, *options], read_one)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
