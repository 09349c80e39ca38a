"""Where the errors are: maps of true and predicted places, and of error by area."""

import numpy as np
import polars as pl
from matplotlib.colors import LogNorm
from matplotlib.ticker import FuncFormatter

from geolect.geo.clusters import centroids, cluster, distinct_points, nearest
from geolect.geo.sphere import to_vectors
from geolect.views.basemap import add_key, map_panels
from geolect.views.circles import (
    add_circle_key,
    add_circles,
    finite_points,
    gather,
    round_numbers,
    shown_of,
)
from geolect.views.extent import Extent
from geolect.views.names import place_names
from geolect.views.palette import BLUE, RED, km_text
from geolect.views.paper import Chart, styled

_MOST_AREAS = 60
_SAMPLE = 20_000


@styled
def truth_map(outcomes: pl.DataFrame) -> Chart:
    """True places beside predicted ones, as circles whose area is their number."""
    truth = finite_points(outcomes, "lat", "lon")
    predicted = finite_points(outcomes, "pred_lat", "pred_lon")
    extent = Extent.fitting(_sample(truth))
    columns = 1 if extent.aspect < 0.6 else 2
    chart, panels = map_panels(extent, 2, "Maps of true and of predicted places", columns=columns)
    patches = gather(extent, truth), gather(extent, predicted)
    most = float(max(each[:, 2].max(initial=1) for each in patches))
    for axes, circles, points, name, colour in zip(
        panels, patches, (truth, predicted), ("True", "Predicted"), (BLUE, RED), strict=True
    ):
        axes.set_title(f"{name} ({shown_of(circles, points)})")
        add_circles(axes, circles, most, color=colour)
    add_circle_key(chart, most, "Number at a place", "grey")
    return chart


def error_by_area(outcomes: pl.DataFrame) -> pl.DataFrame:
    """Up to 60 clusters of true places, the fullest first: `lat`, `lon`, `n`, `median_km`,
    `mean_km`, and the `town`, `region` and `country` at their middle."""
    truth = outcomes.select("lat", "lon").to_numpy()
    distinct, which = distinct_points(_sample(truth))
    vectors, weights = to_vectors(distinct), np.bincount(which).astype(np.float64)
    groups = cluster(vectors, weights, int(np.clip(len(truth) // 40, 1, _MOST_AREAS)))
    centres = centroids(vectors, weights, groups, int(groups.max()) + 1)
    # A town's own point, rather than the cluster's mean, which may lie in the sea.
    points = distinct[nearest(vectors, centres)[1][:, 0]]
    names = place_names(points, Extent.fitting(_sample(truth)).spot_km)
    # Clusters that a reader could not tell apart by name become one, at the heaviest's point.
    areas = names.with_columns(
        lat=points[:, 0], lon=points[:, 1], weight=np.bincount(groups, weights)
    )
    heaviest = pl.col("index").sort_by("weight").last().over(names.columns)
    merged = areas.with_row_index().select(heaviest).to_series()
    errors = outcomes.select("error_km", area=merged[nearest(centres, to_vectors(truth))[1][:, 0]])
    table = errors.group_by("area").agg(
        n=pl.len(), median_km=pl.median("error_km"), mean_km=pl.mean("error_km")
    )
    table = table.sort("n", "area", descending=True)
    return areas[table["area"]].drop("weight").hstack(table.drop("area"))


@styled
def error_map(areas: pl.DataFrame) -> Chart:
    """The table of `error_by_area`: a circle's area is its number, its colour the median error."""
    points, numbers = areas.select("lat", "lon").to_numpy(), areas["n"].to_numpy()
    extent = Extent.fitting(points, numbers.astype(np.float64))
    width = 7 if extent.aspect < 0.65 else 5
    chart, (axes,) = map_panels(extent, 1, "Map of median error by area", columns=1, width=width)
    km = np.maximum(areas["median_km"].to_numpy(), 0.01)
    low, high = np.quantile(km, [0.04, 0.96]) * (1 / 1.3, 1.3)
    norm = LogNorm(low, high)
    order = np.argsort(-numbers.astype(np.int64), kind="stable")
    rows = np.column_stack([extent.place(points), numbers])[order]
    circles = add_circles(axes, rows, numbers.max(), c=km[order], norm=norm, cmap="viridis_r")
    circles.set(
        alpha=0.85,
        sizes=np.maximum(rows[:, 2] * min(600 / numbers.max(), 7000 / numbers.sum()), 16),
        linewidths=0.4,
    )
    ticks = round_numbers(low, high) or [float(np.median(km))]
    label = "Median error. A circle's area is the number of true places."
    in_km = FuncFormatter(lambda km, _: km_text(km))
    add_key(chart, circles, label, ticks=ticks[:: 1 + len(ticks) // 5], format=in_km, extend="both")
    return chart


def _sample(points: np.ndarray) -> np.ndarray:
    return points[:: 1 + len(points) // _SAMPLE]
