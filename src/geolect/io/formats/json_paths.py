"""Paths into parsed JSON: following one, and finding the one that leads to the posts."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

Record = dict[str, Any]
KeyPath = tuple[str, ...]

MAX_DEPTH = 8
SAMPLE = 50  # items of each list, by which its shape is judged

# A wrapper may describe itself in these, so one such text makes no post.
_REMARKS = {"message", "description", "title", "name", "comment", "status", "note", "summary"}


def pick(value: Any, key: str) -> Any:
    """An object's member. In a list, a number picks an item, and a key is looked up in all."""
    if type(value) is not list:
        return value.get(key) if type(value) is dict else None
    if key.isdecimal():
        return value[int(key)] if int(key) < len(value) else None
    found: list[Any] = []
    for item in value:
        if type(item) is dict and (inner := item.get(key)) is not None:
            found += inner if type(inner) is list else [inner]
    return found or None


def follow(values: Sequence[Any], path: Sequence[str]) -> Sequence[Any]:
    """What each of `values` has at the end of `path`, or None."""
    for key in path:
        values = [v.get(key) if type(v) is dict else pick(v, key) for v in values]
    return values


def has_path(values: Sequence[Any], path: Sequence[str]) -> bool:
    """Whether any of `values` has something there."""
    return any(value is not None for value in follow(values, path))


def _rows(value: Any) -> list[Any] | None:
    """The items of a list, or of a table as pandas and Firebase write one. Else None."""
    if type(value) is list:
        return value
    if type(value) is not dict or type(next(iter(value.values()), None)) not in (dict, list):
        return None
    if type(names := value.get("columns")) is list and type(value.get("data")) is list:
        rows = (row for row in value["data"] if type(row) is list)
        return [dict(zip(map(str, names), row, strict=False)) for row in rows] or None
    members = list(value.values())
    if all(type(cells) is list and len(cells) == len(members[0]) for cells in members):
        is_table = not members[0] or any(type(cells[0]) is str for cells in members)
        rows = (list(row) for row in zip(*members, strict=True))
        return [dict(zip(value, row, strict=True)) for row in rows] if is_table else None
    if not all(type(member) is dict and member for member in members):
        return None
    if all(map(str.isdecimal, members[0])):  # by column, then by row number
        return [{name: cells.get(row) for name, cells in value.items()} for row in members[0]]
    keys_are_ids = sum(not key.replace("_", "").isalpha() for key in value) > len(value) / 2
    if keys_are_ids and len(members) > 1 and not members[0].keys().isdisjoint(members[-1]):
        return [{"id": key, **member} for key, member in value.items()]
    return None


def records_at(value: Any, path: KeyPath) -> list[Record]:
    """The objects at the end of `path`, through all lists on the way."""
    if (rows := _rows(value)) is not None:
        if not path:
            return [row for row in rows if type(row) is dict]
        return [record for row in rows for record in records_at(row, path)]
    if type(value) is not dict:
        return []
    return records_at(value.get(path[0]), path[1:]) if path else [value]


def find_records(values: list[Any], is_text: Callable[[KeyPath], bool]) -> tuple[KeyPath, KeyPath]:
    """The path to the records among `values`, and on from each to the object with its text.

    Records are the outermost list whose items name a text or have a geometry, or else the list
    with the most prose.
    """
    lists: dict[KeyPath, dict[KeyPath, set[str]]] = defaultdict(lambda: defaultdict(set))

    def gather(value: Any, owner: KeyPath, within: KeyPath) -> None:
        if len(owner + within) > MAX_DEPTH:
            return
        if (rows := _rows(value)) is not None:
            for row in rows[:SAMPLE]:
                if type(row) in (dict, list):
                    gather(row, owner + within, ())
        elif type(value) is dict:
            for key, member in value.items():
                gather(member, owner, (*within, key))
        else:
            lists[owner][within].add(str(value))

    def holds_posts(fields: dict[KeyPath, set[str]]) -> bool:
        return ("geometry", "type") in fields or any(
            len(texts) > 1 or (len(path) == 1 and path[0].lower() not in _REMARKS)
            for path, texts in fields.items()
            if path and is_text(path)
        )

    if "FeatureCollection" in follow(values, ["type"]):  # even one with no feature
        return ("features",), ()
    gather(values, (), ())
    outermost = next((path for path in sorted(lists, key=len) if holds_posts(lists[path])), None)
    if outermost is None:
        weights = {path: (sum(map(_prose, lists[path].values())), len(path)) for path in lists}
        outermost = max(weights, key=weights.__getitem__, default=())
    fields = lists[outermost]
    named = [path for path in fields if path and is_text(path)]
    text = min(named or [p for p in fields if _prose(fields[p])], key=len, default=())
    return outermost, text[:-1]


def _prose(texts: set[str]) -> int:
    return sum(len(text) for text in texts if " " in text or not text.isascii())
