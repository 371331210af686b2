"""The whole descriptors that this process decoded last."""

import threading

from cachetools import LRUCache, cached

from cdva.errors import DescriptorError
from cdva.library.listing import Location
from cdva.library.stamp import Stamp
from cdva.matching import PreparedVideo

CACHE_BYTES = 200 << 20
# A prepared video takes about this many times the bytes of its decoded levels, plus so much a keyframe.
_PREPARED_FACTOR = 3
_KEYFRAME_BYTES = 4096


def whole_video(location: Location) -> PreparedVideo:
    """Return the file as it is now, prepared for comparing."""
    try:
        stamp = Stamp.of(location.path)
    except OSError as error:
        raise DescriptorError(f"{location.name}: {error.strerror}") from None
    return _prepared(location, stamp)


def _room_for(video: PreparedVideo) -> int:
    levels = [track.levels for segment in video.descriptor.segments for track in segment.tracks]
    levels += [keyframe.local.levels for keyframe in video.keyframes if keyframe.local]
    size = _PREPARED_FACTOR * sum(array.nbytes for array in levels)
    # A video that is larger than the cache is still kept, alone.
    return min(size + _KEYFRAME_BYTES * (len(video.keyframes) + 1), CACHE_BYTES)


@cached(LRUCache(CACHE_BYTES, _room_for), lock=threading.Lock())
def _prepared(location: Location, stamp: Stamp) -> PreparedVideo:
    with location.open() as file:
        return PreparedVideo(file.descriptor(), location.name)
