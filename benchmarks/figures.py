"""Measured figures as data, one file a topic in results/, and the page that shows them.

python -m benchmarks.figures        writes docs/figures.md
"""

import os
import platform
import re
from pathlib import Path

import msgspec

RESULTS = Path(__file__).with_name("results")
PAGE = Path(__file__).parents[1] / "docs" / "figures.md"
INTRODUCTION = """# Figures

Every measured figure, with its method. `python -m benchmarks.figures` writes this page from the files in
[benchmarks/results](../benchmarks/results), so change those and not the page. The footage belongs to other
people and is not part of the project: `footage/test`, `footage/train` and `lookalikes` in the commands are
folders of real clips. `B` is the [copy benchmark](accuracy.md), and `CLIPS` the [timing clips](speed.md).
"""

Cell = str | int | float | None


class Table(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    columns: list[str]
    rows: list[list[Cell]]
    caption: str = ""
    note: str = ""

    def __post_init__(self) -> None:
        if any(len(row) != len(self.columns) for row in self.rows):
            raise ValueError(f"each row needs {len(self.columns)} cells")


class Topic(msgspec.Struct, forbid_unknown_fields=True):
    """`method`, captions and notes are Markdown, with links as from docs/. `command` is shell lines."""

    title: str
    method: str
    command: str
    hardware: str
    tables: list[Table]


def this_machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    return f"{model[1] if model else platform.processor()}, {os.cpu_count()} cores, {platform.system()}"


def save(name: str, title: str, method: str, command: str, tables: list[Table]) -> None:
    """Write results/NAME.json, as measured on this machine, and print it as the page will show it."""
    topic = Topic(title, method, command, this_machine(), tables)
    (RESULTS / f"{name}.json").write_bytes(msgspec.json.format(msgspec.json.encode(topic), indent=1) + b"\n")
    print(_section(name, topic))


def page(results: Path = RESULTS) -> str:
    topics = {path.stem: _read(path) for path in sorted(results.glob("*.json"), key=lambda path: path.stem)}
    contents = "".join(f"- [{topic.title}](#{name})\n" for name, topic in topics.items())
    return "\n".join([INTRODUCTION, contents, *(_section(name, topic) for name, topic in topics.items())])


def _read(path: Path) -> Topic:
    try:
        return msgspec.json.decode(path.read_bytes(), type=Topic)
    except msgspec.DecodeError as error:
        raise ValueError(f"{path}: {error}") from error


def _section(name: str, topic: Topic) -> str:
    parts = [f'<a id="{name}"></a>', f"## {topic.title}", topic.method]
    parts += [f"```sh\n{topic.command}\n```", f"Hardware: {topic.hardware}."]
    for table in topic.tables:
        lines = [_row(table.columns), "|---" * len(table.columns) + "|", *map(_row, table.rows)]
        parts += [table.caption and f"**{table.caption}**", "\n".join(lines), table.note]
    return "\n\n".join(filter(None, parts)) + "\n"


def _row(cells: list) -> str:
    return "| " + " | ".join(map(_cell, cells)) + " |"


def _cell(value: Cell) -> str:
    if isinstance(value, int | float):
        return f"{value:,}"
    return (value or "").replace("|", "\\|")


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
