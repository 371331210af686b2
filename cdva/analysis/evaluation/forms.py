"""File forms that several benchmarks share."""

from collections.abc import Container, Iterable, Sequence
from pathlib import Path

from cdva.analysis.delimited import read_rows
from cdva.analysis.evaluation.json_files import Number, member_place, read_json, write_json
from cdva.analysis.evaluation.records import CopiedSpan, Copies, Pair, Scores
from cdva.errors import CdvaError

PAIR_ALIASES = {"query": "query_id", "reference": "ref_id", "reference_id": "ref_id", "ref": "ref_id"}


def file_among(folder: Path, names: Sequence[str]) -> Path | None:
    return next((folder / name for name in names if (folder / name).is_file()), None)


def truth_file(truth: Path, names: Sequence[str]) -> Path:
    """Return `truth`, or for a folder the first of `names` in it."""
    found = file_among(truth, names) if truth.is_dir() else truth
    if found is None:
        raise CdvaError(f"{truth}: the folder has no {' or '.join(names)}; name the truth file itself")
    return found


def read_scores(path: Path) -> Scores:
    """Read query -> video -> score."""
    return read_json(path, dict[str, dict[str, Number]])


def read_pair_list(path: Path) -> list[Pair]:
    rows = read_rows(path, ("query_id", "ref_id"), aliases=PAIR_ALIASES)
    return list(dict.fromkeys((row.text("query_id"), row.text("ref_id")) for row in rows))


def _split_pair(key: str, path: Path, videos: Container[str]) -> Pair:
    splits = [(key[:at], key[at + 1 :]) for at in range(1, len(key) - 1) if key[at] == "-"]
    if len(splits) > 1:
        splits = [split for split in splits if all(video in videos for video in split)]
    if len(splits) != 1:
        raise CdvaError(
            f'{member_place(str(path), key)}: cannot be read as "query-reference"; '
            "names with hyphens must be in the pair list"
        )
    return splits[0]


def read_boxes(path: Path, videos: Container[str]) -> Copies:
    """Read VCSL's "query-reference" -> boxes. `videos` tell where to split a key with several hyphens."""
    return {
        _split_pair(key, path, videos): [
            CopiedSpan(query_start, query_end, reference_start, reference_end)
            for query_start, reference_start, query_end, reference_end in boxes
        ]
        for key, boxes in read_json(path, dict[str, list[tuple[Number, Number, Number, Number]]]).items()
    }


def write_boxes(path: Path, pairs: Iterable[Pair], copies: Copies) -> None:
    def box(copy: CopiedSpan) -> list[float]:
        times = copy.query_start, copy.reference_start, copy.query_end, copy.reference_end
        return [int(time) if time == int(time) else time for time in times]

    write_json(path, {"-".join(pair): [box(copy) for copy in copies.get(pair, [])] for pair in pairs})
