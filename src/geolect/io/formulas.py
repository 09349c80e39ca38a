"""Keeping text from running as a spreadsheet formula, in a way that can be undone.

A cell that would start a formula gets a leading apostrophe. So does one that only looks as if it
had been given one, which makes the step reversible.
"""

from collections.abc import Sequence

import polars as pl

from geolect.io.columns import POST_COLUMNS

_FORMULA = r"'*(?:[\t\r\n]|\s*[-=+@＝＋－＠])"
_NUMBER = r"^[-+][0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?$"


def disarm(cells: pl.Expr) -> pl.Expr:
    """Strings that no spreadsheet will run."""
    armed = cells.str.contains(f"^{_FORMULA}") & ~cells.str.contains(_NUMBER)
    return pl.when(~armed).then(cells).otherwise("'" + cells)


def restore(frame: pl.DataFrame) -> pl.DataFrame:
    """The strings that `disarm` was given."""
    marked = frame.select(pl.col(pl.String).str.starts_with("'"))
    for name in marked.columns:
        if len(rows := marked[name].arg_true()):
            written = frame[name].gather(rows)
            if not (given := written.str.replace(f"^'({_FORMULA})", "$1")).equals(written):
                frame = frame.with_columns(frame[name].scatter(rows, given))
    return frame


def written_by_geolect(header: Sequence[str]) -> bool:
    """Whether a header is one of ours. In other files, an apostrophe belongs to the text."""
    return tuple(header[: len(POST_COLUMNS)]) == POST_COLUMNS or "pred_lat" in header
