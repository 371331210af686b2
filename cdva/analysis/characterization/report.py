"""A study as one HTML page that needs no other file."""

import base64
from collections.abc import Sequence
from html import escape
from pathlib import Path

import numpy as np

from cdva.analysis.characterization import plots, tables
from cdva.analysis.characterization.contact_sheet import Example, contact_sheets
from cdva.analysis.characterization.features import POOLINGS
from cdva.analysis.characterization.goodness import Category
from cdva.analysis.characterization.study import Study
from cdva.files import FileKind, write_output

REPORT_FILE = "report.html"
_OPENING = (
    '<!doctype html><html lang="en"><head><meta charset="utf-8"><link rel="icon" href="data:,">\n'
    '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
    "<title>Feature characterization</title>"
)
FILE_KINDS = tables.FILE_KINDS | {
    REPORT_FILE: FileKind("a characterization's report", (), (_OPENING.encode(),))
}
PAPER_SHARES = {"NC": 0.137, "W": 0.082, "NS": 0.65, "PS": 0.096, "FS": 0.035}
SERIES_SHOWN = 4
_TERMS = {
    "Index": "One instant of a reference, which has a frame in each copy.",
    "Goodness, z": "A frame's lowest similarity with the same frame in another copy, less its highest with "
    "an unrelated frame. From 0 up, some threshold tells its copies from all unrelated frames.",
    "Sigma, &sigma;": "The standard deviation of an index's z over the copies.",
    "Tau, &tau;": "The share of an index's copies whose z is 0 or more. At 0, none is separable.",
    "Alpha, &alpha;": "The sigma above which an index is not consistent: the elbow of Figure 4a, unless set.",
    "Beta, &beta;": "The mean z of a reference's indices that are consistent and separable in no copy. "
    "Those whose best z is below it are its worst.",
}
_MEANINGS = {
    Category.NC: "Goodness differs widely from copy to copy: its standard deviation is above alpha.",
    Category.W: "Not separable, and worse than is usual for its reference: the best goodness is below beta.",
    Category.NS: "In every copy, an unrelated frame is nearer than the farthest other copy.",
    Category.PS: "Goodness is negative in some copies only.",
    Category.FS: "In every copy, no unrelated frame is nearer than any of the other copies.",
}


def write_report(study: Study, folder: Path) -> Path:
    """Write the page, the CSV files and summary.json into `folder`, and return the page's path."""
    style = Path(__file__).with_name("report.css").read_text(encoding="utf-8")
    page = [
        f"{_OPENING}<style>{style}</style></head><body>",
        *_overview(study),
        *_detection(study),
        *_categories(study),
        *_sheets(study),
        "</body></html>\n",
    ]
    tables.write_tables(study, folder)
    with write_output(folder / REPORT_FILE, FILE_KINDS[REPORT_FILE]) as file:
        file.write("\n".join(page).encode(errors="backslashreplace"))
    return folder / REPORT_FILE


def _overview(study: Study) -> list[str]:
    dataset, frames, rates = study.dataset, study.frames, study.rates
    best = max(study.curves, key=lambda feature: study.curves[feature].top_f1)
    counts = study.categorization.counts()
    separable = (counts["PS"] + counts["FS"]) / sum(counts.values())
    notes = "".join(f"<li>Note: {escape(note)}.</li>" for note in study.notes)
    sizes: list[tables.Cells] = [
        [title, f"{rate:g}", frames[f"training_{kind}"], frames[f"testing_{kind}"]]
        for title, kind, rate in (
            ("Copies", "copies", rates.copies),
            ("Negatives", "negatives", rates.negatives),
        )
    ]
    return [
        "<h1>Feature characterization</h1>",
        _paragraph(
            f"The top F1 is {study.curves[best].top_f1:.3f}, by {best.title}. "
            f"By {study.categorized_feature.title}, {separable:.0%} of the references' frames are "
            "consistent and partially or fully separable from unrelated ones."
        ),
        _paragraph(
            f"{dataset.description}: {len(dataset.references)} references and "
            f"{len(dataset.negatives)} unrelated videos (negatives). The method, and the numbers of the "
            "tables and figures, follow Le, Delalandre and Cardot, “Performance characterization of 2D CNN "
            "features for partial video copy detection”."
        ),
        f'<ul class="notes">{notes}</ul>' if notes else "",
        _table("Table 4. Frames", ("", "Per second", "Training", "Testing"), sizes),
    ]


def _detection(study: Study) -> list[str]:
    networks: dict[str, dict[str, float]] = {}
    for feature, curve in study.curves.items():
        if feature.pooling:
            networks.setdefault(feature.source_title, {})[feature.pooling] = curve.top_f1
    poolings = [pooling for pooling in POOLINGS if any(pooling in scores for scores in networks.values())]
    grid: list[tables.Cells] = [
        [title, *(row.get(each, "") for each in poolings)] for title, row in networks.items()
    ]
    f1, tradeoff = plots.detection_plots({feature.name: curve for feature, curve in study.curves.items()})
    header = ("Feature", "Top F1", "Threshold", "Precision", "Recall")
    measured: list[tables.Cells] = [[each.title, *curve.best()] for each, curve in study.curves.items()]
    weighted: list[tables.Cells] = [
        [each.title, *curve.at_paper_ratio().best()] for each, curve in study.curves.items()
    ]
    return [
        "<h2>Which feature finds copies</h2>",
        _paragraph(
            "Each testing frame is matched with its nearest training frame. A copy is found if that frame "
            "has its reference and reaches the threshold; a negative that reaches it is a false alarm."
        ),
        _table("Table 5. Top F1", ("Network", *(POOLINGS[each] for each in poolings)), grid) if grid else "",
        _table("Each feature at its best threshold", header, measured),
        _paragraph(
            "F1 falls as negatives get more common. The paper has 16 negatives to each copied frame, so "
            "compare its figures with these, for which ours are weighted alike and the threshold chosen anew."
        ),
        _table("The same, with 16 negatives to each copied frame", header, weighted),
        _plots(
            {"Figure 1a. F1 over the cosine threshold.": f1, "Figure 1b. Precision over recall.": tradeoff}
        ),
    ]


def _categories(study: Study) -> list[str]:
    result, rate = study.categorization, study.rates.series
    counts, total = result.counts(), len(result.categories)
    rows: list[tables.Cells] = [
        [f"{each} ({name})", counts[name], f"{counts[name] / total:.1%}", f"{PAPER_SHARES[name]:.1%}"]
        for name, each in Category.__members__.items()
    ]
    names = [reference.name for reference in study.dataset.references]
    lengths = np.bincount(result.series.references)
    figures = {
        f"Figure 3{letter}. Goodness over time in {names[number]}.": plots.series_plot(result, number, rate)
        for letter, number in zip("abcd", np.argsort(-lengths, kind="stable")[:SERIES_SHOWN], strict=False)
        if lengths[number]
    }
    figures["Figure 4a. The standard deviation of goodness, and alpha."] = plots.alpha_plot(result)
    inseparable = result.series.references[np.isin(result.categories, (Category.W.name, Category.NS.name))]
    if len(inseparable):
        number = int(np.bincount(inseparable).argmax())
        figures[f"Figure 4b. Beta in {names[number]}."] = plots.beta_plot(result, number, rate)
    return [
        "<h2>Which frames can be found</h2>",
        _paragraph(
            f"Frames are sampled at {rate:g} a second and described by {study.categorized_feature.title}. "
            f"Alpha is {result.alpha:.3f}."
        ),
        "<dl>",
        *(f"<dt>{term}</dt><dd>{escape(meaning)}</dd>" for term, meaning in _TERMS.items()),
        "</dl>",
        _table(
            "Table 7. Categories",
            ("Category", "Indices", "Share here", "Share in the paper"),
            [*rows, ["All", total, "", ""]],
        ),
        _paragraph(
            "The paper's shares are for VGG-16 with MAC, on its own far larger set of television. "
            "More copies and more unrelated frames can only lower goodness, so a small set looks better."
        ),
        _plots(figures),
        "<details><summary>Beta and the categories of each reference</summary>",
        _table("References", tables.REFERENCE_COLUMNS, tables.reference_rows(study)),
        "</details>",
    ]


def _sheets(study: Study) -> list[str]:
    parts = [
        "<h2>Frames of each category</h2>",
        _paragraph("The most marked cases, each in up to three copies."),
    ]
    for category, examples in contact_sheets(study).items():
        figures = "".join(_example(study, example) for example in examples)
        parts += [
            f'<h3 style="border-color: {plots.COLOURS[category.name]}">{category} ({category.name})</h3>',
            _paragraph(_MEANINGS[category] + ("" if examples else " No frame falls in this category.")),
            f'<div class="sheet" id="{category.name}">{figures}</div>',
        ]
    return parts


def _example(study: Study, example: Example) -> str:
    series, index = study.categorization.series, example.index
    reference = study.dataset.references[series.references[index]]
    place = f"{reference.name} at {series.steps[index] / study.rates.series:g} s"
    images = "".join(_image(jpeg, "jpeg", place) for jpeg in example.jpegs)
    caption = f"{escape(place)}<br>z from {series.minimum[index]:.3f} to {series.maximum[index]:.3f}"
    return f'<figure><div class="copies">{images}</div><figcaption>{caption}</figcaption></figure>'


def _paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def _image(content: bytes, kind: str, description: str) -> str:
    address = f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
    return f'<img alt="{escape(description)}" src="{address}">'


def _plots(by_caption: dict[str, bytes]) -> str:
    figures = (
        f"<figure>{_image(svg, 'svg+xml', caption)}<figcaption>{escape(caption)}</figcaption></figure>"
        for caption, svg in by_caption.items()
    )
    return f'<div class="plots">{"".join(figures)}</div>'


def _table(caption: str, header: Sequence[str], rows: Sequence[tables.Cells]) -> str:
    def line(tag: str, cells: Sequence[str | float]) -> str:
        texts = (f"{cell:.3f}" if isinstance(cell, float) else escape(str(cell)) for cell in cells)
        return f"<tr>{''.join(f'<{tag}>{text}</{tag}>' for text in texts)}</tr>"

    body = line("th", header) + "".join(line("td", row) for row in rows)
    return f"<table><caption>{caption}</caption>{body}</table>"
