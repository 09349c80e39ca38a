"""`geolect map`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from geolect.cli.reading import Coordinates
from geolect.runtime.errors import GeolectError


def run(
    predictions: Annotated[str, Parameter(allow_leading_hyphen=True)],
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o")],
    value: str | None = None,
    regions: Path | None = None,
    bounds: Annotated[str | None, Coordinates] = None,
    title: str = "",
) -> None:
    """Draw predictions or counts as a figure, with outlines, a scale bar and a legend.

    Parameters
    ----------
    predictions
        What `geolect locate` wrote, with or without --aggregate, or - for standard input.
    output
        A .png, .pdf or .svg file.
    value
        The column of counts to draw: count (the default), lift, count_no_text, count_low or
        count_high.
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
    from geolect.views.maps import count_map, prediction_map
    from geolect.views.paper import figure_format

    figure_format(output)
    check_output(output, [predictions, regions])
    polygons = Regions.read(regions) if regions else None
    table = read_results(predictions, value or "count")
    if "pred_lat" not in table.columns:
        chart = count_map(
            table, value=value or "count", regions=polygons, bounds=bounds, title=title
        )
    elif value:
        raise GeolectError("--value applies to counts, which `geolect locate --aggregate` writes")
    else:
        chart = prediction_map(table, regions=polygons, bounds=bounds, title=title)
    chart.save(output)
