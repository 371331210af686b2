"""The decoding work that sampling by time can do without."""

import math
from collections import deque

import av
from av.container import InputContainer
from av.video.stream import VideoStream

from cdva.video.disposable import H264Packets, HevcPackets
from cdva.video.timeline import Clock

FEWEST_LINES_UNFILTERED = 360
# With fewer bits, the drift from a skipped loop filter passes about 2 grey levels rms in a small picture.
FEWEST_BITS_PER_PIXEL_UNFILTERED = {"h264": 0.04, "hevc": 0.025}
FEWEST_FRAMES_A_TICK = 4.5

_PACKET_READERS: dict[str, type[H264Packets | HevcPackets]] = {"h264": H264Packets, "hevc": HevcPackets}
_B_FRAMES_DISPOSABLE = frozenset({"mpeg1video", "mpeg2video", "mpeg4", "vc1", "wmv3"})
_UNKNOWN_OR_PROGRESSIVE = (0, 1)
_REORDER_WINDOW = 32


def fast_options(container: InputContainer, stream: VideoStream, interval: float) -> dict[str, str]:
    """Return decoder options whose effect does not show in a small picture."""
    codec = stream.codec_context
    if codec.name == "libdav1d":
        return {"filmgrain": "0"} | (
            {"skip_frame": "noref"} if _has_frames_to_spare(stream, interval) else {}
        )
    fewest_bits = FEWEST_BITS_PER_PIXEL_UNFILTERED.get(codec.name)
    if fewest_bits is None or min(codec.width, codec.height) < FEWEST_LINES_UNFILTERED:
        return {}
    pixel_rate = codec.width * codec.height * (stream.average_rate or stream.guessed_rate or 0)
    bit_rate = codec.bit_rate or container.bit_rate
    if pixel_rate and bit_rate / pixel_rate >= fewest_bits:
        return {"skip_loop_filter": "all"}
    return {}


def _has_frames_to_spare(stream: VideoStream, interval: float) -> bool:
    """dav1d skips all disposable frames or none, so an index must show that no frame is held for long."""
    rate = stream.average_rate
    return bool(
        stream.frames and rate and rate == stream.base_rate and rate * interval >= FEWEST_FRAMES_A_TICK
    )


class Thinner:
    """Picks the packets to leave out: those that nothing refers to and that no tick needs.

    A tick needs a packet if no kept one lies within a quarter of an interval, and this one lies nearer.
    Only packets are looked at, never frames, whose arrival depends on the number of threads.
    """

    def __init__(self, stream: VideoStream, clock: Clock, interval: float) -> None:
        codec = stream.codec_context
        # An interlaced picture may come as two packets, which must not be parted.
        whole_frames = codec.field_order in _UNKNOWN_OR_PROGRESSIVE
        reader = _PACKET_READERS.get(codec.name) if whole_frames else None
        self._reader = reader(codec.extradata or b"") if reader else None
        # Other decoders get every packet, and skip it themselves if it is disposable indeed.
        self.decoder_skips = codec.name in _B_FRAMES_DISPOSABLE
        self._active = self.decoder_skips or self._reader is not None
        self._clock = clock
        self._interval = interval
        self._stated_start = stream.start_time
        self._zero: int | None = None
        self._kept: deque[float] = deque(maxlen=_REORDER_WINDOW)

    def can_spare(self, packet: av.Packet) -> bool:
        """Judge the next packet in decoding order."""
        if packet.pts is None:
            # Frames are timed by counting from here on, so none may be missing.
            self._active = False
        if not self._active or packet.pts is None:
            return False
        disposable = self._reader is None or self._reader.is_disposable(bytes(packet))
        if self._zero is None:
            if not packet.is_keyframe:
                return False
            cut_by_edit_list = packet.is_discard and self._stated_start is not None
            self._zero = self._stated_start if cut_by_edit_list else packet.pts
        if packet.is_discard or self._zero is None:
            return False
        position = self._clock.seconds(packet.pts - self._zero) / self._interval
        if disposable and self._is_surplus(position):
            return True
        self._kept.append(position)
        return False

    def _is_surplus(self, position: float) -> bool:
        if not self._kept or not min(self._kept) < position < max(self._kept):
            return False
        for tick in (math.floor(position), math.ceil(position)):
            reach = max(0.25, abs(position - tick))
            if not any(abs(kept - tick) <= reach for kept in reversed(self._kept)):
                return False
        return True
