import csv

from support.web_fixtures import AWKWARD_NAMES, group_of

from cdva.matching import Match, SharedSegment
from cdva.web.spreadsheet import COLUMNS, write_csv


def table(path, *arguments):
    write_csv(path, *arguments)
    with open(path, newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_each_segment_has_a_row_and_so_has_a_pair_without_any(tmp_path):
    segments = SharedSegment(1, 3, 61, 63.5, 0.9, 1.25, True, 90), SharedSegment(4, 5, 7, 8, 0.7)
    matches = [
        Match("q", "a", 0.9, True, "overlap", 0.5, 0.01, segments),
        Match("q", "b", 0.2, False, "similar"),
    ]
    first, second, third = table(tmp_path / "out.csv", matches)
    assert ",".join(first.values()) == "q,a,0.9,true,overlap,0.5,0.01,1,3,61,63.5,0.9,1.25,true,90,,,"
    assert (second["score"], second["segment_score"], second["reference_start"]) == ("0.9", "0.7", "7")
    assert (third["reference"], third["match"], third["query_start"]) == ("b", "false", "")


def test_groups_are_numbered_and_no_member_is_left_out(tmp_path):
    groups = [
        group_of("a", [Match("b", "a", 1, True, "duplicate")], unpaired=["link"]),
        group_of("c", [Match("d", "c", 1, True, "duplicate")]),
    ]
    rows = table(tmp_path / "out.csv", [Match("e", "a", 0.8, True, "contained")], groups)
    assert [(row["group"], row["query"], row["best"]) for row in rows] == [
        ("1", "b", "a"),
        ("1", "link", "a"),
        ("2", "d", "c"),
        ("", "e", ""),
    ]
    assert rows[0]["reason"] == "the largest picture"


def test_names_stay_text(tmp_path):
    names = [*AWKWARD_NAMES, "+1", "-1", "@a"]
    rows = table(tmp_path / "out.csv", [Match(name, name, 0.1, False, "similar") for name in names])
    wanted = [*names[:2], "'=HYPERLINK(A1)", names[3], r"caf\udce9 \udcff", "'+1", "'-1", "'@a"]
    assert [row["query"] for row in rows] == [row["reference"] for row in rows] == wanted


def test_no_matches_give_a_header_alone(tmp_path):
    write_csv(tmp_path / "out.csv", [])
    assert (tmp_path / "out.csv").read_text("utf-8-sig").splitlines() == [",".join(COLUMNS)]
