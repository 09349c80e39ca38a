"""Figures of counts per area: a map, a map for each period or group, or lines over time."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PathCollection
from matplotlib.colors import LinearSegmentedColormap, LogNorm, PowerNorm
from matplotlib.patches import PathPatch
from matplotlib.ticker import MaxNLocator, PercentFormatter, StrMethodFormatter

from geolect.geo.columns import as_polars
from geolect.geo.regions import Regions
from geolect.geo.towns import nearest_towns
from geolect.insight.areas import NamedAreas
from geolect.runtime.arrays import Floats
from geolect.runtime.errors import GeolectError
from geolect.runtime.feedback import log
from geolect.views.basemap import MAX_PANELS, add_key, as_path, land_of, map_panels
from geolect.views.circles import add_circle_key, add_circles, round_numbers
from geolect.views.extent import Box, Extent
from geolect.views.palette import HEAT, INK, LAND, RED, SERIES
from geolect.views.paper import Chart, caption, styled
from geolect.views.shapes import add_outlines, rings_of, rings_to_xy

_VALUES = {
    "count": "Estimated count",
    "count_low": "Estimated count: low end of the 90% interval",
    "count_high": "Estimated count: high end of the 90% interval",
    "count_no_text": "Count expected without reading the texts",
    "count_all": "Estimated count of all posts",
    "lift": "Estimated count over the count expected without reading the texts",
    "share": "Share of all posts in the area",
}
_RATIOS = {"lift": ("count", "count_no_text"), "share": ("count", "count_all")}
_LEAST_COUNT = 0.5  # less rounds to none
_LEAST_FOR_RATIO = 5
_PIXELS = 900  # across a whole figure, where countries and regions are painted
_FEW_PIXELS = 6
_LINES, _LINE_PANELS = 6, 8
_HEAT_SCALE = LinearSegmentedColormap.from_list("heat", (LAND, *HEAT))

Painter = Callable[[Axes, Floats], None]


def parts_of(columns: list[str]) -> list[str]:
    """The columns that divide a table of counts: `period` and the group's stand before `area`."""
    return columns[: columns.index("area")] if "area" in columns else []


@styled
def count_map(
    counts: Any,
    *,
    value: str = "count",
    regions: Regions | None = None,
    bounds: Box = None,
    title: str = "",
) -> Chart:
    """The column `value` of a table of counts, with a map for each period and group on one scale.

    Cells, polygons, countries and regions are shaded, and other areas are circles. `regions` are
    outlined, and lend their shapes to areas of the same name.
    """
    counts = _with_drawn(as_polars(counts), value)
    areas = counts.drop_nulls(["lat", "lon"]).unique("area", keep="first", maintain_order=True)
    titles, values = _panels(counts, areas["area"])
    if not (values > 0).any():
        least = _LEAST_FOR_RATIO if value in _RATIOS else _LEAST_COUNT
        raise GeolectError(f"no area has a {value} above 0 that rests on {least} posts or more")

    centres, rings = areas.select("lat", "lon").to_numpy(), rings_of(areas, regions)
    named = None if all(rings) else _named_like(areas["area"])
    if named:
        towns = named.towns.filter(pl.col("area").is_in(areas["area"].implode()))
        points = {name: own["lat", "lon"].to_numpy() for (name,), own in towns.group_by("area")}
        rings = [[points.get(name, np.zeros((0, 2)))] for name in areas["area"]]
    extent = Extent.of(bounds) if bounds else _extent_around(centres, rings, np.nansum(values, 0))
    # As many columns as leave the figure no taller than it is wide, or not much.
    columns = min(math.ceil(math.sqrt(len(titles) * extent.aspect / 1.2)), len(titles))
    chart, panels = map_panels(
        extent, titles, f"Map of {value} per area", columns=columns, shaded=all(rings), title=title
    )

    label = _VALUES.get(value, value) + _left_out(counts, extent, value)
    if all(rings):
        colours = _add_colour_key(chart, value, values, label)
        if named:
            paint = _land_painter(extent, areas, named, colours, _PIXELS // columns)
        else:
            paint = _shape_painter(extent, rings, colours)
    else:
        most = float(np.nanmax(values))
        add_circle_key(chart, most, label, RED)

        def paint(axes: Axes, values: Floats) -> None:
            circles = np.column_stack([extent.to_xy(centres), values])
            add_circles(axes, circles[values > 0], most, color=RED)

    for axes, row in zip(panels, values, strict=True):
        add_outlines(axes, extent, regions)
        paint(axes, row)
    return chart


@styled
def count_lines(counts: Any, *, value: str = "count", title: str = "") -> Chart:
    """The column `value` over time for the six fullest areas, with a panel for each group."""
    counts = _with_drawn(as_polars(counts), value)
    if "period" not in parts_of(counts.columns):
        raise GeolectError("lines need counts over time: give `geolect locate` --every")
    counts = counts.with_columns(_dates(counts["period"])).drop_nulls("period")
    if counts.is_empty():
        raise GeolectError("the column `period` holds no date")
    periods = _every_period(counts["period"])
    located = counts.drop_nulls("lat") if counts["lat"].count() else counts
    totals = located.group_by("area", maintain_order=True).agg(pl.sum("#weight"))
    areas = totals.sort("#weight", descending=True, maintain_order=True)["area"].head(_LINES)
    groups = _split(counts, [name for name in parts_of(counts.columns) if name != "period"])
    groups = _fullest(groups, _LINE_PANELS)

    columns, rows = min(len(groups), 2), -(-len(groups) // 2)
    chart = Chart.sized(7, 1.4 + 2.3 * rows, f"{value} per area over time")
    chart.suptitle(caption(title, 90), x=0.01, ha="left").set_visible(bool(title))
    first = None
    for number, (name, table) in enumerate(groups.items(), 1):
        axes = chart.add_subplot(rows, columns, number, sharey=first, title=caption(name, 50))
        first = first or axes
        for area, colour in zip(areas, SERIES, strict=False):
            found = table.filter(pl.col("area") == area)
            line = periods.join(found, "period", "left", maintain_order="left")
            # A period without a row had no posts, and so has no ratio.
            heights = line["#drawn"] if value in _RATIOS else line[value].fill_null(0)
            marker, label = "o" if len(line) <= 40 else "", _line_name(area, located)
            axes.plot(line["period"], heights, label=label, marker=marker, ms=2.5, color=colour)
            if value == "count" and {"count_low", "count_high"} <= set(line.columns):
                low, high = line["count_low", "count_high"].fill_null(0)
                axes.fill_between(line["period"], low, high, color=colour, alpha=0.13, lw=0)
        ticks = periods["period"].gather_every(1 + (len(periods) - 1) * columns // 7)
        axes.set_xticks(ticks.to_numpy(), ticks.cast(pl.String).to_list())
        axes.yaxis.set_major_formatter(_formatter(value))
        axes.grid(axis="y")
    chart.axes[0].set_ylim(bottom=0)
    bands = ", with 90% intervals" if value == "count" else ""
    label = f"{_VALUES.get(value, value)}{bands}: {len(areas)} of {len(totals):,}"
    chart.legend(
        *chart.axes[0].get_legend_handles_labels(),
        title=f"{label} areas, the fullest first",
        loc="outside lower center",
        ncols=3,
    )
    return chart


def _with_drawn(counts: pl.DataFrame, value: str) -> pl.DataFrame:
    """Add `#drawn`: the value, or null where it rests on too few posts to show."""
    numeric = counts.select(pl.selectors.numeric() - pl.selectors.by_name("lat", "lon")).columns
    if value not in numeric:
        raise GeolectError(f"there is no column {value!r} to draw. There are: {', '.join(numeric)}")
    if "area" not in counts.columns:
        counts = counts.select(pl.format("{},{}", "lat", "lon").alias("area"), pl.all())
    shown = pl.col(value) >= _LEAST_COUNT if value.startswith("count") else pl.lit(True)
    if support := [name for name in _RATIOS.get(value, ()) if name in numeric]:
        shown = pl.max_horizontal(support) >= _LEAST_FOR_RATIO
    weight = pl.col("count" if "count" in numeric else value)
    drawn = pl.when(shown).then(value).cast(pl.Float64)
    return counts.with_columns(drawn.alias("#drawn"), weight.alias("#weight"))


def _split(counts: pl.DataFrame, columns: list[str]) -> dict[str, pl.DataFrame]:
    """The rows of each part, by its name."""
    if not columns:
        return {"": counts}
    parts = counts.partition_by(columns, as_dict=True, maintain_order=True)

    def name(column: str, key: object) -> str:
        if key is None or key == "":
            return f"no {column}"
        return str(key).removesuffix(" 00:00:00") if column == "period" else f"{column}: {key}"

    return {", ".join(map(name, columns, keys)): table for keys, table in parts.items()}


def _fullest(parts: dict[str, pl.DataFrame], most: int) -> dict[str, pl.DataFrame]:
    """The `most` fullest parts, in their order."""
    if len(parts) > most:
        log.warning("The figure shows the %d fullest of %d periods or groups.", most, len(parts))
    kept = set(sorted(parts, key=lambda name: -parts[name]["#weight"].sum())[:most])
    return {name: table for name, table in parts.items() if name in kept}


def _panels(counts: pl.DataFrame, areas: pl.Series) -> tuple[list[str], Floats]:
    """Each map's title, and its value for each of `areas`, with NaN for a blank."""
    parts = _fullest(_split(counts, parts_of(counts.columns)), MAX_PANELS)
    if any(part["area"].is_duplicated().any() for part in parts.values()):
        raise GeolectError("an area has several rows, and no column before `area` tells them apart")
    rows = [
        areas.to_frame().join(part, "area", "left", maintain_order="left")["#drawn"].to_numpy()
        for part in parts.values()
    ]
    return list(parts), np.array(rows, np.float64)


def _left_out(counts: pl.DataFrame, extent: Extent, value: str) -> str:
    """Lines for the key that own up to what the map does not show."""
    if value in _RATIOS:
        return f"\nAreas with fewer than {_LEAST_FOR_RATIO} posts are blank"
    if value != "count":
        return ""
    is_on_map = pl.Series(extent.contains(counts.select("lat", "lon").to_numpy()))
    reason = pl.coalesce(
        pl.when(pl.col("lat").is_null()).then(pl.col("area").str.strip_chars("()")),
        pl.when(~is_on_map).then(pl.lit("off the map")),
        pl.when(pl.col("#drawn").is_null()).then(pl.lit("in blank areas")),
    )
    totals = counts.group_by(reason=reason).agg(pl.sum("count")).drop_nulls()
    totals = totals.filter(pl.col("count") >= _LEAST_COUNT).sort("count", descending=True).head(4)
    listed = ", ".join(f"{caption(reason, 30)} ({count:,.0f})" for reason, count in totals.rows())
    return f"\nNot shown: {listed}" if listed else ""


def _named_like(names: pl.Series) -> NamedAreas | None:
    """Countries or regions, if those are what the areas' names are."""
    for named in map(NamedAreas, ("country", "region")):
        if names.is_in(named.towns["area"].unique().implode()).sum() > 0.9 * len(names):
            return named
    return None


def _extent_around(centres: Floats, rings: list[list[Floats]], weights: Floats) -> Extent:
    corners = [np.vstack([*own, centre]) for own, centre in zip(rings, centres, strict=True)]
    sizes = np.array([len(own) for own in corners])
    spread = np.repeat(weights.clip(min=0) / sizes, sizes)
    return Extent.fitting(np.concatenate(corners)[spread > 0], spread[spread > 0])


def _formatter(value: str) -> Any:
    return PercentFormatter(1) if value == "share" else StrMethodFormatter("{x:,.10g}")


def _add_colour_key(chart: Chart, value: str, values: Floats, label: str) -> ScalarMappable:
    most = float(np.nanmax(values))
    if value == "lift":
        reach = float(np.clip(max(most, 1 / values[values > 0].min()), 2, 8))
        colours = ScalarMappable(LogNorm(1 / reach, reach, clip=True), "RdBu_r")
        ticks = round_numbers(1 / reach, reach)
    elif value.startswith("count"):
        # On a logarithmic scale, the model's faint doubts would look like a real presence.
        colours = ScalarMappable(PowerNorm(0.5, 0, most), _HEAT_SCALE)
        ticks = [0, *round_numbers(max(most / 40, _LEAST_COUNT), most)]
    else:
        colours = ScalarMappable(PowerNorm(1, 0, most), _HEAT_SCALE)
        ticks = list(MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(0, most))
    ticks = [tick for tick in ticks if tick <= colours.get_clim()[1]]
    add_key(chart, colours, label, ticks=ticks, format=_formatter(value))
    return colours


def _shape_painter(extent: Extent, rings: list[list[Floats]], colours: ScalarMappable) -> Painter:
    paths = [as_path(rings_to_xy(extent, own)) for own in rings]

    def paint(axes: Axes, values: Floats) -> None:
        shown = np.flatnonzero(~np.isnan(values))
        shapes = PathCollection([paths[at] for at in shown], norm=colours.norm, cmap=colours.cmap)
        shapes.set(array=values[shown], edgecolor="white", linewidth=0.3, zorder=2)
        shapes.set_transform(axes.transData)
        axes.add_collection(shapes, autolim=False)

    return paint


def _land_painter(
    extent: Extent, areas: pl.DataFrame, named: NamedAreas, colours: ScalarMappable, pixels: int
) -> Painter:
    """Colour each pixel of land by the area in which a post there would be counted."""
    box = (extent.west, extent.east, extent.south, extent.north)
    shape = max(int(pixels * extent.aspect), 1), pixels
    steps = (np.indices(shape).reshape(2, -1).T + 0.5) / shape
    points = (extent.south, extent.west) + steps * (extent.north - extent.south, extent.width)
    points[:, 1] = (points[:, 1] + 180) % 360 - 180
    owners = named.names_at(points).replace_strict(
        areas["area"], range(len(areas)), default=len(areas), return_dtype=pl.Int64
    )
    is_small = np.bincount(owners, minlength=len(areas) + 1)[:-1] < _FEW_PIXELS
    x, y = extent.to_xy(areas.select("lat", "lon").to_numpy()).T
    scale: dict[str, Any] = {"norm": colours.norm, "cmap": colours.cmap}

    def paint(axes: Axes, values: Floats) -> None:
        picture = np.append(values, np.nan)[owners.to_numpy()].reshape(shape)
        aspect = axes.get_aspect()
        image = axes.imshow(picture, extent=box, origin="lower", aspect=aspect, zorder=0.5, **scale)
        image.set_interpolation("nearest")
        image.set_clip_path(PathPatch(land_of(axes), transform=axes.transData))
        dots = is_small & ~np.isnan(values)
        axes.scatter(x[dots], y[dots], 9, values[dots], ec=INK, lw=0.25, zorder=3, **scale)

    return paint


def _dates(periods: pl.Series) -> pl.Series:
    return periods.cast(pl.String).str.head(10).str.to_date("%Y-%m-%d", strict=False)


def _every_period(dates: pl.Series) -> pl.DataFrame:
    """The days, weeks or months from the first of `dates` to the last."""
    is_monthly, is_weekly = (dates.dt.day() == 1).all(), (dates.dt.weekday() == 1).all()
    step = "1mo" if is_monthly else "1w" if is_weekly else "1d"
    return dates.to_frame().select(pl.date_range(pl.min("period"), pl.max("period"), step))


def _line_name(area: str, counts: pl.DataFrame) -> str:
    """A cell's row and column tell a reader nothing, so it also gets its town."""
    if "south" in counts.columns:
        middle = counts.filter(pl.col("area") == area).select("lat", "lon").head(1).to_numpy()
        area = f"{nearest_towns(middle)['nearest_town'][0]} ({area})"
    return caption(area, 34)
