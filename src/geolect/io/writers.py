"""Writing tables, batch by batch, in the format that the file's ending names."""

import io
import os
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from itertools import chain
from pathlib import Path
from typing import IO, Any

import msgspec
import polars as pl
import polars.selectors as cs
from polars.io.plugins import register_io_source

from geolect.io.formulas import disarm
from geolect.io.inputs import PathLike, files_within, is_model, matches
from geolect.io.terminal import printable
from geolect.io.values import as_text
from geolect.runtime.atomic import atomic_write
from geolect.runtime.errors import GeolectError

Writer = Callable[[Iterator[pl.DataFrame], IO[bytes]], None]

_COMPRESSIONS = (".gz", ".bz2", ".xz", ".zst")


def write_table(batches: Iterable[pl.DataFrame], path: PathLike | None) -> None:
    """Write batches of one schema as one file, which appears whole or not at all.

    The ending chooses CSV, TSV, JSON Lines, JSON, Parquet or GeoJSON, and a further one such as
    `.gz` compresses all but Parquet. None or `-` is CSV on standard output. GeoJSON takes its
    shapes from `pred_lat`, `pred_lon`, or else a `geometry` column of GeoJSON, or `lat`, `lon`.
    """
    if path is None or str(path) == "-":
        for chunk in _csv_chunks(iter(batches), ","):
            # Only a terminal needs protecting, and a pipe must get the text as it is.
            sys.stdout.buffer.write(
                printable(chunk.decode()).encode() if sys.stdout.isatty() else chunk
            )
            sys.stdout.buffer.flush()
        return
    write, compression = _writer_for(Path(path))
    with atomic_write(path) as file, _compressing(file, compression) as stream:
        write(iter(batches), stream)


def check_output(
    path: PathLike | None, inputs: Iterable[PathLike | None], *, table: bool = False
) -> None:
    """Refuse, before any work, an output that is one of the inputs or cannot be written.

    With `table`, also refuse an ending that `write_table` does not know.
    """
    if path is None or str(path) == "-":
        return
    output = Path(path)
    if output.is_dir():
        raise GeolectError(f"cannot write {output}: it is a folder")
    if output.exists() and not output.is_file():
        return
    target = output.resolve()
    for given in chain.from_iterable(map(matches, filter(None, inputs))):
        source = Path("/dev/stdin" if str(given) == "-" else given).expanduser()
        files = files_within(source) if source.is_dir() else [source]
        if not output.exists() or (source.is_dir() and is_model(output)):
            continue
        if any(file.exists() and file.samefile(output) for file in files):
            raise GeolectError(f"the output {output} would overwrite an input. Choose another name")
    if not target.parent.is_dir():
        raise GeolectError(f"cannot write {output}: there is no folder {target.parent}")
    if not all(os.access(each, os.W_OK) for each in (target.parent, target) if each.exists()):
        raise GeolectError(f"cannot write {output}: permission denied")
    if table:
        _writer_for(output)


def _writer_for(path: Path) -> tuple[Writer, str | None]:
    name = Path(path.name.lower())
    compression = name.suffix[1:] if name.suffix in _COMPRESSIONS else None
    ending = (Path(name.stem) if compression else name).suffix
    if not ending and path.exists() and not path.is_file():  # a device or a named pipe
        ending = ".csv"
    if ending not in _WRITERS:
        raise GeolectError(f"cannot tell what to write to {path}: end it in {', '.join(_WRITERS)}")
    if ending == ".parquet" and compression:
        raise GeolectError(
            f"cannot write {path}: Parquet is compressed already. End it in .parquet"
        )
    return _WRITERS[ending], compression


def _compressing(file: IO[bytes], compression: str | None) -> Any:
    if compression is None:
        return nullcontext(file)
    from xopen import xopen

    return xopen(file, "wb", threads=0, format=compression)


def _with_text_for(batch: pl.DataFrame, kinds: cs.Selector) -> pl.DataFrame:
    """Times in ISO 8601, and columns of the given kinds as strings."""
    zoned = cs.datetime(time_zone="*").dt.convert_time_zone("UTC")
    extended = [column for column in batch if isinstance(column.dtype, pl.Extension)]
    return batch.with_columns(map(as_text, extended)).with_columns(
        zoned.dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ"),
        cs.binary().bin.encode("hex"),
        *map(as_text, batch.select(kinds)),
    )


def _csv_chunks(batches: Iterator[pl.DataFrame], separator: str) -> Iterator[bytes]:
    for number, batch in enumerate(batches):
        buffer = io.BytesIO()
        if number == 0:
            names = pl.select(disarm(pl.lit(pl.Series(batch.columns, dtype=pl.String))))
            names.transpose().write_csv(buffer, include_header=False, separator=separator)
        flat = _with_text_for(batch, cs.nested() | cs.categorical() | cs.enum() | cs.duration())
        flat = flat.with_columns(disarm(cs.string().as_expr()))
        flat.write_csv(buffer, include_header=False, separator=separator)
        yield buffer.getvalue()


def _write_csv(batches: Iterator[pl.DataFrame], file: IO[bytes]) -> None:
    file.writelines(_csv_chunks(batches, ","))


def _write_tsv(batches: Iterator[pl.DataFrame], file: IO[bytes]) -> None:
    file.writelines(_csv_chunks(batches, "\t"))


def _json_lines(batch: pl.DataFrame) -> bytes:
    buffer = io.BytesIO()
    _with_text_for(batch, cs.duration()).write_ndjson(buffer)
    return buffer.getvalue()


def _write_json_lines(batches: Iterator[pl.DataFrame], file: IO[bytes]) -> None:
    file.writelines(map(_json_lines, batches))


def _write_array(chunks: Iterable[bytes], file: IO[bytes]) -> None:
    """Join chunks of JSON Lines into one array."""
    file.write(b"[")
    for number, lines in enumerate(filter(None, chunks)):
        file.write((b",\n" if number else b"\n") + lines.rstrip().replace(b"\n", b",\n"))
    file.write(b"\n]")


def _write_json(batches: Iterator[pl.DataFrame], file: IO[bytes]) -> None:
    _write_array(map(_json_lines, batches), file)
    file.write(b"\n")


def _are_shapes(column: pl.Series | None) -> bool:
    """Whether a column holds GeoJSON. It goes into the file as it is, so other text must not."""
    if column is None or column.dtype != pl.String or not column.count():
        return False
    try:
        return all("type" in msgspec.json.decode(cell, type=dict) for cell in column.drop_nulls())
    except (msgspec.DecodeError, RecursionError):
        return False


def _features(batch: pl.DataFrame) -> bytes:
    lat, lon = ("pred_lat", "pred_lon") if "pred_lat" in batch.columns else ("lat", "lon")
    if lat == "lat" and _are_shapes(batch.get_column("geometry", default=None)):
        geometry = pl.col("geometry").str.replace_all("\n", " ")
        batch = batch.with_columns(geometry.alias("#shape")).drop("geometry")
    elif {lat, lon} <= set(batch.columns):
        point = pl.format('{{"type":"Point","coordinates":[{},{}]}}', lon, lat)
        on_earth = (pl.col(lat).abs() <= 90) & (pl.col(lon).abs() <= 180)
        batch = batch.with_columns(pl.when(on_earth).then(point).alias("#shape"))
    else:
        raise GeolectError("this table has no places, so it cannot be GeoJSON. Try .csv")
    feature = pl.format(
        '{{"type":"Feature","geometry":{},"properties":{}}}',
        pl.col("#shape").fill_null("null"),
        pl.struct(pl.exclude("#shape")).struct.json_encode(),
    )
    features = _with_text_for(batch, cs.duration()).select(feature).to_series()
    return "\n".join(features.to_list()).encode()


def _write_geojson(batches: Iterator[pl.DataFrame], file: IO[bytes]) -> None:
    file.write(b'{"type":"FeatureCollection","features":')
    _write_array(map(_features, batches), file)
    file.write(b"}\n")


def _write_parquet(batches: Iterator[pl.DataFrame], file: IO[bytes]) -> None:
    # Polars pulls batches on threads of its own, where errors and interrupts would be lost.
    # So they are made here first, and wait in a temporary file.
    first = next(batches, pl.DataFrame())
    with tempfile.TemporaryFile() as spool:
        sizes = [
            spool.write(batch.write_ipc(None, compression="lz4").getbuffer())
            for batch in chain([first], batches)
        ]
        spool.seek(0)
        spooled = register_io_source(
            lambda *_: (pl.read_ipc(spool.read(size)) for size in sizes), schema=first.schema
        )
        try:
            spooled.sink_parquet(file)
        except pl.exceptions.ComputeError as error:
            raise GeolectError(f"cannot write the Parquet file: {error}") from None


_WRITERS: dict[str, Writer] = {
    ".csv": _write_csv,
    ".tsv": _write_tsv,
    ".jsonl": _write_json_lines,
    ".ndjson": _write_json_lines,
    ".json": _write_json,
    ".parquet": _write_parquet,
    ".geojson": _write_geojson,
}
