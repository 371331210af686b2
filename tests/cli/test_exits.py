"""What a command will not overwrite, how it ends, and what its status means."""

import csv
import os
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from support.footage import scene, write_video
from support.libraries import copy_of, film, save

MATCH = Path(sys.executable).with_name("cdva-match")


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(Path("db/film.cdva"), film(1))
    save(Path("copy.cdva"), copy_of(1))
    save(Path("unrelated.cdva"), film(3))


def command_that(body):
    """Return the command line of a program that runs this body as one of our commands."""
    script = f"from cdva.cli.app import _run\ndef command():\n    {body}\n_run(command)"
    return [sys.executable, "-c", script]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("match --csv a.mp4 copy.cdva db", "a.mp4: exists and is not a CSV table"),
        ("match --csv video.csv copy.cdva db", "video.csv: exists and is not a CSV table"),
        ("match --report notes.txt copy.cdva db", "notes.txt: exists and is not an HTML page"),
        ("match --report link.html a.mp4 db", "link.html: is the input"),
        ("match --report out --csv ./out copy.cdva db", "out: cannot be both"),
        ("match --csv a.mp4/table.csv copy.cdva db", "a.mp4/table.csv: cannot be written"),
        ("inspect copy.cdva --recover a.mp4", "a.mp4: exists and is not a descriptor"),
        ("inspect copy.cdva --recover copy.cdva", "copy.cdva: is the input"),
    ],
)
def test_no_output_replaces_an_input_or_a_file_of_another_kind(run, arguments, message):
    os.link(write_video(Path("a.mp4"), scene(0, 0.2)), "video.csv")
    os.symlink("a.mp4", "link.html")
    Path("notes.txt").write_text("precious")

    def files():
        return {path: path.read_bytes() for path in Path().glob("*.*")}

    before, result = files(), run("cdva", *arguments.split())
    assert (result.returncode, result.stdout, files()) == (2, "", before)
    assert result.stderr.startswith(f"cdva: {message}")


def test_our_own_outputs_are_replaced_whatever_their_names(run):
    for _ in range(2):
        result = run("cdva-match", "copy.cdva", "db", "--csv", "table", "--report", "page")
        assert (result.returncode, result.stderr) == (0, "")


def test_a_bug_is_one_line_and_not_no_match():
    result = subprocess.run(command_that(r"raise ValueError('two\nlines')"), capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (2, "cdva: unexpected ValueError: two lines\n")


def test_a_name_that_the_terminal_cannot_show_is_escaped(run):
    os.rename("copy.cdva", "猫.cdva")
    result = run("cdva-match", "猫.cdva", "db", env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert (result.returncode, result.stdout.splitlines()[0]) == (0, r"\u732b.cdva")


@pytest.mark.parametrize(("options", "status"), [(["--json", "--csv", "m.csv"], 0), ([], 141)])
def test_a_reader_that_leaves_costs_no_file_and_is_not_no_match(options, status):
    reading, writing = os.pipe()
    os.close(reading)
    result = subprocess.run([MATCH, "copy.cdva", "db", *options], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (result.returncode, result.stderr) == (status, b"")
    assert not options or "film.cdva" in Path("m.csv").read_text()


def test_ctrl_c_ends_a_command_whose_thread_never_would():
    body = (
        "import threading, time; threading.Thread(target=time.sleep, args=[3600]).start(); "
        "print(flush=True); time.sleep(3600)"
    )

    def heed_interrupts():
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # A shell's background jobs inherit "ignore".

    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command_that(body), preexec_fn=heed_interrupts, **pipes) as process:
        try:
            process.stdout.readline()
            process.send_signal(signal.SIGINT)
            assert (process.communicate(timeout=120)[1], process.returncode) == (b"", 130)
        finally:
            process.kill()


def test_every_query_is_accounted_for_and_only_whole_ones_are_no_match(run):
    save(Path("stump.cdva"), replace(film(3), trailer=replace(film(3).trailer, damaged=True)))
    assert [run("cdva-match", query, "db").returncode for query in ("unrelated.cdva", "stump.cdva")] == [1, 2]
    assert run("cdva-match", "copy.cdva", "stump.cdva").returncode == 2
    queries = "copy.cdva", "unrelated.cdva", "stump.cdva", "mistyped.mp4"
    assert run("cdva-match", *queries, "db", "--csv", "m.csv", "--report", "m.html").returncode == 2
    with open("m.csv", encoding="utf-8-sig") as table:
        statuses = {row["query"]: row["status"] for row in csv.DictReader(table)}
    assert statuses == dict(zip(queries, ("matched", "clean", "partly read", "failed"), strict=True))
    assert "mistyped.mp4: no such file" in Path("m.html").read_text()
