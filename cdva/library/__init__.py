"""A folder of descriptors: batches, the index, searching, duplicates and live streams."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
