"""Records to bytes and back, as spec/ defines them. numba is imported only once a block is coded.

A faulty stream raises `DescriptorError`. A record that the format cannot hold raises `ValueError`.
"""

from cdva.codec.limits import MIN_BUDGET_MS, budget
from cdva.codec.metadata import FORMAT_VERSION, DirectoryEntry, trailer_size
from cdva.codec.reader import DescriptorFile, loads, read, recover
from cdva.codec.segment import encode_segment
from cdva.codec.writer import StreamWriter, dumps

__all__ = [
    "FORMAT_VERSION",
    "MIN_BUDGET_MS",
    "DescriptorFile",
    "DirectoryEntry",
    "StreamWriter",
    "budget",
    "dumps",
    "encode_segment",
    "loads",
    "read",
    "recover",
    "trailer_size",
]
