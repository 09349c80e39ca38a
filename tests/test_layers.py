"""Imports follow the flow of data, as docs/architecture.md lays it out."""

import re
from pathlib import Path

import geolect

LAYERS = ["runtime", "text", "geo", "core", "io", "methods", "workflows", "evaluation", "insight"]
LAYERS += ["views", "spark", "cli"]
SHORTCUTS = {("methods/base.py", "insight")}  # model.explain, which imports on use


def test_no_import_runs_against_the_flow():
    root, against = Path(geolect.__file__).parent, set()
    for rank, layer in enumerate(LAYERS):
        for path in (root / layer).rglob("*.py"):
            imported = re.findall(r"(?:from|import) geolect\.(\w+)", path.read_text("utf-8"))
            later = (name for name in imported if LAYERS.index(name) > rank)
            against |= {(path.relative_to(root).as_posix(), name) for name in later}
    assert against == SHORTCUTS
