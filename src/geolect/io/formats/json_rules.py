"""Rules that say where a post keeps a column, made into a fast parser and a fast reader."""

from collections.abc import Callable, Iterable, Sequence
from types import GenericAlias
from typing import Any, TypedDict, cast

import msgspec

from geolect.io.formats.json_paths import KeyPath, pick

# Dotted paths, of which the first with a value counts. Or a function, and a path for each argument.
Rule = str | tuple[Callable[..., Any], str]
KeyTree = dict[str, "KeyTree"]


def paths_of(rule: Rule) -> list[KeyPath]:
    """The paths that a rule names."""
    names = rule if isinstance(rule, str) else rule[1]
    return [tuple(name.split(".")) for name in names.replace(",", " ").split()]


def _tree(paths: Iterable[Iterable[str]]) -> KeyTree:
    root: KeyTree = {}
    for path in paths:
        node = root
        for key in path:
            node = node.setdefault(key, {})
    return root


def skimmer(rules: Sequence[Rule]) -> Callable[[memoryview], Any]:
    """A JSON parser that skips the keys that no rule needs."""

    def shape(tree: KeyTree) -> Any:
        if not tree:
            return Any
        members = {key: shape(inner) for key, inner in tree.items()}
        item = cast(Any, TypedDict)("Kept", members, total=False) | str | int | float | bool | None
        return item | GenericAlias(list, item)

    paths = (path for rule in rules for path in paths_of(rule))
    keys = ([key for key in path if not key.isdecimal()] for path in paths)
    return msgspec.json.Decoder(shape(_tree(keys))).decode


def row_reader(rules: Sequence[Rule]) -> Callable[[Any], tuple[Any, ...]]:
    """A function from a post to the value of each rule.

    It is written out as source, as `dataclasses` does: following the paths in a loop would make
    reading tweets twice as slow. Each path has a variable, and `v0` is the post. The rule
    `"geo.0"` gives:

        def row(v0):
         v1 = v2 = None
         if v0:
          if type(v0) is dict: v1 = v0.get('geo')
          elif type(v0) is list: v1 = pick(v0, 'geo')
          if v1:
           if type(v1) is dict: v2 = v1.get('0')
           elif type(v1) is list: v2 = v1[0] if len(v1) > 0 else None
         return (v2 if v2 is not None and type(v2) is not dict else None,)
    """
    variables: dict[KeyPath, str] = {(): "v0"}
    body: list[str] = []

    def descend(tree: KeyTree, path: KeyPath) -> None:
        parent = variables[path]
        names = {key: variables.setdefault((*path, key), f"v{len(variables)}") for key in tree}
        gets = (f"{name} = {parent}.get({key!r})" for key, name in names.items())
        picks = (
            f"{name} = {parent}[{key}] if len({parent}) > {key} else None"
            if key.isdecimal()
            else f"{name} = pick({parent}, {key!r})"
            for key, name in names.items()
        )
        indent = " " * (len(path) + 1)
        body.append(f"{indent}if {parent}:")
        body.append(f"{indent} if type({parent}) is dict: {'; '.join(gets)}")
        body.append(f"{indent} elif type({parent}) is list: {'; '.join(picks)}")
        for key in filter(tree.get, tree):
            descend(tree[key], (*path, key))

    descend(_tree(path for rule in rules for path in paths_of(rule)), ())
    columns = []
    for at, rule in enumerate(rules):
        names = [variables[path] for path in paths_of(rule)]
        if isinstance(rule, str):
            choices = (f"{v} if {v} is not None and type({v}) is not dict else " for v in names)
            columns.append(f"{''.join(choices)}None")
        else:
            columns.append(f"rules[{at}][0]({', '.join(names)})")
    blanks = " = ".join([*variables.values()][1:])
    lines = ["def row(v0):", f" {blanks} = None", *body, f" return ({', '.join(columns)},)"]
    scope: dict[str, Any] = {"pick": pick, "rules": rules}
    exec("\n".join(lines), scope)
    return scope["row"]  # type: ignore[no-any-return]
