"""Dividing posts by period and by group. A part is one period of one group."""

from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from geolect.io.values import as_text
from geolect.runtime.arrays import Ints
from geolect.runtime.errors import GeolectError
from geolect.runtime.feedback import log
from geolect.workflows.locate import matching

PERIODS = {"day": "1d", "week": "1w", "month": "1mo"}
MAX_PARTS = 10_000
_KEYS = {"period": pl.Date, "group": pl.String, "chosen": pl.Boolean}


class Parts:
    """Numbers the parts in order of appearance. With no period and no group there is one."""

    def __init__(
        self,
        every: str | None = None,
        group: str | None = None,
        match: str | None = None,
        share: bool = False,
    ) -> None:
        """Only posts that `match` are counted. For a `share`, so are the others, in parts that are
        not `chosen`."""
        if every is not None and every not in PERIODS:
            raise GeolectError(f"a period is a {', '.join(PERIODS)}, not {every!r}")
        if share and match is None and group is None:
            raise GeolectError("a share is that of some posts among all: give --match or --group")
        self.every, self.group, self.match, self.share = every, group, match, share
        self._is_chosen = pl.lit(True) if match is None else matching(match)
        self.takes = pl.lit(True) if share else self._is_chosen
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
        if not (self.every or self.group or self.share):
            return np.zeros(len(posts), np.int64)
        keys = self._table.clear(len(posts))
        keys = keys.with_columns(posts.with_columns(chosen=self._is_chosen)["chosen"])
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

    def members(
        self, parts: Ints, owners: Ints | None = None, posts: Any = None, rows: int | None = None
    ) -> Any:
        """A SciPy matrix of rows by parts, in which each row that has posts sums to 1.

        By default each post is a row. Otherwise `owners` have so many `posts` in `parts`.
        """
        owners = np.arange(len(parts)) if owners is None else owners
        posts = np.ones(len(owners)) if posts is None else posts
        totals = np.bincount(owners, posts, rows or 0)
        return csr_array((posts / totals[owners], (owners, parts)), shape=(len(totals), len(self)))

    def check_periods(self) -> None:
        """Once all posts have been seen, say if they lacked the times for their periods."""
        if self.every and self._table["period"].has_nulls():
            if not self._table["period"].count():
                raise GeolectError("--every needs the posts' times. Name them with --time-column")
            log.warning("Some posts have no time. They are counted under an empty period.")
