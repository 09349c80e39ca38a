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
    return pl.when(~_is_armed(cells)).then(cells).otherwise("'" + cells)


def _is_armed(cells: pl.Expr) -> pl.Expr:
    return cells.str.contains(f"^{_FORMULA}") & ~cells.str.contains(_NUMBER)


def restore(frame: pl.DataFrame) -> pl.DataFrame:
    """The strings that `disarm` was given. Where a formula stands bare, it was given none."""
    cells, restored = pl.col(pl.String), []
    for marked in frame.select(cells.str.starts_with("'")):
        if len(rows := marked.arg_true()):
            written = frame[marked.name].gather(rows)
            if not (given := written.str.replace(f"^'({_FORMULA})", "$1")).equals(written):
                restored.append((rows, given))
    is_bare = _is_armed(cells) & ~cells.str.starts_with("'")
    if not restored or frame.select(pl.any_horizontal(is_bare.any())).item():
        return frame
    return frame.with_columns(frame[given.name].scatter(rows, given) for rows, given in restored)


def written_by_geolect(header: Sequence[str]) -> bool:
    """Whether a header is one of ours. In other files, an apostrophe belongs to the text."""
    return tuple(header[: len(POST_COLUMNS)]) == POST_COLUMNS or "pred_lat" in header
