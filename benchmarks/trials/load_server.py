"""Load `cdva serve` with many clients while descriptors are added, and compare it with the Python API.

    python -m benchmarks.trials.load_server DB QUERIES --seconds 60 --clients 16 --videos VIDEOS

DB and QUERIES are folders of descriptors, and are only read. Part of DB is held back, and added at an even
pace during each run. In one more run, the VIDEOS are also uploaded, listed and removed, over and over. Exits
with 1 on an error or a warning, on an answer that differs from `cdva-match`, or if the server reaches less
than 80% of the API's throughput.
"""

import argparse
import http.client
import itertools
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, urlsplit

from cdva import Library
from cdva.codec import loads
from cdva.files import atomic_write, usable_cores
from cdva.video import find_media

LEAST_SHARE = 0.8
PROGRAMS = Path(sys.executable).parent
PASSING = "passing/"  # Where the videos that come and go are put.

Answer = dict[str, dict]  # Each match, less its names and paths, under its reference's name.


class Subject(NamedTuple):
    search: Callable[[bytes], list[dict]]
    add: Callable[[str, bytes], None]
    pass_through: Callable[[Path], None] | None = None


class Search(NamedTuple):
    """How many of the held-back descriptors were `in_before` it began, and `begun_after` it ended."""

    query: str
    matches: list[dict]
    in_before: int
    begun_after: int
    seconds: float


@dataclass
class Run:
    searches: list[Search] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    added: int = 0
    passed: int = 0
    seconds: float = 0.0

    @property
    def rate(self) -> float:
        return len(self.searches) / self.seconds


def descriptors_in(folder: Path) -> dict[str, bytes]:
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in sorted(folder.rglob("*.cdva"))}


def store(path: Path, data: bytes) -> None:
    with atomic_write(path) as file:
        file.write(data)


def as_answer(matches: list[dict]) -> Answer:
    names = dict.fromkeys(("query", "reference", "query_video", "query_in_reach"))
    return {
        match["reference"]: match | names for match in matches if not match["reference"].startswith(PASSING)
    }


def command_answers(db: Path, queries: Path) -> dict[str, Answer]:
    done = subprocess.run([PROGRAMS / "cdva-match", queries, db, "--json"], stdout=subprocess.PIPE)
    if done.returncode > 1:
        sys.exit("cdva-match failed")
    answers: dict[str, Answer] = {}
    for match in map(json.loads, done.stdout.splitlines()):
        match["reference"] = Path(match["reference"]).relative_to(db).as_posix()
        answers.setdefault(Path(match["query"]).relative_to(queries).as_posix(), {}).update(
            as_answer([match])
        )
    return answers


@contextmanager
def api(db: Path) -> Iterator[Subject]:
    library = Library(db)

    def add(name: str, data: bytes) -> None:
        store(db / name, data)
        library.refresh()

    yield Subject(lambda data: [match.as_json() for match in library.search(loads(data))], add)


@contextmanager
def server(db: Path) -> Iterator[Subject]:
    command = [
        PROGRAMS / "cdva",
        "serve",
        db,
        "--host",
        "127.0.0.1",
        "--port",
        "0",
        "--keep-uploads",
        db.with_name("kept"),
    ]
    environment = {name: value for name, value in os.environ.items() if name != "CDVA_TOKEN"}
    own = threading.local()

    def ask(method: str, target: str, body: bytes | None = None) -> dict:
        if not hasattr(own, "connection"):
            own.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=600)
        own.connection.request(method, target, body)
        response = own.connection.getresponse()
        text = response.read()
        if response.status >= 300:
            raise OSError(f"{method} {target}: {response.status} {text.decode()}")
        answer = json.loads(text or "{}")
        if answer.get("warnings"):
            raise OSError(f"{method} {target}: {answer['warnings']}")
        return answer

    def add(name: str, data: bytes) -> None:
        ask("PUT", f"/api/descriptors?name={quote(os.fsencode(name))}", data)

    def pass_through(video: Path) -> None:
        name = quote(os.fsencode(f"{PASSING}{video.name}.cdva"))
        ask("PUT", f"/api/descriptors?name={name}", video.read_bytes())
        ask("GET", f"/api/videos?search={PASSING}")
        ask("GET", f"/api/picture?name={name}")
        ask("DELETE", f"/api/descriptors?name={name}")

    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        try:
            assert process.stdout
            if not (port := urlsplit(process.stdout.readline().strip()).port):
                sys.exit("the server did not start")
            yield Subject(lambda data: ask("POST", "/api/match", data)["matches"], add, pass_through)
        finally:
            process.terminate()


def load(
    subject: Subject,
    queries: dict[str, bytes],
    late: dict[str, bytes],
    clients: int,
    seconds: float,
    videos: Sequence[Path] = (),
) -> Run:
    """Ask each query once to warm up. Then let the clients take them in turn, while `late` is added."""
    with ThreadPoolExecutor(clients) as threads:
        list(threads.map(subject.search, queries.values()))
    run, turns, names, started = Run(), itertools.count(), list(queries), time.perf_counter()

    def client() -> None:
        while (began := time.perf_counter()) < started + seconds:
            name, in_before = names[next(turns) % len(names)], run.added
            try:
                matches = subject.search(queries[name])
            except Exception as error:
                run.errors.append(f"{name}: {error!r}")
            else:
                run.searches.append(
                    Search(name, matches, in_before, run.added + 1, time.perf_counter() - began)
                )

    def adder() -> None:
        for number, (name, data) in enumerate(late.items()):
            time.sleep(max(started + seconds * number / len(late) - time.perf_counter(), 0))
            if time.perf_counter() > started + seconds:
                return
            try:
                subject.add(name, data)
            except Exception as error:
                run.errors.append(f"{name}: {error!r}")
                return
            run.added += 1

    def passer() -> None:
        for video in itertools.cycle(videos):
            if not subject.pass_through or time.perf_counter() > started + seconds:
                return
            try:
                subject.pass_through(video)
            except Exception as error:
                run.errors.append(f"{video.name}: {error!r}")
                return
            run.passed += 1

    with ThreadPoolExecutor(clients + 2) as threads:
        for task in [threads.submit(work) for work in [adder, passer, *[client] * clients]]:
            task.result()
    run.seconds = time.perf_counter() - started
    return run


def agrees(search: Search, wanted: Answer, late: list[str]) -> bool:
    """What was in before the search must be found, and what was added during it may be."""
    answer = as_answer(search.matches)
    possible = {name: wanted[name] for name in wanted if name not in late[search.begun_after :]}
    required = [name for name in wanted if name not in late[search.in_before :]]
    in_order = [item for item in possible.items() if item[0] in answer]
    return list(answer.items()) == in_order and all(name in answer for name in required)


def describe(label: str, run: Run) -> None:
    waits = [search.seconds for search in run.searches] or [0.0]
    print(
        f"{label}: {len(run.searches)} searches in {run.seconds:.1f} s, {run.rate:.2f} a second; "
        f"median wait {statistics.median(waits):.3f} s, longest {max(waits):.3f} s; "
        f"{run.added} descriptors added; {run.passed} videos added and removed; {len(run.errors)} errors",
        *run.errors[:5],
        sep="\n  ",
        flush=True,
    )


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("db", type=Path)
    parser.add_argument("queries", type=Path)
    parser.add_argument("--seconds", type=float, default=60, help="the length of each run")
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("--hold-back", type=int, default=4, help="one descriptor in this many is added late")
    parser.add_argument("--videos", type=Path, help="a folder of videos to add and remove")
    options = parser.parse_args()
    everything, queries = descriptors_in(options.db), descriptors_in(options.queries)
    if not everything or not queries:
        sys.exit("DB and QUERIES must each be a folder that holds descriptors")
    late = dict(list(everything.items())[1 :: options.hold_back])

    with tempfile.TemporaryDirectory() as scratch:
        db = Path(scratch, "db")

        def fill(held_back: dict[str, bytes]) -> Path:
            shutil.rmtree(db, ignore_errors=True)
            for name in everything.keys() - held_back.keys():
                store(db / name, everything[name])
            return db

        wanted = command_answers(fill({}), options.queries)
        # The API is given whichever number of threads suits it better.
        api_rates = []
        for threads in sorted({1, usable_cores()}):
            with api(fill(late)) as subject:
                run = load(subject, queries, late, threads, options.seconds)
            describe(f"API, {threads} at a time", run)
            if run.errors:
                return 1
            api_rates.append(run.rate)
        runs = []
        for videos in [[], find_media(options.videos)] if options.videos else [[]]:
            with server(fill(late)) as subject:
                runs.append(load(subject, queries, late, options.clients, options.seconds, videos))
            describe(f"server, {options.clients} clients", runs[-1])
    searches = [search for run in runs for search in run.searches]
    differing = [
        search for search in searches if not agrees(search, wanted.get(search.query, {}), list(late))
    ]
    share = runs[0].rate / max(api_rates)
    print(
        f"{len(differing)} of {len(searches)} answers differ from cdva-match "
        f"({sum(bool(search.matches) for search in searches)} hold a match)",
        *sorted({search.query for search in differing})[:5],
        sep="\n  ",
    )
    print(f"the server reaches {share:.0%} of the API's throughput")
    return int(any(run.errors for run in runs) or bool(differing) or share < LEAST_SHARE)


if __name__ == "__main__":
    sys.exit(main())
