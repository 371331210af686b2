"""`cdva match`."""

from pathlib import Path
from typing import Annotated

import typer

from cdva.cli.console import print_json
from cdva.cli.options import JsonOption, TablesOption
from cdva.cli.tables import print_matches


def match(
    queries: Annotated[list[Path], typer.Argument(help="Descriptors, videos, images, or folders of them.")],
    db: Annotated[Path, typer.Argument(help="A folder of descriptors, or one descriptor.")],
    json: JsonOption = False,
    top: Annotated[int | None, typer.Option(min=1, help="At most this many results a query.")] = None,
    nearest: Annotated[bool, typer.Option("--all", help="Add the nearest videos that are no match.")] = False,
    features: Annotated[str, typer.Option(help="nip and tnip: rank by fused, deep or scfv.")] = "fused",
    rerank: Annotated[bool, typer.Option("--rerank", help="nip and tnip: re-rank by DISTRAT.")] = False,
    tables: TablesOption = None,
) -> None:
    """Find the queries in a library. Exits with 0 for a match, 1 for none and 2 for an error."""
    from cdva.library import Library
    from cdva.matching import Scoring
    from cdva.video import find_media

    library, matched = Library(db, tables), False
    for path in queries:
        for query in sorted([*path.rglob("*.cdva"), *find_media(path)]) if path.is_dir() else [path]:
            results = library.search(query, top=top, nearest=nearest, scoring=Scoring(features, rerank))
            matched |= any(result.match for result in results)
            if json:
                for result in results:
                    print_json(result.as_json())
            else:
                print_matches(str(query), results)
    raise typer.Exit(0 if matched else 1)
