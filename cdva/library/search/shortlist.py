"""Ranking a library's videos for a stretch of a query, from the index alone.

A hit counts by how unlikely it is: by chance, and given how many videos hold the same. Two rankings result.
One shares each hit's weight among its holders, so that a logo or an intro in hundreds of videos cannot crowd
out a faint copy. The other does not, so that those hundreds are still found.
"""

import math
from collections.abc import Sequence
from functools import partial
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from cdva.descriptor import Keyframe
from cdva.library.index.keys import CODE_BITS, WORD_BITS, Keys, keys_of
from cdva.library.index.part import DISTANCE_BITS, MAX_HITS, PREFIX_RADIUS, SEGMENT_BITS, Hits, Part, Reach
from cdva.library.index.snapshot import Snapshot
from cdva.library.workers.shards import TaskMapper

# The words that a segment has in a given Gaussian, on average.
WORDS_PER_SEGMENT = 0.45
# For each word of the query: the postings to read, and the hits to expect by chance, at any library size.
POSTINGS_READ = 25_000
CHANCE_WORD_HITS = 400
MAX_WORD_DISTANCE = 8
# For each code of the query: the segments to reach by chance, for each video that is wanted.
CHANCE_CODE_HITS = 3

# Weights are in nats. A hit is as likely as chance has it, plus this for each other video that holds it.
LIKELIHOOD_PER_HOLDER = 1e-6
WORD_COST = 5.5
CODE_COST = 4.0
# Unrelated codes' cosines spread about this much more widely than independent bits would.
CODE_SPREAD = 1.46
# A copy runs on into the next segment, and chance hits do not.
NEIGHBOUR_SHARE = 0.5
# A video is outstanding if it has this many times the weight of the one at this rank.
OUTSTANDING = 1.6
CHANCE_RANK = 40
# In a video that matches, segments with this weight are looked at as well.
SUGGESTIVE_WEIGHT = 10.0

_PROBE_SHIFT = SEGMENT_BITS + DISTANCE_BITS
_WORD_CHANCE = np.cumsum([math.comb(WORD_BITS, bits) for bits in range(WORD_BITS + 1)]) / 2**WORD_BITS


class Ranking(NamedTuple):
    """The best segment of each video, best first, of which the first `outstanding` stand clear of chance."""

    segments: np.ndarray
    outstanding: int


class Shortlist(NamedTuple):
    """`by_shot` has each shot's rare ranking, if there are several. `suggestive` segments are sorted."""

    rare: Ranking
    common: Ranking
    by_shot: list[Ranking]
    suggestive: np.ndarray


class _Pairs(NamedTuple):
    """For each probe and each segment that it hit: the least distance, and the videos that come as near."""

    probes: np.ndarray
    segments: np.ndarray
    distances: np.ndarray
    holders: np.ndarray


def shortlist(
    snapshot: Snapshot, shots: Sequence[Sequence[Keyframe]], wanted: int, map_tasks: TaskMapper
) -> Shortlist:
    keys, size = keys_of(shots), len(snapshot.video_of)
    code_bits = min(snapshot.header.model.deep_dimension, CODE_BITS) if snapshot.header else 0
    words, codes = _gather(snapshot, keys, reach_for(size, code_bits, wanted), map_tasks)

    cosines = np.maximum(1 - 2 * codes.distances / max(code_bits, 1), 0)
    code_chances = np.exp(-0.5 * code_bits * (cosines / CODE_SPREAD) ** 2)
    chances = np.concatenate([WORDS_PER_SEGMENT * _WORD_CHANCE[words.distances], code_chances])
    holders = np.concatenate([words.holders, codes.holders])
    costs = np.repeat([WORD_COST, CODE_COST], [len(words.holders), len(codes.holders)])
    weights = np.maximum(-np.log(chances + (holders - 0.9) * LIKELIHOOD_PER_HOLDER) - costs, 0)
    # This orders the videos that nothing speaks for, for when the nearest are wanted.
    weights[len(words.holders) :] += 0.01 * cosines
    beyond_chance = np.maximum(holders - 3 * chances * size, 1)

    segments, places = np.unique(np.concatenate([words.segments, codes.segments]), return_inverse=True)
    common = np.bincount(places, weights, len(segments))
    rare = np.bincount(places, weights / beyond_chance, len(segments))
    videos = snapshot.video_of[segments]
    rankings = _ranking(segments, videos, rare), _ranking(segments, videos, common)
    owners = np.concatenate([keys.word_owners[words.probes], keys.code_owners[codes.probes]])
    by_shot = []
    for shot in range(len(shots) if len(shots) > 1 else 0):
        own = owners == shot
        hit, place = np.unique(places[own], return_inverse=True)
        by_shot.append(
            _ranking(segments[hit], videos[hit], np.bincount(place, (weights / beyond_chance)[own], len(hit)))
        )
    return Shortlist(*rankings, by_shot, segments[common >= SUGGESTIVE_WEIGHT])


def reach_for(segments: int, code_bits: int, wanted: int) -> Reach:
    """Narrow the look-up as the library grows, so that it reads and returns about the same amount."""
    postings = WORDS_PER_SEGMENT * segments
    prefix_bits = 0
    while postings * share_read(prefix_bits) > POSTINGS_READ:
        prefix_bits += 1
    word_distance = int((postings * _WORD_CHANCE[: MAX_WORD_DISTANCE + 1] <= CHANCE_WORD_HITS).sum()) - 1
    reached_share = min(CHANCE_CODE_HITS * wanted / max(segments, 1), 0.999)
    codes = NormalDist(code_bits / 2, math.sqrt(code_bits or 1) / 2)
    return Reach(prefix_bits, word_distance, int(codes.inv_cdf(reached_share)))


def share_read(prefix_bits: int) -> float:
    """Return the share of a Gaussian's postings that a look-up reads."""
    return sum(math.comb(prefix_bits, changed) for changed in range(PREFIX_RADIUS + 1)) / 2**prefix_bits


def _gather(snapshot: Snapshot, keys: Keys, reach: Reach, map_tasks: TaskMapper) -> tuple[_Pairs, _Pairs]:
    shards = snapshot.shards
    found = map_tasks(partial(_look_up, keys, reach), [(shard.part, shard.dead) for shard in shards], 1)
    words = np.concatenate([shard.renumber(hits.words) for shard, hits in zip(shards, found, strict=True)])
    codes = np.concatenate([shard.renumber(hits.codes) for shard, hits in zip(shards, found, strict=True)])
    probes = words >> _PROBE_SHIFT
    flooded = np.bincount(probes, minlength=len(keys.words)) > MAX_HITS
    flooded |= np.any([hits.flooded for hits in found], axis=0)
    return _pairs(words[~flooded[probes]], snapshot.video_of), _pairs(codes, snapshot.video_of)


def _look_up(keys: Keys, reach: Reach, shard: tuple[Part, np.ndarray]) -> Hits:
    part, dead = shard
    return part.look_up(keys, reach, dead)


def _pairs(hits: np.ndarray, video_of: np.ndarray) -> _Pairs:
    if not len(hits):
        return _Pairs(hits, hits, hits, hits)
    hits = np.sort(hits)
    hits = hits[np.diff(hits >> DISTANCE_BITS, prepend=-1) > 0]
    probes, distances = hits >> _PROBE_SHIFT, hits & ((1 << DISTANCE_BITS) - 1)
    segments = hits >> DISTANCE_BITS & ((1 << SEGMENT_BITS) - 1)
    firsts = np.flatnonzero(np.diff(probes << SEGMENT_BITS | video_of[segments], prepend=-1))
    width = distances.max() + 1
    cells = probes[firsts] * width + np.minimum.reduceat(distances, firsts)
    holders = np.bincount(cells, minlength=(probes[-1] + 1) * width).reshape(-1, width).cumsum(axis=1)
    return _Pairs(probes, segments, distances, holders[probes, distances])


def _ranking(segments: np.ndarray, videos: np.ndarray, weights: np.ndarray) -> Ranking:
    """Equal weights rank in the order of the paths."""
    if not len(segments):
        return Ranking(segments, 0)
    adjacent = (np.diff(segments) == 1) & (np.diff(videos) == 0)
    neighbours = np.maximum(np.append(0, weights[:-1] * adjacent), np.append(weights[1:] * adjacent, 0))
    totals = weights + NEIGHBOUR_SHARE * neighbours
    new_video = np.diff(videos, prepend=-1) > 0
    best = np.maximum.reduceat(totals, np.flatnonzero(new_video))
    peaks = np.flatnonzero(totals == best[new_video.cumsum() - 1])
    peaks = peaks[np.diff(videos[peaks], prepend=-1) > 0]
    order = np.argsort(-best, kind="stable")
    by_chance = best[order[CHANCE_RANK]] if len(order) > CHANCE_RANK else 0
    return Ranking(segments[peaks[order]].astype(np.uint32), int((best >= OUTSTANDING * by_chance).sum()))
