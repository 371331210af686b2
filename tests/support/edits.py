"""Cuts whose every frame is known, and the rough matches that a matcher would give for them."""

from functools import cache

from cdva.matching import Match, SharedSegment
from support.footage import scene, write_video

SIZE = (192, 108)


@cache
def shot(seed, seconds=6, rate=25):
    return scene(seed, seconds, rate, SIZE)


def save(path, pictures, rate=25, timecode=None):
    def prepare(container, stream):
        if timecode:
            container.metadata["timecode"] = timecode

    return write_video(path, pictures, rate, options={"crf": "22"}, prepare=prepare)


def rough(query, source, *spans, **fields):
    """Each span is the query's start and end, and the source's times at those two."""
    segments = tuple(
        SharedSegment(a, b, min(c, d), max(c, d), 0.9, abs(d - c) / (b - a or 1), reversed=d < c, **fields)
        for a, b, c, d in spans
    )
    paths = {"query_video": str(query), "reference_video": str(source)}
    reach = {"query_in_reach": True, "reference_in_reach": True}
    return Match(str(query), str(source), 0.9, True, "overlap", segments=segments, **paths, **reach)
