"""From matches between descriptors to families of files, each settled by itself or taken from the cache."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

from cdva.library.dedup.cache import Cache
from cdva.library.dedup.contenders import Contender
from cdva.library.dedup.groups import Family, Settlement, settle
from cdva.library.dedup.holdings import Holding
from cdva.library.dedup.verification import may_be_copies
from cdva.library.workers import WorkerError, Workers
from cdva.matching import Match, SharedSegment
from cdva.matching.residue import FRAME

# Less video than this is verified sooner than local workers start.
POOL_FROM_SECONDS = 120

# The descriptors of files that have the same bytes, under a name that matches use. Those in reach come first.
Files = Mapping[str, list[Holding]]


def identical(holding: Holding, query: str = "", reference: str = "") -> Match:
    """Return the match of two descriptors that are the same, which holds even if they show nothing."""
    end = holding.duration
    whole = SharedSegment(0.0, end, 0.0, end, 1.0, query_region=FRAME, reference_region=FRAME)
    return Match(query, reference, 1.0, True, "duplicate", 1.0, 1.0, (whole,))


def split_by_bytes(
    by_key: Mapping[str, list[Holding]], matches: Sequence[Match], links: Collection[Holding]
) -> tuple[Files, list[Match]]:
    """Part the files that have one descriptor but other bytes, and add their matches. Leave out links."""
    files: dict[str, list[Holding]] = {}
    more = []
    for key, holdings in by_key.items():
        same = [holding for holding in holdings if holding not in links]
        if len(same) > 1:
            same.sort(key=lambda h: (not h.file.in_reach, len((h.file.path or h.path).name), h.path))
        for holding in same:
            name = (
                key
                if len(same) == 1 or holding.digest in (b"", same[0].digest)
                else f"{key} {holding.digest.hex()}"
            )
            if name != key and name not in files:
                more.append(identical(holding, name, key))
            files[name] = [*files.get(name, []), holding]
    return files, [match for match in (*matches, *more) if match.query in files and match.reference in files]


def settle_families(
    files: Files, matches: Sequence[Match], cache: Cache, pool: Workers, progress: Callable[[float], None]
) -> Settlement:
    """Return the groups, and all the matches as the sources have corrected them."""
    families, outside = _families(files, matches)
    keys = [_key(family, files) for family in families]
    settled = cache.settlements(set(keys))
    new = {key: family for key, family in zip(keys, families, strict=True) if key not in settled}
    total, done = sum(map(_seconds, new.values())), 0.0

    def tick() -> None:
        progress(done / total)

    for key, settlement in _settle_each(new, pool.worthwhile(total >= POOL_FROM_SECONDS), tick):
        settled[key], done = settlement, done + _seconds(new[key])
        if not settlement.faults:
            cache.keep(key, settlement)
    whole = Settlement([], outside, [])
    for key in keys:
        for gathered, part in zip(whole, settled[key], strict=True):
            gathered.extend(part)  # type: ignore[attr-defined]
    return whole


def _settle_each(
    families: Mapping[str, Family], pool: Workers | None, tick: Callable[[], None]
) -> Iterator[tuple[str, Settlement]]:
    longest_first = sorted(families.items(), key=lambda item: -_seconds(item[1]))
    if not pool:
        yield from ((key, settle(family, tick)) for key, family in longest_first)
        return
    for (key, family), future in pool.run_each(_settle_item, longest_first):
        try:
            yield key, future.result()
        except WorkerError as error:
            unseen = [contender._replace(video=None) for contender in family.contenders]
            fault = f"{family.contenders[0].descriptor}: its copies could not be verified: {error}"
            yield key, settle(Family(unseen, family.matches))._replace(faults=[fault])
        tick()


def _settle_item(item: tuple[str, Family]) -> Settlement:
    return settle(item[1])


def _families(files: Files, matches: Sequence[Match]) -> tuple[list[Family], list[Match]]:
    """Return the sets of videos that possible copies link, and the matches that lie within none."""
    contenders = {name: _contender(name, files[name][0]) for m in matches for name in (m.query, m.reference)}
    kin = {name: [name] for name in contenders}
    for match in matches:
        smaller, larger = sorted([kin[match.query], kin[match.reference]], key=len)
        if smaller is not larger and may_be_copies(
            match, contenders[match.query], contenders[match.reference]
        ):
            larger += smaller
            kin.update(dict.fromkeys(smaller, larger))
    within: dict[str, list[Match]] = defaultdict(list)
    outside: list[Match] = []
    for match in sorted(matches, key=lambda match: (match.query, match.reference)):
        (within[kin[match.query][0]] if kin[match.query] is kin[match.reference] else outside).append(match)
    return [
        Family([contenders[name] for name in sorted(kin[first])], own) for first, own in within.items()
    ], outside


def _contender(name: str, holding: Holding) -> Contender:
    video = holding.file.path if holding.file.in_reach else None
    return Contender(name, holding.path.absolute(), holding.trailer, video)


def _key(family: Family, files: Files) -> str:
    """A settlement holds for the very bytes that were compared."""
    sources = [(one.name, one.video and files[one.name][0].digest) for one in family.contenders]
    return hashlib.sha256(repr(sources).encode()).hexdigest()[:32]


def _seconds(family: Family) -> float:
    return sum(
        1 + contender.trailer.duration_ms / 1000 * bool(contender.video) for contender in family.contenders
    )
