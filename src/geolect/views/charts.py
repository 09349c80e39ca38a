"""Charts of outcomes: the tables of `geolect.evaluation.outcomes`, one or several by name."""

import textwrap
from collections.abc import Iterable, Mapping
from itertools import cycle
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, MaxNLocator, PercentFormatter

from geolect.core.distribution import RADIUS_LEVEL
from geolect.evaluation.analysis import confusion
from geolect.runtime.arrays import Floats
from geolect.views.palette import BLUE, GREY, INK, RED, SERIES, km_text
from geolect.views.paper import Chart, caption, styled

Outcomes = pl.DataFrame | Mapping[str, pl.DataFrame]

NO_TEXT = "no text"
_SMALLEST_KM = 0.01
_MOST_LABELS = 20
_LABEL_WIDTH = 0.19  # of an axis
_LEGEND_CHARACTERS = 62  # in a line as wide as a chart


@styled
def error_curve(outcomes: Outcomes) -> Chart:
    """The share of predictions that fall within each distance of the truth."""
    chart, axes = _single("Share of predictions within each distance of the truth")
    # A row without an answer is NaN, which sorts last and so is never within reach.
    series = [(np.sort(table["error_km"].to_numpy()), look) for table, look in _series(outcomes)]
    ends = np.array([np.nanquantile(errors, [0.02, 0.998]) for errors, _ in series])
    most = max(ends.max(), 1)
    least = np.clip(ends.min(), most / 3000, most / 100)
    km = np.geomspace(least, most, 300)
    for errors, look in series:
        axes.plot(km, np.searchsorted(errors, km, "right") / len(errors), **look)
    axes.set(xlabel="Distance from the truth", ylabel="Located within that distance")
    axes.set(xscale="log", xlim=(least, most), ylim=(0, 1.01))
    return _labelled(chart, km=axes.xaxis, share=axes.yaxis)


@styled
def calibration(outcomes: Outcomes) -> Chart:
    """How often the truth lies within the stated radius, from narrow radii to wide ones."""
    chart, axes = _single("Share of true places within the stated radius, by that radius")
    axes.axhline(RADIUS_LEVEL, color=GREY, linestyle="--", linewidth=1, label="the aim")
    radii: list[float] = []
    lowest = 0.7
    for table, look in _series(outcomes, "radius_km"):
        table = table.sort("radius_km", maintain_order=True)
        groups = int(np.clip(len(table) // 40, 1, 10))
        tenth = (pl.col("radius_km").rank("min") - 1).cast(pl.Int64) * groups // pl.len()
        summary = pl.median("radius_km"), pl.mean("in_radius"), pl.len()
        tenths = table.group_by(tenth=tenth, maintain_order=True).agg(*summary)
        _, km, share, size = tenths.to_numpy().T
        km = np.maximum(km, _SMALLEST_KM)
        margin = 1.96 * np.sqrt(share * (1 - share) / size)
        axes.errorbar(km, share, margin, marker="o", markersize=3.5, elinewidth=0.7, **look)
        lowest, radii = min(lowest, (share - margin).min() - 0.02), [*radii, *km]
    axes.set(xlabel="Stated radius", ylabel="Truth within the radius")
    axes.set(xscale="log", xlim=_around(radii), ylim=(max(lowest, 0), 1.005))
    return _labelled(chart, km=axes.xaxis, share=axes.yaxis)


@styled
def error_by_share_kept(outcomes: Outcomes) -> Chart:
    """The median and mean error of the predictions with the narrowest radii."""
    chart, axes = _single("Error against the share of predictions kept, surest first")
    drawn: list[float] = []
    for table, look in _series(outcomes, "radius_km"):
        errors = table.sort("radius_km", maintain_order=True)["error_km"].to_numpy()
        kept = np.unique(np.ceil(np.linspace(0.05, 1, 39) * len(errors)).astype(np.int64))
        median, mean = (
            np.maximum([average(errors[:count]) for count in kept], _SMALLEST_KM)
            for average in (np.median, np.mean)
        )
        axes.plot(kept / len(errors), median, **look)
        axes.plot(kept / len(errors), mean, ":", color=look["color"])
        drawn += [*median, *mean]
    axes.set(xlabel="Share kept, narrowest radius first", ylabel="Median error (dotted: mean)")
    axes.set(yscale="log", xlim=(0, 1), ylim=_around(drawn))
    return _labelled(chart, km=axes.yaxis, share=axes.xaxis)


@styled
def confusion_matrix(outcomes: pl.DataFrame) -> Chart:
    """For each true label, the share given each label. Past 20 labels, the rarest are merged."""
    pairs = confusion(outcomes).drop_nulls("pred_label")
    uses = pairs.unpivot(["label", "pred_label"], index="n").group_by("value").agg(pl.sum("n"))
    labels = uses.sort("n", "value", descending=[True, False])["value"].to_list()
    names = [caption(label, 28) for label in labels]
    if len(labels) > _MOST_LABELS + 1:
        names[_MOST_LABELS:] = [f"{len(labels) - _MOST_LABELS:,} others"]
    position = {label: min(at, len(names) - 1) for at, label in enumerate(labels)}
    counts: Floats = np.zeros((len(names), len(names)))
    for label, predicted, count, _ in pairs.iter_rows():
        counts[position[label], position[predicted]] += count
    totals = counts.sum(axis=1)
    true = np.flatnonzero(totals)  # a label that was only predicted has a column and no row
    shares = counts[true] / totals[true, None]

    margin = 1 + 0.065 * max(map(len, names), default=0)
    cell = float(np.clip(2.6 / max(len(names), 1), 0.27, 0.6))
    size = max(margin + 0.5 + cell * len(names), 4.4), margin * 0.75 + cell * max(len(true), 3)
    chart = Chart.sized(*size, "Confusion matrix of true and predicted labels")
    axes = chart.add_subplot(xlabel="Predicted label", ylabel="True label (how many have it)")
    axes.set_title("% of the true label", size=8.5)
    axes.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1, edgecolors="white", linewidth=0.5)
    slanted: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    axes.set_xticks(np.arange(len(names)) + 0.5, names, **slanted)
    axes.set_yticks(np.arange(len(true)) + 0.5, [f"{names[at]} ({totals[at]:,.0f})" for at in true])
    axes.tick_params(length=0, labelcolor=INK)
    axes.invert_yaxis()
    axes.spines[:].set_visible(False)
    for row, column in np.argwhere(shares >= 0.005):
        share = shares[row, column]
        ink = "white" if share > 0.55 else INK
        axes.text(column + 0.5, row + 0.5, f"{100 * share:.0f}", ha="center", va="center", c=ink)
    return chart


@styled
def evidence_gains(kinds: Iterable[str], shares: Iterable[float]) -> Chart:
    """A bar for each kind of evidence: the share that is close with it and those before it."""
    names, totals = [caption(kind, 34) for kind in kinds], np.fromiter(shares, np.float64)
    gains, rows = np.diff(totals, prepend=0), np.arange(len(names))
    chart = Chart.sized(5.5, 0.55 + 0.27 * len(names), "What each kind of evidence added")
    axes = chart.add_subplot(xlim=(0, 1.2), xticks=np.linspace(0, 1, 6))
    axes.barh(rows, totals, 0.65, color="#d3dbe3")
    axes.barh(rows, gains, 0.65, totals - gains, color=np.where(gains < 0, RED, BLUE).tolist())
    for row, (total, gain) in enumerate(zip(totals, gains, strict=True)):
        label = f"{total:.0%} ({100 * gain:+.1f})" if row else f"{total:.0%}"
        axes.text(max(total, total - gain) + 0.01, row, label, va="center", size=7.5)
    axes.set_yticks(rows, names, color=INK)
    axes.invert_yaxis()
    axes.spines["bottom"].set_bounds(0, 1)
    axes.xaxis.set_major_formatter(PercentFormatter(1, 0))
    return chart


def _single(description: str) -> tuple[Chart, Axes]:
    chart = Chart.sized(4.4, 2.9, description)
    axes = chart.add_subplot(axisbelow=True)
    axes.grid()
    return chart, axes


def _series(
    outcomes: Outcomes, column: str = "error_km"
) -> list[tuple[pl.DataFrame, dict[str, Any]]]:
    """The tables that have `column`, each with a look that it keeps from chart to chart."""
    named = outcomes if isinstance(outcomes, Mapping) else {"model": outcomes}
    looks = cycle({"color": colour, "linestyle": line} for line in ("-", "-.") for colour in SERIES)
    baseline = {"color": GREY, "linestyle": "--", "linewidth": 1.2}
    series = [
        (table, {"label": name, **(baseline if name == NO_TEXT else next(looks))})
        for name, table in named.items()
    ]
    return [(table, look) for table, look in series if column in table.columns]


def _around(km: list[float]) -> tuple[float, float]:
    return min(km, default=1) / 1.25, max(km, default=1) * 1.25


def _in_km(axis: Axis) -> None:
    """Label a logarithmic axis with a few round distances, which cannot run into each other."""
    least, most = axis.get_view_interval()
    powers = 10.0 ** np.arange(-4, 6)
    finest_first = [np.outer(powers, steps).ravel() for steps in ((1, 2, 5), (1, 3), (1,))]
    if most < 4 * least:
        evenly = MaxNLocator(3, steps=[1, 2, 5, 10]).tick_values(least, most)
        finest_first.insert(0, np.asarray(evenly))
    for ticks in [*finest_first, powers[::2]]:
        ticks = ticks[(least <= ticks) & (ticks <= most)]
        if (np.diff(np.log(ticks)) > _LABEL_WIDTH * np.log(most / least)).all():
            break
    axis.set_ticks(ticks)
    axis.set_major_formatter(FuncFormatter(lambda km, _: km_text(km)))
    axis.set_ticks([], minor=True)


def _labelled(chart: Chart, *, km: Axis, share: Axis) -> Chart:
    """Give the axes their units, and name the lines under the chart in as many columns as fit."""
    _in_km(km)
    share.set_major_formatter(PercentFormatter(1, 0))
    lines, labels = chart.axes[0].get_legend_handles_labels()
    labels = [textwrap.fill(caption(label, 200), _LEGEND_CHARACTERS - 8) for label in labels]
    columns = max(_LEGEND_CHARACTERS // (max(map(len, labels), default=0) + 8), 1)
    rows = sum(label.count("\n") + 1 for label in labels) / columns
    chart.set_figheight(chart.get_figheight() + 0.16 * np.ceil(rows))
    chart.legend(lines, labels, loc="outside lower center", ncols=columns, fontsize=7.5)
    return chart
