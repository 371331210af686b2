"""Finding the video behind a descriptor."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from cdva.codec import DescriptorFile
from cdva.descriptor import Source
from cdva.errors import DescriptorError
from cdva.files import DESCRIPTOR_SUFFIX
from cdva.library.batch_record import recorded_sources
from cdva.video import fingerprint


def source_path(descriptor_path: str | os.PathLike[str]) -> Path | None:
    """Return where the encoded video is now, or None. The file is checked against the fingerprint."""
    try:
        with DescriptorFile(descriptor_path) as file:
            source = file.trailer.source
    except DescriptorError:
        return None
    for path in _candidates(Path(os.path.abspath(descriptor_path)), source):
        with suppress(OSError, ValueError):
            if path.is_file() and fingerprint(path) == source.fingerprint:
                return path
    return None


def _candidates(descriptor: Path, source: Source) -> Iterator[Path]:
    beside = descriptor.parent / descriptor.name.removesuffix(DESCRIPTOR_SUFFIX)

    def shared_ending(path: Path) -> int:
        return len(os.path.commonprefix([path.parts[::-1], beside.parts[::-1]]))

    for folder in descriptor.parents:
        # Among identical files, the descriptor's own is the one whose path it mirrors.
        yield from sorted(recorded_sources(folder, source.fingerprint), key=shared_ending, reverse=True)
    yield beside
    yield descriptor.parent / os.path.basename(source.name)
