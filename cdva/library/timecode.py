"""SMPTE timecodes, drop-frame ones included."""

import re
from dataclasses import dataclass
from fractions import Fraction

from cdva.errors import CdvaError

_FORM = re.compile(r"([01]\d|2[0-3])[:;]([0-5]\d)[:;]([0-5]\d)([:;])(\d{2,3})", re.ASCII)
_MINUTES_A_DAY = 24 * 60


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
        nominal, dropped = round(self.rate), self.dropped
        frame = (self.origin + round(stream_time * self.rate)) % _first_label(
            _MINUTES_A_DAY, nominal, dropped
        )
        tens, within = divmod(frame, _first_label(10, nominal, dropped))
        minutes = 10 * tens + max(within - dropped, 0) // (60 * nominal - dropped)
        seconds, frames = divmod(frame - _first_label(minutes, nominal, dropped), nominal)
        return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}{';' if dropped else ':'}{frames:02}"


def _first_label(minutes: int, nominal: int, dropped: int) -> int:
    """Return the frame that the label 00:00 of this minute has, or would have if it were not dropped."""
    return minutes * 60 * nominal - dropped * (minutes - minutes // 10)
