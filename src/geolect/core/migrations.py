"""Bringing an older model file up to today's format, one version at a time.

A migration changes the plain tree in place, before any record is built. The tree is a dict of
`method`, `parameters` and `learned`, and a record in it is a dict whose `$record` is its tag.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

Tree = dict[str, Any]
Migration = Callable[[Tree], None]

# Format 1 tagged a record with the name that its class had in release 0.1.0.
_TAGS_OF_CLASSES = {
    "Ragged": "ragged",
    "Counts": "sparse_rows",
    "Words": "words",
    "Vocabulary": "vocabulary",
    "Grid": "grid",
    "Places": "places",
    "Footprint": "footprint",
    "LabelMap": "label_map",
    "CellModels": "cell_models",
    "PairList": "lockde.pairs",
    "Terms": "lockde.terms",
    "Densities": "lockde.densities",
    "Recipe": "geonn.recipe",
    "Layer": "geonn.layer",
    "Frame": "geonn.output_scale",
    "Atlas": "fusion.atlas",
    "Tables": "fusion.tables",
    "Glossary": "fusion.glossary",
    "Judge": "fusion.judge",
    "Network": "fusion.network",
}


def _from_format_1(model: Tree) -> None:
    for record in records_in(model):
        record["$record"] = _TAGS_OF_CLASSES[record["$record"]]
    parameters = model["parameters"]
    for name in ("by_author", "pretrain", "batch_norm", "refit"):  # 0.1.0 also took 1 and 0
        if parameters.get(name) is not None:
            parameters[name] = bool(parameters[name])
    parameters["private"] = False  # it was trained under a weaker rule
    model["learned"] |= {"held_out_": None, "sketch_": None}


# What changed for every method, by the version that it starts from.
MIGRATIONS: dict[int, Migration] = {1: _from_format_1}
FORMAT_VERSION = len(MIGRATIONS) + 1


def migrate(model: Tree, version: int, own: Mapping[int, Migration]) -> None:
    """Update a tree of that version. A method's `own` step follows the shared one of a version."""
    for start in range(version, FORMAT_VERSION):
        MIGRATIONS[start](model)
        if start in own:
            own[start](model)


def records_in(node: Any) -> Iterator[Tree]:
    """Every record in a plain tree, at any depth."""
    if isinstance(node, dict):
        if "$record" in node:
            yield node
        node = list(node.values())
    if isinstance(node, list | tuple):
        for item in node:
            yield from records_in(item)
