"""A part of the index: one file that never changes, with the keys of some videos' segments.

It holds, in this order: postings (a word above its segment's number, sorted within each Gaussian), deep
codes, the codes' segments, a table of where each Gaussian and word prefix starts, and the counts of these.
"""

import mmap
import os
import secrets
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cdva.compiled import kernel
from cdva.descriptor import GAUSSIANS
from cdva.files import atomic_write
from cdva.library.index.keys import CODE_BYTES, WORD_BITS, Keys
from cdva.matching.bits import popcount

PART_SUFFIX = ".part"
# A word is found only if its prefix differs from the query's in at most this many bits.
PREFIX_RADIUS = 2
# A word with more hits than this is dropped: it says nothing, and would flood the ranking.
MAX_HITS = 20_000
# A hit is one integer: the probe's number above the segment's, above the distance.
DISTANCE_BITS = 10
SEGMENT_BITS = 33

_POSTINGS_PER_BUCKET = 16
_MAX_TABLE_BITS = 14
# FAISS reads the codes once for each probe, so they are given to it in blocks that stay in the cache.
_CODES_IN_CACHE = 1 << 16
_LOW_HALF = np.uint64(0xFFFFFFFF)
_COUNTS_BYTES = 4 * 8


class Reach(NamedTuple):
    """How far a look-up goes. It follows from the whole library, never from how that is divided."""

    prefix_bits: int
    word_distance: int
    code_distance: int


class Hits(NamedTuple):
    """Packed hits of words and of codes. `flooded` marks the words with too many to list."""

    words: np.ndarray
    flooded: np.ndarray
    codes: np.ndarray


class Part:
    """An open part. Its pages are read on demand, and it stays usable if the file is deleted."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with open(path, "rb") as file:
            data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        self.size = len(data)
        self.segments, postings, codes, self._table_bits = np.frombuffer(
            data[-_COUNTS_BYTES:], "<i8"
        ).tolist()
        self._postings = np.frombuffer(data, "<u8", postings)
        self._codes = np.frombuffer(data, np.uint8, codes * CODE_BYTES, 8 * postings).reshape(-1, CODE_BYTES)
        numbers = np.frombuffer(data, "<u4", offset=8 * postings + self._codes.nbytes)
        self._code_owners = numbers[:codes]
        self._table = numbers[codes : -_COUNTS_BYTES // 4]
        if (
            not 0 <= self._table_bits <= _MAX_TABLE_BITS
            or len(self._table) != (GAUSSIANS << self._table_bits) + 1
        ):
            raise ValueError("the part's counts do not fit its size")

    def __reduce__(self) -> tuple:
        """A worker maps the file itself."""
        return _shared_part, (self.path,)

    @property
    def postings(self) -> int:
        return len(self._postings)

    def look_up(self, keys: Keys, reach: Reach, dead: np.ndarray) -> Hits:
        """Return what lies near the query's keys, less the segments whose numbers are in `dead`."""
        is_dead = np.zeros(self.segments, bool)
        is_dead[dead] = True
        bucket_bits = min(reach.prefix_bits, self._table_bits)
        flooded = np.zeros(len(keys.words), bool)
        words = _near_words(
            self._postings,
            self._table,
            is_dead,
            keys.gaussians,
            _prefix_first(keys.words),
            _prefix_changes(bucket_bits),
            (self._table_bits, bucket_bits, reach.prefix_bits, reach.word_distance),
            flooded,
        )
        codes = [np.empty(0, np.int64)]
        for first in range(0, len(self._codes) if len(keys.codes) else 0, _CODES_IN_CACHE):
            block = self._codes[first : first + _CODES_IN_CACHE]
            probes, rows, distances = _near_codes(block, keys.codes, reach.code_distance)
            owners = self._code_owners[first + rows].astype(np.int64)
            codes.append(((probes << SEGMENT_BITS | owners) << DISTANCE_BITS | distances)[~is_dead[owners]])
        return Hits(words, flooded, np.concatenate(codes))

    def _list(self, gaussian: int, numbers: np.ndarray) -> np.ndarray:
        """Return one Gaussian's postings under new segment numbers, of which -1 drops a segment."""
        start, end = self._table[[gaussian << self._table_bits, (gaussian + 1) << self._table_bits]]
        postings = self._postings[start:end]
        owners = numbers[(postings & _LOW_HALF).view(np.int64)]
        return (postings & ~_LOW_HALF | owners.view(np.uint64))[owners >= 0]


@lru_cache(maxsize=32)
def _shared_part(path: Path) -> Part:
    return Part(path)


def write_part(folder: Path, videos: Sequence[Keys], segments: int) -> Path:
    """Write keys whose owners are already numbered through all the videos."""
    keys = Keys(*map(np.concatenate, zip(*videos, strict=True)))
    order = np.argsort(keys.gaussians, kind="stable")
    postings = (_prefix_first(keys.words).astype(np.uint64) << np.uint64(32) | keys.word_owners)[order]
    lists = np.split(postings, keys.gaussians[order].searchsorted(np.arange(1, GAUSSIANS)))
    return _write(folder, segments, len(postings), lists.__getitem__, keys.codes, keys.code_owners)


def merge_parts(folder: Path, sources: Sequence[tuple[Part, np.ndarray]], segments: int) -> Path:
    """Write several parts as one, a Gaussian at a time. Each comes with its segments' new numbers."""
    owners = np.concatenate([numbers[part._code_owners] for part, numbers in sources])
    codes = np.concatenate([part._codes for part, _ in sources])[owners >= 0]

    def postings_of(gaussian: int) -> np.ndarray:
        return np.concatenate([part._list(gaussian, numbers) for part, numbers in sources])

    most = sum(part.postings for part, _ in sources)
    return _write(folder, segments, most, postings_of, codes, owners[owners >= 0])


def _write(
    folder: Path,
    segments: int,
    most_postings: int,
    postings_of: Callable[[int], np.ndarray],
    codes: np.ndarray,
    code_owners: np.ndarray,
) -> Path:
    bits = min((most_postings // (2 * GAUSSIANS * _POSTINGS_PER_BUCKET)).bit_length(), _MAX_TABLE_BITS)
    bucket_starts = np.arange(1 << bits, dtype=np.uint64) << np.uint64(WORD_BITS - bits) << np.uint64(32)
    table, written = np.empty((GAUSSIANS << bits) + 1, "<u4"), 0
    path = folder / f"{secrets.token_hex(8)}{PART_SUFFIX}"
    with atomic_write(path) as file:
        for gaussian in range(GAUSSIANS):
            postings = np.sort(postings_of(gaussian))
            table[gaussian << bits : (gaussian + 1) << bits] = written + postings.searchsorted(bucket_starts)
            file.write(postings.astype("<u8", copy=False).data)
            written += len(postings)
        table[-1] = written
        for array in (
            codes,
            code_owners.astype("<u4"),
            table,
            np.array([segments, written, len(codes), bits], "<i8"),
        ):
            file.write(array.tobytes())
    return path


def part_stamp(path: Path) -> str:
    """Return what tells the catalogue that a part is still as it was written."""
    status = os.stat(path)
    return f"{status.st_size} {status.st_mtime_ns}"


def _prefix_first(words: np.ndarray) -> np.ndarray:
    """Bring the low bits to the top. They are the signs of the largest components, which edits flip least."""
    return words.byteswap()


@cache
def _prefix_changes(bits: int) -> np.ndarray:
    changes = np.arange(1 << bits)
    return changes[np.bitwise_count(changes) <= PREFIX_RADIUS]


@kernel
def _near_words(
    postings: np.ndarray,
    table: np.ndarray,
    is_dead: np.ndarray,
    gaussians: np.ndarray,
    words: np.ndarray,
    changes: np.ndarray,
    limits: tuple[int, int, int, int],
    flooded: np.ndarray,
) -> np.ndarray:
    table_bits, bucket_bits, prefix_bits, max_distance = limits
    finer = table_bits - bucket_bits
    hits, count = np.empty(4 * MAX_HITS, np.int64), 0
    for probe in range(len(words)):
        if count + MAX_HITS > len(hits):
            hits = np.concatenate((hits, hits))
        word, first = np.uint64(words[probe]), count
        own_bucket = np.int64(gaussians[probe]) << bucket_bits | np.int64(word) >> (WORD_BITS - bucket_bits)
        for change in changes:
            bucket = own_bucket ^ change
            for posting in postings[table[bucket << finer] : table[(bucket + 1) << finer]]:
                differing = posting >> np.uint64(32) ^ word
                distance = popcount(differing)
                if distance > max_distance:
                    continue
                segment = np.int64(posting & _LOW_HALF)
                # A small part's buckets are coarser than the prefix. This makes all parts answer alike.
                if popcount(differing >> np.uint64(WORD_BITS - prefix_bits)) > PREFIX_RADIUS:
                    continue
                if segment >= len(is_dead) or is_dead[segment]:
                    continue
                if count - first == MAX_HITS:
                    flooded[probe] = True
                    break
                hits[count] = (probe << SEGMENT_BITS | segment) << DISTANCE_BITS | distance
                count += 1
        if flooded[probe]:
            count = first
    return hits[:count]


def _near_codes(codes: np.ndarray, probes: np.ndarray, distance: int) -> tuple[np.ndarray, ...]:
    """Return the probe, the row and the distance of every pair within `distance` bits.

    FAISS scans the mapped file in place. A range, unlike a count of neighbours, leaves no ties to break.
    """
    import faiss

    found, threads = faiss.RangeSearchResult(len(probes)), faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(1)  # Queries and parts are what run in parallel.
    try:
        pointers = faiss.swig_ptr(probes), faiss.swig_ptr(codes)
        faiss.hamming_range_search(*pointers, len(probes), len(codes), distance + 1, CODE_BYTES, found)  # type: ignore[attr-defined]
    finally:
        faiss.omp_set_num_threads(threads)
    limits = faiss.rev_swig_ptr(found.lims, len(probes) + 1).astype(np.int64)
    rows, distances = (
        faiss.rev_swig_ptr(array, int(limits[-1])) for array in (found.labels, found.distances)
    )
    return np.arange(len(probes)).repeat(np.diff(limits)), rows.astype(np.int64), distances.astype(np.int64)
