"""Charts of outcomes: the tables of `geolect.evaluation.outcomes`, one or several by name."""

from collections.abc import Mapping
from itertools import cycle
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator, PercentFormatter

from geolect.evaluation.analysis import confusion
from geolect.methods.probabilistic import RADIUS_LEVEL
from geolect.runtime.arrays import Floats
from geolect.views.palette import GREY, INK, SERIES, km_text
from geolect.views.paper import Chart, caption, styled

Outcomes = pl.DataFrame | Mapping[str, pl.DataFrame]

NO_TEXT = "no text"
_SMALLEST_KM = 0.01
_MOST_LABELS = 50


@styled
def error_curve(outcomes: Outcomes) -> Chart:
    """The share of predictions that fall within each distance of the truth."""
    chart, axes = _single("Share of predictions within each distance of the truth")
    series = [(np.sort(table["error_km"].to_numpy()), look) for table, look in _series(outcomes)]
    most = max(max(errors[int(0.998 * len(errors))] for errors, _ in series), 1)
    least = np.clip(min(errors[len(errors) // 50] for errors, _ in series), most / 3000, most / 100)
    km = np.geomspace(least, most, 300)
    for errors, look in series:
        axes.plot(km, np.searchsorted(errors, km, "right") / len(errors), **look)
    axes.set(xlabel="Distance from the truth", ylabel="Located within that distance")
    axes.set(xscale="log", xlim=(least, most), ylim=(0, 1.01))
    _in_km(axes.xaxis, most / least)
    axes.yaxis.set_major_formatter(PercentFormatter(1, 0))
    _add_legend(chart)
    return chart


@styled
def calibration(outcomes: Outcomes) -> Chart:
    """How often the truth lies within the stated radius, from narrow radii to wide ones."""
    chart, axes = _single("Share of true places within the stated radius, by that radius")
    axes.axhline(RADIUS_LEVEL, color=GREY, linestyle="--", linewidth=1, label="stated")
    radii: list[float] = []
    lowest = 0.7
    for table, look in _series(outcomes, "radius_km"):
        table = table.sort("radius_km", maintain_order=True)
        groups = int(np.clip(len(table) // 40, 1, 10))
        tenth = (pl.col("radius_km").rank("min") - 1).cast(pl.Int64) * groups // pl.len()
        summary = pl.median("radius_km"), pl.mean("in_radius"), pl.len()
        tenths = table.group_by(tenth=tenth, maintain_order=True).agg(*summary)
        _, km, share, size = tenths.to_numpy().T
        margin = 1.96 * np.sqrt(share * (1 - share) / size)
        axes.errorbar(km, share, margin, marker="o", markersize=3.5, elinewidth=0.7, **look)
        lowest, radii = min(lowest, (share - margin).min() - 0.02), [*radii, *km]
    axes.set(xlabel="Stated radius", ylabel="Truth within the radius")
    axes.set(xscale="log", ylim=(max(lowest, 0), 1.005))
    _in_km(axes.xaxis, max(radii, default=1) / min(radii, default=1))
    axes.yaxis.set_major_formatter(PercentFormatter(1, 0))
    _add_legend(chart)
    return chart


@styled
def error_by_share_kept(outcomes: Outcomes) -> Chart:
    """The median and mean error of the predictions with the narrowest radii."""
    chart, axes = _single("Error against the share of predictions kept, surest first")
    drawn: list[float] = []
    for table, look in _series(outcomes, "radius_km"):
        errors = table.sort("radius_km", maintain_order=True)["error_km"].to_numpy()
        kept = np.unique(np.ceil(np.linspace(0.05, 1, 39) * len(errors)).astype(np.int64))
        for name, average, line in (("median", np.median, "-"), ("mean", np.mean, ":")):
            km = np.maximum([average(errors[:count]) for count in kept], _SMALLEST_KM)
            label: dict[str, Any] = {"label": f"{look['label']}, {name}", "linestyle": line}
            axes.plot(kept / len(errors), km, **look | label)
            drawn += [km.min(), km.max()]
    axes.set(xlabel="Share kept, narrowest radius first", ylabel="Error", yscale="log", xlim=(0, 1))
    _in_km(axes.yaxis, max(drawn, default=1) / min(drawn, default=1))
    axes.xaxis.set_major_formatter(PercentFormatter(1, 0))
    _add_legend(chart)
    return chart


@styled
def confusion_matrix(outcomes: pl.DataFrame) -> Chart:
    """For each true label, the share given each label. Past 50 labels, the commonest are shown."""
    pairs = confusion(outcomes)
    totals = pairs.group_by("label", maintain_order=True).agg(pl.sum("n")).head(_MOST_LABELS)
    position = {label: at for at, label in enumerate(totals["label"])}
    shares: Floats = np.zeros((len(position), len(position)))
    for label, predicted, _, share in pairs.iter_rows():
        if label in position and predicted in position:
            shares[position[label], position[predicted]] = share

    side = float(np.clip(2.6 + 0.2 * len(position), 3.6, 7))
    chart = Chart.sized(side + 0.8, side, "Confusion matrix of true and predicted labels")
    axes = chart.add_subplot(xlabel="Predicted label", ylabel="True label (how many have it)")
    cells = axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="none")
    names = [caption(label, 24) for label in position]
    text: dict[str, Any] = {"fontsize": 7.5 if len(names) <= 25 else 5.5, "color": INK}
    axes.set_xticks(
        range(len(names)), names, rotation=60, ha="right", rotation_mode="anchor", **text
    )
    counted = [f"{name} ({count:,})" for name, count in zip(names, totals["n"], strict=True)]
    axes.set_yticks(range(len(names)), counted, **text)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    if len(names) <= 16:
        for row, column in np.argwhere(shares >= 0.005):
            share = shares[row, column]
            ink = "white" if share > 0.55 else INK
            axes.text(column, row, f"{share:.0%}", ha="center", va="center", size=6.5, color=ink)
    chart.colorbar(cells, shrink=0.6, format="{x:.0%}", label="Share of the true label")
    return chart


def _single(description: str) -> tuple[Chart, Axes]:
    chart = Chart.sized(4.4, 3.1, description)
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


def _in_km(axis: Any, ratio: float) -> None:
    """Label a logarithmic axis whose largest value is `ratio` times its smallest."""
    axis.set_major_locator(LogLocator(subs=(1,) if ratio > 100 else (1, 2, 5)))
    axis.set_major_formatter(FuncFormatter(lambda km, _: km_text(km)))
    axis.set_minor_locator(NullLocator())


def _add_legend(chart: Chart) -> None:
    chart.legend(loc="outside upper center", ncols=3, fontsize=7.5)
