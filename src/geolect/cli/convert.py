"""`geolect convert`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from geolect.cli.parameters import DEFAULT_READING, Data, Output, Reading
from geolect.runtime.feedback import log

if TYPE_CHECKING:
    import polars as pl


def run(
    data: Data,
    /,
    *,
    output: Output = None,
    reading: Reading = DEFAULT_READING,
) -> None:
    """Write posts as geolect reads them: id, author, time, text, lat, lon and kept columns.

    Parameters
    ----------
    output
        A .csv, .jsonl, .parquet, .geojson or .gpkg file. By default, CSV on standard output.
    """
    from geolect.io import check_output, read_batches, write_table

    check_output(output, [*data, reading.join], table=True)
    write_table(_noting_no_points(read_batches(data, reading, check_points=True)), output)


def _noting_no_points(batches: "Iterator[pl.DataFrame]") -> "Iterator[pl.DataFrame]":
    has_points = False
    for batch in batches:
        has_points = has_points or len(batch["lat", "lon"].drop_nulls()) > 0
        yield batch
    if not has_points:
        log.warning(
            "Found no points. If there are some, name their columns with --lat-column and "
            "--lon-column, or --point-column"
        )
