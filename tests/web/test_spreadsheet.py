import csv

import pytest
from support.web_fixtures import AWKWARD_NAMES, group_of, member

from cdva.errors import CdvaError, Fault
from cdva.library.dedup.results import CommonFootage, Duplicates
from cdva.matching import Match, SharedSegment
from cdva.matching.results import Difference, ExactFrames
from cdva.web.outcomes import QueryOutcome
from cdva.web.report import write_report
from cdva.web.spreadsheet import COLUMNS, write_csv


def table(path, *arguments, **options):
    write_csv(path, *arguments, **options)
    with open(path, newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_each_segment_has_a_row_and_so_has_a_pair_without_any(tmp_path):
    segments = SharedSegment(1, 3, 61, 63.5, 0.9, 1.25, True, 90), SharedSegment(4, 5, 7, 8, 0.7)
    matches = [
        Match("q", "a", 0.9, True, "overlap", 0.5, 0.01, segments),
        Match("q", "b", 0.2, False, "similar"),
    ]
    first, second, third = table(tmp_path / "out.csv", matches)
    assert ",".join(first.values()).startswith(
        "q,a,0.9,true,overlap,0.5,0.01,1,3,61,63.5,0.9,1.25,true,90,,,,matched,"
    )
    assert (second["score"], second["segment_score"], second["reference_start"]) == ("0.9", "0.7", "7")
    assert (third["reference"], third["match"], third["query_start"]) == ("b", "false", "")


def columns(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]


def test_all_that_dedup_found_has_rows(tmp_path):
    groups = [
        group_of(member("a", "best"), member("b"), member("lost", "out-of-reach")),
        group_of(member("c", "best"), member("d", "unverified")),
    ]
    version, holder, excerpt = (
        Match(name, "a", 0.8, True, kind)
        for name, kind in (("v", "version"), ("i", "overlap"), ("e", "contained"))
    )
    found = Duplicates(groups, [excerpt], [], 0, [], [version], [CommonFootage("a", 0, 2, (holder,))])
    rows = table(tmp_path / "out.csv", duplicates=found)
    assert columns(rows, "group", "query", "best", "state", "common") == [
        ("1", "b", "a", "verified", ""),
        ("1", "lost", "a", "out-of-reach", ""),
        ("2", "d", "c", "unverified", ""),
        ("", "v", "", "", ""),
        ("", "i", "", "", "1"),
        ("", "e", "", "", ""),
    ]
    assert rows[0]["reason"] == "the largest picture"
    assert table(tmp_path / "out.csv", found.overlaps, found.groups) == rows[:3] + rows[-1:]


def test_every_query_and_every_unreadable_file_is_accounted_for(tmp_path):
    queries = [
        QueryOutcome("found"),
        QueryOutcome("own"),
        QueryOutcome("cut", warnings=("cut: only 2 s",)),
        QueryOutcome("typo", "typo: no such file"),
    ]
    matches, faults = [Match("found", "a", 0.9, True, "overlap")], [Fault("db/b.cdva", "db/b.cdva: cut off")]
    assert columns(
        table(tmp_path / "out.csv", matches, queries=queries, faults=faults),
        "query",
        "reference",
        "match",
        "status",
        "note",
    ) == [
        ("found", "a", "true", "matched", ""),
        ("own", "", "false", "clean", ""),
        ("cut", "", "false", "partly read", "cut: only 2 s"),
        ("typo", "", "", "failed", "typo: no such file"),
        ("", "db/b.cdva", "", "unreadable", "db/b.cdva: cut off"),
    ]


def test_a_row_has_the_videos_the_differences_the_sound_and_the_exact_frames(tmp_path):
    frames = ExactFrames(0, 49, 100, 149, "00:00:00:00", "00:00:02:00", "10:00:04:00", "10:00:06:00")
    match = Match(
        *("q", "db/a.mp4.cdva", 0.9, True, "version", 1, 1),
        (SharedSegment(0, 2, 4, 6, 0.9, reversed=True, frames=frames),),
        (Difference("overlay", 0.5, 1.5), Difference("colour")),
        "different",
        reference_video="/videos/a.mp4",
    )
    wanted = {
        "reference_video": "/videos/a.mp4",
        "reference_in_reach": "false",
        "differences": "overlay 0.5-1.5; colour",
        "sound": "different",
        "reversed": "true",
        "query_first": "0",
        "reference_last": "149",
        "reference_in": "10:00:04:00",
    }
    assert table(tmp_path / "out.csv", [match])[0].items() >= wanted.items()


@pytest.mark.parametrize("write", [write_csv, write_report])
def test_no_file_of_another_kind_is_overwritten(write, tmp_path):
    (video := tmp_path / "a.mp4").write_bytes(data := b"\0\0\0\x20ftypisom")
    with pytest.raises(CdvaError, match="will not be overwritten"):
        write(video, [])
    assert video.read_bytes() == data
    for _ in range(2):
        write(tmp_path / "own", [])


def test_names_stay_text(tmp_path):
    names = [*AWKWARD_NAMES, "+1", "-1", "@a"]
    rows = table(tmp_path / "out.csv", [Match(name, name, 0.1, False, "similar") for name in names])
    wanted = [*names[:2], "'=HYPERLINK(A1)", names[3], r"caf\udce9 \udcff", "'+1", "'-1", "'@a"]
    assert [row["query"] for row in rows] == [row["reference"] for row in rows] == wanted


def test_no_matches_give_a_header_alone(tmp_path):
    write_csv(tmp_path / "out.csv", [])
    assert (tmp_path / "out.csv").read_text("utf-8-sig").splitlines() == [",".join(COLUMNS)]
