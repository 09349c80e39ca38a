"""The posts that can be learned from or scored: those with a text and a true point."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from geolect.core.usable import POINT_FAULTS, post_faults, usable
from geolect.io import cleaning
from geolect.io.columns import CLEANING_ROLES, Layout
from geolect.io.inputs import Sources
from geolect.io.options import ReadOptions
from geolect.io.points import advise_on_boxes, count_boxes
from geolect.io.posts import SCHEMA, Scan, stacked
from geolect.io.report import listed
from geolect.io.source import LINE
from geolect.io.tables import FileBatch
from geolect.io.values import as_trimmed
from geolect.runtime.errors import GeolectError

_FAULT = "#fault"


def read_located(
    sources: Sources,
    options: ReadOptions,
    *,
    by_author: bool = False,
    clean: bool = False,
    extra: Sequence[str] = (),
    optional: Sequence[str] = (),
) -> pl.DataFrame:
    """The usable posts, with the columns of `read`. Skipped rows are reported by cause.

    With `by_author`, every post has an author, and one with no usable point stays, with nulls.
    `clean` applies the LocKDE paper's cleaning. `extra` names columns to carry, such as a label.
    They come as trimmed strings under the names given, null where a row has none. So do the
    `optional` columns, which a file may lack.
    """
    roles = CLEANING_ROLES if clean else ()
    scan = Scan(sources, options, whole=True, extra=extra, optional=optional, roles=roles)
    posts = stacked(list(_usable_batches(scan, by_author, [*extra, *optional], clean)))
    return cleaning.clean(posts) if clean else posts


def located_batches(
    sources: Sources,
    options: ReadOptions,
    *,
    by_author: bool = False,
    clean: bool = False,
    extra: Sequence[str] = (),
    optional: Sequence[str] = (),
) -> Iterator[pl.DataFrame]:
    """`read_located` in bounded batches, none empty. Cleaning needs all the posts at once."""
    if clean:
        posts = read_located(
            sources, options, by_author=by_author, clean=True, extra=extra, optional=optional
        )
        return posts.iter_slices()
    scan = Scan(sources, options, extra=extra, optional=optional)
    return _usable_batches(scan, by_author, [*extra, *optional], clean)


def _usable_batches(
    scan: Scan, by_author: bool, extra: Sequence[str], clean: bool
) -> Iterator[pl.DataFrame]:
    boxes, located = [], 0
    for batch in scan:
        if batch.source.ended or batch.source.format != "json":  # whose keys may turn up later
            _require_columns(scan, batch.layout, by_author)
        boxes.append(count_boxes(batch.frame))
        frame = _screened(batch, by_author)
        located += frame["lat"].count()
        posts = scan.posts(frame)
        labels = [_as_label(c) for c in posts if c.name in extra and c.name not in SCHEMA]
        if len(frame):
            yield posts.with_columns(*labels, *(cleaning.inputs(frame) if clean else ()))
    advise_on_boxes(np.sum(boxes, axis=0))
    if not located:
        needs = "a text, an author and a point" if by_author else "both a text and a point"
        names = listed([given.name for given in scan.inputs], 3, 1000)
        raise GeolectError(f"no post in {names} has {needs}")


def _require_columns(scan: Scan, layout: Layout, by_author: bool) -> None:
    """Refuse a file that lacks a column outright. In a folder, its rows are skipped instead."""
    if not layout.names or (scan.has_folder and len(scan.inputs) > 1):
        return
    if not (layout.has_points or (scan.join and scan.join.has_points)):
        advice = "Name them with --lat-column and --lon-column, or --point-column, or use --join"
        raise GeolectError(layout.lacks("latitude and longitude", advice))
    if by_author and "author" not in layout.roles:
        raise GeolectError(layout.lacks("author column", "Name it with --author-column"))


def _screened(batch: FileBatch, by_author: bool) -> pl.DataFrame:
    """The batch without its unusable rows. Each is reported under the first fault that it has."""
    names = {role: batch.layout.roles.get(role, role) for role in ("text", "lat", "lon")}
    fatal = post_faults(by_author)
    faults = fatal | {fault: pl.sql_expr(test) for fault, test in POINT_FAULTS.items()}
    first_fault = pl.coalesce(pl.when(test).then(at) for at, test in enumerate(faults.values()))
    flawed = batch.frame.select(LINE, "lat", "lon", first_fault.alias(_FAULT)).drop_nulls(_FAULT)
    for at, fault in enumerate(faults if len(flawed) else ()):
        rows = flawed.filter(pl.col(_FAULT) == at)
        values = rows["lat" if "90°" in fault else "lon"] if "beyond" in fault else None
        cause = fault.format(**names)
        if fault in fatal or not by_author:
            batch.source.note(f"Skipped {{rows}} with {cause}", rows[LINE], values)
        elif fault != "no point":
            batch.source.note(f"Used only the text of {{rows}} with {cause}", rows[LINE], values)
    return usable(batch.frame, by_author) if len(flawed) else batch.frame


def _as_label(column: pl.Series) -> pl.Series:
    """Values that look alike become equal, and a blank one is null."""
    return as_trimmed(column).str.normalize("NFC")
