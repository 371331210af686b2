"""Matches as people read them."""

from dataclasses import replace

from cdva.cli.tables import print_in_time_order, print_matches
from cdva.matching.results import Difference, ExactFrames, Match, SharedSegment

FRAMES = ExactFrames(0, 49, 250, 299, "00:00:00:00", "00:00:02:00", "01:00:10:00", "01:00:12:00", 0, 12)
SEGMENTS = (
    SharedSegment(0, 2, 10, 12, 0.9, frames=FRAMES),
    SharedSegment(2, 3, 12, 12, 0.9, speed=0),
    SharedSegment(3, 4, 10, 12, 0.9, speed=2, reversed=True),
)
DIFFERENCES = Difference("mirrored", 0, 4), Difference("overlay", 1, 2.5), Difference("length")
VERSION = Match("q", "db/a.mp4.cdva", 0.9, True, "version", 1, 1, SEGMENTS, DIFFERENCES, "one-sided")


def test_a_version_shows_its_segments_frames_and_differences(capsys):
    print_matches("q", [replace(VERSION, reference_video="/disk/a.mp4")])
    assert [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()[2:]] == [
        "0.900 version 100% 100% /disk/a.mp4 (out of reach)",
        "0:00.0-0:02.0 = 0:10.0-0:12.0",
        "frames 0-49 = 250-299, 00:00:00:00-00:00:02:00 = 01:00:10:00-01:00:12:00, "
        "dissolves out over 12 frames",
        "0:02.0-0:03.0 = 0:12.0, frozen",
        "0:03.0-0:04.0 = 0:10.0-0:12.0, speed 2.00, reversed",
        "differs: mirrored, overlay 0:01.0-0:02.5, length, only one has sound",
    ]


def test_time_order_lists_sources_and_gaps_from_start_to_end(capsys):
    late = Match("q", "late", 0.9, True, "overlap", segments=(SharedSegment(5, 8, 0, 3, 0.9),))
    early = Match("q", "early", 0.8, True, "overlap", segments=(SharedSegment(0, 3, 60, 63, 0.8),))
    print_in_time_order("q", [late, early], 8)
    assert [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()[1:]] == [
        "0:00.0-0:03.0 = 1:00.0-1:03.0 early",
        "0:03.0-0:05.0 no match",
        "0:05.0-0:08.0 = 0:00.0-0:03.0 late",
    ]
