"""Build a partial-copy benchmark from real footage. Needs ffmpeg on PATH.

    make_copies.py FOOTAGE OUT [--distractors FOOTAGE ...] [--seed N] [--per-edit N]

FOOTAGE holds clips and a manifest.csv (file, family, seconds). Clips of one family come from
the same film or camera. OUT gets references/, queries/ and truth.json. A query is
filler + edited span + filler; in a third of them the span is from no reference at all.
Some distractors are indexed under the banner that some queries carry: that is no match.
"""

import argparse
import csv
import json
import random
import shutil
import subprocess
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

FILLER_SECONDS = (1.5, 2.9)
SPAN_SECONDS = (3.0, 8.0)
DECOYS = 10


@dataclass(frozen=True)
class Clip:
    path: Path
    family: str
    seconds: float


@dataclass(frozen=True)
class Edit:
    """A filter graph from [span], and optionally [backdrop], to a picture of `size`."""

    graph: str
    size: tuple[int, int] = (640, 360)
    speed: float = 1.0
    quality: tuple[str, ...] = ("-crf", "27")


def fill(width: int, height: int) -> str:
    return f"scale={width}:{height}:force_original_aspect_ratio=increase,crop={width}:{height}"


def fit(width: int, height: int) -> str:
    return f"scale={width}:{height}:force_original_aspect_ratio=decrease:force_divisible_by=2"


def boxed(width: int = 640, height: int = 360) -> str:
    return f"{fit(width, height)},pad={width}:{height}:-1:-1"


def crop(r: random.Random, low: float, high: float) -> str:
    side = r.uniform(low, high)
    left, top = r.uniform(0, 1 - side), r.uniform(0, 1 - side)
    return f"crop=iw*{side:.3f}:ih*{side:.3f}:iw*{left:.3f}:ih*{top:.3f}"


def grade(r: random.Random) -> str:
    return (
        f"eq=gamma={r.uniform(0.6, 1.6):.2f}:contrast={r.uniform(0.7, 1.4):.2f}"
        f":saturation={r.choice([0, 0.5, 1.8])},hue=h={r.uniform(-30, 30):.0f}"
    )


BANNER = (
    "drawbox=y=ih*0.78:h=ih*0.16:c=navy@0.9:t=fill,"
    "drawbox=x=iw*0.8:y=ih*0.05:w=iw*0.16:h=ih*0.16:c=red:t=fill,"
    "drawtext=text='TV 24':x=w*0.815:y=h*0.09:fontsize=h/12:fontcolor=white,"
    "drawtext=text='BREAKING NEWS live at nine':x=w*0.05:y=h*0.82:fontsize=h/10:fontcolor=white"
)


def tiny(r: random.Random) -> Edit:
    return Edit("[span]scale=192:144", size=(192, 144), quality=("-b:v", "28k"))


def inset(r: random.Random) -> Edit:
    side = r.uniform(0.4, 0.6)
    return Edit(
        f"[span]{fit(int(640 * side), int(360 * side))}[small];[backdrop]{fill(640, 360)}[back];"
        f"[back][small]overlay=(W-w)*{r.random():.2f}:(H-h)*{r.random():.2f}:shortest=1"
    )


def vertical(r: random.Random) -> Edit:
    return Edit(
        f"[span]split[a][b];[a]{fill(90, 160)},boxblur=4,scale=360:640[back];"
        f"[b]{fit(360, 400)}[front];[back][front]overlay=(W-w)/2:(H-h)/2",
        size=(360, 640),
    )


def camcorder(r: random.Random) -> Edit:
    def near(share: int) -> str:
        return f"{share + r.uniform(-0.09, 0.09):.3f}"

    corners = ":".join(f"W*{near(x)}:H*{near(y)}" for y in (0, 1) for x in (0, 1))
    return Edit(
        f"[span]{fit(560, 316)},pad=640:360:-1:-1:0x181410,perspective={corners},gblur=sigma=1.2,"
        f"eq=gamma={r.uniform(0.7, 1.4):.2f}:contrast=1.2,vignette,noise=alls=12:allf=t"
    )


def shake(r: random.Random) -> Edit:
    def tremble(size: float) -> str:
        waves = (f"sin(t*{r.uniform(low, 2 * low):.1f}+{r.uniform(0, 6):.1f})" for low in (3, 9))
        return f"{size / 2}*({'+'.join(waves)})"

    return Edit(
        f"[span]{fill(720, 406)},rotate='{tremble(0.02)}',crop=640:360:'40+{tremble(32)}':'23+{tremble(18)}'"
    )


def blend(r: random.Random) -> Edit:
    return Edit(
        f"[span]{fill(640, 360)},setsar=1[front];[backdrop]{fill(640, 360)},setsar=1[back];"
        "[front][back]blend=all_opacity=0.7:shortest=1"
    )


EDITS: dict[str, Callable[[random.Random], Edit]] = {
    "reencode": lambda r: Edit(f"[span]{boxed()}", quality=("-crf", "33")),
    "tiny": tiny,
    "borders": lambda r: Edit(
        f"[span]{fit(r.randint(400, 540), r.randint(220, 300))},"
        f"pad=640:360:-1:-1:{r.choice(['black', 'white', 'teal'])}"
    ),
    "crop": lambda r: Edit(f"[span]{crop(r, 0.55, 0.8)},{boxed()}"),
    "mirror": lambda r: Edit(f"[span]hflip,{boxed()}"),
    "quarter-turn": lambda r: Edit(f"[span]transpose={r.choice([1, 2])},{boxed(360, 640)}", size=(360, 640)),
    "tilt": lambda r: Edit(f"[span]{boxed()},rotate={r.choice([-1, 1]) * r.uniform(0.1, 0.4):.2f}"),
    "colour": lambda r: Edit(f"[span]{grade(r)},{boxed()}"),
    "banner": lambda r: Edit(f"[span]{boxed()},{BANNER}"),
    "speed": lambda r: Edit(f"[span]{boxed()}", speed=r.choice([0.5, 0.75, 1.25, 1.5, 2.0])),
    "vertical": vertical,
    "inset": inset,
    "camcorder": camcorder,
    "shake": shake,
    "deep-crop": lambda r: Edit(f"[span]{crop(r, 0.45, 0.45)},{boxed()}"),
    "blend": blend,
    "combined": lambda r: Edit(
        f"[span]{crop(r, 0.7, 0.9)},hflip,{grade(r)},{boxed()},{BANNER}",
        speed=r.uniform(0.9, 1.2),
        quality=("-crf", "33"),
    ),
}


@dataclass(frozen=True)
class Cut:
    clip: Clip
    start: float
    seconds: float


def cut(r: random.Random, clip: Clip, bounds: tuple[float, float]) -> Cut:
    usable = clip.seconds - 0.1
    seconds = min(r.uniform(*bounds), usable)
    return Cut(clip, round(r.uniform(0, usable - seconds), 2), int(seconds * 25) / 25)


def transcode(inputs: list[str], graph: str, quality: tuple[str, ...], target: Path) -> None:
    codec = ["-c:v", "libx264", "-preset", "veryfast", "-threads", "1", *quality]
    subprocess.run(
        ["ffmpeg", "-nostdin", "-v", "error", "-y", *inputs, "-filter_complex", graph, "-an", *codec, target],
        check=True,
    )


def render(target: Path, edit: Edit, before: Cut, span: Cut, after: Cut, backdrop: Clip) -> None:
    def trimmed(index: int, piece: Cut, speed: float = 1.0) -> str:
        return (
            f"[{index}:v]trim={piece.start}:{piece.start + piece.seconds},"
            f"setpts=(PTS-STARTPTS)/{speed},fps=25"
        )

    uniform = "setsar=1,format=yuv420p"
    graph = [
        f"{trimmed(0, before)},{fill(*edit.size)},{uniform}[before]",
        f"{trimmed(1, span, edit.speed)}[span]",
        f"{trimmed(2, after)},{fill(*edit.size)},{uniform}[after]",
        f"{edit.graph},{uniform}[edited]",
        "[before][edited][after]concat=n=3",
    ]
    inputs = [arg for piece in (before, span, after) for arg in ("-i", str(piece.clip.path))]
    if "[backdrop]" in edit.graph:
        inputs += ["-stream_loop", "4", "-i", str(backdrop.path)]
        graph.insert(0, "[3:v]fps=25[backdrop]")
    transcode(inputs, ";".join(graph), edit.quality, target)


def read_clips(footage: Path) -> dict[str, list[Clip]]:
    families: dict[str, list[Clip]] = {}
    with open(footage / "manifest.csv", newline="") as manifest:
        for row in csv.DictReader(manifest):
            clip = Clip(footage / row["file"], row["family"], float(row["seconds"]))
            families.setdefault(clip.family, []).append(clip)
    return families


def build(
    footage: Path,
    out: Path,
    distractors: list[Path],
    seed: int,
    per_edit: int,
    edits: dict[str, Callable[[random.Random], Edit]] = EDITS,
) -> None:
    r = random.Random(seed)
    families = read_clips(footage)
    names = r.sample(sorted(families), len(families))
    split = len(names) * 2 // 3
    indexed, unindexed = names[:split], names[split:]

    (out / "references").mkdir(parents=True)
    (out / "queries").mkdir()
    extras = [clip for folder in distractors for clips in read_clips(folder).values() for clip in clips]
    decoys = r.sample(extras, min(DECOYS, len(extras)))
    references = {}
    for clip in [clip for name in indexed for clip in families[name]] + extras:
        target = out / "references" / clip.path.name
        if clip in decoys:
            transcode(["-i", str(clip.path)], f"{boxed()},{BANNER}", ("-crf", "25"), target)
        else:
            shutil.copyfile(clip.path, target)
        references[clip.path.stem] = clip.family

    def outsider() -> Clip:
        return r.choice(families[r.choice(unindexed)])

    queries, jobs = {}, []
    plan = [(name, copied) for name in edits for copied in [True] * per_edit + [False] * (per_edit // 2)]
    for number, (name, copied) in enumerate(r.sample(plan, len(plan))):
        edit = edits[name](r)
        source = r.choice(families[r.choice(indexed)]) if copied else outsider()
        before, after = (cut(r, outsider(), FILLER_SECONDS) for _ in range(2))
        span = cut(r, source, SPAN_SECONDS)
        query = f"q{number:04}"
        queries[query] = {"edit": name}
        if copied:
            queries[query] |= {
                "reference": source.path.stem,
                "query_span": [before.seconds, round(before.seconds + span.seconds / edit.speed, 2)],
                "reference_span": [span.start, round(span.start + span.seconds, 2)],
            }
        jobs.append((out / "queries" / f"{query}.mp4", edit, before, span, after, outsider()))

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda job: render(*job), jobs))
    (out / "truth.json").write_text(json.dumps({"references": references, "queries": queries}, indent=1))


def main(usage: str, edits: dict[str, Callable[[random.Random], Edit]]) -> None:
    parser = argparse.ArgumentParser(description=usage, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("footage", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--distractors", type=Path, nargs="*", default=[], help="indexed, never copied")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--per-edit", type=int, default=12, help="copies made with each edit")
    args = parser.parse_args()
    build(args.footage, args.out, args.distractors, args.seed, args.per_edit, edits)


if __name__ == "__main__":
    main(__doc__, EDITS)
