"""The CSV reader, on tables as spreadsheets save them."""

import pytest

from cdva.analysis.delimited import read_rows
from cdva.errors import CdvaError


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        rows = read_rows(path, ("video_id", "score"))
        return [(row.text("video_id"), row.number("score")) for row in rows]

    return read


@pytest.mark.parametrize(
    "content",
    [
        "video_id,score\na,0.5\nb,1.234\n",
        "\ufeffvideo_id,score\r\na,0.5\r\nb,1.234",
        "video_id,score\ra,5e-1\rb,1.234\r",
        "sep=;\nScore;Video ID\n0,5;a\n1,234;b\n",
        'Run 3, final\n\n VIDEO_ID \tnote\tscore\na\t"x\ny"\t.5\n\t\t\nb\t\t1.234\t\t\n',
        'video_id, score\n"a", "0,5"\nb, "1,234"\n',
    ],
)
def test_forms_of_one_table(read, content):
    assert read(content) == [("a", 0.5), ("b", 1.234)]


def test_other_numbers_settle_what_a_mark_means(read):
    assert read("video_id;score\na;1,234\nb;2,345.5\n") == [("a", 1234), ("b", 2345.5)]
    assert read("video_id;score\na;1.234\nb;2.345,5\n") == [("a", 1234), ("b", 2345.5)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            "video_id;score\na;1\n\nb;1,234\n",
            r":4: score is '1,234', which is ambiguous; write 1234 or 1\.2340",
        ),
        ("video_id,score\na,0,5\n", ":2: 3 cells where 2 are expected"),
        ("video_id,score\na,nan\n", ":2: score is 'nan', which is not a number"),
        ("video_id,score\na,1e999\n", ":2: score is '1e999', which is not a number"),
        ("video_id,score\na\n", ":2: score is empty"),
        ("Title\nvideo_id,scores\n", ":2: the header lacks score"),
        ("video_id,score,Score\n", ":1: the header has the column score twice"),
        (b"video_id,score\ncaf\xe9,1\n", ":2: this is not UTF-8 text"),
    ],
)
def test_faults_name_the_line_and_the_cause(read, content, message):
    with pytest.raises(CdvaError, match=rf"table\.csv{message}"):
        read(content)
