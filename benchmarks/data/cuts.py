"""An editor's benchmark: finished cuts of short, moving and retimed shots, with the source of every frame.

    python -m benchmarks.data.cuts build FOOTAGE OUT [--seed N] [--per-kind N]
    python -m benchmarks.data.cuts score OUT MATCHES.jsonl

FOOTAGE holds clips and a manifest.csv (file, family, seconds). OUT gets references/, queries/ and
truth.json. A quarter of the shots come from no reference. MATCHES is what `cdva-match --json` prints.
Needs ffmpeg, NumPy and OpenCV.
"""

import argparse
import json
import random
import shutil
import statistics
import subprocess
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from benchmarks.data.make_copies import Clip, fill, read_clips

WIDTH, HEIGHT, RATE = 640, 360, 25
SHOTS_PER_CUT = 8
# A shot is found if half of its frames get the right source within this many seconds.
TOLERANCE = 0.5


@dataclass(frozen=True)
class Shot:
    """For each frame: the source's frame, and the window on it as (left, top, side) in 0..1.

    A window of side 3 shows the source at a third of the size, over other footage.
    """

    frames: np.ndarray
    windows: np.ndarray | None = None


def played(r: random.Random, low: float, high: float, speed: float = 1.0) -> np.ndarray:
    return np.arange(round(r.uniform(low, high) * RATE)) * speed


def moving(frames: np.ndarray, start: tuple[float, ...], end: tuple[float, ...]) -> Shot:
    return Shot(frames, np.linspace(start, end, len(frames)))


def zoom(r: random.Random) -> Shot:
    side = r.uniform(0.5, 0.7)
    close = (r.uniform(0, 1 - side), r.uniform(0, 1 - side), side)
    return moving(played(r, 2.5, 4), *r.sample([(0, 0, 1), close], 2))


def pan(r: random.Random) -> Shot:
    return moving(
        played(r, 2.5, 4), *r.sample([(0, r.uniform(0, 0.35), 0.65), (0.35, r.uniform(0, 0.35), 0.65)], 2)
    )


def ramp(r: random.Random) -> Shot:
    return Shot(np.cumsum(np.geomspace(*r.sample([0.4, 2.5], 2), len(played(r, 2.5, 3.5)))))


def small_inset(r: random.Random) -> Shot:
    side = r.uniform(3, 3.6)
    window = (r.uniform(1 - side, 0), r.uniform(1 - side, 0), side)
    return moving(played(r, 2.5, 4), window, window)


KINDS: dict[str, Callable[[random.Random], Shot]] = {
    "plain": lambda r: Shot(played(r, 2, 4)),
    "short": lambda r: Shot(played(r, 1, 1.6)),
    "flash": lambda r: Shot(played(r, 0.5, 0.9)),
    "zoom": zoom,
    "pan": pan,
    "reverse": lambda r: Shot(played(r, 2, 4)[::-1]),
    "ramp": ramp,
    "freeze": lambda r: Shot(played(r, 1.5, 2.5, speed=0)),
    "fast": lambda r: Shot(played(r, 1.2, 1.6, speed=r.uniform(3.2, 4))),
    "slow": lambda r: Shot(played(r, 3, 4, speed=0.25)),
    "small-inset": small_inset,
}


def decode(clip: Clip, first: int, count: int) -> np.ndarray:
    graph = f"setpts=PTS-STARTPTS,fps={RATE},trim=start_frame={first},{fill(WIDTH, HEIGHT)}"
    raw = subprocess.check_output(
        [
            "ffmpeg",
            "-nostdin",
            "-v",
            "error",
            "-i",
            clip.path,
            "-vf",
            graph,
            "-frames:v",
            str(count),
            "-vsync",
            "0",
            "-pix_fmt",
            "rgb24",
            "-f",
            "rawvideo",
            "-",
        ]
    )
    return np.frombuffer(raw, np.uint8).reshape(-1, HEIGHT, WIDTH, 3)


def render(shot: Shot, source: np.ndarray, backdrop: np.ndarray) -> list[np.ndarray]:
    pictures = []
    for index, frame in enumerate(shot.frames.astype(int)):
        left, top, side = (0, 0, 1) if shot.windows is None else shot.windows[index]
        picture = cv2.blur(source[frame], (round(side),) * 2) if side > 1 else source[frame]
        warp = np.array([[1, 0, -left * WIDTH], [0, 1, -top * HEIGHT]]) / side
        canvas = backdrop[index % len(backdrop)].copy()
        pictures.append(
            cv2.warpAffine(picture, warp, (WIDTH, HEIGHT), canvas, borderMode=cv2.BORDER_TRANSPARENT)
        )
    return pictures


def build(footage: Path, out: Path, seed: int, per_kind: int, kinds: dict = KINDS) -> None:
    r = random.Random(seed)
    families = read_clips(footage)
    names = r.sample(sorted(families), len(families))
    indexed, unindexed = names[: len(names) * 2 // 3], names[len(names) * 2 // 3 :]
    (out / "references").mkdir(parents=True)
    (out / "queries").mkdir()
    for name in indexed:
        for clip in families[name]:
            shutil.copyfile(clip.path, out / "references" / clip.path.name)

    def choose(among: list[str], frames: int, used: set[str]) -> Clip:
        fitting = [c for n in among for c in families[n] if c.seconds * RATE > frames + 5 and n not in used]
        return r.choice(fitting)

    plan = [(kind, copied) for kind in kinds for copied in [True] * per_kind + [False] * (per_kind // 3)]
    r.shuffle(plan)
    truth = {}
    for number in range(0, len(plan), SHOTS_PER_CUT):
        query = out / "queries" / f"cut{number // SHOTS_PER_CUT:03}.mp4"
        writer = subprocess.Popen(
            [
                "ffmpeg",
                "-v",
                "error",
                "-f",
                "rawvideo",
                "-pix_fmt",
                "rgb24",
                "-s",
                f"{WIDTH}x{HEIGHT}",
                "-r",
                str(RATE),
                "-i",
                "-",
                "-pix_fmt",
                "yuv420p",
                "-preset",
                "veryfast",
                "-crf",
                "25",
                "-threads",
                "1",
                query,
            ],
            stdin=subprocess.PIPE,
        )
        shots, position, used = [], 0, set()
        for kind, copied in plan[number : number + SHOTS_PER_CUT]:
            shot = kinds[kind](r)
            needed = int(shot.frames.max()) + 1
            clip = choose(indexed if copied else unindexed, needed, used)
            used.add(clip.family)
            first = r.randrange(int(clip.seconds * RATE) - needed - 4)
            source = decode(clip, first, needed)
            is_inset = shot.windows is not None and shot.windows[:, 2].max() > 1
            backdrop = decode(choose(unindexed, 0, used), 0, len(shot.frames)) if is_inset else source
            writer.stdin.write(b"".join(picture.tobytes() for picture in render(shot, source, backdrop)))
            if copied:
                times = (first + shot.frames.astype(int)) / RATE
                shots.append(
                    {"kind": kind, "reference": clip.path.stem, "first": position, "times": times.tolist()}
                )
            position += len(shot.frames)
        writer.communicate()
        truth[query.stem] = shots
    family = {clip.path.stem: name for name in indexed for clip in families[name]}
    (out / "truth.json").write_text(json.dumps({"references": family, "queries": truth}))


def source_times(segment: dict, times: np.ndarray) -> np.ndarray:
    """Return the source's time that a segment gives each query time, or NaN outside it."""
    ends = segment["reference_start"], segment["reference_end"]
    inside = (times >= segment["query_start"]) & (times < segment["query_end"])
    line = np.interp(
        times, (segment["query_start"], segment["query_end"]), ends[:: -1 if segment.get("reversed") else 1]
    )
    return np.where(inside, line, np.nan)


def score(benchmark: Path, matches: list[dict]) -> dict:
    truth = json.loads((benchmark / "truth.json").read_text())
    family, segments = truth["references"], defaultdict(list)
    for row in matches:
        if row["match"]:
            segments[tuple(Path(row[side]).name.split(".")[0] for side in ("query", "reference"))] += row[
                "segments"
            ]

    found, time_errors, cut_errors = defaultdict(list), [], []
    for query, shots in truth["queries"].items():
        for shot in shots:
            times = (shot["first"] + np.arange(len(shot["times"]))) / RATE
            errors, hits = np.full(len(times), np.inf), []
            for segment in segments.get((query, shot["reference"]), []):
                error = np.abs(source_times(segment, times) - shot["times"])
                errors = np.fmin(errors, error)
                hits += [segment] * bool((error <= TOLERANCE).any())
            found[shot["kind"]].append(bool(np.mean(errors <= TOLERANCE) >= 0.5))
            if found[shot["kind"]][-1]:
                time_errors.append(float(np.median(errors[errors <= TOLERANCE])) * RATE)
                cut_errors.append(abs(min(s["query_start"] for s in hits) - times[0]) * RATE)
                cut_errors.append(abs(max(s["query_end"] for s in hits) - times[-1] - 1 / RATE) * RATE)
    sources = {
        query: {family[shot["reference"]] for shot in shots} for query, shots in truth["queries"].items()
    }
    return {
        "shots": sum(map(len, found.values())),
        "found": round(statistics.fmean(hit for hits in found.values() for hit in hits), 3),
        "false_sources": sum(family[reference] not in sources[query] for query, reference in segments),
        "source_time_within_a_frame": round(statistics.fmean([e <= 1 for e in time_errors] or [0]), 3),
        "cuts_within_a_frame": round(statistics.fmean([e <= 1 for e in cut_errors] or [0]), 3),
        "found_by_kind": {kind: round(statistics.fmean(hits), 2) for kind, hits in sorted(found.items())},
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("action", choices=["build", "score"])
    parser.add_argument("paths", type=Path, nargs=2)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--per-kind", type=int, default=12, help="copied shots of each kind")
    args = parser.parse_args()
    if args.action == "build":
        build(*args.paths, args.seed, args.per_kind)
    else:
        print(
            json.dumps(
                score(args.paths[0], [json.loads(line) for line in args.paths[1].read_text().splitlines()])
            )
        )
