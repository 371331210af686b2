"""The HTML report: one file that holds its own pictures, styles and scripts, and asks for nothing else."""

import base64
import hashlib
import json
import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache, partial
from pathlib import Path
from string import Template
from typing import NamedTuple

from cdva.codec import read
from cdva.descriptor import Block, Header
from cdva.errors import CdvaError
from cdva.files import atomic_write
from cdva.library.search.queries import is_descriptor
from cdva.matching import Match, PreparedVideo
from cdva.web.assets import asset
from cdva.web.groups import Group, unpaired_members
from cdva.web.report.exhibit import Detail, Exhibit, frames_if_readable
from cdva.web.report.originals import Originals
from cdva.web.report.pictures import source_frames

# Pictures shrink as pairs grow in number, so that a browser can still open the file.
_DETAIL_UP_TO = ((30, Detail()), (300, Detail(400, 3, 120)), (1500, Detail(256, 1, 64)))
_LEAST_DETAIL = Detail(160, 1, 48)
MAX_PICTURED_PAIRS = 5000
_CLIPS_KEPT = 8


def write_report(
    path: str | os.PathLike[str],
    matches: Iterable[Match],
    groups: Iterable[Group] = (),
    sources: str | os.PathLike[str] | None = None,
    *,
    prepared: Mapping[str, PreparedVideo] | None = None,
) -> None:
    """Write a page that shows the groups and the matches. `sources` is a folder to look for videos in.

    A query that is a video is encoded again for its matrix, unless `prepared` holds it under its name.
    """
    matches, groups = list(matches), list(groups)
    count = len(matches) + sum(len(group.matches) for group in groups)
    illustrate = _Illustrator(count, Originals(sources), prepared or {})
    data = {
        "groups": [
            {
                "best": os.fspath(group.best),
                "reason": group.reason,
                "members": [os.fspath(member) for member in group.members],
                "unpaired": unpaired_members(group),
                "matches": [illustrate(match) for match in group.matches],
            }
            for group in groups
        ],
        "matches": [illustrate(match) for match in matches],
    }
    with atomic_write(Path(path)) as file:
        file.write(_page(data).encode())


class _Clip(NamedTuple):
    """What is within reach of one video: its descriptor and its file."""

    video: PreparedVideo | None
    source: Path | None = None

    def frames(self, times: Sequence[float], side: int) -> dict[float, str]:
        return frames_if_readable(partial(source_frames, self.source, times, side)) if self.source else {}


class _Illustrator:
    """Adds evidence to each match in turn, until the page holds as much as it can."""

    def __init__(self, count: int, originals: Originals, prepared: Mapping[str, PreparedVideo]) -> None:
        self._detail = next((detail for most, detail in _DETAIL_UP_TO if count <= most), _LEAST_DETAIL)
        self._room = MAX_PICTURED_PAIRS
        self._originals = originals
        self._prepared = prepared
        self._clip = lru_cache(_CLIPS_KEPT)(self._load)

    def __call__(self, match: Match) -> dict:
        if not self._room:
            return match.as_json()
        self._room -= 1
        reference = self._clip(match.reference, None)
        header = reference.video.descriptor.header if reference.video else None
        query = self._clip(match.query, None if is_descriptor(match.query) else header)
        evidence = Exhibit(match, query.video, reference.video, self._detail)
        shown = evidence.as_json(
            query.frames(evidence.query_times, self._detail.side),
            reference.frames(evidence.reference_times, self._detail.side),
        )
        return match.as_json() | {"evidence": shown}

    def _load(self, name: str, like: Header | None) -> _Clip:
        path, video = Path(name), self._prepared.get(name)
        # A pipe has been read to its end, and opening it again would wait for ever.
        if not os.path.isfile(name):
            return _Clip(video)
        source = None if is_descriptor(name) else path
        try:
            if source is None:
                video = video or PreparedVideo(read(path, Block.GLOBAL | Block.DEEP | Block.TRACK), name)
                source = self._originals.find(path, video.descriptor.trailer.source)
            elif like and not video:
                from cdva.encoder import Settings, encode

                video = PreparedVideo(encode(path, Settings.for_header(like)), name)
        except CdvaError as error:
            logging.getLogger("cdva").warning("%s; the report shows less of it", error)
        return _Clip(video, source)


def _page(data: dict) -> str:
    style, script = asset("style.css"), asset("components.js") + asset("report.js")
    return Template(asset("report.html")).substitute(
        style=style,
        style_hash=_policy_hash(style),
        script=script,
        script_hash=_policy_hash(script),
        # With no "<" in it, no file name can end the element that holds the data.
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
    )


def _policy_hash(text: str) -> str:
    return f"sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}"
