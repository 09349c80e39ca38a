"""What every printed map has under and over its data: outlines, town names and a scale bar."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator

from geolect.geo.outlines import outlines
from geolect.runtime.arrays import Floats
from geolect.views.extent import Extent
from geolect.views.palette import CREDIT, GREY, INK, LAYERS, SEA, km_text
from geolect.views.paper import MAP_LABELS, Chart, caption

MAX_PANELS = 24
_NAME_POINTS = 6


def map_panels(
    extent: Extent,
    titles: Sequence[str],
    description: str,
    *,
    columns: int,
    width: float = 7.0,
    shaded: bool = False,
    title: str = "",
) -> tuple[Chart, list[Axes]]:
    """A chart `width` inches wide, with a map of `extent` under each title, ready for data.

    `shaded` says that the data will cover the ground, so its lines are drawn over it too.
    """
    rows, inches = -(-len(titles) // columns), width / columns - 0.1
    points = float(np.clip(5 * inches, 7, 9.5))
    letters = int(inches * 72 / (0.58 * points))
    titles = [textwrap.fill(caption(each, 2 * letters - 8), letters) for each in titles]
    above = 0.1 + 0.18 * max(len(each.splitlines()) for each in titles)
    height = rows * (inches * extent.aspect + above) + (1.1 if title else 0.85)
    chart = Chart.sized(width, height, description)
    if title:
        chart.suptitle(caption(title, 90), x=0.01, ha="left")
    chart.set_layout_engine("constrained", rect=(0, 0.1 / height, 1, 1 - 0.1 / height))
    layers = outlines(extent, int(inches * 170))
    names = [] if extent.is_world else _names(extent, inches)
    # A district's name lies across it. A city is a dot, under a name that hides none of its data.
    lift = 0 if extent.is_city else 5.5 / 72 / inches * extent.width * extent.squeeze
    panels = [chart.add_subplot(rows, columns, number + 1) for number in range(len(titles))]
    for axes, heading in zip(panels, titles, strict=True):
        axes.set(xlim=(extent.west, extent.east), ylim=(extent.south, extent.north), facecolor=SEA)
        axes.set(xticks=[], yticks=[], aspect=1 / extent.squeeze, gid="map")
        axes.spines[:].set(visible=True, linewidth=0.5)
        axes.set_title(heading, size=points, zorder=MAP_LABELS)
        for layer, shapes in layers.items():
            colour, weight = LAYERS[layer]
            paint = {"fill": not weight, "linewidth": weight or 0.3, "joinstyle": "round"}
            xy = [shape[:, ::-1] for shape in shapes]
            add_shapes(
                axes, xy, color=colour, zorder=0 if layer == "land" else 1, gid=layer, **paint
            )
            if shaded and layer == "rivers":
                add_shapes(axes, xy, color=colour, zorder=2.5, **paint)
            if shaded and layer in ("land", "countries"):
                add_shapes(axes, xy, fill=False, color=INK, alpha=0.4, linewidth=0.25, zorder=2.5)
        for name, x, y in names:
            _write(axes, x, y + lift, name, fontsize=_NAME_POINTS, color="#434c56", va="center")
        if lift and names:
            _, xs, ys = zip(*names, strict=True)
            axes.plot(xs, ys, "s", markersize=1.3, mew=0, color="#434c56", zorder=MAP_LABELS)
        if axes is panels[0]:
            _add_scale_bar(axes, extent, inches)
    chart.text(0.995, 0.02 / height, CREDIT, fontsize=4.5, color=GREY, ha="right", va="bottom")
    return chart, panels


def add_shapes(axes: Axes, shapes: Sequence[Floats], **paint: Any) -> None:
    """Draw rings or lines of x and y as one object."""
    if len(shapes):
        axes.add_artist(PathPatch(as_path(shapes), **paint)).set_in_layout(False)


def land_of(axes: Axes) -> Path:
    """The outline of the land on a map."""
    land = (patch.get_path() for patch in axes.patches if patch.get_gid() == "land")
    return next(land, Path(np.zeros((1, 2))))


def as_path(shapes: Sequence[Floats]) -> Path:
    codes = np.full(sum(map(len, shapes)), Path.LINETO)
    codes[np.cumsum([0, *map(len, shapes[:-1])])] = Path.MOVETO
    return Path(np.concatenate(shapes), codes)


def add_key(chart: Chart, colours: Any, label: str, **options: Any) -> Any:
    """A colour bar under all the maps."""
    key = chart.colorbar(
        colours, ax=chart.axes, location="bottom", shrink=0.45, aspect=36, pad=0.02, **options
    )
    key.set_label(label, fontsize=7.5)
    key.ax.tick_params(labelsize=6.5, length=2, labelcolor=INK)
    key.ax.minorticks_off()
    return key


def _names(extent: Extent, inches: float) -> list[tuple[str, float, float]]:
    """The largest towns whose names fit the map without crowding each other."""
    width, height = inches * 72, inches * 72 * extent.aspect
    taken = [(45.0, 10.0, 45.0)]  # the scale bar: x, y and half its width, in points
    chosen = []
    for name, x, y in extent.towns(int(width / 22)).select("name", "x", "y").iter_rows():
        across = (x - extent.west) / extent.width * width
        up = (y - extent.south) / (extent.north - extent.south) * height
        half = len(name) * _NAME_POINTS * 0.27
        fits = half + 2 < across < width - half - 2 and 6 < up < height - 12
        if fits and all(abs(across - a) > half + h + 12 or abs(up - u) > 22 for a, u, h in taken):
            taken.append((across, up, half))
            chosen.append((name, x, y))
    return chosen[: int(4 + width * height / 5500)]


def _add_scale_bar(axes: Axes, extent: Extent, inches: float) -> None:
    rounder = MaxNLocator(nbins=1, steps=[1, 2, 5, 10], min_n_ticks=1)
    km = float(rounder.tick_values(0, extent.across_km * 0.35 / inches)[1])
    left, up = 0.12 / inches, 0.1 / (inches * extent.aspect)
    right = left + km / extent.across_km
    bar = [left, right], [up, up], "|-"
    axes.plot(*bar, c=INK, lw=0.9, ms=3.5, zorder=MAP_LABELS, transform=axes.transAxes)
    label = km_text(km)
    if extent.north - extent.south > 15:  # the scale changes visibly from south to north
        lat = extent.true_latitude
        label += f" at {abs(lat):.0f}°{'N' if lat > 0 else 'S'}" if lat else " at the equator"
    _write(axes, left, up * 1.45, label, fontsize=6, ha="left", transform=axes.transAxes)


def _write(axes: Axes, x: float, y: float, text: str, ha: str = "center", **style: Any) -> None:
    halo = [withStroke(linewidth=1.4, foreground="#ffffffc0")]
    axes.text(x, y, text, ha=ha, zorder=MAP_LABELS, path_effects=halo, in_layout=False, **style)
