"""Finding a table's header among titles and blank rows."""

import re
from collections import Counter
from collections.abc import Sequence

import polars as pl

from geolect.io.columns import Layout
from geolect.io.report import counted
from geolect.io.source import CELLS, OpenFile

SEPARATORS = ",\t;|"


def rough_cells(line: str) -> list[str]:
    """A line cut at every separator, before it is known which one the file uses."""
    return re.split(f"[{SEPARATORS}]", line)


def find_header(rows: Sequence[Sequence[str]], layout: Layout, source: OpenFile) -> int:
    """The first row that names posts' columns, or else the first as wide as most rows are."""
    scores = [layout.header_score(row) for row in rows]
    widths = [sum(bool(cell.strip()) for cell in row) for row in rows]
    usual = max(sorted(set(widths) - {0}), key=widths.count, default=0)
    named = (
        at
        for at, row in enumerate(rows)
        if scores[at] >= 2 or (layout.names_its_text(row) and widths[at] >= usual)
    )
    likely = (at for at, width in enumerate(widths) if scores[at] or width >= usual)
    first_filled = next((at for at, width in enumerate(widths) if width), 0)
    # Below a lone `text`, posts with commas look like wider rows.
    is_lone_text = bool(rows) and max(scores[:10]) < 3 and layout.names_its_text(rows[first_filled])
    header = first_filled if is_lone_text and max(scores[:3]) < 2 else next(named, next(likely, 0))
    if titles := sum(map(bool, widths[:header])):
        source.report.remark(
            f"Passed over {counted(titles, source.unit)} above the header of {source.name}"
        )
    return header


def unique_names(cells: Sequence[str]) -> list[str]:
    """A header's names, with blank and repeated ones numbered by their position."""
    names: dict[str, None] = {}
    for position, cell in enumerate(map(str.strip, cells), 1):
        name = cell if cell and cell not in names else f"{cell or 'column'}_{position}"
        while name in names:
            name += "_"
        names[name] = None
    return list(names)


def as_cells(table: pl.DataFrame, headings: Sequence[str]) -> pl.Series:
    """A table's rows, under its very headings where those tell the columns apart."""
    counts = Counter(headings)
    own = {
        name: heading
        for name, heading in zip(table.columns, headings, strict=True)
        if counts[heading] == 1 and heading not in table.schema
    }
    return table.rename(own).to_struct(CELLS)
