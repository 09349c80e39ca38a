"""Points on a printed map, as circles whose area is their number."""

import math
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from geolect.runtime.arrays import Floats
from geolect.views.extent import Extent
from geolect.views.paper import Chart

_PATCHES_ACROSS = 110
# In square points: the area of the largest circle, the most for one post, and the least in a key.
_LARGEST_CIRCLE, _LARGEST_UNIT, _LEGIBLE = 900.0, 14.0, 0.6


def finite_points(table: pl.DataFrame, lat: str, lon: str) -> Floats:
    points = table.select(lat, lon).cast(pl.Float64)
    return points.filter(pl.col(lat).abs() <= 90, pl.col(lon).abs() <= 180).to_numpy()


def gather(extent: Extent, points: Floats) -> Floats:
    """Merge the extent's points that are too close to tell apart: rows of x, y and their number."""
    x, y = extent.place(points[extent.contains(points)]).T
    side = extent.width / _PATCHES_ACROSS
    patch = (pl.col("x") / side).floor(), (pl.col("y") / (side * extent.squeeze)).floor()
    patches = pl.DataFrame({"x": x, "y": y}).group_by(i=patch[0], j=patch[1], maintain_order=True)
    return patches.agg(pl.mean("x", "y"), pl.len()).select("x", "y", "len").to_numpy()


def shown_of(patches: Floats, points: Floats) -> str:
    """How many points there are, and how many of them the map leaves out."""
    outside = len(points) - int(patches[:, 2].sum())
    return f"{len(points):,}" + (f", of which {outside:,} off the map" if outside else "")


def add_circles(axes: Axes, circles: Floats, most: float, **paint: Any) -> Any:
    """Draw rows of x, y and a number, the largest first so that none is hidden."""
    x, y, numbers = circles[np.argsort(-circles[:, 2], kind="stable")].T
    edges: dict[str, Any] = {
        "edgecolors": "white",
        "linewidths": np.where(numbers > most / 40, 0.4, 0),
    }
    return axes.scatter(x, y, _circle_area(numbers, most), alpha=0.62, zorder=3, **edges, **paint)


def add_circle_key(chart: Chart, most: float, title: str, colour: str) -> None:
    least = max(_LEGIBLE / _circle_area(1, most), min(1, most / 10))
    numbers = round_numbers(least, most)[::-2][:4][::-1]
    marks = [
        Line2D(
            [], [], ls="", marker="o", ms=_circle_area(n, most) ** 0.5, mew=0, c=colour, alpha=0.62
        )
        for n in numbers
    ]
    labels = [f"{number:,.10g}" for number in numbers]
    chart.legend(
        marks,
        labels,
        title=title,
        loc="outside lower center",
        ncols=4,
        handleheight=3,
        handlelength=3.2,
        labelspacing=0.6,
    )


def round_numbers(least: float, most: float) -> list[float]:
    """1, 2, 5, 10 and so on between two numbers above 0, more sparsely over a wide range."""
    steps = (1, 2, 5) if most / least < 1000 else (1, 3) if most / least < 100_000 else (1,)
    powers = range(math.floor(math.log10(least)), math.ceil(math.log10(most)) + 1)
    numbers = (step * 10.0**power for power in powers for step in steps)
    return [number for number in numbers if least <= number <= most]


def _circle_area(numbers: Any, most: float) -> Any:
    return numbers * min(_LARGEST_CIRCLE / most, _LARGEST_UNIT)
