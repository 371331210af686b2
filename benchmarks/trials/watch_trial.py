"""Plant known clips in a long 720p stream, pipe it to `cdva watch`, and score what it announces.

    python -m benchmarks.trials.watch_trial FILLER_FOLDER CLIP_FOLDER SOUND_FOLDER WORK_FOLDER --minutes 60

Every other clip comes in two versions, and each of them airs once: whole and cut down, with two prices in a
caption, or with two soundtracks. The stream has a station's logo.

Each piece is encoded once, by the ffmpeg command, and kept in WORK_FOLDER. The stream is the pieces' bytes
one after another, so every join is a splice. The two folders must share no footage. Linux only.
"""

import argparse
import csv
import json
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import av

from cdva.files import usable_cores
from cdva.library import Library
from cdva.video import find_media, open_video

RATE = 25
PICTURE = (
    f"fps={RATE},scale=1280:720:force_original_aspect_ratio=decrease:force_divisible_by=2:flags=bilinear,"
    "pad=1280:720:-1:-1,setsar=1,drawbox=1120:40:110:50:white@0.8:fill,format=yuv420p"
)
CODEC = ["-c:v", "libx264", "-preset", "superfast", "-b:v", "2M", "-g", "50", "-threads", "1"]
MASTER_CODEC = [
    "-c:v",
    "libx264",
    "-preset",
    "superfast",
    "-crf",
    "20",
    "-pix_fmt",
    "yuv420p",
    "-threads",
    "1",
]
SOUND = ["-c:a", "aac", "-ar", "48000", "-ac", "2"]
SOUND_SUFFIXES = (".flac", ".mp3", ".ogg", ".opus", ".wav", ".m4a")
CLIP_SECONDS = (5, 16)
KINDS = ("cut-down", "caption", "dub")
CUT_DOWN = 0.6
# MPEG-TS's 33-bit clock wraps three seconds into each planted clip.
BEFORE_THE_WRAP = 2**33 / 90_000 - 4.4


class Piece(NamedTuple):
    path: Path
    seconds: float
    source: Path


class Plant(NamedTuple):
    reference: str
    start: float
    end: float


class Version(NamedTuple):
    """A library video: a clip after the ffmpeg filters `edit`, with a sound file from its start."""

    name: str
    clip: Path
    edit: str
    sound: Path


def encoded(path: Path, picture: Path, sound: Path, *options: str) -> Path:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f".partial-{path.name}")
        command = ["ffmpeg", "-v", "error", "-nostdin", "-y", "-i", f"file:{picture}"]
        command += ["-stream_loop", "-1", "-i", f"file:{sound}", "-map", "0:v:0", "-map", "1:a:0", *SOUND]
        subprocess.run([*command, *options, f"file:{partial}"], check=True)
        partial.rename(path)
    return path


def seconds_of(path: Path) -> float:
    with av.open(path) as container:
        stream = container.streams.video[0]
        return sum(1 for packet in container.demux(stream) if packet.size) / float(stream.guessed_rate)


def make_piece(source: Path, sound: Path, folder: Path, seconds: float, clock_start: float) -> Piece:
    length = min(seconds, seconds_of(source))
    options = ["-t", str(length), "-vf", PICTURE, *CODEC, "-output_ts_offset", str(clock_start)]
    path = encoded(folder / f"{source.name}.{seconds:g}.ts", source, sound, *options)
    return Piece(path, seconds_of(path), source)


def make_version(version: Version, folder: Path) -> Path:
    seconds = seconds_of(version.clip) * (CUT_DOWN if "select" in version.edit else 1)
    options = ["-t", str(seconds), "-vf", f"fps={RATE},{version.edit}", *MASTER_CODEC]
    return encoded(folder / f"{version.name}.mp4", version.clip, version.sound, *options)


def versions_of(clip: Path, kind: str, sounds: list[Path]) -> list[Version]:
    seconds, (sound, other_sound) = seconds_of(clip), sounds
    if kind == "cut-down":
        kept = seconds * CUT_DOWN / 2
        cut = f"select='lt(t,{kept})+gt(t,{seconds - kept})',setpts=N/{RATE}/TB"
        edits = {"long": ("null", sound), "short": (cut, sound)}
    elif kind == "caption":
        style = (
            f"fontsize=h/12:fontcolor=yellow:box=1:boxcolor=red:x=w/16:y=h*3/4:enable='gt(t,{seconds - 3})'"
        )
        edits = {str(price): (f"drawtext=text='ONLY {price}':{style}", sound) for price in (199, 249)}
    elif kind == "dub":
        edits = {"first": ("null", sound), "second": ("null", other_sound)}
    else:
        edits = {"only": ("null", sound)}
    return [Version(f"{clip.stem}.{name}", clip, *edit) for name, edit in edits.items()]


def choose_clips(folder: Path, count: int, chance: random.Random) -> list[Path]:
    """Take no two clips of one family, where a manifest.csv names those."""
    manifest = folder / "manifest.csv"
    rows = csv.DictReader(manifest.read_text().splitlines()) if manifest.exists() else []
    families = {row["file"]: row["family"] for row in rows}

    def fits(path: Path) -> bool:
        with open_video(path) as video:
            return CLIP_SECONDS[0] <= (video.expected_duration or 0) <= CLIP_SECONDS[1]

    clips = {families.get(path.name, path.name): path for path in filter(fits, sorted(find_media(folder)))}
    if len(clips) < count:
        sys.exit(f"{folder}: has only {len(clips)} clips of {CLIP_SECONDS[0]} to {CLIP_SECONDS[1]} s")
    return chance.sample(list(clips.values()), count)


def schedule(
    filler: list[Piece], clips: list[Piece], seconds: float, chance: random.Random
) -> tuple[list[Piece], list[Plant]]:
    """Spread the clips evenly, with at least one piece of filler on either side of each."""

    def shuffled_for_ever() -> Iterator[Piece]:
        while True:
            yield from chance.sample(filler, len(filler))

    supply, pieces, plants, now = shuffled_for_ever(), [], [], 0.0
    for number, clip in enumerate([*clips, None]):
        due = seconds * min((number + 0.5) / len(clips), 1)
        for piece in supply:
            pieces.append(piece)
            now += piece.seconds
            if now >= due:
                break
        if clip:
            pieces.append(clip)
            plants.append(Plant(clip.source.name, now, now + clip.seconds))
            now += clip.seconds
    return pieces, plants


def resident_mib(pid: int) -> float:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next((int(line.split()[1]) / 1024 for line in lines if line.startswith("VmRSS")), 0.0)


def feed(pieces: list[Piece], library: Path, log: Path) -> list[tuple[float, float]]:
    """Pipe the pieces as fast as they are taken, and return (stream seconds, MiB) after each."""
    command = [Path(sys.executable).with_name("cdva"), "watch", "-", library, "--json"]
    memory, now = [], 0.0
    with log.open("w") as output, subprocess.Popen(command, stdin=subprocess.PIPE, stdout=output) as watcher:
        assert watcher.stdin
        for piece in pieces:
            watcher.stdin.write(piece.path.read_bytes())
            now += piece.seconds
            memory.append((now, resident_mib(watcher.pid)))
    if watcher.returncode:
        sys.exit(f"cdva watch exited with {watcher.returncode}")
    return memory


def report_airings(events: list[dict], plants: list[Plant]) -> bool:
    """Print each plant's fate, and say whether all were found and nothing else was."""
    announced = {event["airing"]: event["stream_time"] for event in events if event["event"] == "start"}
    unexplained = [event for event in events if event["event"] == "end"]
    delays, errors = [], []
    print("   start   delay  start error  end error  clip")
    for plant in plants:
        hits = [
            event
            for event in unexplained
            if Path(event["reference_video"]).name == plant.reference
            and event["stream_start"] < plant.end
            and event["stream_end"] > plant.start
        ]
        if not hits:
            print(f"{plant.start:8.1f}  missed{'':24}  {plant.reference}")
            continue
        hit = hits[0]
        unexplained.remove(hit)
        delays.append(announced[hit["airing"]] - plant.start)
        early, late = hit["stream_start"] - plant.start, hit["stream_end"] - plant.end
        doubt = " (ambiguous)" * hit["ambiguous"]
        errors += [abs(early), abs(late)]
        print(
            f"{plant.start:8.1f}  {delays[-1]:6.2f}  {early:+11.2f}  {late:+9.2f}  {plant.reference}{doubt}"
        )
    for event in unexplained:
        span = f"{event['stream_start']:.1f}-{event['stream_end']:.1f} s"
        print(f"false or repeated: {span}, score {event['score']:.2f}, {Path(event['reference']).name}")
    print(f"Cancelled starts: {sum(event['event'] == 'cancel' for event in events)}")
    print(f"Found {len(delays)} of {len(plants)}; false or repeated {len(unexplained)}")
    if delays:
        print(f"Delay: median {statistics.median(delays):.2f} s, longest {max(delays):.2f} s of stream time")
        print(f"Error of the ends: median {statistics.median(errors):.2f} s, largest {max(errors):.2f} s")
    return len(delays) == len(plants) and not unexplained


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("filler", type=Path, help="footage that is not in the library")
    parser.add_argument("clips", type=Path, help="footage to plant")
    parser.add_argument("sounds", type=Path, help="speech or music to lay under both")
    parser.add_argument("work", type=Path, help="for the pieces, the library and the events")
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--planted", type=int, default=20, help="clips that air")
    parser.add_argument("--unaired", type=int, default=0, help="further library clips, which never air")
    parser.add_argument("--filler-seconds", type=float, default=6, help="taken from each filler video")
    parser.add_argument("--filler-clips", type=int, help="use only so many filler videos")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--build-only", action="store_true", help="stop once the pieces are encoded")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    chance, work = random.Random(arguments.seed), arguments.work
    known = choose_clips(arguments.clips, arguments.planted + arguments.unaired, chance)
    sounds = sorted(path for path in arguments.sounds.iterdir() if path.suffix in SOUND_SUFFIXES)
    kinds = [KINDS[number // 2 % len(KINDS)] if number % 2 else "" for number in range(len(known))]
    versions = [
        version
        for clip, kind in zip(known, kinds, strict=True)
        for version in versions_of(clip, kind, chance.sample(sounds, 2))
    ]
    library = work / f"library-{arguments.seed}-{len(known)}"
    with ThreadPoolExecutor(usable_cores()) as pool:
        masters = list(pool.map(lambda version: make_version(version, library), versions))
        jobs = [
            (master, master, library.with_name(f"{library.name}-aired"), CLIP_SECONDS[1], BEFORE_THE_WRAP)
            for master, version in zip(masters, versions, strict=True)
            if version.clip in known[: arguments.planted]
        ]
        clips = list(pool.map(lambda job: make_piece(*job), jobs))
        jobs = [
            (path, sounds[number % len(sounds)], work / "filler", arguments.filler_seconds, 0)
            for number, path in enumerate(sorted(find_media(arguments.filler))[: arguments.filler_clips])
        ]
        filler = list(pool.map(lambda job: make_piece(*job), jobs))
    if arguments.build_only:
        return
    Library(library)  # Encodes the videos, so that the watch's own time and memory are measured.

    chance.shuffle(clips)
    pieces, plants = schedule(filler, clips, arguments.minutes * 60, chance)
    began = time.monotonic()
    memory = feed(pieces, library, work / "events.jsonl")
    wall, length = time.monotonic() - began, memory[-1][0]

    passed = report_airings(list(map(json.loads, (work / "events.jsonl").read_text().splitlines())), plants)
    tenths = [memory[len(memory) * tenth // 10 - 1] for tenth in range(1, 11) if len(memory) * tenth >= 10]
    print("Memory: " + ", ".join(f"{mib:.0f} MiB at {seconds / 60:.1f} min" for seconds, mib in tenths))
    print(
        f"Speed: {length:.0f} s of stream in {wall:.0f} s, start-up included: {length / wall:.1f}x real time"
    )
    print(f"Filler: {sum(piece.seconds for piece in filler):.0f} s of distinct footage")
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
