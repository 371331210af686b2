"""A folder of descriptors: batches, the index, searching and duplicates."""

from cdva.library.library import Library, index_folder, match

__all__ = ["Library", "index_folder", "match"]
