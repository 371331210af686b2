"""Comparing and searching in one call, for those who need no `Library` to keep."""

import os
from collections.abc import Iterable
from pathlib import Path

from cdva import matching
from cdva.descriptor import Descriptor
from cdva.errors import require_type
from cdva.files import AnyPath
from cdva.library.library import Library
from cdva.library.search.queries import (
    Query,
    QueryReader,
    is_described,
    queries_in,
    require_query,
    video_behind,
)
from cdva.library.search.selection import Selection
from cdva.library.sources import SourceFile, Sources, with_sources
from cdva.matching import Match


def compare(a: Query, b: Query, *, tables: Path | None = None) -> Match:
    """Return how `a` relates to `b`. A video is encoded to suit the other side, if that is a descriptor."""
    require_query("a", a)
    require_query("b", b)
    starts_with_b = is_described(b)
    first = QueryReader(None, tables).prepare(b if starts_with_b else a)
    second = QueryReader(first.descriptor.header, tables).prepare(a if starts_with_b else b)
    result = matching.compare(second, first) if starts_with_b else matching.compare(first, second)
    return with_sources(result, video_behind(a, Sources()), video_behind(b, Sources()))


def match(
    query: Query,
    library: AnyPath | Library | Descriptor | Iterable[Descriptor],
    *,
    top: int | None = None,
    nearest: bool = False,
    min_score: float = 0.0,
    min_seconds: float = 0.0,
    workers: int | None = None,
    scheduler: str | None = None,
) -> list[Match]:
    """Search a library once. A folder of queries gives each one's results in turn.

    Descriptors in memory are all compared, in this process.
    """
    selection = Selection(top, nearest, min_score, min_seconds)
    require_query("query", query)
    is_folder = isinstance(query, str | os.PathLike) and os.path.isdir(query)
    queries: list[Query] = [*queries_in(Path(query))] if is_folder else [query]  # type: ignore[arg-type]
    if isinstance(library, str | os.PathLike):
        library = Library(library, workers=workers, scheduler=scheduler)
    if not isinstance(library, Library):
        return _search_descriptors(queries, library, selection)
    library.require_descriptors()
    return [result for results in library.search_many(queries, **vars(selection)) for result in results]


def _search_descriptors(
    queries: list[Query], library: Descriptor | Iterable[Descriptor], selection: Selection
) -> list[Match]:
    references = []
    for descriptor in library if isinstance(library, Iterable) else [library]:
        require_type("library", descriptor, Descriptor, "a path, a Library or descriptors")
        references.append(matching.PreparedVideo(descriptor))
    reader, results = QueryReader(references[0].descriptor.header if references else None), []
    for query in queries:
        video, source = reader.prepare(query), video_behind(query, Sources())
        found = selection.choose((matching.compare(video, reference) for reference in references), video)
        results += [with_sources(result, source, SourceFile()) for result in found]
    return results
