from fractions import Fraction

import pytest

from cdva.errors import CdvaError
from cdva.library.timecode import TimecodeClock

NTSC = Fraction(30000, 1001)


@pytest.mark.parametrize(
    ("start", "rate", "frames", "expected"),
    [
        ("10:00:00:00", 25, 1538, "10:01:01:13"),
        ("23:59:59:24", 25, 1, "00:00:00:00"),
        ("01:00:00:00", Fraction(24000, 1001), 86_400, "02:00:00:00"),
        ("00:00:00:00", NTSC, 1800, "00:01:00:00"),
        ("00:00:59;29", NTSC, 1, "00:01:00;02"),
        ("00:09:59;29", NTSC, 1, "00:10:00;00"),
        ("00:00:00;00", NTSC, 107_892, "01:00:00;00"),
        ("00:00:59;59", 2 * NTSC, 1, "00:01:00;04"),
        ("23:59:59;29", NTSC, 1, "00:00:00;00"),
    ],
)
def test_known_timecodes(start, rate, frames, expected):
    assert TimecodeClock.starting_at(start, rate).at(float(frames / rate)) == expected


def test_drop_frame_labels_are_all_but_the_dropped_ones():
    labels = [
        f"00:{minute:02}:{second:02};{frame:02}"
        for minute in range(12)
        for second in range(60)
        for frame in range(2 if minute % 10 and not second else 0, 30)
    ]
    clock = TimecodeClock.starting_at(labels[0], 29.97)
    assert [clock.at(float(frame / NTSC)) for frame in range(len(labels))] == labels


@pytest.mark.parametrize(
    ("text", "rate", "cause"),
    [
        ("10:00:00", 25, "HH:MM:SS:FF"),
        ("24:00:00:00", 25, "HH:MM:SS:FF"),
        ("10:00:00:25", 25, "no such frame"),
        ("10:01:00;01", NTSC, "no such frame"),
        ("10:00:00;00", 30, "drop-frame needs"),
    ],
)
def test_impossible_timecodes(text, rate, cause):
    with pytest.raises(CdvaError, match=cause):
        TimecodeClock.starting_at(text, rate)
