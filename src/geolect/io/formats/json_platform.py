"""Reading the JSON of a platform, given the paths at which its posts keep each column."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypedDict

import msgspec
import polars as pl

from geolect.io.columns import CONTEXT_COLUMNS, POST_COLUMNS, USUAL_NAMES, Layout, plain
from geolect.io.formats.json_paths import MAX_DEPTH, Columns, KeyPath, Record
from geolect.io.formats.json_records import tabulate
from geolect.io.formats.json_values import first_values, json_values, too_deep
from geolect.io.source import Source

# Dotted paths, of which the first with a value counts. Or a function, and a path for each argument.
Rule = str | tuple[Callable[..., Any], str]

_ROLES = (*POST_COLUMNS, *CONTEXT_COLUMNS, "replied_author")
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

    def recognise(self, source: Source) -> bool:
        """Whether the file starts with such posts, and any text that the user names is in them."""
        posts, named = self._posts(first_values(source)), source.options.text_column
        return bool(posts) and (
            not named or named in self.columns or Columns(posts).has(_paths(named)[0])
        )

    def read(self, source: Source, layout: Layout) -> Iterator[pl.DataFrame]:
        """The platform's columns, and any others that the user names by their paths in a post."""
        if self.caveat:
            source.report.remark(self.caveat)
        rules = self._rules(self._posts(first_values(source)))
        layout.prefer({name: name for name in [*_ROLES, *rules]})
        by_path = not set(layout.named_by_user()) <= rules.keys()
        path = next((path for path, _ in self._search(first_values(source), ())), ())
        decode = msgspec.json.decode if by_path or path else self._decoder(rules)
        for values in json_values(source, path, decode):
            lines: list[int] = []
            posts: list[Any] = []
            for number, value in values:
                try:
                    found = self._posts(value) or [value]
                except RecursionError:
                    raise too_deep(source, number) from None
                posts += found
                lines += [number] * len(found)
            table = Columns(posts)
            if None in (texts := _column(table, rules["text"])):
                _note_skipped(source, lines, posts, texts)
                kept = [at for at, text in enumerate(texts) if text is not None]
                lines, posts, texts = ([each[at] for at in kept] for each in (lines, posts, texts))
                table = Columns(posts)
            ready = {name: _column(table, rule) for name, rule in rules.items() if name != "text"}
            yield tabulate(source, layout, lines, posts if by_path else [], ready | {"text": texts})

    @cached_property
    def _marks(self) -> list[tuple[set[str], list[KeyPath]]]:
        groups = map(_paths, self.marks.split(","))
        return [({path[0] for path in paths}, [p for p in paths if p[1:]]) for paths in groups]

    def _is_marked(self, value: Any) -> bool:
        if type(value) is dict:
            for keys, deeper in self._marks:
                if value.keys() >= keys and (not deeper or all(map(Columns([value]).has, deeper))):
                    return True
        return False

    def _search(self, value: Any, path: KeyPath) -> Iterator[tuple[KeyPath, Record]]:
        """What has the marks, in any wrapper or among the replies to a post."""
        if type(value) is list:
            for item in value:
                yield from self._search(item, path)
        elif self._is_marked(value):
            yield path, value
            yield from self._search(value.get("replies"), path)
        elif type(value) is dict and len(path) < MAX_DEPTH and _OWN_RECORD.isdisjoint(value):
            for key, member in value.items():
                if type(member) in (dict, list) and key not in _CONTEXT:
                    yield from self._search(member, (*path, key))

    def _posts(self, value: Any) -> list[Record]:
        is_plain = self._is_marked(value) and not value.get("replies")
        found = [value] if is_plain else [post for _, post in self._search(value, ())]
        return [post for each in found for post in self.unpack(each)] if self.unpack else found

    def _rules(self, first_posts: list[Record]) -> dict[str, Rule]:
        """The platform's rules, widened by keys that someone has added, such as `latitude`."""
        rules: dict[str, Rule] = {**dict.fromkeys(_ROLES, ""), **self.columns}
        keys = {key for post in first_posts for key in post if key.isidentifier()}
        for role, rule in rules.items():
            added = " ".join(sorted(key for key in keys if plain(key) in USUAL_NAMES.get(role, ())))
            if added and isinstance(rule, str) and role not in ("text", "replied_author"):
                rules[role] = f"{added} {rule}" if role in ("lat", "lon") else f"{rule} {added}"
        return {role: rule for role, rule in rules.items() if rule}

    def _decoder(self, rules: Mapping[str, Rule]) -> Callable[[memoryview], Any]:
        """A parser that skips the keys of a post that no rule needs, which is much faster."""
        needed = [rule if isinstance(rule, str) else rule[1] for rule in rules.values()]
        paths = _paths(" ".join([*needed, self.marks, self.unpacked_paths, "replies"]))
        skim = msgspec.json.Decoder(_shape(paths)).decode
        return lambda line: (
            value if self._is_marked(value := skim(line)) else msgspec.json.decode(line)
        )


def _note_skipped(
    source: Source, lines: list[int], values: list[Any], texts: Sequence[Any]
) -> None:
    by_kind: dict[str, list[int]] = {}
    for line, value, text in zip(lines, values, texts, strict=True):
        if text is None:
            kinds = (f" ({key} notice)" for key in _NOTICES if type(value) is dict and key in value)
            by_kind.setdefault(next(kinds, ""), []).append(line)
    for kind, skipped in by_kind.items():
        source.note(f"Skipped {{rows}} of JSON with no post{kind}", skipped)


def _paths(names: str) -> list[KeyPath]:
    return [tuple(name.strip(",").split(".")) for name in names.split()]


def _shape(paths: Iterable[KeyPath]) -> Any:
    """The type of a value whose objects, alone or in a list, keep only the keys on `paths`."""
    members: dict[str, list[KeyPath]] = {}
    for path in paths:
        if keys := [key for key in path if not key.isdecimal()]:
            members.setdefault(keys[0], []).append(tuple(keys[1:]))
    if not members:
        return Any
    kinds = {key: _shape(within) for key, within in members.items()}
    item = TypedDict("Shape", kinds, total=False) | str | int | float | bool | None  # type: ignore[operator]
    return item | list[item]  # type: ignore[valid-type]


def _column(table: Columns, rule: Rule) -> Sequence[Any]:
    if not isinstance(rule, str):
        function, arguments = rule
        return list(map(function, *map(table.__getitem__, _paths(arguments))))
    values = table["",]
    for path in filter(table.has, _paths(rule)):
        values = [
            other if value is None and type(other) is not dict else value
            for value, other in zip(values, table[path], strict=True)
        ]
        if None not in values:
            break
    return values
