"""Writing tables, batch by batch, in the format that the file's ending names."""

import io
import json
import os
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO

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

_BINARY_FORMATS = (".parquet", ".gpkg")
_COMPRESSIONS = (".gz", ".bz2", ".xz", ".zst")


def write_table(batches: Iterable[pl.DataFrame], path: PathLike | None) -> None:
    """Write batches of one schema as one file, which appears whole or not at all.

    The ending chooses CSV, TSV, JSON Lines, JSON, GeoJSON, Parquet or GeoPackage, and a further
    one such as `.gz` compresses the text formats. None or `-` is CSV on standard output. The last
    three have the shapes that `Shapes` describes.
    """
    batches = iter(batches)
    if path is None or str(path) == "-":
        for chunk in _csv(batches):
            # Only a terminal needs protecting, and a pipe must get the text as it is.
            sys.stdout.buffer.write(
                printable(chunk.decode()).encode() if sys.stdout.isatty() else chunk
            )
            sys.stdout.buffer.flush()
        return
    ending, compression = _format_of(Path(path))
    with atomic_write(path) as file:
        if ending == ".parquet":
            _write_parquet(batches, file)
        elif ending == ".gpkg":
            _write_geopackage(batches, file, Path(path).stem)
        elif compression:
            from xopen import xopen

            with xopen(file, "wb", threads=0, format=compression) as stream:
                stream.writelines(_TEXT_FORMATS[ending](batches))
        else:
            file.writelines(_TEXT_FORMATS[ending](batches))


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
    if output.exists() and _is_among(output, inputs):
        raise GeolectError(f"the output {output} would overwrite an input. Choose another name")
    target = output.resolve()
    if not target.parent.is_dir():
        raise GeolectError(f"cannot write {output}: there is no folder {target.parent}")
    if not all(os.access(each, os.W_OK) for each in (target.parent, target) if each.exists()):
        raise GeolectError(f"cannot write {output}: permission denied")
    if table:
        _format_of(output)


def _is_among(output: Path, inputs: Iterable[PathLike | None]) -> bool:
    files: list[Path] = []
    for given in chain.from_iterable(map(matches, filter(None, inputs))):
        path = Path("/dev/stdin" if given == "-" else given).expanduser()
        if not path.is_dir():
            files.append(path)
        elif not is_model(output):  # a model in a folder of posts is not read
            files += files_within(path)
    return any(file.exists() and file.samefile(output) for file in files)


def holds_shapes(path: PathLike | None) -> bool:
    """Whether an output's format is one for maps."""
    endings = Path(str(path).lower()).suffixes[-2:]
    return not {".geojson", ".parquet", ".gpkg"}.isdisjoint(endings)


def _format_of(path: Path) -> tuple[str, str | None]:
    """The ending that names the format, such as ".csv", and any compression, such as "gz"."""
    name = Path(path.name.lower())
    compression = name.suffix[1:] if name.suffix in _COMPRESSIONS else None
    ending = (Path(name.stem) if compression else name).suffix
    if not ending and path.exists() and not path.is_file():  # a device or a named pipe
        ending = ".csv"
    known = [*_TEXT_FORMATS, *_BINARY_FORMATS]
    if ending not in known:
        raise GeolectError(f"cannot tell what to write to {path}: end it in {', '.join(known)}")
    if ending in _BINARY_FORMATS and compression:
        raise GeolectError(
            f"cannot write {path}: it is binary, or compressed already. End it in {ending}"
        )
    if ending == ".gpkg":
        import_extra("pyogrio", "gis")
    return ending, compression


def _with_text_for(batch: pl.DataFrame, kinds: cs.Selector) -> pl.DataFrame:
    """Times in ISO 8601, and columns of the given kinds as strings."""
    zoned = cs.datetime(time_zone="*").dt.convert_time_zone("UTC")
    extended = [column for column in batch if isinstance(column.dtype, pl.Extension)]
    return batch.with_columns(map(as_text, extended)).with_columns(
        zoned.dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ"),
        cs.binary().bin.encode("hex"),
        *map(as_text, batch.select(kinds)),
    )


def _csv(batches: Iterator[pl.DataFrame], separator: str = ",") -> Iterator[bytes]:
    for number, batch in enumerate(batches):
        buffer = io.BytesIO()
        if number == 0:
            names = pl.select(disarm(pl.lit(pl.Series(batch.columns, dtype=pl.String))))
            names.transpose().write_csv(buffer, include_header=False, separator=separator)
        flat = _with_text_for(batch, cs.nested() | cs.categorical() | cs.enum() | cs.duration())
        flat = flat.with_columns(disarm(cs.string().as_expr()))
        flat.write_csv(buffer, include_header=False, separator=separator)
        yield buffer.getvalue()


def _json_lines(batches: Iterator[pl.DataFrame]) -> Iterator[bytes]:
    for batch in batches:
        buffer = io.BytesIO()
        _with_text_for(batch, cs.duration()).write_ndjson(buffer)
        yield buffer.getvalue()


def _array(chunks: Iterable[bytes], before: bytes = b"", after: bytes = b"") -> Iterator[bytes]:
    """Chunks of JSON Lines as one array, in a document that has `before` and `after` around it."""
    yield before + b"["
    for number, lines in enumerate(filter(None, chunks)):
        yield (b",\n" if number else b"\n") + lines.rstrip().replace(b"\n", b",\n")
    yield b"\n]" + after + b"\n"


def _features(batch: pl.DataFrame, shapes: Shapes) -> bytes:
    batch = shapes.attributes(batch).with_columns(shapes.geojson(batch).alias("#shape"))
    feature = pl.format(
        '{{"type":"Feature","geometry":{},"properties":{}}}',
        pl.col("#shape").fill_null("null"),
        pl.struct(pl.exclude("#shape")).struct.json_encode(),
    )
    features = _with_text_for(batch, cs.duration()).select(feature).to_series()
    return "\n".join(features.to_list()).encode()


def _geojson(batches: Iterator[pl.DataFrame]) -> Iterator[bytes]:
    first = next(batches, pl.DataFrame())
    shapes = Shapes.required(first, "GeoJSON")
    features = (_features(batch, shapes) for batch in chain([first], batches))
    return _array(features, b'{"type":"FeatureCollection","features":', b"}")


_TEXT_FORMATS: dict[str, Callable[[Iterator[pl.DataFrame]], Iterator[bytes]]] = {
    ".csv": _csv,
    ".tsv": partial(_csv, separator="\t"),
    ".jsonl": _json_lines,
    ".ndjson": _json_lines,
    ".json": lambda batches: _array(_json_lines(batches)),
    ".geojson": _geojson,
}


def _write_geopackage(batches: Iterator[pl.DataFrame], file: IO[bytes], layer: str) -> None:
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
