"""Any JSON, JSON Lines or GeoJSON, as a table whose columns are dotted paths."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import polars as pl

from geolect.io.columns import USUAL_NAMES, Layout, plain
from geolect.io.formats.json_values import LIST_KEYS, first_values, json_values, too_deep
from geolect.io.source import LINE, NotPostsError, Source

Record = dict[str, Any]
KeyPath = tuple[str, ...]

_MAX_DEPTH = 8
_MAX_KEYS = 2_000  # beyond this, an object's keys are data rather than column names


def is_yachay(source: Source) -> bool:
    """Yachay's tweets have these two keys alone, and their coordinates are strings."""
    match first_values(source)[:1]:
        case [{"text": _, "coordinates": [str(), str()], **others}]:
            return not others
    return False


def read_json(source: Source, layout: Layout) -> Iterator[pl.DataFrame]:
    """Records, whether they stand alone, in an array, or in a wrapper such as `{"posts": []}`."""
    for values in json_values(source):
        lines: list[int] = []
        records: list[Record] = []
        for number, value in values:
            found = _records_in(value)
            if found is None:
                source.note("Skipped {rows} of JSON that is no object", [number])
            else:
                records += found
                lines += [number] * len(found)
        if source.ended and source.flawed_rows and not (records or layout.names):
            raise NotPostsError(f"{source.name} holds no valid JSON object")
        yield tabulate(source, layout, lines, records, {})


def _records_in(value: Any) -> Sequence[Record] | None:
    if type(value) is not dict:
        return [{"text": value}] if isinstance(value, str) else None
    if value.get("type") == "Feature":
        properties = value.get("properties")
        own = {key: value[key] for key in ("id", "geometry") if value.get(key) is not None}
        if isinstance(properties, dict):
            return [
                {**own, **properties, "geometry": own.get("geometry"), "properties": properties}
            ]
        return [own]
    text = value.get("text")
    if type(text) is dict and "0" in text:  # pandas writes {column: {row: value}} by default
        columns = {name: cells for name, cells in value.items() if isinstance(cells, dict)}
        return [{name: cells.get(row) for name, cells in columns.items()} for row in text]
    if type(text) is list and all(type(v) is list and len(v) == len(text) for v in value.values()):
        return [dict(zip(value, row, strict=True)) for row in zip(*value.values(), strict=True)]
    if text is None:
        for key in LIST_KEYS:
            items = value.get(key)
            is_list = isinstance(items, list) and all(isinstance(item, dict) for item in items)
            if is_list and not any(plain(name) in USUAL_NAMES["text"] for name in value):
                return [record for item in value[key] for record in _records_in(item) or ()]
    return [value]


def tabulate(
    source: Source,
    layout: Layout,
    lines: list[int],
    records: Sequence[Record],
    ready: Mapping[str, Sequence[Any]],
) -> pl.DataFrame:
    """The chosen columns, from those that are `ready` or else by their paths in `records`."""
    try:
        return _tabulate(source, layout, lines, records, ready)
    except RecursionError:
        raise too_deep(source, lines[0]) from None


def _tabulate(
    source: Source,
    layout: Layout,
    lines: list[int],
    records: Sequence[Record],
    ready: Mapping[str, Sequence[Any]],
) -> pl.DataFrame:
    paths = {_valid(".".join(path)): path for path in _leaf_paths(records, (), layout)}
    for name in layout.named_by_user():  # a whole object, or an item of a list
        if name not in paths and _has_values(_follow(records, name.split("."))):
            paths[name] = tuple(name.split("."))
    if "geometry.coordinates" in paths and "properties" in records[0]:
        layout.prefer({"point": "geometry.coordinates"})

    columns = {LINE: pl.Series(lines, dtype=pl.Int64)}
    for name in layout.choose([*ready, *paths], complete=source.ended):
        if name in ready:
            columns[name] = _series(ready[name])
            continue
        values = _follow(records, paths.get(name, name.split(".")))
        for other in paths:  # some records may spell the key in another case
            if other != name and other.casefold() == name.casefold():
                pairs = zip(values, _follow(records, paths[other]), strict=True)
                values = [second if first is None else first for first, second in pairs]
        columns[name] = _series(values)
    return pl.DataFrame(columns)


def _leaf_paths(records: Sequence[Record], prefix: KeyPath, layout: Layout) -> Iterator[KeyPath]:
    """The paths to values other than objects, in any of `records`."""
    objects: dict[str, list[Record]] = defaultdict(list)
    filled: dict[str, bool] = {}
    for record in records:
        for key, value in record.items():
            if type(value) is dict:
                objects[key].append(value)
            elif value is not None:
                filled[key] = True
            elif key not in filled:
                filled[key] = False
    # A key that is null throughout may hold objects later, so it takes no role of its own accord.
    expected = {*USUAL_NAMES["text"], *map(plain, layout.named_by_user())}
    for key in list(filled)[:_MAX_KEYS]:
        if filled[key] or (key not in objects and plain("".join((*prefix, key))) in expected):
            yield (*prefix, key)
    for key in list(objects)[: _MAX_KEYS if len(prefix) < _MAX_DEPTH else 0]:
        yield from _leaf_paths(objects[key], (*prefix, key), layout)


def _follow(values: Sequence[Any], path: Sequence[str]) -> Sequence[Any]:
    for key in path:
        values = [value.get(key) if type(value) is dict else _item(value, key) for value in values]
    return values


def _item(value: Any, key: str) -> Any:
    in_list = type(value) is list and key.isdecimal() and int(key) < len(value)
    return value[int(key)] if in_list else None


def _has_values(values: Sequence[Any]) -> bool:
    return any(value is not None for value in values)


def _series(values: Sequence[Any]) -> pl.Series:
    """Numbers if all are of one kind, and otherwise strings, which keep long integers exact."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {int} and min(given := set(values) - {None}) > -(2**63) and max(given) < 2**63:
        return pl.Series(values, dtype=pl.Int64)
    if kinds == {float}:
        return pl.Series(values, dtype=pl.Float64)
    if kinds <= {str}:
        with suppress(UnicodeEncodeError, TypeError):
            return pl.Series(values, dtype=pl.String)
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
