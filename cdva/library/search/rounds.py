"""One query's search: shortlist each stretch of it, then verify down the rankings while matches keep coming.

The work goes in rounds that depend on the results alone, so any number of workers gives the same answer.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from cdva.descriptor import Keyframe
from cdva.library.index.snapshot import Snapshot
from cdva.library.search.shortlist import shortlist
from cdva.library.search.verification import HIT_MARGIN_MS, Comparison, Job, judge
from cdva.library.workers.shards import TaskMapper
from cdva.matching import Match, PreparedVideo, Scoring

# A long query is looked up in stretches of about this length, so that each of its sources gets a hearing.
STRETCH_MS = 20_000
# A ranking is left after so many videos without a match: the most if they are outstanding and what they share
# is rare, else the least. A share of the videos before the last match is added.
LEAST_PATIENCE = 3
MOST_PATIENCE = 16
PATIENCE_GROWTH = 0.5
# So many videos of the same scene do not count, as a fixed camera's other days may rank above a copy.
SAME_SCENE_PATIENCE = 24
JOBS_PER_TASK = 12


@dataclass
class _Queue:
    """A ranking of best segments for one stretch of the query, of which `taken` have been tried."""

    stretch: int
    segments: np.ndarray
    patience: int
    taken: int = 0


class Search:
    """After a run, `results` has the videos that were compared, and `faults` those that could not be.

    No ranking is followed past its first `depth` videos.
    """

    def __init__(
        self,
        snapshot: Snapshot,
        query: PreparedVideo,
        scoring: Scoring,
        map_tasks: TaskMapper,
        depth: int | None = None,
    ) -> None:
        self._snapshot, self._query, self._map_tasks = snapshot, query, map_tasks
        self._depth = len(snapshot.names) if depth is None else depth
        self._judge = partial(judge, scoring)
        self.results: dict[int, Match] = {}
        self.faults: dict[int, str] = {}
        self._settled, self._matched, self._same_scene = np.zeros((3, len(snapshot.names)), bool)

    def pass_over(self, video: int, matched: bool = True) -> None:
        """Count a video as one whose answer is known, and give no result for it."""
        self._settled[video], self._matched[video] = True, matched

    def scan(self, videos: list[int]) -> None:
        """Compare the query with all of each of these videos."""
        videos = [video for video in videos if not self._settled[video]]
        jobs = [Job(self._query, self._snapshot.location(video)) for video in videos]
        for video, verdict in zip(videos, self._map_tasks(self._judge, jobs, JOBS_PER_TASK), strict=True):
            self._settle(video, verdict)

    def follow_index(self, wanted: int) -> None:
        """Find the matches among the indexed videos, and compare at least the `wanted` nearest."""
        stretches = _stretches(self._query)
        queues, suggestive = [], np.empty(0, np.int64)
        for number, (_, shots) in enumerate(stretches):
            found = shortlist(self._snapshot, shots, max(wanted, MOST_PATIENCE), self._map_tasks)
            suggestive = np.union1d(suggestive, found.suggestive)
            patience = max(min(found.rare.outstanding, MOST_PATIENCE), LEAST_PATIENCE, wanted)
            queues.append(_Queue(number, found.rare.segments, patience))
            queues.append(_Queue(number, found.common.segments, LEAST_PATIENCE))
            queues += [_Queue(number, ranking.segments, LEAST_PATIENCE) for ranking in found.by_shot]

        tried: set[tuple[int, int]] = set()
        while batch := [(queue.stretch, segment) for queue in queues for segment in self._advance(queue)]:
            fresh = [pair for pair in dict.fromkeys(batch) if pair not in tried]
            tried.update(fresh)
            self._verify(self._screen(fresh, [stretch for stretch, _ in stretches]), suggestive)

    def _advance(self, queue: _Queue) -> list[int]:
        taken = self._snapshot.video_of[queue.segments[: queue.taken]]
        matches = np.flatnonzero(self._matched[taken])
        reached = int(matches[-1]) + 1 if len(matches) else 0
        forgiven = min(int(self._same_scene[taken[reached:]].sum()), SAME_SCENE_PATIENCE)
        start, end = queue.taken, int(reached * (1 + PATIENCE_GROWTH)) + queue.patience + forgiven
        queue.taken = max(start, min(end, self._depth))
        return queue.segments[start : queue.taken].tolist()

    def _screen(self, pairs: list[tuple[int, int]], stretches: list[PreparedVideo]) -> dict[int, list[int]]:
        """Try each stretch on the few seconds that it hit. Return the hits that deserve more, by video."""
        hits: dict[tuple[int, int], list[int]] = defaultdict(list)
        for stretch, segment in pairs:
            if not self._settled[video := int(self._snapshot.video_of[segment])]:
                hits[stretch, video].append(segment)
        jobs = [
            self._job(stretches[stretch], video, at, final=False) for (stretch, video), at in hits.items()
        ]
        verdicts = self._map_tasks(self._judge, jobs, JOBS_PER_TASK)
        promising: dict[int, list[int]] = defaultdict(list)
        for ((stretch, video), segments), verdict in zip(hits.items(), verdicts, strict=True):
            result = verdict.result
            if not result or (verdict.saw_all and stretches[stretch] is self._query):
                self._settle(video, verdict)
            elif result.match or result.relation == "same-scene":
                promising[video] += segments
            elif not self._settled[video] and (
                video not in self.results or result.score > self.results[video].score
            ):
                self.results[video] = result
        return promising

    def _verify(self, promising: dict[int, list[int]], suggestive: np.ndarray) -> None:
        """Compare the whole query with every place in these videos that any stretch of it hit."""
        owners = self._snapshot.video_of[suggestive]
        videos = [video for video in promising if not self._settled[video]]
        jobs = [self._job(self._query, v, promising[v], True, suggestive[owners == v]) for v in videos]
        for video, verdict in zip(
            videos, self._map_tasks(self._judge, jobs, JOBS_PER_TASK // 3), strict=True
        ):
            self._settle(video, verdict)

    def _job(
        self, query: PreparedVideo, video: int, hits: list[int], final: bool, hints: Iterable[int] = ()
    ) -> Job:
        first = self._snapshot.first_segments[video]
        own_hits, own_hints = ([int(segment - first) for segment in segments] for segments in (hits, hints))
        return Job(query, self._snapshot.location(video), own_hits, final, own_hints)

    def _settle(self, video: int, verdict: Comparison) -> None:
        self._settled[video] = True
        self.results.pop(video, None)
        if verdict.result:
            self.results[video], self._matched[video] = verdict.result, verdict.result.match
            self._same_scene[video] = verdict.result.relation == "same-scene"
        if verdict.fault:
            self.faults[video] = verdict.fault


def _stretches(query: PreparedVideo) -> list[tuple[PreparedVideo, list[list[Keyframe]]]]:
    """Return each stretch with a margin, to compare, and its own keyframes shot by shot, to look up."""
    descriptor = query.descriptor
    if not query.keyframes:
        return []
    start, end = query.keyframes[0].time_ms, query.keyframes[-1].time_ms + 1
    count = round((end - start) / STRETCH_MS)
    groups: dict[int, dict[int, list[Keyframe]]] = defaultdict(lambda: defaultdict(list))
    for keyframe, shot in zip(query.keyframes, query.keyframe_shots.tolist(), strict=True):
        groups[(keyframe.time_ms - start) * count // (end - start)][shot].append(keyframe)
    if count <= 1:
        return [(query, list(groups[0].values()))]
    stretches = []
    for shots in (list(group.values()) for group in groups.values()):
        first, last = shots[0][0].time_ms - HIT_MARGIN_MS, shots[-1][-1].time_ms + HIT_MARGIN_MS
        segments = tuple(s for s in descriptor.segments if s.end_ms > first and s.start_ms < last)
        stretches.append((PreparedVideo(replace(descriptor, segments=segments), query.name), shots))
    return stretches
