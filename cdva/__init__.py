"""Compact video descriptors: encode a video once, then find its copies with exact times.

Each name in __init__.pyi is imported on first use, so that a program pays only for the libraries it needs.
"""

import os

import lazy_loader

# ONNX Runtime's official builds report to their maker unless this is set before they load.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
