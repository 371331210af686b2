"""The main features' cases. Each function yields a small and a large one; its docstring names the floor."""

import filecmp
import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import cdva
from benchmarks.speed.cases import Case, Inputs, command, encoding, removal
from benchmarks.speed.decode import decode, decode_all, on_all_cores
from benchmarks.speed.timing import CDVA, MATCH, run
from benchmarks.trials.load_server import server
from cdva.descriptor import Block
from cdva.library import index_folder
from cdva.library.dedup import quarantine as move_duplicates
from cdva.library.dedup import restore
from cdva.library.exact import make_exact
from cdva.library.prune import find_orphans
from cdva.library.timeline import write_timeline
from cdva.video import open_video
from cdva.web.report import write_report


def _after(function: Callable, *arguments: object) -> Callable[[object], object]:
    return lambda result: function(*arguments)


def _read_all(folder: Path, blocks: Block = Block.ALL) -> None:
    for path in folder.rglob("*.cdva"):
        cdva.read(path, blocks)


def encode(inputs: Inputs) -> Iterator[Case]:
    """Decoding"""
    for name, source in inputs.short_and_long.items():
        yield encoding(name, source, _after(decode, source))


def encode_frames(inputs: Inputs) -> Iterator[Case]:
    """Copying the frames"""
    for name, source in inputs.short_and_long.items():
        with open_video(source) as video:
            frames = [frame.rgb(640, 360) for frame in video.frames(0.2)]
        floor = _after(lambda frames: [frame.copy().shape for frame in frames], frames)
        yield Case(name, None, partial(cdva.encode, frames, rate=5), floor)


def compare(inputs: Inputs) -> Iterator[Case]:
    """Decoding both"""
    pairs = {
        "two short clips": [inputs.copy, inputs.source],
        "two copies of 30 s of 1080p": [inputs.clips / "hevc.mp4", inputs.clips / "no-b-frames.mp4"],
    }
    for name, pair in pairs.items():
        ways = command(MATCH, *pair), partial(cdva.compare, *pair)
        yield Case(name, *ways, _after(decode_all, pair), removal(inputs.cache / "videos"))


def match_new_videos(inputs: Inputs) -> Iterator[Case]:
    """Decoding"""
    for count in 12, len(inputs.references):
        videos = inputs.references[:count]
        folder = inputs.folder_of(videos)
        ways = command(MATCH, inputs.copy, folder), partial(cdva.match, inputs.copy, folder)
        yield Case(f"{count} videos", *ways, _after(decode_all, videos), removal(inputs.cache / "videos"))


def index(inputs: Inputs) -> Iterator[Case]:
    """Reading two blocks, on one core"""
    for folder in inputs.db, inputs.library:
        ways = command(CDVA, "index", folder, "--rebuild"), partial(index_folder, folder, rebuild=True)
        floor = _after(_read_all, folder, Block.GLOBAL | Block.DEEP)
        yield Case(f"{len(list(folder.rglob('*.cdva'))):,} files", *ways, floor)


def prune(inputs: Inputs) -> Iterator[Case]:
    """Listing the files"""
    for folder in inputs.db, inputs.library:
        floor = _after(lambda folder: [path.stat() for path in folder.rglob("*.cdva")], folder)
        name = f"{len(list(folder.rglob('*.cdva'))):,} files"
        yield Case(name, command(CDVA, "prune", folder), partial(find_orphans, folder), floor)


def _archive(inputs: Inputs, count: int) -> tuple[Path, Path]:
    """Return a folder of videos, a quarter of them twice in different quality, and its descriptors."""
    originals = inputs.references[:count]
    copies = [inputs.converted(video, f"small-{video.name}", "-crf", 30) for video in originals[::4]]
    videos = inputs.folder_of(originals + copies)
    run(CDVA, "encode", videos, "-o", db := videos.with_suffix(".db"))
    return videos, db


def dedup(inputs: Inputs) -> Iterator[Case]:
    """Reading the descriptors, and decoding the duplicates"""
    for count in 12, len(inputs.references):
        videos, db = _archive(inputs, count)
        # The record of sources has to stay, or nothing could be verified.
        shutil.copytree(db / ".cdva-state", state := db.with_suffix(".state"))

        def reset(db: Path = db, state: Path = state) -> None:
            shutil.rmtree(db / ".cdva-state")
            shutil.copytree(state, db / ".cdva-state")

        def floor(found: object, db: Path = db) -> None:
            _read_all(db)
            decode_all([Path(file.video) for group in found.groups for file in group.files])

        ways = command(CDVA, "dedup", db), partial(cdva.find_duplicates, db)
        yield Case(f"{len(list(videos.iterdir()))} videos", *ways, floor, reset)


def quarantine_and_restore(inputs: Inputs) -> Iterator[Case]:
    """Reading the videos"""
    for count in 12, len(inputs.references):
        videos, db = _archive(inputs, count)
        cdva.find_duplicates(db)

        def commands(db: Path = db) -> None:
            run(CDVA, "dedup", db, "--quarantine", inputs.out)
            run(CDVA, "restore", inputs.out)

        def api(db: Path = db) -> None:
            move_duplicates(cdva.find_duplicates(db), inputs.out)
            restore(inputs.out)

        copies = sorted(videos.glob("small-*"))
        floor = _after(lambda copies: [filecmp.cmp(copy, inputs.work / copy.name) for copy in copies], copies)
        yield Case(f"{len(copies)} duplicates", commands, api, floor, removal(inputs.out))


def exact_timeline(inputs: Inputs) -> Iterator[Case]:
    """Decoding every frame of the query"""
    timeline, long = inputs.work / "edit.otio", inputs.clips / "360p.mp4"
    cut = inputs.converted(long, "cut.mp4", "-vf", "select='lt(mod(t,30),3)',setpts=N/30/TB")
    run(CDVA, "encode", long, "-o", long_db := inputs.work / "long")
    for name, query, db in ("one short clip", inputs.copy, inputs.db), ("14 shots of 3 s", cut, long_db):

        def api(query: Path = query, db: Path = db) -> None:
            write_timeline(timeline, make_exact(cdva.match(query, db)))

        yield Case(name, command(MATCH, query, db, "--timeline", timeline), api, _after(decode, query, None))


def report(inputs: Inputs) -> Iterator[Case]:
    """Searching, and fetching the frames"""
    page = inputs.work / "report.html"

    def search(queries: list[Path]) -> list[cdva.Match]:
        return [match for found in cdva.Library(inputs.db).search_many(queries) for match in found]

    def fetch(place: tuple[str, float]) -> None:
        with open_video(place[0], threads=1) as video:
            video.frame_at(place[1]).rgb(400, 225)

    def floor(queries: list[Path]) -> None:
        middles = [(m, s, (s.query_start + s.query_end) / 2) for m in search(queries) for s in m.segments]
        on_all_cores(fetch, [(m.query_video, time) for m, _, time in middles])
        on_all_cores(fetch, [(m.reference_video, s.reference_time(time)) for m, s, time in middles])

    for queries in [inputs.queries / f"{inputs.copy.name}.cdva"], sorted(inputs.queries.glob("*.cdva")):
        yield Case(
            f"{len(queries)} queries" if len(queries) > 1 else "1 query",
            command(MATCH, *queries, inputs.db, "--report", page),
            lambda queries=queries: write_report(page, search(queries)),
            _after(floor, queries),
        )


def watch(inputs: Inputs) -> Iterator[Case]:
    """Decoding"""

    def api(stream: Path) -> None:
        with open(stream, "rb") as source:
            list(cdva.watch(source, inputs.db))

    for name, source in inputs.short_and_long.items():
        stream = inputs.converted(source, f"{source.stem}.ts", "-c", "copy")
        ways = command(CDVA, "watch", "-", inputs.db, stdin=stream), partial(api, stream)
        yield Case(name, *ways, _after(decode, stream))


def _uploads(inputs: Inputs) -> dict[str, Path]:
    return {"one short clip": inputs.copy, "30 s of 1080p": inputs.clips / "hevc.mp4"}


def http_search(inputs: Inputs) -> Iterator[Case]:
    """Decoding"""
    library = cdva.Library(inputs.db)
    with server(inputs.folder_of(sorted(inputs.db.glob("*.cdva")))) as served:
        for name, source in _uploads(inputs).items():
            ways = partial(served.search, source.read_bytes()), partial(library.search, source)
            yield Case(name, *ways, _after(decode, source))


def http_add_list_remove(inputs: Inputs) -> Iterator[Case]:
    """Decoding"""
    with server(inputs.folder_of(sorted(inputs.db.glob("*.cdva")))) as served:
        for name, source in _uploads(inputs).items():
            yield Case(name, partial(served.pass_through, source), None, _after(decode, source))


FEATURES = (
    encode,
    encode_frames,
    compare,
    match_new_videos,
    index,
    prune,
    dedup,
    quarantine_and_restore,
    exact_timeline,
    report,
    watch,
    http_search,
    http_add_list_remove,
)
