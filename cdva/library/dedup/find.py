"""Finding a library's duplicates, and the excerpts and overlaps among the rest. Nothing is ever deleted."""

import logging
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from cdva.errors import CdvaError, DescriptorError
from cdva.library.dedup.cache import Cache
from cdva.library.dedup.groups import Grouping
from cdva.library.dedup.members import Member, find_links, read_content, reason_for
from cdva.library.dedup.searches import Searches, Videos
from cdva.library.library import Library
from cdva.library.state import Stamp
from cdva.library.workers import open_executor
from cdva.matching import Match, SharedSegment
from cdva.matching.compare import reverse
from cdva.progress import Progress

# Less new video than this is searched sooner than local workers start.
POOL_FROM_SECONDS = 120


@dataclass(frozen=True)
class Group:
    """Copies of one video, best first. `matches` has each other member as query, against the best."""

    members: tuple[Path, ...]
    reason: str
    matches: tuple[Match, ...]

    @property
    def best(self) -> Path:
        return self.members[0]

    def as_json(self) -> dict:
        return {
            "members": [str(member) for member in self.members],
            "best": str(self.best),
            "reason": self.reason,
            "matches": [match.as_json() for match in self.matches],
        }


@dataclass(frozen=True)
class Duplicates:
    """In `overlaps` an excerpt is the query. Each set of `links` counts as one video, under its first name.

    `searched` counts the videos that this run had to search. `faults` has a line for each unreadable file,
    which is also logged.
    """

    groups: list[Group]
    overlaps: list[Match]
    links: list[list[Path]]
    searched: int
    faults: list[str]


def find_duplicates(
    folder: str | os.PathLike[str],
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress = lambda done, total: None,
) -> Duplicates:
    """Group the descriptors under `folder`, on `workers` cores or on a Dask `scheduler`."""
    folder = Path(folder)
    if not folder.is_dir():
        raise CdvaError(f"{folder}: {'not a folder of descriptors' if folder.exists() else 'no such folder'}")
    with open_executor(scheduler, workers) as pool:
        executor = pool if scheduler or pool.count > 1 else None
        library, cache = Library(folder, executor=executor, progress=progress), Cache(folder)
        copies, faults = _read_copies(library.paths(), cache)
        if not (copies or faults or library.faults):
            raise CdvaError(f"{folder}: holds no descriptors; make them with cdva-encode")
        links = find_links(copies.values())
        videos = _rank(copies, {path for paths in links for path in paths[1:]})
        searches = Searches(library, cache, copies, videos)
        is_large = searches.new_seconds() >= POOL_FROM_SECONDS
        grouping = searches.group(executor if scheduler or is_large else None, progress)
    unreported = sorted({*faults, *searches.faults} - set(library.faults))
    for fault in unreported:
        logging.getLogger("cdva").warning("%s", fault)
    return Duplicates(
        sorted(_groups(grouping, videos), key=lambda group: group.best),
        sorted(_overlaps(grouping, videos), key=lambda match: (-match.score, match.query, match.reference)),
        links,
        searches.count,
        sorted(library.faults + unreported),
    )


def _read_copies(paths: Sequence[Path], cache: Cache) -> tuple[dict[Path, Member], list[str]]:
    known, copies, faults = cache.copies(), {}, []
    for path in paths:
        try:
            stamp = Stamp.of(path)
            is_known = path in known and known[path].stamp == stamp
            copies[path] = known[path] if is_known else Member(path, stamp, read_content(path))
        except DescriptorError as error:
            faults.append(str(error))
        except OSError as error:
            faults.append(f"{path}: {error.strerror}")
    if copies != known:
        cache.keep_copies(copies.values())
    return copies, faults


def _rank(copies: Mapping[Path, Member], links: set[Path]) -> Videos:
    """Return the copies of each content, the best content first."""
    videos = defaultdict(list)
    for copy in sorted(copies.values(), key=lambda copy: (copy.content.rank, copy.path)):
        if copy.path not in links:
            videos[copy.content.key].append(copy)
    return dict(videos)


def _groups(grouping: Grouping, videos: Videos) -> Iterator[Group]:
    members = grouping.groups()
    for leader in grouping.leaders:
        best, *twins = videos[leader]
        others = [(twin, _identical(twin)) for twin in twins]
        others += [(copy, match) for match in members.get(leader, []) for copy in videos[match.query]]
        rivals = [copy.content for copy, _ in others[len(twins) :]]
        if others:
            yield Group(
                (best.path, *(copy.path for copy, _ in others)),
                reason_for(best.content, rivals[0] if rivals else best.content),
                tuple(
                    replace(match, query=str(copy.path), reference=str(best.path)) for copy, match in others
                ),
            )


def _identical(copy: Member) -> Match:
    """Identical files are duplicates without comparing, even if they show nothing."""
    end = copy.content.duration
    return Match("", "", 1.0, True, "duplicate", 1.0, 1.0, (SharedSegment(0.0, end, 0.0, end, 1.0),))


def _overlaps(grouping: Grouping, videos: Videos) -> Iterator[Match]:
    for match in grouping.overlaps():
        query, reference = (str(videos[key][0].path) for key in (match.query, match.reference))
        named = replace(match, query=query, reference=reference)
        yield reverse(named) if named.relation == "contains" else named
