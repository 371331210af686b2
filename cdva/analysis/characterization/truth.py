"""Datasets whose copies are known: STVD's ground truth, or a table of references, copies and offsets."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from unicodedata import normalize

from cdva.analysis.characterization.dataset import MIN_REFERENCES, Clip, Dataset, Reference
from cdva.analysis.characterization.sampling import length_of
from cdva.analysis.delimited import Row, read_headless_rows, read_rows
from cdva.errors import CdvaError
from cdva.video import find_media
from cdva.walk import walk

TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
STVD_COLUMNS = ("Ref_Video", "Pos_Video", "Ref_Length", "Pos_Length", "Start_Copy")
STVD_FRAME_RATE = 30
STVD_NEGATIVE_RATE = 0.08
# Two for training, so that a frame has a twin, and one for testing.
ENOUGH_COPIES = 3
_ALIASES = {
    "reference": ("references", "ref", "original", "reference_video", "Ref_Video"),
    "copy": ("copies", "copy_video", "Pos_Video"),
    "offset": ("offsets", "offset_s", "offset_sec", "offset_seconds"),
    "length": ("length_s", "length_seconds", "duration", "duration_s", "duration_seconds"),
}
_PLAIN_HEADER = re.compile(rb"(?m)^(?=.*[,;\t])(?=.*\b(ref|original))(?=.*\bcop(y|ies))(?=.*\boffset)")
_STVD_HEADER = re.compile(rb"(?m)^(?=.*\bref.?video)(?=.*\b(ref.?length|start.?copy))")
_HEADLESS_STVD = re.compile(rb"\A[^;\n]+;[^;\n]+(; *\d+){3}\r?\n")
_CLOCK_TIME = re.compile(r"(-?)(?:(\d+):)?(\d+):(\d\d(?:[.,]\d+)?)")
_NEGATIVE_NAME = re.compile(r"(?<![a-z])neg(atives?)?(?![a-z])", re.IGNORECASE)


def find_truth(folder: Path) -> Path | None:
    """Return the table of copies in this folder or one level below, if there is one."""
    names = walk(folder, lambda name: Path(name).suffix.lower() in TABLE_SUFFIXES).files
    tables = sorted(
        folder / name for name in names if len(Path(name).parts) <= 2 and _is_truth(folder / name)
    )
    if len(tables) > 1:
        raise CdvaError(
            f"{folder}: both {tables[0]} and {tables[1]} list copies; give the one to use as the input"
        )
    return tables[0] if tables else None


def _head(path: Path) -> bytes:
    """A table's kind is judged by its bytes, so that a faulty one is reported and not passed over."""
    with open(path, "rb") as file:
        return file.read(4096).replace(b"\0", b"").lower()


def _is_truth(path: Path) -> bool:
    kinds = _PLAIN_HEADER, _STVD_HEADER, _HEADLESS_STVD
    return any(kind.search(_head(path)) for kind in kinds)


class _Videos:
    """Finds a table's videos by their path from the table, or else by name anywhere under `root`."""

    def __init__(self, table: Path, root: Path) -> None:
        self._folder, self._root = table.parent, root

    @cached_property
    def _all(self) -> list[Path]:
        return find_media(self._root)

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        by_name = defaultdict(list)
        for path in self._all:
            for name in {path.name, path.stem}:
                by_name[normalize("NFC", name)].append(path)
        return by_name

    def find(self, row: Row, column: str) -> Path:
        name = row.text(column)
        for path in (self._folder / name, self._folder / name.replace("\\", "/"), self._root / name):
            if path.is_file():
                return path.resolve()
        # A Mac and a spreadsheet may spell one accent in different ways.
        found = self._by_name.get(normalize("NFC", name), [])
        if len(found) > 1:
            raise row.error(f"{name} may be {found[0]} or {found[1]}; write its path")
        if not found:
            raise row.error(f"no video {name} under {self._root}")
        return found[0].resolve()

    def named_negative(self) -> list[Path]:
        return [
            path.resolve() for path in self._all if _NEGATIVE_NAME.search(str(path.relative_to(self._root)))
        ]


def read_truth(table: Path, root: Path) -> Dataset:
    """Read a table whose videos lie under `root`."""
    rows, videos = list(_rows(table)), _Videos(table, root)
    is_stvd = bool(rows) and rows[0].in_header("Start_Copy")
    if is_stvd:
        references, negatives = _stvd_references(rows, videos), []
    else:
        references = _plain_references([row for row in rows if row.has("reference")], videos)
        negatives = [_plain_negative(row, videos) for row in rows if not row.has("reference")]
    if len(references) < MIN_REFERENCES:
        raise CdvaError(
            f"{table}: too little input: {MIN_REFERENCES} references with a copy are needed, "
            f"and it lists {len(references)}"
        )
    copies = {clip.path for reference in references for clip in reference.clips}
    if both := sorted(copies.intersection(negatives)):
        raise CdvaError(f"{table}: {both[0]} is listed both as unrelated and with a reference")
    if is_stvd:
        negatives = [path for path in videos.named_negative() if path not in copies]
    return Dataset(
        f"{'STVD ground truth' if is_stvd else 'The copies listed'} in {table.name}",
        tuple(references),
        tuple(Clip(path) for path in dict.fromkeys(negatives)),
        STVD_NEGATIVE_RATE if is_stvd else None,
    )


def _rows(table: Path) -> Iterator[Row]:
    head = _head(table)
    if _STVD_HEADER.search(head):
        return read_rows(table, [column for column in STVD_COLUMNS if column != "Pos_Length"])
    if _HEADLESS_STVD.search(head):
        return read_headless_rows(table, STVD_COLUMNS)
    aliases = {alias: column for column, names in _ALIASES.items() for alias in names}
    return read_rows(table, ("reference", "copy", "offset"), ("length",), aliases)


def _stvd_references(rows: list[Row], videos: _Videos) -> list[Reference]:
    """As in the paper, only the copies are compared. The original joins them where they are too few."""
    groups = defaultdict(list)
    for row in rows:
        groups[row.text("Ref_Video")].append(row)
    references = []
    for name, own in sorted(groups.items()):
        clips = list(dict.fromkeys(_stvd_clip(row, videos) for row in own))
        if len(clips) < ENOUGH_COPIES:
            clips.insert(0, replace(clips[0], path=videos.find(own[0], "Ref_Video"), offset=0.0))
        references.append(Reference(name, tuple(clips)))
    return references


def _stvd_clip(row: Row, videos: _Videos) -> Clip:
    start, length = _frame_count(row, "Start_Copy", 0), _frame_count(row, "Ref_Length", 1)
    return Clip(videos.find(row, "Pos_Video"), start / STVD_FRAME_RATE, length / STVD_FRAME_RATE)


def _frame_count(row: Row, column: str, least: int) -> float:
    """Frames are whole, so 1.200 is over a thousand, and only 1.000 can be read in two ways."""
    if grouped := re.fullmatch(r"([1-9]\d{0,2})[.,](\d{3})", row.text(column)):
        thousands, rest = grouped.groups()
        if rest == "000":
            raise row.error(
                f"{column} is {grouped[0]!r}, which is ambiguous; write {thousands} or {thousands}000"
            )
        return int(thousands + rest)
    count = row.number(column)
    if count < least or count % 1:
        raise row.error(f"{column} is {count:g}, but it counts whole frames, from {least}")
    return count


def _plain_references(rows: list[Row], videos: _Videos) -> list[Reference]:
    groups: dict[Path, list[tuple[Row, Clip]]] = defaultdict(list)
    for row in rows:
        original = videos.find(row, "reference")
        length = _seconds(row, "length") if row.has("length") else math.inf
        if length <= 0:
            raise row.error(f"length is {length:g}, but must be above zero")
        offset = _seconds(row, "offset")
        copy = Clip(videos.find(row, "copy"), offset, length + max(0, -offset))
        if copy.path == original:
            raise row.error("the reference and its copy are the same file")
        groups[original].append((row, copy))
    references = []
    for original, own in sorted(groups.items()):
        whole = length_of(original)
        copies = dict.fromkeys(replace(copy, length=min(copy.length, whole)) for _, copy in own)
        covered = max(copy.length for copy in copies)
        references.append(Reference(own[0][0].text("reference"), (Clip(original, 0, covered), *copies)))
    return references


def _plain_negative(row: Row, videos: _Videos) -> Path:
    # Merged cells leave the reference out of all rows but the first, and those copies are no negatives.
    if row.has("offset"):
        raise row.error("reference is empty; fill it in, or empty the offset too if this video is unrelated")
    return videos.find(row, "copy")


def _seconds(row: Row, column: str) -> float:
    if clock := _CLOCK_TIME.fullmatch(row.text(column)):
        sign, hours, minutes, seconds = clock.groups()
        total = int(hours or 0) * 3600 + int(minutes) * 60 + float(seconds.replace(",", "."))
        return -total if sign else total
    return row.number(column)
