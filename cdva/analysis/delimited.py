"""Tables in CSV files, read as spreadsheets really save them."""

import csv
import io
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from pathlib import Path

from cdva.errors import CdvaError
from cdva.files import CSV, FileKind, write_output

_DELIMITERS = ",;\t"
_HEADER_SEARCH_ROWS = 50
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")

# A number for each decimal mark; the other mark, a space or an apostrophe may group its thousands.
_NUMBER = {
    mark: re.compile(
        rf"[-+]?(?:[1-9]\d{{0,2}}(?:[{other}'\u2019\s]\d{{3}})+|\d*)(?:[{mark}]\d*)?(?:[eE][-+]?\d+)?"
    )
    for mark, other in (".,", ",.")
}
_EITHER_MARK = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


def read_text(path: Path) -> str:
    """Return the text of a UTF-8 file, with every line ending as a line feed."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise CdvaError(f"{path}:{line}: this is not UTF-8 text; save the file as UTF-8") from None


@dataclass
class _Table:
    path: Path
    text: str
    delimiter: str
    columns: dict[str, int]

    def records(self) -> Iterator[tuple[int, list[str]]]:
        """Yield the first line and the cells of each row that is not empty."""
        reader = csv.reader(io.StringIO(self.text), delimiter=self.delimiter, skipinitialspace=True)
        line = 1
        try:
            for cells in reader:
                if "".join(cells).strip():
                    yield line, cells
                line = reader.line_num + 1
        except csv.Error as error:
            raise CdvaError(f"{self.path}:{line}: {error}; is a quotation mark left open?") from None

    @cached_property
    def decimal_marks(self) -> set[str]:
        """The marks that the table uses in numbers that can be read in one way only."""
        cells = (
            row[position].strip()
            for _, row in self.records()
            for position in self.columns.values()
            if position < len(row)
        )
        return {
            mark
            for cell in cells
            for mark, number in _NUMBER.items()
            if mark in cell and number.fullmatch(cell) and not _EITHER_MARK.fullmatch(cell)
        }


@dataclass(frozen=True, slots=True)
class Row:
    """One row of a table. Columns go by the names that were given to `read_rows`."""

    line: int
    _cells: list[str]
    _table: _Table

    def error(self, cause: str) -> CdvaError:
        """Return an error that names this row's file and line."""
        return CdvaError(f"{self._table.path}:{self.line}: {cause}")

    def in_header(self, column: str) -> bool:
        return column in self._table.columns

    def has(self, column: str) -> bool:
        """Say whether the column exists and this row's cell in it is filled."""
        return bool(self._cell(column))

    def text(self, column: str) -> str:
        """Return the cell without the spaces around it. An empty cell is an error."""
        cell = self._cell(column)
        if not cell:
            raise self.error(f"{column} is empty")
        return cell[1:] if cell[0] == "'" and cell.startswith(_FORMULA_STARTS, 1) else cell

    def number(self, column: str) -> float:
        """Return the cell as a finite number, written with a decimal point or a decimal comma."""
        cell = self.text(column).replace("\u2212", "-")
        marks = [self._decimal_mark(column, cell)] if _EITHER_MARK.fullmatch(cell) else list(_NUMBER)
        for mark in marks:
            if _NUMBER[mark].fullmatch(cell):
                try:
                    value = float(re.sub(rf"[^-+\deE{mark}]", "", cell).replace(",", "."))
                except ValueError:
                    break
                if math.isfinite(value):
                    return value
        raise self.error(f"{column} is {cell!r}, which is not a number")

    def _cell(self, column: str) -> str:
        position = self._table.columns.get(column, len(self._cells))
        return self._cells[position].strip() if position < len(self._cells) else ""

    def _decimal_mark(self, column: str, cell: str) -> str:
        """Settle whether 1,234 or 1.234 is above a thousand, by the table's other numbers."""
        marks = self._table.decimal_marks
        if len(marks) == 1:
            return next(iter(marks))
        if "." in cell and not marks:
            return "."
        whole, fraction = re.split("[.,]", cell)
        raise self.error(
            f"{column} is {cell!r}, which is ambiguous; write {whole}{fraction} or {whole}.{fraction}0"
        )


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()


def _find_header(
    path: Path, text: str, required: Sequence[str], names: Mapping[str, str]
) -> tuple[_Table, int, int]:
    """Return the table, the line of its header and the header's width."""
    nearest_line, absent = 1, list(required)
    for delimiter in _DELIMITERS:
        table = _Table(path, text, delimiter, {})
        for line, cells in islice(table.records(), _HEADER_SEARCH_ROWS):
            found = [names.get(_plain(cell)) for cell in cells]
            lacking = [column for column in required if column not in found]
            if not lacking:
                table.columns = {column: found.index(column) for column in found if column}
                for column in table.columns:
                    if found.count(column) > 1:
                        raise CdvaError(f"{path}:{line}: the header has the column {column} twice")
                return table, line, len(cells)
            if len(lacking) < len(absent):
                nearest_line, absent = line, lacking
    raise CdvaError(
        f"{path}:{nearest_line}: the header lacks {', '.join(absent)}; "
        f"the columns needed are {', '.join(required)}"
    )


def _rows(table: _Table, header_line: int, width: int) -> Iterator[Row]:
    for line, cells in table.records():
        if line > header_line:
            row = Row(line, cells, table)
            if "".join(cells[width:]).strip():
                raise row.error(
                    f"{len(cells)} cells where {width} are expected; "
                    f"put a value that holds {table.delimiter!r} in quotation marks"
                )
            yield row


def read_rows(
    path: Path,
    required: Sequence[str],
    optional: Sequence[str] = (),
    aliases: Mapping[str, str] | None = None,
) -> Iterator[Row]:
    """Yield the rows under the first line that names all `required` columns.

    Cells may be parted by commas, semicolons or tabs. The order of the columns, and case, spaces and
    punctuation in their names, do not matter. `aliases` maps other accepted names to columns.
    Raises CdvaError, as "file:line: cause".
    """
    names = {_plain(column): column for column in (*required, *optional)}
    names |= {_plain(alias): column for alias, column in (aliases or {}).items()}
    return _rows(*_find_header(path, read_text(path), required, names))


def read_headless_rows(path: Path, columns: Sequence[str]) -> Iterator[Row]:
    """Yield the rows of a table that has no header, and holds `columns` in that order."""
    text = read_text(path)
    delimiter = max(_DELIMITERS, key=text.count)
    positions = {column: position for position, column in enumerate(columns)}
    for row in _rows(_Table(path, text, delimiter, positions), 0, len(columns)):
        if not all(map(row.has, columns)):
            raise row.error(f"each row should hold {', '.join(columns)}, with no title or header above")
        yield row


def csv_bytes(rows: Iterable[Sequence[object]]) -> bytes:
    """Return CSV lines. Text that a spreadsheet would run gets an apostrophe, which `Row.text` takes off."""
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows(
        (f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell for cell in row)
        for row in rows
    )
    return buffer.getvalue().encode(errors="backslashreplace")


def write_rows(
    path: Path, header: Sequence[str], rows: Iterable[Sequence[str | float]], kind: FileKind = CSV
) -> None:
    with write_output(path, kind) as file:
        file.write(csv_bytes(chain([header] if header else [], rows)))
