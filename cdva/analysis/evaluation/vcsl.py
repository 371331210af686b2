"""VCSL: segment-level copy localization in listed pairs of videos."""

from collections import defaultdict
from collections.abc import Set
from pathlib import Path

from cdva.analysis.evaluation.benchmark import Benchmark, Plan
from cdva.analysis.evaluation.forms import file_among, read_boxes, read_pair_list, truth_file, write_boxes
from cdva.analysis.evaluation.localization import copy_overlap
from cdva.analysis.evaluation.ranking import mean
from cdva.analysis.evaluation.records import Pair, Report, Results
from cdva.errors import CdvaError

LABEL_FILES = ("labels.json", "label_file.json", "label_file_uuid_total.json")
PAIR_FILES = ("pairs.csv", "pair_file_test.csv", "pair_file.csv")


class Vcsl(Benchmark):
    """`truth` is the folder, the labels, or a pair list; the other file is found beside it."""

    needs_copies = True

    def __init__(self, truth: Path) -> None:
        names_pairs = truth.suffix.lower() == ".csv"
        labels = truth_file(truth.parent if names_pairs else truth, LABEL_FILES)
        pair_list = truth if names_pairs else file_among(labels.parent, PAIR_FILES)
        self.files = [labels, pair_list] if pair_list else [labels]
        self.has_pair_list = pair_list is not None
        listed = read_pair_list(pair_list) if pair_list else []
        self.copies = read_boxes(labels, {video for pair in listed for video in pair})
        self.pairs = listed if pair_list else list(self.copies)
        if not self.pairs:
            raise CdvaError(f"{pair_list or labels}: the truth has no pairs")
        self.videos = {video for pair in self.pairs for video in pair}

    def _pairs_to_score(self, results: Results) -> list[Pair]:
        return self.pairs if self.has_pair_list else list(dict.fromkeys([*self.pairs, *results.pairs()]))

    def score(self, results: Results, absent: Set[str] = frozenset()) -> Report:
        found = results.copies or {}
        pairs = [pair for pair in self._pairs_to_score(results) if absent.isdisjoint(pair)]
        report = Report({"pairs": len(pairs), **copy_overlap(pairs, self.copies, found)})
        report.measures |= {
            "false_rejection_rate": mean(not found.get(pair) for pair in pairs if self.copies.get(pair)),
            "false_alarm_rate": mean(bool(found.get(pair)) for pair in pairs if not self.copies.get(pair)),
        }
        # A matcher is silent on a pair that is no match; only VCSL's own form lists every pair.
        if results.scores is None:
            unanswered = ["-".join(pair) for pair in pairs if pair not in found]
            report.add_missing("pairs", unanswered, "scored as having no detection")
        report.warn_of("pairs outside the pair list, ignored", sorted(map("-".join, found.keys() - pairs)))
        if not self.has_pair_list:
            report.warnings.append(f"no {PAIR_FILES[0]} is beside the labels, so every pair given is scored")
        return report

    def read_own_form(self, path: Path) -> Results:
        return Results(copies=read_boxes(path, self.videos))

    def _write(self, results: Results, path: Path) -> None:
        write_boxes(path, self._pairs_to_score(results), results.copies or {})

    def plan(self, available: Set[str]) -> Plan:
        references = defaultdict(set)
        for query, reference in self.pairs:
            if query in available and reference in available:
                references[query].add(reference)
        return dict(references)
