"""The whole descriptors that this process decoded last."""

import os
import threading
from collections import OrderedDict

from cdva.descriptor import Descriptor
from cdva.errors import DescriptorError
from cdva.library.listing import Location, Stamp, stamp_of
from cdva.matching import PreparedVideo

CACHE_BYTES = 200 << 20
# A prepared video takes about this many times the bytes of its decoded levels, plus so much a keyframe.
_PREPARED_FACTOR = 3
_KEYFRAME_BYTES = 4096

_lock = threading.Lock()
_videos: OrderedDict[tuple[Location, Stamp], tuple[PreparedVideo, int]] = OrderedDict()
_held_bytes = 0


def whole_video(location: Location) -> PreparedVideo:
    """Return the file as it is now, prepared for comparing."""
    global _held_bytes
    try:
        key = location, stamp_of(os.stat(location.path))
    except OSError as error:
        raise DescriptorError(f"{location.name}: {error.strerror}") from None
    with _lock:
        if key in _videos:
            _videos.move_to_end(key)
            return _videos[key][0]
    with location.open() as file:
        video = PreparedVideo(file.descriptor(), location.name)
    size = _prepared_size(video.descriptor)
    with _lock:
        if key not in _videos:
            _videos[key] = video, size
            _held_bytes += size
        while _held_bytes > CACHE_BYTES and len(_videos) > 1:
            _held_bytes -= _videos.popitem(last=False)[1][1]
    return video


def _prepared_size(descriptor: Descriptor) -> int:
    keyframes = descriptor.keyframes
    levels = [track.levels for segment in descriptor.segments for track in segment.tracks]
    levels += [keyframe.local.levels for keyframe in keyframes if keyframe.local]
    return _PREPARED_FACTOR * sum(array.nbytes for array in levels) + _KEYFRAME_BYTES * (len(keyframes) + 1)
