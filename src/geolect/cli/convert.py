"""`geolect convert`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from geolect.cli.reading import DEFAULT_READING, Data, Reading


def run(
    data: Data,
    /,
    *,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    reading: Reading = DEFAULT_READING,
) -> None:
    """Write posts as geolect reads them: id, author, time, text, lat, lon and kept columns.

    Parameters
    ----------
    output
        A .csv, .jsonl, .parquet or .geojson file. By default, CSV on standard output.
    """
    from geolect.io import check_output, read_batches, write_table

    check_output(output, [*data, reading.join], table=True)
    write_table(read_batches(data, reading, check_points=True), output)
