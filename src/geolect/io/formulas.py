"""Keeping text from running as a spreadsheet formula, in a way that can be undone.

A cell that would start a formula gets a leading apostrophe. So does one that only looks as if it
had been given one, which makes the step reversible.
"""

from collections.abc import Sequence

import polars as pl

from geolect.io.columns import POST_COLUMNS

_FORMULA = r"'*(?:[\t\r\n]|\s*[-=+@＝＋－＠])"
_NUMBER = r"^[-+][0-9]*[.,]?[0-9]+([eE][-+]?[0-9]+)?$"


def disarm(cells: pl.Expr) -> pl.Expr:
    """Strings that no spreadsheet will run."""
    return pl.when(~_is_armed(cells)).then(cells).otherwise("'" + cells)


def _is_armed(cells: pl.Expr) -> pl.Expr:
    return cells.str.contains(f"^{_FORMULA}") & ~cells.str.contains(_NUMBER)


def restore(frame: pl.DataFrame) -> pl.DataFrame:
    """The strings that `disarm` was given."""
    for marked in frame.select(pl.col(pl.String).str.starts_with("'")):
        if len(rows := marked.arg_true()):
            cells = frame[marked.name]
            given = cells.gather(rows).str.replace(f"^'({_FORMULA})", "$1")
            frame = frame.with_columns(cells.scatter(rows, given))
    return frame


def has_bare_formula(frame: pl.DataFrame) -> bool:
    """Whether a cell near the top would run, which shows that `disarm` never saw this table."""
    cells = pl.col(pl.String)
    bare = frame.head(10_000).select(_is_armed(cells) & ~cells.str.starts_with("'"))
    return any(column.any() for column in bare)


def written_by_geolect(header: Sequence[str]) -> bool:
    """Whether a header is one of ours. In other files, an apostrophe belongs to the text."""
    return tuple(header[: len(POST_COLUMNS)]) == POST_COLUMNS or "pred_lat" in header
