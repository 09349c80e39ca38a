"""Maps for a paper: predictions, and where terms are used."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from geolect.geo.columns import as_polars
from geolect.geo.regions import Regions
from geolect.insight.nearby import needing_probabilities
from geolect.methods.base import Geolocator
from geolect.runtime.arrays import Floats
from geolect.runtime.errors import GeolectError
from geolect.runtime.feedback import log
from geolect.views.basemap import MAX_PANELS, add_shapes, map_panels
from geolect.views.circles import circle_maps, finite_points
from geolect.views.extent import Box, Extent
from geolect.views.palette import BLUE, HEAT, INK, RED
from geolect.views.paper import Chart, caption, styled
from geolect.views.shapes import add_outlines
from geolect.views.surface import LEVELS, bands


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
        x, y = extent.to_xy(model.footprint_.sample).T
        axes.scatter(x, y, s=0.8, color=INK, alpha=0.22, linewidths=0, zorder=1, rasterized=True)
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
    predictions: Any,
    *,
    regions: Regions | None = None,
    bounds: Box = None,
    title: str = "",
) -> Chart:
    """The table that `locate` or `fill` gives, as circles whose area is the number there."""
    table = as_polars(predictions)
    if not {"pred_lat", "pred_lon"} <= set(table.columns):
        raise GeolectError("the table has no pred_lat and pred_lon: give what locate or fill gave")
    points = finite_points(table, "pred_lat", "pred_lon")
    if not len(points):
        raise GeolectError("there is no prediction to draw")
    layers = {"Authors" if "posts" in table.columns else "Posts": (points, RED)}
    if "located_by" in table.columns:
        is_given = pl.col("located_by").cast(pl.String).eq_missing("given")
        layers = {
            "Given": (finite_points(table.filter(is_given), "pred_lat", "pred_lon"), BLUE),
            "Inferred": (finite_points(table.remove(is_given), "pred_lat", "pred_lon"), RED),
        }
    key = "Number at a place"
    if len(points) < len(table):
        key += f"\nNot shown: no place ({len(table) - len(points):,})"
    extent = _extent(bounds, points)
    chart = circle_maps(extent, layers, key, title)
    for axes in chart.axes:
        add_outlines(axes, extent, regions)
    return chart


def _extent(bounds: Box, points: Floats) -> Extent:
    return Extent.fitting(points) if bounds is None else Extent.of(bounds)
