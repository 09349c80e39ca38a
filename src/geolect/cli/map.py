"""`geolect map`."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from geolect.cli.parameters import Coordinates
from geolect.runtime.errors import GeolectError

_MOST_MAPS = 12


def run(
    predictions: Annotated[str, Parameter(allow_leading_hyphen=True)],
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o")],
    value: str | None = None,
    draw: Literal["maps", "lines"] | None = None,
    regions: Path | None = None,
    bounds: Annotated[str | None, Coordinates] = None,
    title: str = "",
) -> None:
    """Draw predictions or counts as a figure, with outlines, a scale bar and a legend.

    Parameters
    ----------
    predictions
        What `geolect locate` or `fill` wrote, with or without --aggregate, or - for standard input.
    output
        A .png, .pdf or .svg file.
    value
        The column of counts to draw: count (the default), share, lift, or another.
    draw
        For counts over time: a map for each period, or a line for each of the fullest areas.
        By default, lines where there would be over 12 maps.
    regions
        A GeoJSON file whose polygons are outlined on the map.
    bounds
        The box that the map shows: SOUTH,WEST,NORTH,EAST.
    title
        A heading for the figure.
    """
    from geolect.geo.regions import Regions
    from geolect.io import check_output
    from geolect.io.results import read_results
    from geolect.views.counts import count_lines, count_map, parts_of
    from geolect.views.maps import prediction_map
    from geolect.views.paper import figure_format

    figure_format(output)
    check_output(output, [predictions, regions])
    polygons = Regions.read(regions) if regions else None
    table = read_results(predictions, value or "count")
    if "pred_lat" in table.columns:
        if value or draw:
            raise GeolectError("--value and --draw apply to counts, which --aggregate writes")
        prediction_map(table, regions=polygons, bounds=bounds, title=title).save(output)
        return
    parts, value = parts_of(table.columns), value or "count"
    is_long = "period" in parts and table.n_unique(parts) > _MOST_MAPS
    if draw == "lines" or (draw is None and is_long):
        chart = count_lines(table, value=value, title=title)
    else:
        chart = count_map(table, value=value, regions=polygons, bounds=bounds, title=title)
    chart.save(output)
