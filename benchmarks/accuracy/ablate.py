"""Run the CDVA paper's ablations (its Tables 2, 3, 5 and 6) on a benchmark that make_copies.py built.

    python -m benchmarks.accuracy.ablate BENCHMARK WORK

Each video is decoded once and goes through the real encoder for every variant, but the variants share their
features. As in the paper, the operating point changes the queries only: references are encoded at 16.
"""

import argparse
import json
import sys
import threading
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from cdva.analysis.evaluation.ranking import average_precision, mean, micro_average_precision, ranked
from cdva.codec import read
from cdva.codec.summary import summarize
from cdva.encoder import Settings, StreamEncoder
from cdva.errors import CdvaError
from cdva.features.deep import COMPONENTS, TnipFeature
from cdva.features.extractor import Extractor, SiftSettings, quantise
from cdva.features.tnip import pool_maps
from cdva.files import atomic_write
from cdva.matching import PreparedVideo, Scoring
from cdva.matching.paper import DEFAULT_SCORING, video_similarity
from cdva.video import open_video

POINTS = (16, 64, 256)
TABLE_5 = ("spatial", "region,spatial", "region,spatial,temporal")

_extracted: dict[tuple, Any] = {}
_extracting = threading.Lock()


def once(kind: object, pixels: np.ndarray, extract: Callable[[], Any]) -> Any:
    key = kind, hash(pixels.tobytes())
    with _extracting:
        if key not in _extracted:
            _extracted[key] = extract()
        return _extracted[key]


class SharingExtractor:
    """Stands in for an extractor, and takes what another variant has already made of the same pixels."""

    def __init__(self, extractor: Extractor) -> None:
        self._extractor, self.digest = extractor, extractor.digest

    def handcrafted(self, rgb: np.ndarray, settings: SiftSettings) -> tuple:
        return once(settings, rgb, lambda: self._extractor.handcrafted(rgb, settings))

    def deep_values(self, rgb: np.ndarray) -> np.ndarray:
        deep = self._extractor.deep
        if not isinstance(deep, TnipFeature):
            return once(deep, rgb, lambda: self._extractor.deep_values(rgb))
        whole = replace(deep, components=COMPONENTS)
        maps = once(whole, rgb, lambda: whole.maps(rgb, self._extractor.device))
        return quantise(pool_maps(maps, deep.components).numpy(), deep.bits)


class Variant(Settings):
    def extractor(self) -> Any:
        return SharingExtractor(super().extractor())

    @property
    def folder(self) -> str:
        model = self.header().model
        parts = model.profile, model.backbone, model.tables, self.sampling, self.components
        return "_".join([*filter(None, parts), str(self.operating_point)])


@dataclass
class Study:
    """`sources` names each copy's reference. Descriptors are kept in `work`, so a stopped run resumes."""

    files: dict[str, Path]
    sources: dict[str, str]
    families: dict[str, str]
    work: Path

    def path(self, name: str, variant: Variant) -> Path:
        variant = variant if name in self.sources else replace(variant, operating_point=16)
        return self.work / variant.folder / f"{name}.cdva"

    def encode(self, name: str, variants: list[Variant]) -> None:
        wanted = [variant for variant in variants if name in self.sources or variant.operating_point == 16]
        missing = [variant for variant in wanted if not self.path(name, variant).exists()]
        if not missing:
            return
        with ExitStack() as stack:
            video = stack.enter_context(open_video(self.files[name], threads=1))
            outputs = [stack.enter_context(atomic_write(self.path(name, variant))) for variant in missing]
            encoders = [
                stack.enter_context(StreamEncoder(*job)) for job in zip(outputs, missing, strict=True)
            ]
            for frame in video.frames(None):
                frame.rgb = cache(frame.rgb)  # type: ignore[method-assign]
                for encoder in encoders:
                    encoder.push(frame)
            for encoder in encoders:
                encoder.finish(video.trailer())
        _extracted.clear()

    def accuracy(self, variant: Variant, scoring: Scoring = DEFAULT_SCORING) -> list[str]:
        """Return mAP and micro-AP. Other clips of a source's family may show its scene, and are left out."""
        videos = {name: PreparedVideo(read(self.path(name, variant))) for name in self.files}
        scores = {
            query: {
                name: video_similarity(videos[query], videos[name], scoring)
                for name, family in self.families.items()
                if name == source or family != self.families[source]
            }
            for query, source in self.sources.items()
        }
        mean_ap = mean(average_precision(ranked(scores[q]), [source]) for q, source in self.sources.items())
        pairs = (((query, name), score) for query, row in scores.items() for name, score in row.items())
        return [f"{mean_ap:.3f}", f"{micro_average_precision(pairs, set(self.sources.items())):.3f}"]

    def sizes(self, variant: Variant) -> list[str]:
        """Return the queries' figures under SIZE_COLUMNS."""
        total: Counter[str] = Counter()
        for query in self.sources:
            summary = summarize(self.path(query, variant))
            total.update({key: summary[key] for key in ("keyframes", "bytes", "duration", "over_ceiling")})
            total.update(video=summary["source"]["size"], track=summary["block_bytes"].get("track", 0))
        return [
            f"{total['keyframes'] / len(self.sources):.1f}",
            f"{total['bytes'] / total['duration']:,.0f}",
            f"{total['video'] / total['bytes']:.1f}",
            f"{total['video'] / (total['bytes'] - total['track']):.1f}",
            str(total["over_ceiling"]),
        ]


ACCURACY_COLUMNS = ["mAP", "micro-AP"]
SIZE_COLUMNS = ["Keyframes", "Bytes/s", "Ratio", "Ratio, no track", "Over ceiling"]


def choose(benchmark: Path, work: Path, per_edit: int | None, longest: float | None) -> Study:
    """Take all copies and references or, with a limit, the first copies of each edit and their references."""
    truth = json.loads((benchmark / "truth.json").read_text())
    files = {
        p.name.split(".")[0]: p for side in ("references", "queries") for p in (benchmark / side).iterdir()
    }

    @cache
    def is_short(name: str) -> bool:
        with open_video(files[name], threads=1) as video:
            return longest is None or (video.expected_duration or 0) <= longest

    sources: dict[str, str] = {}
    taken: Counter[str] = Counter()
    for name, query in sorted(truth["queries"].items()):
        if "reference" in query and taken[query["edit"]] != per_edit and is_short(query["reference"]):
            sources[name] = query["reference"]
            taken[query["edit"]] += 1
    if not sources:
        raise CdvaError(f"{benchmark}: no copy is within these limits")
    limited = per_edit is not None or longest is not None
    families = {
        n: family for n, family in truth["references"].items() if not limited or n in sources.values()
    }
    return Study({name: files[name] for name in [*families, *sources]}, sources, families, work)


def print_table(title: str, columns: list[str], rows: list[list]) -> None:
    lines = [f"| {' | '.join(map(str, row))} |" for row in (columns, ["---"] * len(columns), *rows)]
    print("", title, "", *lines, sep="\n", flush=True)


def run(arguments: argparse.Namespace) -> None:
    study = choose(
        arguments.benchmark, arguments.work, arguments.copies_per_edit, arguments.longest_reference
    )
    shared = {"tables": arguments.tables, "device": arguments.device}
    nip = [
        Variant("nip", point, arguments.nip_backbone, sampling=sampling, **shared)
        for sampling, points in (("histogram", arguments.histogram_at), ("uniform", arguments.uniform_at))
        for point in sorted({16, *points})
    ]
    tnip = [
        [Variant("tnip", 16, backbone, components=components, **shared) for components in TABLE_5]
        for backbone in arguments.tnip_backbones
    ]
    for done, name in enumerate(study.files, 1):
        study.encode(name, nip + [variant for variants in tnip for variant in variants])
        print(f"encoded {done} of {len(study.files)}", file=sys.stderr)

    print(f"{len(study.sources)} copies against {len(study.families)} references")
    model = nip[0].header().model
    print_table(
        f"Table 2: sampling (NIP on {model.backbone}, tables {model.tables})",
        ["Sampling", "Point", *ACCURACY_COLUMNS, *SIZE_COLUMNS],
        [[v.sampling, v.operating_point, *study.accuracy(v), *study.sizes(v)] for v in nip],
    )
    rows = [
        [features, v.operating_point, *study.accuracy(v, Scoring(features))]
        for features in ("scfv", "deep", "fused")
        for v in nip
        if v.sampling == "histogram"
    ]
    rows.append(["fused, re-ranked", 16, *study.accuracy(nip[0], Scoring(rerank=True))])
    print_table("Table 3: features", ["Features", "Point", *ACCURACY_COLUMNS], rows)
    print_table(
        f"Table 5: TNIP's components ({tnip[0][0].backbone})",
        [
            "Components",
            *ACCURACY_COLUMNS,
            *(f"{name}, deep only" for name in ACCURACY_COLUMNS),
            *SIZE_COLUMNS,
        ],
        [
            [v.components, *study.accuracy(v), *study.accuracy(v, Scoring("deep")), *study.sizes(v)]
            for v in tnip[0]
        ],
    )
    if len(tnip) == 1:
        print("\nTable 6: not run, as it needs two or more --tnip-backbones")
        return
    rows = [[v.backbone, v.components, *study.accuracy(v)] for variants in tnip for v in variants[::2]]
    print_table("Table 6: backbones", ["Backbone", "Components", *ACCURACY_COLUMNS], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmark", type=Path)
    parser.add_argument("work", type=Path, help="a folder for the descriptors")
    parser.add_argument("--copies-per-edit", type=int)
    parser.add_argument("--longest-reference", type=float, metavar="SECONDS")
    parser.add_argument("--histogram-at", type=int, nargs="+", choices=POINTS, default=POINTS)
    parser.add_argument("--uniform-at", type=int, nargs="+", choices=POINTS, default=POINTS)
    parser.add_argument("--nip-backbone")
    parser.add_argument("--tnip-backbones", nargs="+", default=["r2plus1d-18", "r3d-18"])
    parser.add_argument("--tables", type=Path)
    parser.add_argument("--device", default="cpu")
    try:
        run(parser.parse_args())
    except (CdvaError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
