"""Time every feature by command and by API, beside the work that it cannot avoid. Needs ffmpeg.

    python -m benchmarks.speed.time_features CLIPS BENCHMARK EVALUATION LIBRARY [--features NAME ...]

CLIPS is what make_timing_clips.sh wrote, and BENCHMARK what make_copies.py wrote. EVALUATION holds fivr/ and
vcsl/ with labels and results. LIBRARY is a large folder of descriptors, whose index is rebuilt. A NAME may
also be `main` or `research`, and only such a whole group is written to benchmarks/results.
"""

import argparse
import os
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path

from benchmarks.figures import Table, save
from benchmarks.speed import main_cases, research_cases
from benchmarks.speed.cases import Case, Inputs
from benchmarks.speed.timing import rounded, seconds_of, timed

Feature = Callable[[Inputs], Iterator[Case]]

GROUPS = {"main": main_cases.FEATURES, "research": research_cases.FEATURES}
COLUMNS = ["Feature", "Input", "Command, s", "API, s", "Unavoidable, s", "Which is"]
METHOD = (
    "Each is one run, on the copy benchmark, the timing clips and a [synthetic library](#library-synthetic). "
    "The API is warm, while a command pays for its imports. "
)
DETAILS = {
    "main": "For HTTP, the command is a request to a running server.",
    "research": "`tnip` runs `r3d-18-inflated`.",
}


def measure(feature: Feature, inputs: Inputs, cases: int | None) -> Iterator[list]:
    for number, case in enumerate(islice(feature(inputs), cases)):
        for warm_up in filter(None, (case.command, case.api) if number == 0 else ()):
            case.reset()
            warm_up()
        times, result = [], None
        for way in case.command, case.api:
            case.reset()
            seconds, result = timed(way) if way else (None, result)
            times.append(seconds)
        times.append(seconds_of(partial(case.floor, result)))
        name = feature.__name__.replace("_", " ")
        row = [name, case.input, *(seconds and rounded(seconds) for seconds in times), feature.__doc__]
        print(*row, sep=" | ", flush=True)
        yield row


def main() -> None:
    features = {feature.__name__: (feature,) for group in GROUPS.values() for feature in group} | GROUPS
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in "clips", "benchmark", "evaluation", "library":
        parser.add_argument(name, type=Path)
    parser.add_argument("--features", nargs="+", choices=features, default=list(GROUPS))
    parser.add_argument("--small", action="store_true", help="only each feature's small case; write nothing")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        os.environ["CDVA_CACHE"] = os.path.join(work, "cache")
        inputs = Inputs(options.clips, options.benchmark, options.evaluation, options.library, Path(work))
        for name in options.features:
            rows = [
                row for each in features[name] for row in measure(each, inputs, 1 if options.small else None)
            ]
            if name in GROUPS and not options.small:
                command = (
                    f"python -m benchmarks.speed.time_features CLIPS B EVALUATION h100 --features {name}"
                )
                table = Table(COLUMNS, rows)
                save(
                    f"speed-{name}-features", f"The {name} features", METHOD + DETAILS[name], command, [table]
                )


if __name__ == "__main__":
    main()
