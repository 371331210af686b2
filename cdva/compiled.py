"""How loops are compiled, and kept on disk for as long as the code that they were made from stands."""

import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from numba import njit
from numba.core.caching import FunctionCache, IndexDataCacheFile

_Function = TypeVar("_Function", bound=Callable)
_ROOT = Path(__file__).parents[1]
_IMPORT = re.compile(rb"^from (cdva[\w.]*) import", re.MULTILINE)


def cached(compiled: Any) -> Any:
    """Keep a compiled function on disk. With nowhere to write, every process compiles it again."""
    with suppress(RuntimeError):
        compiled._cache = _CodeCache(compiled.py_func)
    return compiled


def kernel(function: _Function) -> _Function:
    return cached(njit(nogil=True, error_model="numpy", fastmath=True)(function))


class _CodeCache(FunctionCache):
    """numba looks at a kernel's own file alone, though it builds in the kernels and constants of others."""

    def __init__(self, function: Callable) -> None:
        super().__init__(function)
        stamp = _code_digest(Path(function.__code__.co_filename))
        self._cache_file = IndexDataCacheFile(self._cache_path, self._impl.filename_base, stamp)


@cache
def _code_digest(path: Path) -> bytes:
    """Return a digest of a file and of all of ours that it imports, directly or not."""
    digest, files = hashlib.sha256(), [path]
    for file in files:
        source, imported = _read(file)
        digest.update(source)
        files += [other for other in imported if other not in files]
    return digest.digest()


@cache
def _read(path: Path) -> tuple[bytes, list[Path]]:
    source = path.read_bytes()
    modules = (_ROOT.joinpath(*name.decode().split(".")) for name in dict.fromkeys(_IMPORT.findall(source)))
    return source, [
        module / "__init__.py" if module.is_dir() else module.with_suffix(".py") for module in modules
    ]
