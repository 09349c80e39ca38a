"""Maps for a paper: predictions, counts per area, and where terms are used."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.colors import LinearSegmentedColormap, LogNorm
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from geolect.geo.regions import Regions
from geolect.geo.sphere import Bounds
from geolect.insight.nearby import needing_probabilities
from geolect.methods.base import Geolocator
from geolect.runtime.arrays import Floats
from geolect.runtime.errors import GeolectError
from geolect.runtime.feedback import log
from geolect.views.basemap import add_key, add_shapes, as_path, map_panels
from geolect.views.circles import (
    add_circle_key,
    add_circles,
    finite_points,
    gather,
    round_numbers,
    shown_of,
)
from geolect.views.extent import Extent
from geolect.views.palette import HEAT, INK, RED
from geolect.views.paper import Chart, caption, styled
from geolect.views.surface import LEVELS, bands

Box = str | Sequence[float] | None

MAX_PANELS = 24
HEAT_SCALE = LinearSegmentedColormap.from_list("heat", ("#fff3d4", *HEAT))
_VALUES = {
    "count": "Estimated count",
    "count_low": "Estimated count: low end of the 90% interval",
    "count_high": "Estimated count: high end of the 90% interval",
    "count_no_text": "Count expected without reading the texts",
    "lift": "Estimated count over the count expected without reading the texts",
}


@styled
def term_maps(
    models: Geolocator | Mapping[str, Geolocator], terms: Sequence[str], *, bounds: Box = None
) -> Chart:
    """Where a text of just one term is thought to come from, for each of `terms` side by side.

    Several models, by name, give a row each.
    """
    named = models if isinstance(models, Mapping) else {"": models}
    scored = {name: needing_probabilities(model, "map terms") for name, model in named.items()}
    if not 1 <= len(terms) * len(scored) <= MAX_PANELS:
        raise GeolectError(f"a figure holds 1 to {MAX_PANELS} maps of terms")
    extent = _extent(bounds, next(iter(scored.values())).footprint_.sample)
    columns = min(len(terms), 2 if extent.aspect < 0.6 or len(terms) == 4 else 3)
    description = f"Maps of the terms {', '.join(terms)}"
    titles, surfaces = [], []
    for name, model in scored.items():
        no_text, *rows = model.distribution(["", *terms])
        for term, probabilities in zip(terms, rows, strict=True):
            titles.append(f"“{caption(term, 30)}”" + (f", {caption(name, 24)}" if name else ""))
            if np.allclose(probabilities, no_text, rtol=1e-4, atol=0):
                log.warning("The model knows nothing of %r: its map is that of no text.", term)
                titles[-1] += " (unknown)"
            surfaces.append((model, bands(model.places_, probabilities, extent)))
    chart, panels = map_panels(extent, titles, description, columns=columns)
    for axes, (model, levels) in zip(panels, surfaces, strict=True):
        _add_footprint(axes, extent.place(model.footprint_.sample))
        for rings, colour in zip(levels, HEAT, strict=True):
            add_shapes(axes, rings, facecolor=colour, linewidth=0, alpha=0.85, zorder=2)
    marks = [Patch(color=colour, alpha=0.85, linewidth=0) for colour in HEAT[::-1]]
    dot = Line2D([], [], ls="", marker="o", ms=2, mew=0, c=INK, alpha=0.5)
    labels = [*(f"{level:.0%}" for level in LEVELS[::-1]), "training posts"]
    title = "The smallest area that holds this much of the probability"
    chart.legend([*marks, dot], labels, title=title, loc="outside lower center", ncols=5)
    return chart


@styled
def prediction_map(
    predictions: pl.DataFrame,
    *,
    regions: Regions | None = None,
    bounds: Box = None,
    title: str = "",
) -> Chart:
    """The table that `locate` gives, as circles whose area is the number of predictions there."""
    points = finite_points(predictions, "pred_lat", "pred_lon")
    if not len(points):
        raise GeolectError("there is no prediction to draw")
    extent = _extent(bounds, points)
    chart, (axes,) = map_panels(extent, [title], "Map of predicted places", columns=1)
    _add_regions(axes, extent, regions)
    unit = "Authors" if "posts" in predictions.columns else "Posts"
    patches = gather(extent, points)
    most = float(patches[:, 2].max(initial=1))
    add_circles(axes, patches, most, color=RED)
    add_circle_key(chart, most, f"{unit} ({shown_of(patches, points)})", RED)
    return chart


@styled
def count_map(
    counts: pl.DataFrame,
    *,
    value: str = "count",
    regions: Regions | None = None,
    bounds: Box = None,
    title: str = "",
) -> Chart:
    """The column `value` of a table of counts per area: shaded shapes, or circles where the
    areas have none. `regions` are outlined, and lend their shapes to areas of the same name."""
    numeric = counts.select(pl.selectors.numeric() - pl.selectors.by_name("lat", "lon")).columns
    if value not in numeric:
        raise GeolectError(f"there is no column {value!r} to draw. There are: {', '.join(numeric)}")
    counts = counts.drop_nulls([value, "lat", "lon"])
    values = counts[value].to_numpy().astype(np.float64)
    if not (values > 0).any():
        raise GeolectError(f"no area has a {value} above 0")
    centres = counts.select("lat", "lon").to_numpy()
    shapes = _shapes(counts, regions)
    corners = [
        np.concatenate([*rings, centre[None]])
        for rings, centre in zip(shapes, centres, strict=True)
    ]
    weights = [np.full(len(c), max(v, 0) / len(c)) for c, v in zip(corners, values, strict=True)]
    extent = _extent(bounds, np.concatenate(corners), np.concatenate(weights))
    chart, (axes,) = map_panels(
        extent, [title], f"Map of {value} per area", columns=1, shaded=all(shapes)
    )
    _add_regions(axes, extent, regions)
    label = _VALUES.get(value, value)
    if not all(shapes):
        add_circles(axes, np.column_stack([extent.place(centres), values]), values.max(), color=RED)
        add_circle_key(chart, values.max(), label, RED)
        return chart

    paths = [as_path([_placed(extent, ring) for ring in rings]) for rings in shapes]
    least = max(values[values > 0].min(), values.max() / 500)
    if value == "lift":
        reach = float(np.clip(max(values.max(), 1 / least), 2, 8))
        paint: dict[str, Any] = {"norm": LogNorm(1 / reach, reach), "cmap": "RdBu_r"}
    else:
        fading = HEAT_SCALE.with_extremes(under="#fffcf2", bad="#fffcf2")
        paint = {"norm": LogNorm(min(least, values.max() / 2), values.max()), "cmap": fading}
    areas = PathCollection(paths, array=values, edgecolor="white", linewidth=0.3, **paint)
    areas.set(alpha=0.8, zorder=2, transform=axes.transData)
    axes.add_collection(areas, autolim=False)
    ticks = round_numbers(paint["norm"].vmin, paint["norm"].vmax)
    add_key(chart, areas, label, ticks=ticks, format="{x:,.10g}")
    return chart


def _add_footprint(axes: Axes, xy: Floats) -> None:
    axes.scatter(
        xy[:, 0], xy[:, 1], s=0.8, color=INK, alpha=0.22, linewidths=0, zorder=1, rasterized=True
    )


def _extent(bounds: Box, points: Floats, weights: Floats | None = None) -> Extent:
    return Extent.fitting(points, weights) if bounds is None else Extent.of(Bounds.parse(bounds))


def _add_regions(axes: Axes, extent: Extent, regions: Regions | None) -> None:
    rings = [ring for shape in (regions.geometries if regions else ()) for ring in _rings(shape)]
    placed = [_placed(extent, ring) for ring in rings]
    add_shapes(axes, placed, fill=False, color=INK, alpha=0.45, linewidth=0.4, zorder=2.5)


def _shapes(counts: pl.DataFrame, regions: Regions | None) -> list[list[Floats]]:
    """Each area's rings: from its edges, its geometry, or the region of its name."""
    if {"south", "west", "north", "east"} <= set(counts.columns):
        edges = counts.select("south", "west", "north", "east").to_numpy()
        return [[ring] for ring in edges[:, [[0, 1], [0, 3], [2, 3], [2, 1], [0, 1]]]]
    if "geometry" in counts.columns:
        try:
            return [_rings(json.loads(geometry)) for geometry in counts["geometry"]]
        except (ValueError, LookupError, TypeError):
            raise GeolectError("the column `geometry` does not hold GeoJSON shapes") from None
    named = dict(zip(regions.names, regions.geometries, strict=True)) if regions else {}
    names = counts.get_column("area", default=pl.Series([None] * len(counts)))
    return [_rings(named[name]) if name in named else [] for name in names]


def _rings(geometry: dict[str, Any]) -> list[Floats]:
    """A GeoJSON polygon's rings as points, with holes wound against their shells."""
    coordinates = geometry["coordinates"]
    polygons = {"Polygon": [coordinates], "MultiPolygon": coordinates}.get(geometry["type"], [])
    rings = []
    for polygon in polygons:
        for number, corners in enumerate(polygon):
            lon, lat = np.array([corner[:2] for corner in corners], np.float64).T
            if np.abs(lon).max() < 179.999:  # else it was drawn along the edge of the map
                lon = np.unwrap(lon, period=360)
            is_anticlockwise = lon @ np.roll(lat, -1) > lat @ np.roll(lon, -1)
            rings.append(
                np.column_stack([lat, lon])[:: 1 if is_anticlockwise != bool(number) else -1]
            )
    return rings


def _placed(extent: Extent, ring: Floats) -> Floats:
    """A ring moved as a whole, so that the map's far side does not tear it."""
    middle = ring.mean(axis=0)
    moved: Floats = ring[:, ::-1] + (extent.place(middle) - middle[::-1])
    return moved
