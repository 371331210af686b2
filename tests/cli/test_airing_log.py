import csv
from datetime import UTC, datetime

import pytest

from cdva.cli.airing_log import growing_csv, parse_start_time
from cdva.errors import CdvaError
from cdva.library.watch.events import Airing, AiringEvent, Moment


def ended(name):
    start, end = (Moment(seconds, datetime.fromtimestamp(seconds, UTC)) for seconds in (1, 7.5))
    return AiringEvent("end", Airing(1, name, start, end, 0, 6.5, 1, 0.9, 1, False), end)


def rows(path):
    with open(path, newline="", encoding="utf-8-sig") as file:
        return [(row["reference"], row["seconds"]) for row in csv.DictReader(file)]


def test_a_row_is_there_at_once_and_a_later_watch_adds_to_it(tmp_path):
    path = tmp_path / "log.csv"
    with growing_csv(path) as add:
        add(ended("=cmd()"))
        assert rows(path) == [("'=cmd()", "6.5")]
    # As a spreadsheet saves it.
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n").rstrip())
    with growing_csv(path) as add:
        add(ended("b"))
    assert rows(path) == [("'=cmd()", "6.5"), ("b", "6.5")]


def test_another_table_is_left_alone(tmp_path):
    (path := tmp_path / "log.csv").write_text("query,reference\n")
    with pytest.raises(CdvaError, match="other columns"), growing_csv(path):
        pass
    assert path.read_text() == "query,reference\n"


def test_the_log_never_replaces_the_recording(tmp_path, run):
    (path := tmp_path / "air.ts").write_bytes(b"G\0\0")
    result = run("cdva", "watch", path, tmp_path, "--csv", path)
    assert (result.returncode, path.read_bytes()) == (2, b"G\0\0") and "is the input" in result.stderr


@pytest.mark.parametrize("text", ["noon", "", "1/3/2027", "9999-12-31T23:59"])
def test_impossible_start_times(text):
    with pytest.raises(CdvaError, match="ISO 8601"):
        parse_start_time(text)
