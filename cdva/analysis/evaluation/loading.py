"""Opening a benchmark by name, and its results in whichever form they come."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

from cdva.analysis.delimited import read_text
from cdva.analysis.evaluation.benchmark import Benchmark
from cdva.analysis.evaluation.cc_web_video import CcWebVideo
from cdva.analysis.evaluation.fivr import Fivr
from cdva.analysis.evaluation.match_lines import collect, is_match_lines, read_findings
from cdva.analysis.evaluation.mpeg import Mpeg
from cdva.analysis.evaluation.records import Results
from cdva.analysis.evaluation.vcdb import Vcdb
from cdva.analysis.evaluation.vcsl import Vcsl
from cdva.analysis.evaluation.vsc2022 import Vsc2022
from cdva.errors import CdvaError

BENCHMARKS: dict[str, Callable[[Path], Benchmark]] = {
    "fivr": Fivr,
    "cc-web-video": CcWebVideo,
    "vcsl": Vcsl,
    "vcdb": Vcdb,
    "vsc2022": Vsc2022,
    "mpeg": Mpeg,
}


def open_benchmark(name: str, truth: Path, subset: str | None = None) -> Benchmark:
    """Read a benchmark's labels from a file or its folder. `subset` is FIVR's "5k" or "200k"."""
    opener = BENCHMARKS.get(name.lower().replace("_", "-"))
    if opener is None:
        raise CdvaError(f"there is no benchmark {name}; choose from {', '.join(BENCHMARKS)}")
    if not truth.exists():
        raise CdvaError(f"{truth}: there is no such file or folder")
    if subset is None:
        return opener(truth)
    if opener is not Fivr:
        raise CdvaError(f"{name} has no subsets")
    return Fivr(truth, subset)


def read_results(benchmark: Benchmark, path: Path) -> Results:
    """Read results in the benchmark's own form, or as the JSON lines of `cdva-match`."""
    if path.exists() and not path.is_file():
        raise CdvaError(f"{path}: the results must be a file, not a folder or a pipe")
    opening = read_text(path).lstrip()[: 1 << 16]
    if not opening:
        raise CdvaError(f"{path}:1: the file is empty")
    if is_match_lines(opening):
        results = collect(read_findings(path, cache(benchmark.identify)), not benchmark.ranks_copies)
        if results.copies is None and benchmark.needs_copies:
            raise CdvaError(f'{path}:1: no line has "segments", which this benchmark measures')
    else:
        results = benchmark.read_own_form(path)
    # Without this, results for another data set would get a plausible score of 0.
    example = next(results.pairs(), None)
    if example and all(benchmark.videos.isdisjoint(pair) for pair in results.pairs()):
        raise CdvaError(
            f"{path}: the results name no video of this benchmark; they have {example[0]}, "
            f"and the truth has names such as {min(benchmark.videos)}"
        )
    return results
