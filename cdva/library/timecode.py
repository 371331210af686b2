"""SMPTE timecodes, drop-frame ones included."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction

from cdva.errors import CdvaError

# Exact times are given in microseconds. One this near the start of a frame means that frame.
ROUNDING = 2e-5

_FORM = re.compile(r"([01]\d|2[0-3])[:;]([0-5]\d)[:;]([0-5]\d)([:;])(\d{2,3})", re.ASCII)
_MINUTES_A_DAY = 24 * 60
_USUAL_RATE = Fraction(25)


def split_timecode(text: str) -> tuple[int, int, int, bool]:
    """Return a timecode's minutes of the day, seconds and frames, and whether it is a drop-frame one."""
    if not (parts := _FORM.fullmatch(text)):
        raise CdvaError(f"{text}: a timecode is HH:MM:SS:FF, or HH:MM:SS;FF for drop-frame")
    hours, minutes, seconds, separator, frames = parts.groups()
    return 60 * int(hours) + int(minutes), int(seconds), int(frames), separator == ";"


@dataclass(frozen=True)
class TimecodeClock:
    """Labels the frames of a stream whose first is frame `origin` of the day.

    Drop-frame counting leaves out the first `dropped` labels of each minute but every tenth.
    """

    rate: Fraction
    origin: int
    dropped: int

    @classmethod
    def starting_at(cls, text: str, frame_rate: float | Fraction) -> "TimecodeClock":
        minutes, seconds, frames, drops = split_timecode(text)
        frame_rate, nominal = float(frame_rate), round(frame_rate)
        is_ntsc = abs(frame_rate * 1.001 - nominal) < abs(frame_rate - nominal)
        if drops and not (is_ntsc and nominal % 30 == 0):
            raise CdvaError(f"{text}: drop-frame needs 29.97 or 59.94 frames a second, not {frame_rate:g}")
        dropped = nominal // 15 * drops
        if frames >= nominal or (frames < dropped and not seconds and minutes % 10):
            raise CdvaError(f"{text}: there is no such frame at {frame_rate:g} frames a second")
        origin = _first_label(minutes, nominal, dropped) + seconds * nominal + frames
        return cls(Fraction(1000 * nominal, 1000 + is_ntsc), origin, dropped)

    def at(self, stream_time: float) -> str:
        """Return the timecode of the frame nearest these seconds from the first. It wraps at midnight."""
        return self.label(round(stream_time * self.rate))

    def at_rate_of(self, other: "TimecodeClock") -> "TimecodeClock":
        """Return a clock with the other's rate that starts as near this one's first timecode as it can."""
        if self.rate == other.rate:
            return self
        minutes, seconds, frames, _ = split_timecode(self.label(0))
        nominal = round(other.rate)
        whole_seconds = _first_label(minutes, nominal, other.dropped) + seconds * nominal
        return replace(other, origin=whole_seconds + frames * nominal // round(self.rate))

    def label(self, number: int) -> str:
        """Return the timecode of a frame, counted from 0."""
        nominal, dropped = round(self.rate), self.dropped
        frame = (self.origin + number) % _first_label(_MINUTES_A_DAY, nominal, dropped)
        tens, within = divmod(frame, _first_label(10, nominal, dropped))
        minutes = 10 * tens + max(within - dropped, 0) // (60 * nominal - dropped)
        seconds, frames = divmod(frame - _first_label(minutes, nominal, dropped), nominal)
        return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}{';' if dropped else ':'}{frames:02}"


@dataclass(frozen=True)
class FrameCounter:
    """Numbers a file's frames from 0 at its stated rate, as an editing program does, and labels them."""

    rate: Fraction
    clock: TimecodeClock

    @classmethod
    def of(cls, frame_rate: Fraction | None, start_timecode: str | None) -> "FrameCounter":
        """A file with no valid timecode of its own starts at 00:00:00:00."""
        rate = frame_rate if frame_rate and 1 <= frame_rate < 1000 else _USUAL_RATE
        with suppress(CdvaError):
            return cls(rate, TimecodeClock.starting_at(start_timecode or "", rate))
        return cls(rate, TimecodeClock.starting_at("00:00:00:00", rate))

    def nearest(self, seconds: float) -> int:
        return round(seconds * self.rate)

    def unrounded(self, seconds: float) -> float:
        """Undo a container's rounding of a frame's time to milliseconds."""
        regular = float(self.nearest(seconds) / self.rate)
        return regular if abs(regular - seconds) < 0.0011 else seconds

    def shown_at(self, seconds: float) -> int:
        return max(math.floor((seconds + ROUNDING) * self.rate), 0)

    def timecode(self, frame: int) -> str:
        return self.clock.label(frame)


def _first_label(minutes: int, nominal: int, dropped: int) -> int:
    """Return the frame that the label 00:00 of this minute has, or would have if it were not dropped."""
    return minutes * 60 * nominal - dropped * (minutes - minutes // 10)
