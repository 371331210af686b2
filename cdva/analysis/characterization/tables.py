"""A study's numbers as summary.json and CSV files."""

import json
import math
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from cdva.analysis.characterization.detection import THRESHOLDS
from cdva.analysis.characterization.goodness import Category
from cdva.analysis.characterization.study import Study
from cdva.analysis.delimited import write_rows
from cdva.files import FileKind, write_output

DECIMALS = 6
_BEST_COLUMNS = ("top_f1", "threshold", "precision", "recall")
FEATURE_COLUMNS = ("feature", *_BEST_COLUMNS, *(f"{column}_at_paper_ratio" for column in _BEST_COLUMNS))
REFERENCE_COLUMNS = ("reference", "copies", "indices", "beta", *Category.__members__)
INDEX_COLUMNS = ("reference", "time", "category", "copies", "z_min", "z_mean", "z_max", "sigma", "tau")
CSV_FILES = {
    "features.csv": FEATURE_COLUMNS,
    "curves.csv": ("feature", "threshold", "precision", "recall", "f1"),
    "categories.csv": ("category", "indices", "share"),
    "references.csv": REFERENCE_COLUMNS,
    "indices.csv": INDEX_COLUMNS,
}
SUMMARY_FILE = "summary.json"
# Known by how they start and not by their suffixes, as the user's own references.csv is none of ours.
FILE_KINDS = {
    SUMMARY_FILE: FileKind("a characterization's summary", (), (b'{\n  "indices"',)),
    **{
        name: FileKind("a characterization's table", (), (",".join(columns[:3]).encode(),))
        for name, columns in CSV_FILES.items()
    },
}

Cells = list[str | float]


def summary(study: Study) -> dict[str, Any]:
    result = study.categorization
    betas = result.beta[~np.isnan(result.beta)]
    curves = {feature.name: curve for feature, curve in study.curves.items()}
    return {
        "indices": len(result.categories),
        "categories": result.counts(),
        "top_f1": {name: _cell(curve.top_f1) for name, curve in curves.items()},
        "top_f1_at_paper_ratio": {
            name: _cell(curve.at_paper_ratio().top_f1) for name, curve in curves.items()
        },
        "categorized_feature": study.categorized_feature.name,
        "alpha": _cell(result.alpha),
        "beta_range": [_cell(betas.min()), _cell(betas.max())] if len(betas) else None,
        "references": len(study.dataset.references),
        "negative_videos": len(study.dataset.negatives),
        "frames": study.frames,
        "rates": asdict(study.rates),
        "seed": study.seed,
        "notes": list(study.notes),
    }


def _feature_rows(study: Study) -> list[Cells]:
    return [
        [feature.name, *map(_cell, (*curve.best(), *curve.at_paper_ratio().best()))]
        for feature, curve in study.curves.items()
    ]


def reference_rows(study: Study) -> list[Cells]:
    result = study.categorization
    rows: list[Cells] = []
    for number, reference in enumerate(study.dataset.references):
        own = result.series.references == number
        beta = result.beta[own][0] if own.any() else math.nan
        counts = [int((result.categories[own] == name).sum()) for name in Category.__members__]
        rows.append([reference.name, len(reference.clips), sum(counts), _cell(beta), *counts])
    return sorted(rows, key=lambda row: str(row[0]))


def _index_rows(study: Study) -> list[Cells]:
    series = study.categorization.series
    statistics = np.column_stack([series.minimum, series.mean, series.maximum, series.sigma, series.tau])
    return [
        [
            study.dataset.references[series.references[index]].name,
            _cell(series.steps[index] / study.rates.series),
            str(category),
            int(series.counts[index]),
            *map(_cell, statistics[index]),
        ]
        for index, category in enumerate(study.categorization.categories)
    ]


def _curve_rows(study: Study) -> list[Cells]:
    return [
        [feature.name, *map(_cell, point)]
        for feature, curve in study.curves.items()
        for point in zip(THRESHOLDS, curve.precision, curve.recall, curve.f1, strict=True)
    ]


def _cell(value: float) -> float | str:
    return "" if math.isnan(value) else round(float(value), DECIMALS)


def write_tables(study: Study, folder: Path) -> None:
    record = summary(study)
    shares = [[name, count, _cell(count / record["indices"])] for name, count in record["categories"].items()]
    contents = _feature_rows(study), _curve_rows(study), shares, reference_rows(study), _index_rows(study)
    for (name, columns), rows in zip(CSV_FILES.items(), contents, strict=True):
        write_rows(folder / name, columns, rows, FILE_KINDS[name])
    with write_output(folder / SUMMARY_FILE, FILE_KINDS[SUMMARY_FILE]) as file:
        file.write(json.dumps(record, indent=2, allow_nan=False).encode() + b"\n")
