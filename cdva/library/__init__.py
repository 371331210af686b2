"""A folder of descriptors: batches, the index, searching and duplicates."""

from cdva.library.library import Library, match

__all__ = ["Library", "match"]
