"""Any JSON, JSON Lines or GeoJSON, as a table whose columns are dotted paths."""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, islice
from types import NoneType
from typing import Any

import polars as pl

from geolect.geo.geometry import geometry_of
from geolect.io.columns import USUAL_NAMES, Layout, plain
from geolect.io.formats.json_paths import (
    MAX_DEPTH,
    KeyPath,
    Record,
    find_records,
    follow,
    has_path,
    records_at,
)
from geolect.io.formats.json_values import first_values, json_values, too_deep
from geolect.io.source import CELLS, LINE, SAMPLE_ROWS, NotPostsError, OpenFile

_MAX_HOLDERS = 100
_MAX_KEYS = 2_000  # beyond this, an object's keys are data rather than column names


def is_yachay(source: OpenFile) -> bool:
    """Yachay's tweets have these two keys alone, and their coordinates are strings."""
    match first_values(source)[:1]:
        case [{"text": _, "coordinates": [str(), str()], **others}]:
            return not others
    return False


def read_json(source: OpenFile, layout: Layout) -> Iterator[pl.DataFrame]:
    """Records, whether they stand alone, in an array, or in any wrapper."""
    if re.match(rb"window\.YTD\.(?!tweets?\.)", source.head):  # likes, messages and settings
        raise NotPostsError(f"{source.name} is a part of a Twitter archive that holds no tweets")
    path, holder = _find(source, layout)
    layout.crs = _declared_crs(first_values(source))
    named = {name.partition(".")[0] for name in layout.named_by_user()}
    keeps_cells = layout.keeps_cells and _is_table(records_at(first_values(source), path))
    for values in json_values(source, path):
        lines: list[int] = []
        records: list[Record] = []
        for number, keys, value in values:
            if keys == path and type(value) is dict and type(value.get("text")) is str:
                lines.append(number)  # the usual case, in short
                records.append(value)
                continue
            found = records_at(value, path[len(keys) :]) if keys == path[: len(keys)] else []
            if not found:
                if type(value) is str:
                    found = [{"text": value}]
                elif type(value) is dict and layout.names_its_text(value):
                    found = [value]
                elif not _is_empty_page(value):
                    source.note("Skipped {rows} of JSON with no post", [number])
            records += found
            lines += [number] * len(found)
        if source.ended and source.flawed_rows and not (records or layout.names):
            raise NotPostsError(f"{source.name} holds no valid JSON object")
        records = [_flattened(record, holder, named) for record in records]
        frame = chosen_columns(source, layout, lines, records, {})
        yield frame.with_columns(_cells(records)) if keeps_cells and records else frame


def _is_empty_page(value: Any) -> bool:
    return [] in (value.values() if type(value) is dict else [value])


def _find(source: OpenFile, layout: Layout) -> tuple[KeyPath, KeyPath]:
    values, named = first_values(source), source.options.text_column
    if named and re.search(r"\.\d+\b", named) and has_path(values, named.split(".")):
        return (), ()  # the user reaches into a list
    return find_records(values, lambda path: layout.names_its_text([path[-1], ".".join(path)]))


def _declared_crs(values: list[Any]) -> str | None:
    """The CRS that Esri's JSON, or GeoJSON from before 2016, names beside its features."""
    match values:
        case [{"crs": {"properties": {"name": str(name)}}}, *_]:
            return None if re.search(r"(?i)\b(CRS84|4326)$", name) else name
        case [{"spatialReference": {"latestWkid": int(code)} | {"wkid": int(code)}}, *_]:
            return f"{'EPSG' if code < 32_768 else 'ESRI'}:{code}"
        case [{"spatialReference": {"wkt": str(definition)}}, *_]:
            return definition
    return None


def _flattened(record: Record, holder: KeyPath, named: Collection[str]) -> Record:
    """Bring up the members of the object with the text, such as CouchDB's `doc`.

    The object itself stays only if a path that the user has `named` starts there.
    """
    if record.get("type") == "Feature" or ("properties" in record and "geometry" in record):
        own = {} if record.get("id") is None else {"id": record["id"]}
        if type(properties := record.get("properties")) is not dict:
            properties = {}
        kept = {"properties": properties} if "properties" in named else {}
        return {**own, **properties, "geometry": record.get("geometry"), **kept}
    for key in holder:
        if type(inner := record.get(key)) is dict:
            record = inner | {k: v for k, v in record.items() if k != key or key in named}
    if type(point := record.get("geometry")) is dict and "x" in point:  # Esri's
        record["geometry"] = {"type": "Point", "coordinates": [point["x"], point.get("y")]}
    return record


def _is_table(records: list[Record]) -> bool:
    """Whether records are flat, or are the features of a GIS layer."""
    return all("geometry" in each or dict not in map(type, each.values()) for each in records)


def _cells(records: list[Record]) -> pl.Series:
    """All members of the records, with their own types."""
    import shapely

    columns = []
    for key in list({key: None for record in records for key in record})[:_MAX_KEYS]:
        values, column = follow(records, [key]), None
        kinds = set(map(type, values)) - {NoneType}
        if key == "geometry" and kinds == {dict}:
            shapes = [value and json.dumps(value) for value in values]
            column = geometry_of(shapely.from_geojson(shapes, "ignore"), key)
        elif kinds in ({bool}, {list}, {int, float}):
            with suppress(TypeError, OverflowError, ValueError, pl.exceptions.PolarsError):
                column = pl.Series(values, dtype=pl.Float64 if float in kinds else None)
        columns.append((_series(values) if column is None else column).alias(_valid(key)))
    return pl.DataFrame(columns).to_struct(CELLS)


def chosen_columns(
    source: OpenFile,
    layout: Layout,
    lines: list[int],
    records: Sequence[Record],
    ready: Mapping[str, Sequence[Any]],
) -> pl.DataFrame:
    """The chosen columns, from those that are `ready` or else by their paths in `records`."""
    paths = {_valid(".".join(path)): path for path in _leaf_paths(records, (), layout)}
    for name in layout.named_by_user():  # a whole object, or what is in a list
        if name not in paths and has_path(records, path := tuple(name.split("."))):
            paths[name] = path
    if not ready and "geometry.coordinates" in paths:
        layout.prefer_shapes("geometry.coordinates", paths)

    columns = {LINE: pl.Series(lines, dtype=pl.Int64)}
    first = records[:SAMPLE_ROWS]

    def sample(name: str) -> pl.Series:
        return _series(follow(first, paths[name]) if name in paths else [])

    names = [*ready, *paths]
    try:
        for name in layout.choose(names, complete=source.ended, sample=None if ready else sample):
            columns[name] = _series(ready[name] if name in ready else _values(records, paths, name))
    except RecursionError:
        raise too_deep(source, lines[0]) from None
    return pl.DataFrame(columns)


def _values(records: Sequence[Record], paths: Mapping[str, KeyPath], name: str) -> Sequence[Any]:
    values = follow(records, paths.get(name) or name.split("."))
    for other in paths:  # some records may spell the key in another case
        if other != name and other.casefold() == name.casefold():
            pairs = zip(values, follow(records, paths[other]), strict=True)
            values = [second if first is None else first for first, second in pairs]
    return values


def _leaf_paths(records: Sequence[Record], prefix: KeyPath, layout: Layout) -> Iterator[KeyPath]:
    """The paths to values other than objects, in any of `records`."""
    kinds: dict[str, set[type]] = defaultdict(set)
    members = chain.from_iterable(map(dict.values, records))
    for key, kind in dict.fromkeys(
        zip(chain.from_iterable(records), map(type, members), strict=True)
    ):
        kinds[key].add(kind)
    # A key that is null throughout may hold objects later, so it takes no role of its own accord.
    expected = {*USUAL_NAMES["text"], *map(plain, layout.named_by_user())}
    for key, found in islice(kinds.items(), _MAX_KEYS):
        is_expected = found == {NoneType} and plain("".join((*prefix, key))) in expected
        if is_expected or found - {dict, NoneType}:
            yield (*prefix, key)
    holders = [key for key, found in kinds.items() if dict in found]
    for key in holders[: _MAX_HOLDERS if len(prefix) < MAX_DEPTH else 0]:
        objects = [inner for record in records if type(inner := record.get(key)) is dict]
        yield from _leaf_paths(objects, (*prefix, key), layout)


def _series(values: Sequence[Any]) -> pl.Series:
    """Numbers if all are of one kind, and otherwise strings, which keep long integers exact."""
    with suppress(UnicodeEncodeError, TypeError):
        return pl.Series(values, dtype=pl.String)
    if (kinds := set(map(type, values)) - {NoneType}) in ({int}, {float}):
        with suppress(TypeError, OverflowError):
            return pl.Series(values, dtype=pl.Int64 if int in kinds else pl.Float64)
    return pl.Series(list(map(_string, values)), dtype=pl.String)


def _string(value: Any) -> str | None:
    if value is None or value != value:  # NaN is pandas' missing value
        return None
    if type(value) in (int, float):
        return repr(value)
    return _valid(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))


def _valid(text: str) -> str:
    """Half an emoji, where a text was cut, is no valid character."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
