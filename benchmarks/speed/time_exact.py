"""Compare the CPU time of making matches exact with that of decoding their queries and matched stretches.

python -m benchmarks.speed.time_exact QUERIES DB
"""

import argparse
import time
from itertools import takewhile
from pathlib import Path

from cdva.library import Library
from cdva.library.exact import make_exact
from cdva.matching import Match
from cdva.video import find_media, open_video


def decode(matches: list[Match]) -> None:
    for query in {match.query_video for match in matches}:
        with open_video(query) as video:
            sum(1 for _ in video.frames(None))
    for match in matches:
        start = min(segment.reference_start for segment in match.segments)
        end = max(segment.reference_end for segment in match.segments)
        with open_video(match.reference_video) as video:
            sum(1 for _ in takewhile(lambda frame, end=end: frame.time <= end, video.frames_from(start)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("queries", type=Path, help="a folder of videos")
    parser.add_argument("db", type=Path, help="a library whose videos are in reach")
    arguments = parser.parse_args()
    found = Library(arguments.db).search_many(sorted(find_media(arguments.queries)))
    matches = [match for results in found for match in results]
    for name, job in ("Decoding", decode), ("Exact", make_exact):
        began = time.process_time()
        job(matches)
        print(f"{name}: {time.process_time() - began:.1f} CPU seconds for {len(matches)} matches")


if __name__ == "__main__":
    main()
