"""The key of a cache that depends on our own code. Unlike a version number, it cannot be forgotten."""

import hashlib
from functools import cache
from pathlib import Path

PACKAGE = Path(__file__).parent


@cache
def code_digest(*parts: str) -> str:
    """Return a digest of these folders and files of the package, their tables included."""
    digest = hashlib.sha256()
    for part in parts:
        root = PACKAGE / part
        for path in sorted(root.rglob("*")) if root.is_dir() else [root]:
            if "__pycache__" not in path.parts and not path.is_dir():
                digest.update(path.read_bytes())
    return digest.hexdigest()[:16]
