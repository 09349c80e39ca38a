"""Dividing posts by period and by group. A part is one period of one group."""

from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from geolect.io.values import as_text
from geolect.runtime.arrays import Ints
from geolect.runtime.errors import GeolectError

PERIODS = {"day": "1d", "week": "1w", "month": "1mo"}
MAX_PARTS = 10_000
_KEYS = {"period": pl.Date, "group": pl.String, "chosen": pl.Boolean}


class Parts:
    """Numbers the parts in order of appearance. With no period and no group there is one."""

    def __init__(
        self, every: str | None = None, group: str | None = None, chosen: pl.Expr | None = None
    ) -> None:
        """`chosen` divides each part again, into the posts that pass this test and the others."""
        if every is not None and every not in PERIODS:
            raise GeolectError(f"a period is a {', '.join(PERIODS)}, not {every!r}")
        self.every, self.group, self._chosen = every, group, chosen
        self._table = pl.DataFrame(schema=_KEYS)
        if not (every or group):  # the whole is listed even if it has no posts
            self._table = self._table.clear(1).with_columns(chosen=True)

    def __len__(self) -> int:
        return len(self._table)

    @property
    def table(self) -> pl.DataFrame:
        """Each `part`'s `period`, as its first day, its `group`, and whether it is `chosen`."""
        return self._table.with_row_index("part").cast({"part": pl.Int64})

    def number(self, posts: pl.DataFrame) -> Ints:
        """Each post's part."""
        if not (self.every or self.group) and self._chosen is None:
            return np.zeros(len(posts), np.int64)
        chosen = pl.lit(True) if self._chosen is None else posts.select(self._chosen).to_series()
        keys = self._table.clear(len(posts)).with_columns(chosen=chosen)
        if self.every:
            period = posts["time"].dt.truncate(PERIODS[self.every]).dt.date()
            keys = keys.with_columns(period=period)
        if self.group:
            group = as_text(posts[self.group]).str.strip_chars().str.normalize("NFC")
            keys = keys.with_columns(group=group.replace("", None))
        self._table = pl.concat([self._table, keys]).unique(keep="first", maintain_order=True)
        if len(self) > MAX_PARTS:
            raise GeolectError(
                f"the posts fall into over {MAX_PARTS:,} periods and groups. "
                "Choose a longer period, or a column with fewer values"
            )
        found = keys.join(self.table, keys.columns, nulls_equal=True, maintain_order="left")
        return found["part"].to_numpy()

    def members(self, parts: Ints, rows: Ints | None = None, posts: Any = None) -> Any:
        """A SciPy matrix of rows by parts whose rows sum to 1. By default each post is a row.

        Otherwise each of `rows` has so many `posts` in each of `parts`.
        """
        rows = np.arange(len(parts)) if rows is None else rows
        posts = np.ones(len(rows)) if posts is None else posts
        totals = np.bincount(rows, posts)
        return csr_array((posts / totals[rows], (rows, parts)), shape=(len(totals), len(self)))
