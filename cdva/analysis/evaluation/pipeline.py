"""From a data set's folder of videos to its scores, in steps that a second run does not repeat.

Each file of the work folder is written whole, and is named by a digest of all that went into it. So a file
that exists is finished and current.
"""

import hashlib
import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from functools import partial
from itertools import groupby, islice
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from cdva.analysis.evaluation.benchmark import Benchmark, Plan
from cdva.analysis.evaluation.match_lines import Finding, collect, read_findings, write_findings
from cdva.analysis.evaluation.records import CopiedSpan, Pair, Report, Results
from cdva.code_digest import code_digest
from cdva.codec import read
from cdva.encoder import Settings
from cdva.errors import CdvaError
from cdva.files import DESCRIPTOR_SUFFIX, cache_folder
from cdva.library import Library
from cdva.library.batch import Batch
from cdva.library.batch.task import recipe_of
from cdva.library.workers import Workers, heartbeat, open_executor
from cdva.matching import Match, PreparedVideo, compare
from cdva.progress import Progress
from cdva.video import find_media

# The queries of one batch stay in memory while its references pass by.
_QUERIES_PER_BATCH = 50
_REFERENCES_PER_BATCH = 100
# What a search returns where the benchmark sets no limit. A collection over twice the limit is indexed.
NEAREST_VIDEOS = 1000
# Apart, so that a change to the matcher does not encode a whole data set again.
_ENCODING_CODE = ("codec", "descriptor.py", "encoder", "features", "matching/similarity.py", "video")
_MATCHING_CODE = ("analysis/evaluation", "library", "matching")


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


def _find_sources(benchmark: Benchmark, folder: Path, report: Report) -> dict[str, Path]:
    if not folder.is_dir():
        raise CdvaError(f"{folder}: there is no such folder")
    files = find_media(folder)
    report.warn_of("broken links, ignored", [str(path) for path in files if not path.exists()])
    sources: dict[str, Path] = {}
    repeats = []
    # The largest file of a name is taken, since downloads often leave a thumbnail beside the video.
    for path in sorted(filter(Path.exists, files), key=lambda path: -path.stat().st_size):
        if sources.setdefault(benchmark.identify(path.relative_to(folder).as_posix()), path) != path:
            repeats.append(str(path))
    report.warn_of("files ignored because a larger one has the same name", repeats)
    return sources


def _descriptor_path(source: Path, recipe: str, work: Path) -> Path:
    status = source.stat()
    name = _digest(
        code_digest(*_ENCODING_CODE), recipe, str(source.resolve()), status.st_size, status.st_mtime_ns
    )
    return work / "descriptors" / name[:2] / (name + DESCRIPTOR_SUFFIX)


def _checkpoint(work: Path, *inputs: object) -> Path:
    return work / "matches" / f"{_digest(code_digest(*_MATCHING_CODE), *inputs)}.jsonl"


def _encode(sources: Mapping[Path, Path], work: Path, batch: Batch) -> list[str]:
    """Encode each source whose target does not exist, and return a message for each that cannot be read."""
    waiting = {target: source for target, source in sources.items() if not target.exists()}
    summary = batch.encode_to(waiting, work / "descriptors")
    if summary.disk_full:
        raise CdvaError(f"{work}: the disk is full; make room, and run again to carry on")
    return [failure.message for failure in summary.failures]


def _finding(query: str, reference: str, found: Match) -> Finding:
    copies = [
        CopiedSpan(*(float(getattr(part, key)) for key in CopiedSpan._fields)) for part in found.segments
    ]
    return Finding(query, reference, float(found.score), bool(found.match), copies)


class _Comparisons(NamedTuple):
    """One batch of pairs, grouped by reference, and the file that their findings go to."""

    pairs: list[Pair]
    descriptors: dict[str, Path]
    checkpoint: Path

    def findings(self) -> Iterator[Finding]:
        queries = {name: PreparedVideo(read(self.descriptors[name])) for name in dict(self.pairs)}
        for name, group in groupby(self.pairs, key=itemgetter(1)):
            reference = queries.get(name) or PreparedVideo(read(self.descriptors[name]))
            for query, _ in group:
                heartbeat()
                yield _finding(query, name, compare(queries[query], reference))

    def run(self) -> None:
        if not self.checkpoint.exists():
            write_findings(self.checkpoint, self.findings())


def _slices(names: Sequence[str], size: int) -> Iterator[Sequence[str]]:
    return (names[start : start + size] for start in range(0, len(names), size))


def _batches(plan: Plan) -> Iterator[list[Pair]]:
    for queries in _slices(sorted(plan), _QUERIES_PER_BATCH):
        wanted = sorted(set().union(*(plan[query] for query in queries)))
        for references in _slices(wanted, _REFERENCES_PER_BATCH):
            yield [(query, video) for video in references for query in queries if video in plan[query]]


def _compare_all(
    plan: Plan, descriptors: Mapping[str, Path], work: Path, pool: Workers, progress: Progress
) -> Iterator[Finding]:
    def comparisons(pairs: list[Pair]) -> _Comparisons:
        files = {video: descriptors[video] for pair in pairs for video in pair}
        return _Comparisons(
            pairs, files, _checkpoint(work, pairs, sorted(path.name for path in files.values()))
        )

    done, total = 0, sum(map(len, plan.values()))
    executor = pool.worthwhile(total > _REFERENCES_PER_BATCH)
    batches = map(comparisons, _batches(plan))
    # In rounds and in order, so that memory is bounded and ties rank alike on any number of workers.
    while some := list(islice(batches, 4 * pool.count)):
        for batch, _ in zip(some, (executor.map if executor else map)(_Comparisons.run, some), strict=True):
            yield from read_findings(batch.checkpoint)
            done += len(batch.pairs)
            progress(done, total)


def _search(
    plan: Plan,
    descriptors: Mapping[str, Path],
    top: int,
    work: Path,
    open_library: Callable[[Path], Library],
    progress: Progress,
) -> Iterator[Finding]:
    """Find each query's nearest videos in the one collection that all of them share."""
    names = {descriptors[video].name: video for video in sorted(next(iter(plan.values())))}
    # A library of links, since the descriptors' own folder also holds queries, and other runs' videos.
    collection = work / "collections" / _digest(names)
    checkpoints = {
        query: _checkpoint(work, query, descriptors[query].name, collection.name, top)
        for query in sorted(plan)
    }
    if waiting := [query for query, checkpoint in checkpoints.items() if not checkpoint.exists()]:
        collection.mkdir(parents=True, exist_ok=True)
        for name in names.keys() - os.listdir(collection):
            (collection / name).symlink_to(os.path.relpath(descriptors[names[name]], collection))
        results = open_library(collection).search_many(
            [descriptors[query] for query in waiting], top=top, nearest=True
        )
        for done, (query, matches) in enumerate(zip(waiting, results, strict=True), 1):
            findings = (_finding(query, names[Path(match.reference).name], match) for match in matches)
            write_findings(checkpoints[query], findings)
            progress(done, len(waiting))
    for checkpoint in checkpoints.values():
        yield from read_findings(checkpoint)


def _is_search(plan: Plan, top: int) -> bool:
    collections = _collections(plan)
    return len(collections) == 1 and len(collections[0]) > 2 * top


def evaluate_videos(
    benchmark: Benchmark,
    folder: Path,
    settings: Settings | None = None,
    work: Path | None = None,
    progress: Callable[[str, float, float | None], None] = lambda stage, done, total: None,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
) -> tuple[Results, Report]:
    """Encode, match and score the videos under `folder`, carrying on from what `work` holds.

    Videos that are missing or unreadable are reported, and left out of the truth. `progress` is called with
    "Encoding" or "Matching", the amount done and the total.
    """
    settings = settings or Settings()
    work = work or cache_folder() / "evaluation"
    report = Report()
    sources = _find_sources(benchmark, folder, report)
    needed = _videos_in(benchmark.plan(set(sources)))
    if not needed:
        raise CdvaError(
            f"{folder}: has no query and reference of this benchmark, "
            f"whose videos have names such as {min(benchmark.videos)}"
        )

    recipe = recipe_of(settings)
    descriptors = {name: _descriptor_path(sources[name], recipe, work) for name in sorted(needed)}
    targets = {path: sources[name] for name, path in descriptors.items()}
    batch = Batch(settings, workers=workers, scheduler=scheduler, progress=partial(progress, "Encoding"))
    report.warnings += _encode(targets, work, batch)
    available = {name for name in sources if name not in descriptors or descriptors[name].exists()}

    plan, top = benchmark.plan(available), benchmark.results_per_query or NEAREST_VIDEOS
    open_library = partial(Library, workers=workers, scheduler=scheduler)
    with open_executor(scheduler, workers) as pool:
        if _is_search(plan, top):
            findings = _search(plan, descriptors, top, work, open_library, partial(progress, "Matching"))
        else:
            findings = _compare_all(plan, descriptors, work, pool, partial(progress, "Matching"))
        results = collect(findings, not benchmark.ranks_copies, benchmark.results_per_query)
    absent = benchmark.videos - available
    report.add_missing("videos", sorted(absent), "left out of the truth")
    scored = benchmark.score(results, absent)
    return results, Report(
        scored.measures, report.missing | scored.missing, report.warnings + scored.warnings
    )


def _videos_in(plan: Plan) -> set[str]:
    return {query for query in plan if plan[query]}.union(*_collections(plan))


def _collections(plan: Plan) -> list[Set[str]]:
    # Most plans share one set of references among all queries.
    return list({id(references): references for references in plan.values()}.values())
