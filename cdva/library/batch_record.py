"""What batches remember of an output folder: where each source is, and how both files looked.

It only saves work. A record that is missing, damaged or unwritable costs a look inside each file.
"""

import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

STATE_FOLDER = ".cdva-state"
_FILE_NAME = "sources-1.sqlite"
_SCHEMA = """
    CREATE TABLE IF NOT EXISTS entries (
        target BLOB PRIMARY KEY, target_stamp TEXT, header TEXT, fingerprint BLOB,
        source BLOB, source_stamp TEXT, source_digest BLOB
    );
    CREATE INDEX IF NOT EXISTS by_fingerprint ON entries (fingerprint);
"""


def recorded_sources(folder: Path, fingerprint: bytes) -> list[Path]:
    """Return where the batches into `folder` last saw this content."""
    address = f"{(folder / STATE_FOLDER / _FILE_NAME).absolute().as_uri()}?mode=ro"
    with suppress(sqlite3.Error), closing(sqlite3.connect(address, uri=True)) as database:
        rows = database.execute("SELECT source FROM entries WHERE fingerprint = ?", (fingerprint,))
        return [Path(os.fsdecode(source)) for (source,) in rows if source]
    return []
