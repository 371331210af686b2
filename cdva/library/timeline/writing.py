"""Writing a query's matches as a timeline for an editing program."""

from collections.abc import Iterable
from pathlib import Path

from cdva.errors import CdvaError
from cdva.extras import needs
from cdva.files import AnyPath, FileKind, write_output
from cdva.library.timeline.edl import edl_text
from cdva.library.timeline.events import edit_of
from cdva.matching.results import Match

OTIO = FileKind("an OpenTimelineIO timeline", (".otio",))
EDL = FileKind("an edit decision list", (".edl",))


def timeline_kind(path: AnyPath) -> FileKind:
    """Tell the format by the suffix. Raises CdvaError if it is unknown, or its library is missing."""
    suffix = Path(path).suffix.lower()
    if suffix in EDL.suffixes:
        return EDL
    if suffix not in OTIO.suffixes:
        raise CdvaError(f"{path}: a timeline's name must end in .otio or .edl")
    with needs("timeline", "writing an .otio timeline"):
        import opentimelineio  # noqa: F401
    return OTIO


def write_timeline(path: AnyPath, matches: Iterable[Match], duration: float | None = None) -> None:
    """Write one query's matches, best made exact first, as an .otio or an .edl file.

    `duration` is the query's in seconds. By default its video or its descriptor is asked.
    """
    kind, edit = timeline_kind(path), edit_of(list(matches), duration)
    if kind is OTIO:
        from cdva.library.timeline.otio import otio_text

        text = otio_text(*edit)
    else:
        text = edl_text(*edit)
    with write_output(path, kind) as file:
        file.write(text.encode())
