"""A cheap identity for a file's content, by which moved and renamed files are recognised."""

import hashlib
import os
from typing import BinaryIO

BLOCKS = 8
BLOCK_BYTES = 16384


def fingerprint(path: str | os.PathLike[str]) -> bytes:
    """Return a 16-byte digest of the file's size and of evenly spread blocks, or all of a small file."""
    with open(path, "rb") as file:
        return fingerprint_file(file)


def fingerprint_file(file: BinaryIO) -> bytes:
    """Return the fingerprint of a seekable file, moving its position."""
    size = file.seek(0, os.SEEK_END)
    digest = hashlib.blake2b(size.to_bytes(8, "little"), digest_size=16)
    last_start = max(size, BLOCKS * BLOCK_BYTES) - BLOCK_BYTES
    for block in range(BLOCKS):
        file.seek(block * last_start // (BLOCKS - 1))
        digest.update(file.read(BLOCK_BYTES))
    return digest.digest()
