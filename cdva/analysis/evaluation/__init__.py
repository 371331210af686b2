"""Scores on public benchmarks, as their official scripts give them.

benchmark = open_benchmark("fivr", Path("fivr"))
report = benchmark.score(read_results(benchmark, Path("results.json")))
report.measures["mAP"]["DSVR"]
"""

from cdva.analysis.evaluation.benchmark import Benchmark
from cdva.analysis.evaluation.loading import BENCHMARKS, open_benchmark, read_results
from cdva.analysis.evaluation.records import CopiedSpan, Report, Results

__all__ = ["BENCHMARKS", "Benchmark", "CopiedSpan", "Report", "Results", "open_benchmark", "read_results"]
