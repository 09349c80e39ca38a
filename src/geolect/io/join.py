"""Coordinates and labels from a second table."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from geolect.io.columns import POINT_ROLES, POST_COLUMNS, Layout
from geolect.io.inputs import find_inputs
from geolect.io.options import ReadOptions
from geolect.io.report import RowReport, counted, listed
from geolect.io.source import LINE
from geolect.io.tables import FileBatch, carried_as, read_file
from geolect.io.values import as_key
from geolect.runtime.errors import GeolectError

_KEY = "#key"
_KEY_ROLES = ("id", "author")


class Join:
    """The `--join` table, with one row for each key."""

    def __init__(self, options: ReadOptions, carried: Sequence[str], report: RowReport) -> None:
        assert options.join is not None and options.on is not None
        self._name, self._report = str(options.join), report
        self.posts_key, _, table_key = options.on.partition("=")
        table_key = table_key or self.posts_key
        own = replace(options, format=None, sheet=None, text_column=None)
        roles, frames = (*_KEY_ROLES, *POINT_ROLES), []
        for given in find_inputs(self._name):
            names = [table_key, *carried]
            layout = Layout(given.name, own, roles, names, optional=(*roles, *names))
            for batch in read_file(given, layout, report, whole=True):
                lines = batch.source.true_lines(batch.frame[LINE])
                frames.append(batch.frame.with_columns(_keys(batch, table_key), lines))
        self.has_points = layout.has_points
        self.columns = [
            n for n in layout.expanded(carried) if n in layout.carried and n not in POST_COLUMNS
        ]
        brought = [*map(carried_as, self.columns), *(("lat", "lon") if self.has_points else ())]

        rows = pl.concat(frames, how="diagonal_relaxed").drop_nulls(_KEY)
        repeats = rows.filter(~pl.col(_KEY).is_first_distinct())
        cause = "Passed over {rows} with a repeated key, and used the first of each"
        batch.source.note(cause, repeats[LINE], repeats[_KEY])
        self._rows = rows.select(_KEY, *brought).unique(_KEY, keep="first").sort(_KEY)
        self._used = pl.repeat(False, len(self._rows), eager=True)

    def apply(self, batch: FileBatch) -> pl.DataFrame:
        """The posts with the table's columns. A post's own point and columns come first."""
        frame, keys = batch.frame, _keys(batch, self.posts_key)
        at = self._positions(keys)
        self._used.scatter(at.drop_nulls().unique().sort(), True)
        unmatched = at.is_null()
        cause = f"Found no match in {self._name} for {{rows}}"
        batch.source.note(cause, frame[LINE].filter(unmatched), keys.filter(unmatched))
        found = self._rows.select(pl.all().gather(at))
        added = [name for name in map(carried_as, self.columns) if name not in frame.columns]
        frame = frame.with_columns(map(found.get_column, added))
        if self.has_points:
            has_own = pl.col("lat").is_not_null() & pl.col("lon").is_not_null()
            frame = frame.with_columns(
                pl.when(has_own).then(name).otherwise(found[name]) for name in ("lat", "lon")
            )
        return frame

    def finish(self) -> None:
        """Report the table's keys that no post had."""
        if len(unused := self._rows[_KEY].filter(~self._used)):
            keys = counted(len(unused), "key")
            self._report.remark(f"Found no post for {keys} of {self._name}: {listed(unused, 3)}")

    def _positions(self, keys: pl.Series) -> pl.Series:
        """Each key's row, or null. Unlike a hash join, a search builds nothing per batch."""
        known = self._rows[_KEY]
        if known.is_empty():
            return pl.repeat(None, len(keys), dtype=pl.UInt32, eager=True)
        at = known.search_sorted(keys).clip(upper_bound=len(known) - 1)
        return at.set((known.gather(at) != keys).fill_null(True), None)


def _keys(batch: FileBatch, name: str) -> pl.Series:
    """The column of that name, or else the one that has that role."""
    roles, carried = batch.layout.roles, batch.layout.carried
    if name in carried:
        # As an id or an author, it has been tidied as its format requires.
        role = next((role for role in _KEY_ROLES if roles.get(role) == carried[name]), None)
        return as_key(batch.frame[role or carried_as(name)]).alias(_KEY)
    if name.casefold() in roles:
        return as_key(batch.frame[name.casefold()]).alias(_KEY)
    if batch.frame.is_empty():
        return pl.Series(_KEY, dtype=pl.String)
    advice = "Check --on, which also takes POSTS_COLUMN=TABLE_COLUMN"
    raise GeolectError(batch.layout.lacks(f"column {name!r}", advice))
