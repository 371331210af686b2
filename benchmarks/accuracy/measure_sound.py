"""How often copies of a soundtrack are `same`, and other sound is not. Needs ffmpeg.

    python -m benchmarks.accuracy.measure_sound SOUNDS WORK [--seed N] [--save]

SOUNDS holds speech_* and music_* files. Each is laid under a picture and copied in several ways, each time
with a codec, a rate and a level drawn afresh. Stretches are then compared along an alignment that is wrong
by as much as the pictures' can be.
"""

import argparse
import random
import subprocess
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from benchmarks.figures import Table, save
from cdva.descriptor import SoundRun
from cdva.encoder.sound import fit_sound
from cdva.matching.results import SharedSegment
from cdva.matching.sound import compare_runs
from cdva.video import read_sound
from cdva.video.spectrogram import Spectrogram

SECONDS = 12
LENGTHS = (2, 4, 8)
TIME_ERROR, SPEED_ERROR = 0.2, 0.03
PAL = 25 / 24
CODECS = (
    "aac -b:a 128k -ar 48000 -ac 2",
    "aac -b:a 48k -ar 44100 -ac 2",
    "aac -b:a 24k -ar 22050 -ac 1",
    "libmp3lame -b:a 64k -ar 44100 -ac 2",
    "libmp3lame -b:a 32k -ar 16000 -ac 1",
    "libopus -b:a 24k -ar 48000 -ac 1",
    "libvorbis -q:a 0 -ar 32000 -ac 2",
    "ac3 -b:a 192k -ar 48000 -ac 2",
    "mp2 -b:a 96k -ar 32000 -ac 2",
    "pcm_mulaw -ar 8000 -ac 1",
)
# Each copy's filter and speed.
COPIES = {
    "re-encoded": ("anull", 1.0),
    "equalised": ("highpass=120,treble=g=-5,bass=g=4", 1.0),
    "PAL, pitch raised": ("aresample=48000,asetrate=50000", PAL),
    "PAL, pitch kept": (f"atempo={PAL}", PAL),
}
# A voice over music at one of these levels, and another voice in its place for a while.
BED_DECIBELS = (-12, -6, 0)
DUB = (4, 7)

Runs = tuple[SoundRun, ...]


def soundtrack(path: Path, inputs: list[Path], graph: str, draw: random.Random) -> Runs:
    """Encode the graph's sound under a picture, and return it as a descriptor would hold it."""
    level, codec = draw.uniform(-20, 3), draw.choice(CODECS)
    if not path.exists():
        command = [part for file in inputs for part in ("-t", str(SECONDS), "-i", str(file))]
        command += ["-f", "lavfi", "-i", "color=s=16x16:r=1:d=1", "-c:v", "rawvideo", "-c:a", *codec.split()]
        command += ["-filter_complex", f"{graph},volume={level}dB", "-map", f"{len(inputs)}:v", str(path)]
        subprocess.run(["ffmpeg", "-nostdin", "-v", "error", "-threads", "1", *command], check=True)
    pieces = [Spectrogram(run.start_ms, run.decibels()) for run in read_sound(path)]
    return sum(fit_sound(pieces, range(0, 1000 * SECONDS + 1, 4000)), ())


def stretch(draw: random.Random, start: float, length: float, speed: float = 1.0) -> SharedSegment:
    middle = (start + length / 2) * speed + draw.uniform(-TIME_ERROR, TIME_ERROR)
    half = length / 2 * speed * (1 + draw.uniform(-SPEED_ERROR, SPEED_ERROR))
    return SharedSegment(start, start + length, middle - half, middle + half, 1.0)


def trials(sounds: Path, work: Path, seed: int) -> Iterator[tuple[str, str, Runs, Runs, SharedSegment]]:
    """Yield the kind of pair, its true answer, the two soundtracks and the stretch to compare."""
    draw = random.Random(seed)
    speech, music = (sorted(sounds.glob(f"{kind}_*")) for kind in ("speech", "music"))

    def make(name: str, inputs: list[Path], graph: str) -> Runs:
        return soundtrack(work / f"{seed} {inputs[0].stem} {name}.mkv", inputs, graph, draw)

    def stretches(runs: Runs, speed: float = 1.0) -> Iterator[SharedSegment]:
        end = min(runs[-1].start_ms / 1000 + len(runs[-1].levels) * 0.08, SECONDS / PAL)
        for length in LENGTHS:
            if length < end:
                yield stretch(draw, draw.uniform(0, end - length), length, speed)

    originals = {file: make("original", [file], "anull") for file in speech + music}
    for file, original in originals.items():
        for kind, (graph, speed) in COPIES.items():
            copy = make(kind, [file], graph)
            yield from ((kind, "same", copy, original, segment) for segment in stretches(copy, speed))
        for other in draw.sample([one for one in (speech if file in speech else music) if one != file], 12):
            kind = f"other {file.stem.partition('_')[0]}"
            yield from ((kind, "different", original, originals[other], one) for one in stretches(original))
    for bed in music:
        voices, quieter = draw.sample(speech, 2), draw.choice(BED_DECIBELS)
        during = f"between(t,{DUB[0]},{DUB[1]})"
        mixes = [
            make(
                f"mix {number}",
                [bed, *voices],
                f"[0]volume={quieter}dB[a];[1]volume=0:enable='{first}'[b];[2]volume=0:enable='{second}'[c];"
                "[a][b][c]amix=3",
            )
            for number, (first, second) in enumerate([("0", "1"), ("0", "1"), (during, f"not({during})")])
        ]
        yield from (("voice over music", "same", mixes[1], mixes[0], one) for one in stretches(mixes[0]))
        yield "dubbed for 3 s over the same music", "different", mixes[2], mixes[0], stretch(draw, 0, 10)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sounds", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--save", action="store_true", help="write the figures to benchmarks/results")
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    answers: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for kind, truth, query, reference, segment in trials(args.sounds, args.work, args.seed):
        answer = compare_runs(query, reference, [segment]).sound
        answers[truth, kind][answer] += 1
        answers[truth, "all"][answer] += 1
    rows = [
        [
            truth,
            kind,
            counts.total(),
            counts["same"],
            counts["different"],
            round(counts["same"] / counts.total(), 4),
        ]
        for (truth, kind), counts in sorted(answers.items(), reverse=True)
    ]
    columns = ["Truth", "Pair", "Stretches", "`same`", "`different`", "Share `same`"]
    print(*(" | ".join(map(str, row)) for row in [columns, *rows]), sep="\n")
    if args.save:
        method = (
            f"Speech and music, each side encoded in one of {len(CODECS)} ways from 24 kbit/s up, at a "
            f"level from -20 to +3 dB. Stretches of {LENGTHS[0]} to {LENGTHS[-1]} s are compared along an "
            f"alignment that is wrong by up to {TIME_ERROR} s and {SPEED_ERROR:.0%} of speed. "
            "In a dub the music is lowered by 0 to 12 dB from its own level, which leaves it up to 16 dB "
            "louder than the voice. The tolerances were set on seeds 0 and 1 of the same recordings."
        )
        command = f"python -m benchmarks.accuracy.measure_sound SOUNDS WORK --seed {args.seed} --save"
        save("sound", "Sound", method, command, [Table(columns, rows)])


if __name__ == "__main__":
    main()
