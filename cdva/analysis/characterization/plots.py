"""The paper's Figures 1, 3 and 4, as SVG."""

import io

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cdva.analysis.characterization.detection import THRESHOLDS, Curve
from cdva.analysis.characterization.goodness import Categorization, Category

# The Okabe-Ito palette, which stays distinct under colour blindness.
COLOURS = {"NC": "#cc79a7", "W": "#d55e00", "NS": "#e69f00", "PS": "#56b4e9", "FS": "#009e73"}
_MARKERS = {"NC": "X", "W": "v", "NS": "s", "PS": "D", "FS": "o"}
_LINE_STYLES = {"mac": "--", "rmac": ":"}
_MAX_CURVE_POINTS = 1000


def _axes(x_label: str, y_label: str) -> Axes:
    axes = Figure(figsize=(5, 3.7), layout="constrained").subplots()
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    return axes


def _svg(axes: Axes, legend_columns: int = 3) -> bytes:
    figure = axes.get_figure(root=True)
    assert figure is not None
    figure.legend(loc="outside lower center", ncols=legend_columns, frameon=False, fontsize="small")
    buffer = io.BytesIO()
    # A fixed salt and no date, so that the same numbers give the same file.
    with matplotlib.rc_context({"svg.hashsalt": "cdva"}):
        figure.savefig(buffer, format="svg", metadata={"Date": None})
    return buffer.getvalue()


def detection_plots(curves: dict[str, Curve]) -> tuple[bytes, bytes]:
    """Figure 1: F1 over the threshold, and precision over recall. A backbone keeps its colour."""
    f1, tradeoff = _axes("cosine threshold", "F1"), _axes("recall", "precision")
    backbones: dict[str, str] = {}
    for name, curve in curves.items():
        backbone, _, pooling = name.partition("-")
        colour = backbones.setdefault(backbone, f"C{len(backbones)}")
        line_style = _LINE_STYLES.get(pooling, "-")
        f1.plot(THRESHOLDS, curve.f1, color=colour, linestyle=line_style, label=name)
        found = curve.true_positives > 0
        tradeoff.plot(
            curve.recall[found], curve.precision[found], color=colour, linestyle=line_style, label=name
        )
    f1.set(xlim=(0, 1.01), ylim=(0, 1.02))
    tradeoff.set(xlim=(0, 1.01), ylim=(max(0, min(0.9, tradeoff.get_ylim()[0])), 1.01))
    columns = 3 if max(map(len, curves)) < 20 else 1
    return _svg(f1, columns), _svg(tradeoff, columns)


def _mark_categories(axes: Axes, times: np.ndarray, values: np.ndarray, categories: np.ndarray) -> None:
    for name in Category.__members__:
        if (chosen := categories == name).any():
            size = 30 if len(times) < 100 else 8
            axes.scatter(
                times[chosen],
                values[chosen],
                size,
                COLOURS[name],
                marker=_MARKERS[name],
                label=name,
                zorder=3,
            )


def series_plot(result: Categorization, reference: int, rate: float) -> bytes:
    """Figure 3: the goodness of one reference over time."""
    series, own = result.series, result.series.references == reference
    axes, times = _axes("seconds", "goodness"), series.steps[own] / rate
    axes.fill_between(times, series.minimum[own], series.maximum[own], color="0.88", label="z min to z max")
    axes.plot(times, series.mean[own], color="0.35", linewidth=1, label="mean")
    axes.axhline(0, color="black", linewidth=0.8)
    _mark_categories(axes, times, series.mean[own], result.categories[own])
    return _svg(axes, 4)


def alpha_plot(result: Categorization) -> bytes:
    """Figure 4a: the distribution of sigma, and alpha on it."""
    series, axes = result.series, _axes("\N{GREEK SMALL LETTER SIGMA}", "cumulative share of indices")
    order = np.argsort(series.sigma)
    shown = np.unique(np.linspace(0, len(order) - 1, _MAX_CURVE_POINTS).astype(int))
    for label, counted in (
        ("all", np.ones(len(order))),
        ("separable in no copy (τ = 0)", series.tau[order] == 0),
    ):
        axes.step(series.sigma[order][shown], counted.cumsum()[shown] / len(order), where="post", label=label)
    label = f"\N{GREEK SMALL LETTER ALPHA} = {result.alpha:.3f}"
    axes.axvline(result.alpha, color="black", linestyle="--", linewidth=1, label=label)
    axes.set_ylim(0, 1.02)
    return _svg(axes)


def beta_plot(result: Categorization, reference: int, rate: float) -> bytes:
    """Figure 4b: one reference's consistent indices that cannot be separated, and beta among them."""
    series = result.series
    own = (series.references == reference) & np.isin(result.categories, (Category.W.name, Category.NS.name))
    axes, times, beta = (
        _axes("seconds", "z max, with a line to z min"),
        series.steps[own] / rate,
        result.beta[own][0],
    )
    axes.vlines(times, series.minimum[own], series.maximum[own], color="0.75")
    _mark_categories(axes, times, series.maximum[own], result.categories[own])
    axes.axhline(beta, color="black", linestyle="--", linewidth=1, label=f"β = {beta:.3f}")
    return _svg(axes)
