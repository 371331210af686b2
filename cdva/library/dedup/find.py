"""Finding a library's duplicates, and the versions and overlaps among the rest. No video is touched."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from cdva.errors import DescriptorError, Fault
from cdva.files import AnyPath
from cdva.library.dedup.cache import Cache
from cdva.library.dedup.common import FEWEST_OVERLAPPING, FEWEST_VERSIONS, gather_common
from cdva.library.dedup.families import Files, identical, settle_families, split_by_bytes
from cdva.library.dedup.groups import Copies
from cdva.library.dedup.holdings import Holding, find_links, read_holding
from cdva.library.dedup.join import SelfJoin
from cdva.library.dedup.results import CommonFootage, Duplicates, Group, Member, State
from cdva.library.library import Library
from cdva.library.sources import with_sources
from cdva.library.workers import open_executor
from cdva.matching import Match
from cdva.matching.compare import reverse
from cdva.progress import Progress

# Less new video than this is searched sooner than local workers start.
POOL_FROM_SECONDS = 120
# The share of the progress that searching makes. Verifying makes the rest.
SEARCH_SHARE = 0.5


def find_duplicates(
    folder: AnyPath,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    sources: AnyPath | None = None,
    progress: Progress = lambda done, total: None,
) -> Duplicates:
    """Group the descriptors or the videos under `folder`, on `workers` cores or on a Dask `scheduler`.

    `sources` is a further folder to look for the videos in.
    """
    library = Library(folder, workers=workers, scheduler=scheduler, sources=sources, progress=progress)
    library.require_descriptors()
    cache = Cache(library.folder)
    holdings, faults = _read_holdings(library, cache)
    links = find_links(holdings)
    by_key = defaultdict(list)
    for holding in holdings:
        by_key[holding.content.key].append(holding)
    join = SelfJoin(library, cache, by_key)
    with open_executor(scheduler, workers) as pool:
        executor = pool.worthwhile(join.new_seconds() >= POOL_FROM_SECONDS)
        matches = join.run(executor, lambda share: progress(SEARCH_SHARE * share, 1))
        files, matches = split_by_bytes(by_key, matches, {link for same in links for link in same[1:]})
        settled = settle_families(
            files, matches, cache, pool, lambda share: progress(SEARCH_SHARE + (1 - SEARCH_SHARE) * share, 1)
        )
    unreported = sorted({*faults, *join.faults, *settled.faults} - set(library.faults))
    for fault in unreported:
        logging.getLogger("cdva").warning("%s", fault)
    others = _between(settled.groups, settled.matches)
    templates, versions = gather_common([m for m in others if m.relation == "version"], FEWEST_VERSIONS)
    shared, overlaps = gather_common([m for m in others if m.relation != "version"], FEWEST_OVERLAPPING)
    return Duplicates(
        sorted(_groups(settled.groups, files), key=lambda group: group.best),
        _in_order(overlaps, files),
        [[link.path for link in same] for same in links],
        join.searched,
        sorted([*library.faults, *unreported]),
        _in_order(versions, files),
        [_named_footage(footage, files) for footage in templates + shared],
    )


def _read_holdings(library: Library, cache: Cache) -> tuple[list[Holding], list[Fault]]:
    known, holdings, faults = cache.contents(), [], []
    for path in library.paths():
        try:
            holdings.append(read_holding(path, known.get(path), library.sources))
        except DescriptorError as error:
            faults.append(Fault(path, str(error)))
        except OSError as error:
            faults.append(Fault(path, f"{path}: {error.strerror}"))
    if (contents := {holding.path: holding.content for holding in holdings}) != known:
        cache.keep_contents(contents)
    return holdings, faults


def _groups(settled: Sequence[Copies], files: Files) -> list[Group]:
    placed = {name for copies in settled for name in (copies.best, *(m.query for m, _ in copies.lesser))}
    identical = [Copies(name, "", []) for name, same in files.items() if len(same) > 1 and name not in placed]
    return [_group(copies, files) for copies in (*settled, *identical)]


def _group(copies: Copies, files: Files) -> Group:
    best, *twins = files[copies.best]
    lesser = [(twin, identical(twin), best.file.in_reach) for twin in twins]
    lesser += [(one, match, verified) for match, verified in copies.lesser for one in files[match.query]]
    reason = copies.reason
    if twins:
        first = (
            "the only one in reach" if best.file.in_reach > twins[0].file.in_reach else "the shortest-named"
        )
        reason = f"{reason}, and {first} of its twins" if reason else f"{first} of identical files"
    return Group(
        (_member(best, "best"), *(_member(one, _state(one, verified)) for one, _, verified in lesser)),
        reason,
        tuple(_named(match, one, best) for one, match, _ in lesser),
        sum(one.bytes_alone for one, *_ in lesser),
    )


def _state(holding: Holding, verified: bool) -> State:
    if holding.file.in_reach:
        return "verified" if verified and holding.digest else "unverified"
    return "out-of-reach" if holding.file.path else "unverified"


def _member(holding: Holding, state: State) -> Member:
    source, file = holding.trailer.source, holding.file
    member = Member(
        str(holding.path),
        file.name,
        file.in_reach,
        state,
        source.size,
        holding.duration,
        source.width,
        source.height,
        holding.trailer.damaged,
        sha256=holding.digest.hex() or None,
    )
    if not (facts := source.facts):
        return member
    return replace(
        member,
        codec=facts.codec,
        frame_rate=float(facts.frame_rate) or None,
        bit_depth=facts.bit_depth or None,
        hdr=facts.hdr,
        detail=round((facts.detail * source.height / max(source.width, 1)) ** 0.5) or None,
        sound_tracks=len(facts.sound),
        subtitle_tracks=len(facts.subtitles),
    )


def _between(groups: Sequence[Copies], matches: Sequence[Match]) -> list[Match]:
    """Return one match for each two groups or lone videos that share footage: their best copies', if any."""
    bests = {match.query: copies.best for copies in groups for match, _ in copies.lesser}
    chosen: dict[frozenset[str], Match] = {}
    for match in sorted(
        matches, key=lambda m: ((m.query in bests) + (m.reference in bests), m.query, m.reference)
    ):
        chosen.setdefault(frozenset(bests.get(name, name) for name in (match.query, match.reference)), match)
    return [match for pair, match in chosen.items() if len(pair) == 2]


def _named(match: Match, query: Holding, reference: Holding) -> Match:
    return with_sources(
        replace(match, query=str(query.path), reference=str(reference.path)), query.file, reference.file
    )


def _in_order(matches: Sequence[Match], files: Files) -> list[Match]:
    turned = (reverse(match) if match.relation == "contains" else match for match in matches)
    named = (_named(match, files[match.query][0], files[match.reference][0]) for match in turned)
    return sorted(named, key=lambda match: (-match.score, match.query, match.reference))


def _named_footage(footage: CommonFootage, files: Files) -> CommonFootage:
    reference = files[footage.reference][0]
    matches = (_named(match, files[match.query][0], reference) for match in footage.matches)
    return replace(
        footage, reference=str(reference.path), matches=tuple(sorted(matches, key=lambda m: m.query))
    )
