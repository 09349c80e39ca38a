"""Messages, figures and tables for a person to read."""

import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from geolect.io import printable

if TYPE_CHECKING:
    import polars as pl


class SafeMessages(logging.Formatter):
    """Messages may quote a file's text, which must not drive the terminal."""

    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record))


def show_figures(figures: dict[str, Any], unit: str) -> None:
    """Print what `evaluate` gives, beside the same without the stand-in points."""
    columns = [figures, *filter(None, [figures.get("without_stand_ins")])]
    rows = [["", "all", "without stand-in points"]] if len(columns) > 1 else []
    rows.append([unit.capitalize(), *(f"{column['n']:,}" for column in columns)])
    of_those = ", of those" if "located_share" in figures else ""
    if of_those:
        rows.append(["Located", *(f"{c.get('located_share', 1):.1%}" for c in columns)])
    for key, name in (("mean_km", "Mean error"), ("median_km", "Median error")):
        errors = ("" if c[key] is None else f"{number(c[key])} km" for c in columns)
        rows.append([name + of_those, *errors])
    for km in figures["within_km"]:
        name = f"Within {km} km" + (", of all" if of_those else "")
        rows.append([name, *(f"{column['within_km'][km]:.1%}" for column in columns)])
    shares = {
        "cell_accuracy": "In the right cell",
        "label_accuracy": "With the right label",
        "radius_coverage": "Inside the 90% radius" + (", of the located" if of_those else ""),
    }
    for key in filter(figures.__contains__, shares):
        rows.append([shares[key], *(f"{c[key]:.1%}" if key in c else "" for c in columns)])
    _show_rows(rows, [False, True, True])


def show_table(table: "pl.DataFrame") -> None:
    """Print every row of a table in aligned columns."""
    rows = [table.columns, *([_cell(value) for value in row] for row in table.iter_rows())]
    _show_rows(rows, [dtype.is_numeric() for dtype in table.dtypes])


def number(value: float) -> str:
    """A number with as many decimals as are worth reading."""
    return f"{value:,.{0 if abs(value) >= 1000 else 1 if abs(value) >= 200 else 3}f}"


def _cell(value: object) -> str:
    if isinstance(value, float):
        return number(value)
    return "" if value is None else " ".join(str(value).split())


def _show_rows(rows: Sequence[Sequence[str]], numeric: Sequence[bool]) -> None:
    from rich.cells import cell_len

    safe = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*safe, strict=True)]
    for row in safe:
        gaps = (" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True))
        cells = zip(row, gaps, numeric, strict=False)
        print("  ".join(gap + cell if right else cell + gap for cell, gap, right in cells).rstrip())
