"""Run Meta's vPDQ (`pip install vpdq`) on a benchmark and print matches for score.py.

    python -m benchmarks.accuracy.run_vpdq BENCHMARK > matches.jsonl

vPDQ gets its documented thresholds for the decision, one matching frame being enough, and the
smallest frame distance for the ranking, which serves it better than its own match percentage.
"""

import json
import sys
from pathlib import Path

import numpy as np
import vpdq

SECONDS_PER_HASH = 1.0
MIN_QUALITY = 50
MAX_DISTANCE = 31


def hash_video(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """Return each usable frame's hash as 256 signs, and its time."""
    frames = [
        f for f in vpdq.computeHash(path, seconds_per_hash=SECONDS_PER_HASH) if f.quality >= MIN_QUALITY
    ]
    hashes = np.frombuffer(b"".join(bytes.fromhex(f.hex) for f in frames), np.uint8)
    return np.unpackbits(hashes).reshape(-1, 256) * 2.0 - 1, np.array([f.timestamp for f in frames])


def main(benchmark: Path) -> None:
    references = {path: hash_video(path) for path in sorted((benchmark / "references").iterdir())}
    for query in sorted((benchmark / "queries").iterdir()):
        query_signs, query_times = hash_video(query)
        for reference, (signs, times) in references.items():
            distances = (256 - query_signs @ signs.T) / 2
            if not distances.size:
                continue
            segments = [
                {
                    "query_start": query_times[i],
                    "query_end": query_times[i] + SECONDS_PER_HASH,
                    "reference_start": times[j],
                    "reference_end": times[j] + SECONDS_PER_HASH,
                }
                for i, j in enumerate(distances.argmin(axis=1))
                if distances[i, j] <= MAX_DISTANCE
            ]
            row = {"query": query.name, "reference": reference.name, "score": -distances.min()}
            print(json.dumps(row | {"match": bool(segments), "segments": segments}))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
