"""Where the errors are: maps of true and predicted places, and of error by area."""

import numpy as np
import polars as pl
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm
from matplotlib.ticker import FuncFormatter

from geolect.geo.clusters import centroids, cluster, distinct_points, nearest
from geolect.geo.sphere import to_vectors
from geolect.views.basemap import add_key, map_panels
from geolect.views.circles import circle_maps, finite_points, round_numbers
from geolect.views.extent import Extent
from geolect.views.palette import BLUE, INK, RED, km_text
from geolect.views.paper import MAP_LABELS, Chart, styled

_MOST_AREAS = 60
_SAMPLE = 20_000


@styled
def truth_map(outcomes: pl.DataFrame) -> Chart:
    """True places beside predicted ones, as circles whose area is their number."""
    truth = finite_points(outcomes, "lat", "lon")
    predicted = finite_points(outcomes, "pred_lat", "pred_lon")
    layers = {"True": (truth, BLUE), "Predicted": (predicted, RED)}
    return circle_maps(Extent.fitting(_sample(truth)), layers, "Number at a place")


def error_by_area(outcomes: pl.DataFrame) -> pl.DataFrame:
    """Up to 60 clusters of true places, the fullest first: `n`, `median_km`, `mean_km`, and the
    `lat` and `lon` of their middle."""
    truth = outcomes.select("lat", "lon").to_numpy()
    distinct, which = distinct_points(_sample(truth))
    vectors, weights = to_vectors(distinct), np.bincount(which).astype(np.float64)
    groups = cluster(vectors, weights, int(np.clip(len(truth) // 40, 1, _MOST_AREAS)))
    centres = centroids(vectors, weights, groups, int(groups.max()) + 1)
    # A town's own point, rather than the cluster's mean, which may lie in the sea.
    points = distinct[nearest(vectors, centres)[1][:, 0]]
    errors = outcomes.select("error_km", area=nearest(centres, to_vectors(truth))[1][:, 0])
    table = errors.group_by("area").agg(
        n=pl.len(), median_km=pl.median("error_km"), mean_km=pl.mean("error_km")
    )
    table = table.sort("n", "area", descending=True)
    middles = points[table["area"]]
    return table.drop("area").with_columns(lat=middles[:, 0], lon=middles[:, 1])


@styled
def error_map(areas: pl.DataFrame) -> Chart:
    """The table of `error_by_area`: each row's number, coloured by its median error."""
    points = areas.select("lat", "lon").to_numpy()
    extent = Extent.fitting(points, np.sqrt(areas["n"].to_numpy()))
    width = 7 if extent.aspect < 0.65 else 5.5
    chart, (axes,) = map_panels(extent, [""], "Map of median error by area", columns=1, width=width)
    km = np.maximum(areas["median_km"].to_numpy(), 0.01)
    low, high = np.quantile(km, [0.04, 0.96]) * (1 / 1.3, 1.3)
    colours = ScalarMappable(LogNorm(low, high), "viridis_r")
    # The fullest areas come last, and so lie on top.
    for row in np.flatnonzero(extent.contains(points))[::-1]:
        disc = {"boxstyle": "circle,pad=0.18", "fc": colours.to_rgba(km[row]), "ec": "w", "lw": 0.4}
        axes.annotate(
            f"{row + 1:^3}" if row < 9 else str(row + 1),
            tuple(extent.to_xy(points[row])),
            bbox=disc,
            color=INK if km[row] < np.sqrt(low * high) else "white",
            size=5.5,
            ha="center",
            va="center_baseline",
            zorder=MAP_LABELS + 1,
            in_layout=False,
        )
    ticks = round_numbers(low, high) or [float(np.median(km))]
    in_km = FuncFormatter(lambda km, _: km_text(km))
    ticks = ticks[:: 1 + len(ticks) // 5]
    add_key(chart, colours, "Median error", ticks=ticks, format=in_km, extend="both")
    return chart


def _sample(points: np.ndarray) -> np.ndarray:
    return points[:: 1 + len(points) // _SAMPLE]
