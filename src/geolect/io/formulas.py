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
    for cells in frame:
        if cells.dtype == pl.String and cells.str.starts_with("'").any():
            rows = cells.str.starts_with("'").arg_true()
            given = cells.gather(rows).str.replace(f"^'({_FORMULA})", "$1")
            frame = frame.with_columns(cells.scatter(rows, given))
    return frame


def written_by_geolect(header: Sequence[str]) -> bool:
    """Whether a header is one of ours. In other files, an apostrophe belongs to the text."""
    return tuple(header[: len(POST_COLUMNS)]) == POST_COLUMNS or "pred_lat" in header
