"""Reading the JSON of a platform, given the paths at which its posts keep each column."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import msgspec
import polars as pl

from geolect.io.columns import CONTEXT_COLUMNS, USUAL_NAMES, Layout, plain
from geolect.io.formats.json_paths import KeyPath, Record, has_path, pick
from geolect.io.formats.json_records import chosen_columns
from geolect.io.formats.json_rules import Rule, paths_of, row_reader, skimmer
from geolect.io.formats.json_values import first_values, json_values
from geolect.io.source import OpenFile

_ROLES = ("id", "author", "time", *CONTEXT_COLUMNS, "replied_author")
_POINT_NAMES = {*USUAL_NAMES["point"], "geo", "location"}
_LATE_POINTS = {"lat": "lat latitude", "lon": "lon lng longitude"}  # the first posts may lack them
_MAX_NESTING = 500
_POST_TYPES = (None, "message", "Create", "Note")
_NOTICES = ("limit", "delete", "errors")
_CONTEXT = {"includes", "reply"}  # other posts, which those of a page refer to
_OWN_RECORD = {"text", "lat", "latitude", "geometry"}  # a post within this one is only quoted


@dataclass(frozen=True)
class Platform:
    """What a platform's posts look like, and where they keep each column."""

    marks: str  # groups of paths, between commas. A post has all those of one group
    columns: Mapping[str, Rule]
    has_entities: bool = False  # its texts spell &, < and > as HTML does
    unpack: Callable[[Record], list[Record]] | None = None  # the posts in what has the marks
    unpacked_paths: str = ""  # what `unpack` needs
    caveat: str = ""

    def recognise(self, source: OpenFile) -> bool:
        """Whether the file starts with such posts, and any text that the user names is in them."""
        posts, named = self._posts(first_values(source)), source.options.text_column
        return bool(posts) and (
            not named or named in self.columns or has_path(posts, named.split("."))
        )

    def read(self, source: OpenFile, layout: Layout) -> Iterator[pl.DataFrame]:
        """The platform's columns, and any others that the user names by their paths in a post."""
        if self.caveat:
            source.report.remark(self.caveat)
        rules = self._rules(self._posts(first_values(source)))
        # A role that the platform lacks is not looked for among its other keys.
        layout.prefer({name: name for name in [*_ROLES, *rules]})
        by_path = not set(layout.named_by_user()) <= rules.keys()
        if not by_path:  # leave out what nobody has asked for
            wanted = {"id", "time", "text", *layout.choose(rules, complete=False)}
            rules = {name: rule for name, rule in rules.items() if name in wanted}
        path = next((path for path, _ in self._search(first_values(source), (), ())), ())
        decode = msgspec.json.decode if by_path or path else self._decoder(rules)
        row_of, text_at = row_reader(list(rules.values())), list(rules).index("text")
        for values in json_values(source, path, decode):
            lines: list[int] = []
            cells: list[Any] = []  # row after row: tuples would wake the garbage collector
            posts: list[Record] = []
            skipped: dict[str, list[int]] = defaultdict(list)
            for number, keys, value in values:
                found = value if type(value) is tuple else self._posts(value, keys, path)
                for post in found or [value]:
                    if (row := row_of(post))[text_at] is None and not _is_blank(post, rules, row):
                        skipped[_kind(post)].append(number)
                        continue
                    lines.append(number)
                    cells += row
                    if by_path:
                        posts.append(post)
            for kind, numbers in skipped.items():
                source.note(f"Skipped {{rows}} of JSON with no post{kind}", numbers)
            ready = {name: cells[at :: len(rules)] for at, name in enumerate(rules)}
            yield chosen_columns(source, layout, lines, posts, ready)

    @cached_property
    def _marks(self) -> list[tuple[set[str], list[KeyPath]]]:
        groups = map(paths_of, self.marks.split(","))
        return [({path[0] for path in paths}, [p for p in paths if p[1:]]) for paths in groups]

    def _is_marked(self, value: Any) -> bool:
        if type(value) is dict:
            own = value.keys()
            for keys, deeper in self._marks:
                if own >= keys and (not deeper or all(reduce(pick, p, value) for p in deeper)):
                    return True
        return False

    def _search(
        self, value: Any, path: KeyPath, usual: KeyPath, depth: int = 0
    ) -> Iterator[tuple[KeyPath, Record]]:
        """What has the marks or lies at the `usual` path, in any wrapper or among replies."""
        members: Iterable[tuple[KeyPath, Any]] = ()
        if type(value) is list:
            members = ((path, item) for item in value)
        elif type(value) is not dict or not _CONTEXT.isdisjoint(path[-1:]):
            return
        elif (usual and path == usual) or self._is_marked(value):
            yield path, value
            members = [((*path, "replies"), value.get("replies"))]
        elif _OWN_RECORD.isdisjoint(value):
            members = (((*path, key), member) for key, member in value.items())
        for inner_path, member in members:
            if type(member) in (dict, list) and depth < _MAX_NESTING:
                yield from self._search(member, inner_path, usual, depth + 1)

    def _posts(self, value: Any, path: KeyPath = (), usual: KeyPath = ()) -> list[Record]:
        if self._is_marked(value) and not value.get("replies"):
            return self.unpack(value) if self.unpack else [value]
        found = [post for _, post in self._search(value, path, usual)]
        return [post for each in found for post in self.unpack(each)] if self.unpack else found

    def _rules(self, first_posts: list[Record]) -> dict[str, Rule]:
        """The platform's rules, widened by keys that someone has added, such as `latitude`."""
        rules: dict[str, Rule] = {**dict.fromkeys([*_ROLES, "lat", "lon"], ""), **self.columns}
        keys = {key for post in first_posts for key in post if key.isidentifier()}
        for role, rule in rules.items():
            added = " ".join(sorted(key for key in keys if plain(key) in USUAL_NAMES.get(role, ())))
            if added and isinstance(rule, str) and role not in ("text", "replied_author"):
                rules[role] = f"{added} {rule}" if role in ("lat", "lon") else f"{rule} {added}"
        if not rules["lat"]:  # the platform has no points, so any are someone's own
            points = [key for key in sorted(keys) if plain(key) in _POINT_NAMES]
            rules |= {"point": (lambda point: point, points[0])} if points else _LATE_POINTS
        return {role: rule for role, rule in rules.items() if rule}

    def _decoder(self, rules: Mapping[str, Rule]) -> Callable[[memoryview], Any]:
        """A parser that gives a line's posts as a tuple, or else its whole value."""
        skim = skimmer([*rules.values(), self.marks, self.unpacked_paths, "replies"])
        return lambda line: tuple(self._posts(skim(line))) or msgspec.json.decode(line)


def _is_blank(value: Any, names: Iterable[str], row: Iterable[Any]) -> bool:
    """Whether what has no text is a post all the same, and no notice, like or boost."""
    found = dict(zip(names, row, strict=True))
    return bool(found.get("id") and found.get("time")) and value.get("type") in _POST_TYPES


def _kind(value: Any) -> str:
    return next((f" ({key} notice)" for key in _NOTICES if pick(value, key)), "")
