"""Writing tables, batch by batch, in the format that the file's ending names."""

import io
import json
import os
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, Any

import polars as pl
import polars.selectors as cs
from polars.io.plugins import register_io_source

from geolect.geo.geometry import crs_of, is_geometry
from geolect.geo.layers import write_geopackage
from geolect.io.formulas import disarm
from geolect.io.inputs import PathLike, files_within, is_model, matches
from geolect.io.shapes import Shapes, free_name
from geolect.io.terminal import printable
from geolect.io.values import as_text
from geolect.runtime.atomic import atomic_write
from geolect.runtime.errors import GeolectError, import_extra

Writer = Callable[[Iterator[pl.DataFrame], IO[bytes]], None]

_COMPRESSIONS = (".gz", ".bz2", ".xz", ".zst")


def write_table(batches: Iterable[pl.DataFrame], path: PathLike | None) -> None:
    """Write batches of one schema as one file, which appears whole or not at all.

    The ending chooses CSV, TSV, JSON Lines, JSON, GeoJSON, Parquet or GeoPackage, and a further
    one such as `.gz` compresses the text formats. None or `-` is CSV on standard output. The last
    three have the shapes that `Shapes` describes.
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


def holds_shapes(path: PathLike | None) -> bool:
    """Whether an output's format is one for maps."""
    endings = Path(str(path).lower()).suffixes[-2:]
    return not {".geojson", ".parquet", ".gpkg"}.isdisjoint(endings)


def _writer_for(path: Path) -> tuple[Writer, str | None]:
    name = Path(path.name.lower())
    compression = name.suffix[1:] if name.suffix in _COMPRESSIONS else None
    ending = (Path(name.stem) if compression else name).suffix
    if not ending and path.exists() and not path.is_file():  # a device or a named pipe
        ending = ".csv"
    if ending not in _WRITERS:
        raise GeolectError(f"cannot tell what to write to {path}: end it in {', '.join(_WRITERS)}")
    if ending in (".parquet", ".gpkg") and compression:
        raise GeolectError(
            f"cannot write {path}: it is binary, or compressed already. End it in {ending}"
        )
    if ending == ".gpkg":
        import_extra("pyogrio", "gis")
        return partial(_write_geopackage, layer=path.stem), None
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


def _features(batch: pl.DataFrame, shapes: Shapes) -> bytes:
    batch = shapes.attributes(batch).with_columns(shapes.geojson(batch).alias("#shape"))
    feature = pl.format(
        '{{"type":"Feature","geometry":{},"properties":{}}}',
        pl.col("#shape").fill_null("null"),
        pl.struct(pl.exclude("#shape")).struct.json_encode(),
    )
    features = _with_text_for(batch, cs.duration()).select(feature).to_series()
    return "\n".join(features.to_list()).encode()


def _write_geojson(batches: Iterator[pl.DataFrame], file: IO[bytes]) -> None:
    first = next(batches, pl.DataFrame())
    shapes = Shapes.required(first, "GeoJSON")
    file.write(b'{"type":"FeatureCollection","features":')
    _write_array((_features(batch, shapes) for batch in chain([first], batches)), file)
    file.write(b"}\n")


def _write_geopackage(batches: Iterator[pl.DataFrame], file: IO[bytes], layer: str = "") -> None:
    table = pl.concat(list(batches) or [pl.DataFrame()])
    shapes = Shapes.required(table, "a GeoPackage")
    attributes = shapes.attributes(table)
    plain = cs.numeric() | cs.boolean() | cs.date() | cs.datetime()
    others = attributes.select(~plain | cs.decimal() | cs.by_dtype(pl.UInt64, pl.Int128))
    write_geopackage(file, layer, attributes.with_columns(map(as_text, others)), shapes.wkb(table))


def _as_geoparquet(
    first: pl.DataFrame,
) -> tuple[Callable[[pl.DataFrame], pl.DataFrame], dict[str, str]]:
    """How to give each batch its shapes as plain WKB, and the metadata that declares them."""
    declared = {column.name: crs_of(column) for column in first if is_geometry(column)}
    shapes, primary = Shapes.of(first), None
    if shapes and shapes.column in declared:
        primary, shapes = shapes.column, None
    elif shapes:
        prefix = "pred_" if shapes.lat == "pred_lat" else "point_"
        primary = shapes.column or free_name("geometry", first.columns, prefix)
        declared[primary] = None

    def with_wkb(batch: pl.DataFrame) -> pl.DataFrame:
        added = [shapes.wkb(batch).alias(primary)] if shapes and primary else []
        return batch.with_columns(c.ext.storage() for c in [*batch, *added] if is_geometry(c))

    columns = {
        name: {"encoding": "WKB", "geometry_types": []} | ({"crs": crs} if crs else {})
        for name, crs in declared.items()
    }
    geo = {"version": "1.1.0", "primary_column": primary, "columns": columns}
    return with_wkb, {"geo": json.dumps(geo)} if primary else {}


def _write_parquet(batches: Iterator[pl.DataFrame], file: IO[bytes]) -> None:
    # Polars pulls batches on threads of its own, where errors and interrupts would be lost.
    # So they are made here first, and wait in a temporary file.
    first = next(batches, pl.DataFrame())
    with_wkb, metadata = _as_geoparquet(first)
    first, batches = with_wkb(first), map(with_wkb, batches)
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
            spooled.sink_parquet(file, metadata=metadata)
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
    ".gpkg": _write_geopackage,
}
