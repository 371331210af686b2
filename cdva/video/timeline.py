"""One continuous clock for a stream, and the stretches of it that decoded."""

import heapq
import math
from collections import deque
from fractions import Fraction

import av
from av.container import InputContainer
from av.format import Flags
from av.video.stream import VideoStream

from cdva.video.streams import as_fraction, stated_rate

# In a broadcast format a longer leap is a splice. The ffmpeg command draws the line at the same place.
LONGEST_BROADCAST_HOLD = 10.0
_LONGEST_JITTER = 0.5
_MOST_INNOCENT_REPEATS = 2
# A lost stretch may have had a bit rate this many times lower than the stream before it.
_BIT_RATE_SWING = 4
_FAULT_REACH = 2.0
_DEFAULT_RATE = 25
_PLACEHOLDER_RATE = 1000  # Where a rate or a duration is unknown, FFmpeg gives one tick of the time base.


class Clock:
    """Rewrites the timestamps of packets, in decoding order, so that they run on over wraps and splices.

    Where the container knows only the decoding order, packets lose their `pts`. A frame's time is then the
    `dts` at which the decoder lets it out, which is in display order.
    """

    def __init__(self, container: InputContainer, stream: VideoStream) -> None:
        time_base = as_fraction(stream.time_base)
        assert time_base is not None
        self._numerator, self._denominator = time_base.as_integer_ratio()
        flags = Flags(container.format.flags)
        self.may_leap = bool(flags & Flags.ts_discont)
        self.untimed = bool(flags & Flags.no_timestamps)
        self.decoding_order_only = self.untimed or container.format.name == "avi"
        self.spliced = False
        rate = stated_rate(stream) or _DEFAULT_RATE
        self._duration = max(1, self.ticks(1 / (rate if rate < _PLACEHOLDER_RATE else _DEFAULT_RATE)))
        self._shift = 0
        self._last_dts: int | None = None
        self._latest: int | None = None
        self._end = 0
        self._has_advanced = False
        self._repeats = 0
        self._first_place: tuple[int, int] | None = None
        # Ogg gives the packet before a loss the position after it, so two are kept.
        self._positions: deque[int] = deque(maxlen=2)

    def seconds(self, ticks: int) -> float:
        return ticks * self._numerator / self._denominator

    def ticks(self, seconds: float | Fraction) -> int:
        return round(seconds * self._denominator / self._numerator)

    def place(self, seconds: float) -> float | None:
        """Return another stream's time on this clock, or None if a splice lies between the two streams."""
        time = seconds + self.seconds(self._shift)
        is_apart = self._latest is not None and abs(time - self.seconds(self._end)) > LONGEST_BROADCAST_HOLD
        return None if self.may_leap and is_apart else time

    def restamp(self, packet: av.Packet) -> None:
        packet.duration = self._duration = self._duration_of(packet)
        if packet.is_discard:
            return
        if self._latest is None and packet.pts is None:
            self.decoding_order_only = True
            self.untimed |= packet.dts is None
        if self.decoding_order_only:
            packet.pts = None
            if self.untimed or packet.dts is None:
                packet.dts = self._end - self._shift
        shown = packet.dts if packet.pts is None else packet.pts
        if shown is None or self._is_stuck(shown):
            packet.pts = packet.dts = None
            self._end += self._duration
            return
        if self._is_splice(packet, shown + self._shift):
            # A clock can wrap in the middle of a group of pictures, where only decoding times are in order.
            if packet.is_keyframe or packet.dts is None or self._last_dts is None:
                self._shift = self._end - shown
            else:
                self._shift = self._last_dts + self._duration - packet.dts
            self.spliced = True
        shown += self._shift
        if self._latest is None or shown >= self._latest:
            self._latest, self._end = shown, shown + self._duration
        if packet.pos is not None:
            self._first_place = self._first_place or (packet.pos, shown)
            self._positions.append(packet.pos)
        if packet.pts is not None:
            packet.pts = shown
        if packet.dts is not None:
            packet.dts = self._last_dts = packet.dts + self._shift

    def _duration_of(self, packet: av.Packet) -> int:
        # AVI states one slot for every frame, and fills the rest of a longer one with empty slots.
        in_slots = self.decoding_order_only and not self.untimed and self._last_dts is not None
        if packet.duration and self.seconds(packet.duration) * _PLACEHOLDER_RATE > 1 and not in_slots:
            return packet.duration
        if packet.dts is not None and self._last_dts is not None:
            step = packet.dts + self._shift - self._last_dts
            if 0 < self.seconds(step) <= _LONGEST_JITTER:
                return step
        return self._duration

    def _is_stuck(self, shown: int) -> bool:
        """Tell whether every timestamp so far is the same, as some writers leave them."""
        if self._has_advanced or self._latest is None:
            return False
        self._has_advanced = shown != self._latest
        self._repeats += not self._has_advanced
        self.untimed |= self._repeats > _MOST_INNOCENT_REPEATS
        return not self._has_advanced

    def _is_splice(self, packet: av.Packet, shown: int) -> bool:
        if self._latest is None:
            return False
        if shown >= self._latest:
            leaps = self.may_leap and self.seconds(shown - self._end) > LONGEST_BROADCAST_HOLD
            return leaps and not self._bytes_account_for(packet, shown - self._end)
        # B frames are shown before the latest frame too, but a keyframe never is.
        if packet.is_keyframe:
            return True
        if packet.dts is None or self._last_dts is None:
            return False
        return self.seconds(self._last_dts - packet.dts - self._shift) > _LONGEST_JITTER

    def _bytes_account_for(self, packet: av.Packet, leap: int) -> bool:
        """Tell whether enough bytes lie before the packet to have held the leap: a loss, not a splice."""
        if packet.pos is None or self._first_place is None:
            return False
        first_position, first_shown = self._first_place
        read, passed = self._positions[0] - first_position, packet.pos - self._positions[0]
        return 0 < leap * read <= _BIT_RATE_SWING * passed * (self._end - first_shown)


class Coverage:
    """The stretches that decoded, in seconds on the clock.

    A gap between frames is a hole only if a fault lies near it. Otherwise the frame before it is held.
    """

    def __init__(self) -> None:
        self._has_fault = False
        self._spans: list[list[float]] = []
        self._skipped: list[tuple[float, float]] = []
        self._faults: deque[float] = deque(maxlen=256)

    @property
    def damaged(self) -> bool:
        return self._has_fault or len(self._spans) > 1

    def add_fault(self, time: float | None = None, certain: bool = True) -> None:
        """Note damage at `time`, or else just after the last frame. If uncertain, only a hole proves it."""
        self._has_fault |= certain
        if time is None and self._spans:
            time = self._spans[-1][1]
        if time is not None and time not in self._faults:
            self._faults.append(time)

    def add_skipped(self, time: float, duration: float) -> None:
        """Note a frame that was left out on purpose, in any order."""
        heapq.heappush(self._skipped, (time, duration))

    def add_frame(self, time: float, duration: float) -> None:
        """Note a decoded frame, in display order."""
        self._absorb_skipped(time)
        if self._spans and not self._is_hole(time, duration):
            self._spans[-1][1] = time + duration
        else:
            self._spans.append([time, time + duration])

    def finish(self) -> None:
        self._absorb_skipped(math.inf)

    def spans_ms(self) -> tuple[tuple[int, int], ...]:
        """Return the stretches in milliseconds from the first frame."""
        zero = self._spans[0][0] if self._spans else 0
        return tuple((round((start - zero) * 1000), round((end - zero) * 1000)) for start, end in self._spans)

    def _absorb_skipped(self, before: float) -> None:
        while self._skipped and self._skipped[0][0] < before:
            time, duration = heapq.heappop(self._skipped)
            if self._spans and not self._is_hole(time, duration):
                self._spans[-1][1] = max(self._spans[-1][1], time + duration)

    def _is_hole(self, time: float, duration: float) -> bool:
        end = self._spans[-1][1]
        return time - end > duration / 2 and any(
            end - _FAULT_REACH <= fault <= time + _FAULT_REACH for fault in self._faults
        )
