"""Score dedup on archives that benchmarks.data.archive built, and time it against encoding them.

    python -m benchmarks.accuracy.measure_dedup ARCHIVE... [--save]

Each archive gets a fresh db/ and a dedup.jsonl. Times are CPU seconds of the two commands, on one worker.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks.data.archive import score
from benchmarks.figures import Table, save

SCORES = "files", "lost", "false_pairs", "copies_grouped", "original_kept", "versions_listed"
METHOD = """Each archive holds real look-alikes, with 52 copies (smaller, rough, in another codec, at a low
rate, upscaled, bloated, muted) and 36 versions (watermarked, briefly captioned, cropped, mirrored, dubbed)
planted among them. `lost` counts the different videos that keeping only the best of each group would lose,
and `false_pairs` the pairs of unrelated videos that are listed. The thresholds were set on the first seed
and on other clips. Dedup's time includes the index and verifying against the sources."""
COMMAND = """for seed in 0 1 2; do
  python -m benchmarks.data.archive build lookalikes footage/test sound A$seed --seed $seed
done
python -m benchmarks.accuracy.measure_dedup A0 A1 A2 --save"""


def run(*arguments: object) -> tuple[str, float]:
    """Return what a command of cdva's prints, and its CPU seconds."""
    command = [str(Path(sys.executable).with_name("cdva")), *map(str, arguments), "--workers", "1"]
    before = os.times()
    printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    after = os.times()
    return (
        printed,
        after.children_user + after.children_system - before.children_user - before.children_system,
    )


def measure(archive: Path) -> list:
    shutil.rmtree(db := archive / "db", ignore_errors=True)
    _, encoding = run("encode", archive / "videos", "-o", db)
    printed, finding = run("dedup", db, "--json")
    (archive / "dedup.jsonl").write_text(printed)
    scores = score(archive, [json.loads(line) for line in printed.splitlines()])
    row = [archive.name, *(scores[name] for name in SCORES), round(encoding, 1), round(finding, 1)]
    print(*row, round(finding / encoding, 2), flush=True)
    return [*row, round(finding / encoding, 2)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("archives", type=Path, nargs="+")
    parser.add_argument("--save", action="store_true", help="write the figures to benchmarks/results")
    args = parser.parse_args()
    rows = [measure(archive) for archive in args.archives]
    if args.save:
        columns = ["Archive", *(f"`{name}`" for name in SCORES), "Encoding, s", "Dedup, s", "Ratio"]
        save("dedup-archive", "Duplicates in an archive", METHOD, COMMAND, [Table(columns, rows)])
