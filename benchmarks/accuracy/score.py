"""Score matches against a benchmark that make_copies.py built.

    python -m benchmarks.accuracy.score BENCHMARK MATCHES.jsonl

MATCHES holds what `cdva-match --json --top 10 --all` prints. Pairs of a query with another clip
of its source's family are left out, since they may really show the same scene.
"""

import json
import statistics
import sys
from collections import defaultdict
from pathlib import Path

from cdva.analysis.evaluation.ranking import micro_average_precision


def clip_name(path: str | Path) -> str:
    return Path(path).name.split(".")[0]


def jaccard(segments: list[dict], side: str, span: list[float]) -> float:
    def ticks(start: float, end: float) -> set[int]:
        return set(range(round(start * 100), round(end * 100)))

    found = set().union(*(ticks(s[f"{side}_start"], s[f"{side}_end"]) for s in segments))
    return len(found & ticks(*span)) / len(found | ticks(*span))


def score(benchmark: Path, matches: list[dict]) -> dict:
    truth = json.loads((benchmark / "truth.json").read_text())
    family, queries = truth["references"], truth["queries"]
    copies = {name: query for name, query in queries.items() if "reference" in query}

    rows = {}
    for row in matches:
        query, reference = clip_name(row["query"]), clip_name(row["reference"])
        source = queries[query].get("reference")
        if source == reference or family[reference] != family.get(source):
            rows[query, reference] = row | {"true": source == reference}

    found = {query: row for (query, _), row in rows.items() if row["true"] and row["match"]}
    by_edit = defaultdict(list)
    for name, query in copies.items():
        by_edit[query["edit"]].append(name in found)

    def mean_jaccard(side: str) -> float:
        return statistics.fmean(
            [jaccard(row["segments"], side, copies[name][f"{side}_span"]) for name, row in found.items()]
            or [0]
        )

    scores = ((pair, row["score"]) for pair, row in rows.items())
    relevant = {(name, query["reference"]) for name, query in copies.items()}
    return {
        "micro_ap": round(micro_average_precision(scores, relevant), 3),
        "recall": round(len(found) / len(copies), 3),
        "false_matches": sum(row["match"] and not row["true"] for row in rows.values()),
        "pairs": len(queries) * len(family),
        "query_jaccard": round(mean_jaccard("query"), 3),
        "reference_jaccard": round(mean_jaccard("reference"), 3),
        "recall_by_edit": {edit: round(statistics.fmean(hits), 2) for edit, hits in sorted(by_edit.items())},
    }


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    lines = Path(sys.argv[2]).read_text().splitlines()
    print(json.dumps(score(Path(sys.argv[1]), [json.loads(line) for line in lines])))
