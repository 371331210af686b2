"""The scripts and styles of the report and of the server's page, which share those in static/common."""

from pathlib import Path
from typing import Literal

_STATIC_FOLDER = Path(__file__).with_name("static")
# In the order in which they are joined: each after those that it builds on.
_FILES = {
    "common": "base.css match.css duplicates.css "
    "words.js dom.js frames.js match.js sections.js query.js plan.js duplicates.js",
    "report": "main.js",
    "page": "page.css api.js transfers.js player.js search.js adding.js library.js duplicates.js main.js",
}

Document = Literal["report", "page"]


def markup(document: Document) -> str:
    return (_STATIC_FOLDER / document / f"{document}.html").read_text(encoding="utf-8")


def style(document: Document) -> str:
    return _joined(document, ".css")


def script(document: Document) -> str:
    return '"use strict";\n' + _joined(document, ".js")


def _joined(document: Document, suffix: str) -> str:
    paths = [
        _STATIC_FOLDER / folder / name for folder in ("common", document) for name in _FILES[folder].split()
    ]
    return "\n".join(path.read_text(encoding="utf-8") for path in paths if path.suffix == suffix)
