"""Points on a printed map, as circles whose area is their number."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from geolect.runtime.arrays import Floats
from geolect.views.basemap import map_panels
from geolect.views.extent import Extent
from geolect.views.palette import GREY
from geolect.views.paper import Chart

_PATCHES_ACROSS, _FEWEST_EXACT = 110, 3
# Areas in square points. The largest circle on a map lies between the first two.
_SMALL_CIRCLE, _LARGEST_CIRCLE = 120.0, 900.0
_UNIT_CIRCLE, _LEGIBLE = 14.0, 0.6
_OPACITY = 0.62


def finite_points(table: pl.DataFrame, lat: str, lon: str) -> Floats:
    points = table.select(lat, lon).cast(pl.Float64)
    return points.filter(pl.col(lat).abs() <= 90, pl.col(lon).abs() <= 180).to_numpy()


def _merged(extent: Extent, points: Floats) -> Floats:
    """Merge the extent's points that are too close to tell apart: rows of x, y and their number."""
    xy = pl.DataFrame(extent.to_xy(points[extent.contains(points)]), ["x", "y"], orient="row")
    side = extent.width / _PATCHES_ACROSS
    patch = (pl.col("x") / side).floor(), (pl.col("y") / (side * extent.squeeze)).floor()
    patches = xy.group_by(i=patch[0], j=patch[1], maintain_order=True)
    # A lone point may be someone's home, so it is drawn at the middle of its patch.
    is_few = pl.col("len") < _FEWEST_EXACT
    x, y = (pl.col("i") + 0.5) * side, (pl.col("j") + 0.5) * side * extent.squeeze
    exact = patches.agg(pl.mean("x", "y"), pl.len())
    return exact.select(
        pl.when(is_few).then(x).otherwise("x"), pl.when(is_few).then(y).otherwise("y"), "len"
    ).to_numpy()


def circle_maps(
    extent: Extent, layers: Mapping[str, tuple[Floats, str]], key: str, title: str = ""
) -> Chart:
    """A map for each named set of points, in its colour, on one scale."""
    patches, headings = [], []
    for name, (points, _) in layers.items():
        patches.append(_merged(extent, points))
        outside = len(points) - int(patches[-1][:, 2].sum())
        left_out = f", of which {outside:,} off the map" if outside else ""
        headings.append(f"{name} ({len(points):,}{left_out})")
    columns = 1 if extent.aspect < 0.6 else len(layers)
    description = f"Map of places: {' and '.join(layers).lower()}"
    chart, panels = map_panels(extent, headings, description, columns=columns, title=title)
    most = float(max(each[:, 2].max(initial=1) for each in patches))
    for axes, circles, (_, colour) in zip(panels, patches, layers.values(), strict=True):
        add_circles(axes, circles, most, colour)
    add_circle_key(chart, most, key, GREY if len(layers) > 1 else colour)
    return chart


def add_circles(axes: Axes, circles: Floats, most: float, color: str) -> None:
    """Draw rows of x, y and a number, the largest first so that none is hidden."""
    x, y, numbers = circles[np.argsort(-circles[:, 2], kind="stable")].T
    areas = _circle_area(numbers, most)
    edges = np.where(areas > 20, 0.4, 0)
    axes.scatter(x, y, areas, color=color, alpha=_OPACITY, zorder=3, ec="white", lw=edges)


def add_circle_key(chart: Chart, most: float, title: str, colour: str) -> None:
    least = max(_LEGIBLE / _circle_area(1, most), 1 if most >= 2 else most / 10)
    numbers = round_numbers(least, most)[::-2][:4][::-1]
    look: dict[str, Any] = {"ls": "", "marker": "o", "mew": 0, "c": colour, "alpha": _OPACITY}
    marks = [Line2D([], [], ms=_circle_area(number, most) ** 0.5, **look) for number in numbers]
    labels = [f"{number:,.10g}" for number in numbers]
    chart.legend(
        marks,
        labels,
        title=title,
        loc="outside lower center",
        ncols=len(marks),
        columnspacing=1,
        handletextpad=0.6,
        handleheight=3,
        handlelength=3.2,
        labelspacing=1.2,
    )


def round_numbers(least: float, most: float) -> list[float]:
    """1, 2, 5, 10 and so on between two numbers above 0, more sparsely over a wide range."""
    steps = (1, 2, 5) if most / least < 1000 else (1, 3) if most / least < 100_000 else (1,)
    powers = range(math.floor(math.log10(least)), math.ceil(math.log10(most)) + 1)
    numbers = (step * 10.0**power for power in powers for step in steps)
    return [number for number in numbers if least <= number <= most]


def _circle_area(numbers: Any, most: float) -> Any:
    return numbers / most * np.clip(most * _UNIT_CIRCLE, _SMALL_CIRCLE, _LARGEST_CIRCLE)
