"""Compact video descriptors: encode a video once, then find its copies with exact times.

Each name in __init__.pyi is imported on first use, so that a program pays only for the libraries it needs.
"""

import os

import lazy_loader

# ONNX Runtime's official builds report to their maker unless this is set before they load.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

_import_name, _list_names, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    if name != "__version__":
        return _import_name(name)

    from importlib.metadata import version

    return version(__name__)


def __dir__() -> list[str]:
    return [*_list_names(), "__version__"]
