"""Packages whose names are imported on first use, so that a program loads only what it needs."""

from collections.abc import Callable
from importlib import import_module


def lazy_names(package: str, modules: dict[str, tuple[str, ...]]) -> Callable[[str], object]:
    """Return a package's `__getattr__`, given the names that each of its modules provides."""

    def find(name: str) -> object:
        for module, names in modules.items():
            if name in names:
                return getattr(import_module(f"{package}.{module}"), name)
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return find
