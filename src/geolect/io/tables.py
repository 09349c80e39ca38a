"""One file, in any format, as batches whose columns are named and typed by their roles."""

from collections.abc import Generator
from typing import Any, NamedTuple

import polars as pl

from geolect.geo.geometry import in_degrees, lat_lon_of
from geolect.io.columns import BOX_ROLES, Layout
from geolect.io.formats import FORMATS, choose_format
from geolect.io.formats.platforms import html_text, reddit_text
from geolect.io.inputs import Input
from geolect.io.options import ReadOptions
from geolect.io.report import RowReport
from geolect.io.source import CELLS, LINE, MAX_POST_BYTES, NotPostsError, Source
from geolect.io.times import TimeParser
from geolect.io.values import (
    as_accounts,
    as_degrees,
    as_ids,
    as_key,
    as_text,
    split_points,
    unreadable,
)

CARRIED = "#carried "

_ENTITIES = {"&amp;": "&", "&lt;": "<", "&gt;": ">"}


class FileBatch(NamedTuple):
    """Rows of one file. `frame` has line numbers, roles, and carried columns under `carried_as`."""

    frame: pl.DataFrame
    source: Source
    layout: Layout


def carried_as(name: str) -> str:
    """Where a carried column waits, apart from the roles."""
    return CARRIED + name


def read_file(
    given: Input, layout: Layout, options: ReadOptions, report: RowReport, *, whole: bool
) -> Generator[FileBatch]:
    """At least one batch. `whole` says that the caller keeps them all."""
    with given.open() as raw:
        source = Source(given, raw, options, report, whole)
        if source.ended and not source.head.strip() and given.frame is None:
            raise NotPostsError(f"{source.name} is empty")
        name = source.format = choose_format(source, layout)
        if given.folder and name == "text" and not options.format:
            raise NotPostsError(f"{source.name} is plain text. To read it, give --format text")
        parse_times = TimeParser(options.time_format)
        for frame in FORMATS[name].read(source, layout):
            columns = [frame[LINE].cast(pl.Int64)]
            for role in layout.roles:
                columns += _typed(source, layout, frame, role, parse_times)
            for remark in layout.remarks:
                report.remark(remark)
            for wanted, column in layout.carried.items():
                values = frame[column] if FORMATS[name].has_types else as_text(frame[column])
                columns.append(values.alias(carried_as(wanted)))
            if CELLS in frame.columns:
                columns.append(frame[CELLS])
            typed = pl.DataFrame({column.name: column for column in columns})
            yield FileBatch(_projected(typed, layout.crs), source, layout)


def _projected(frame: pl.DataFrame, crs: Any) -> pl.DataFrame:
    """The batch with its coordinates turned from `crs` into degrees."""
    if crs is None or not {"lat", "lon"} <= set(frame.columns):
        return frame
    import shapely

    lat, lon = lat_lon_of(in_degrees(shapely.points(frame["lon", "lat"].to_numpy()), crs))
    return frame.with_columns(lat=lat, lon=lon)


def _typed(
    source: Source, layout: Layout, frame: pl.DataFrame, role: str, parse_times: TimeParser
) -> list[pl.Series]:
    """The columns that a role yields. Values that cannot be read are null, and are reported."""
    name = layout.roles[role]
    given, others = frame[name], []
    if role in ("full_text", "title"):
        return []
    if role == "text":
        text = as_text(given)
        if "full_text" in layout.roles:  # beside it, `text` is cut short
            text = as_text(frame[layout.roles["full_text"]]).replace("", None).fill_null(text)
        if "title" in layout.roles:
            parts = zip(as_text(frame[layout.roles["title"]]), text, strict=True)
            text = pl.Series([reddit_text(*each) for each in parts], dtype=pl.String)
        if name == "content" and (is_html := text.str.starts_with("<p>")).any():  # Mastodon's
            pairs = zip(text, is_html, strict=True)
            text = pl.Series([html_text(t) if html else t for t, html in pairs], dtype=pl.String)
        return [_checked_text(source, text, frame[LINE]).alias(role)]
    if role in ("mentions", "replied_author"):
        lists = (
            frame[layout.roles[r]] for r in ("mentions", "replied_author") if r in layout.roles
        )
        return [as_accounts(*lists).alias("mentions")]
    if role in ("app", "profile_location", "lang"):
        return [as_text(given).str.strip_chars().replace("", None).alias(role)]
    if role in ("author_handle", "reply_to"):
        keys = as_key(given)  # twint's reply_to is a list of accounts
        return [keys.set(keys.str.starts_with("[").fill_null(False), None).alias(role)]
    if role in ("friends", "followers", *BOX_ROLES):
        return [as_degrees(given).alias(role)]

    if role in ("id", "author"):
        typed, flaw = as_ids(given), "has been rounded, and so names nothing"
    elif role == "time":
        typed, flaw = (
            parse_times(given),
            "is ambiguous or no time (--time-format says how to read it)",
        )
    elif role == "point":
        (typed, lon), flaw = split_points(given, layout.order_hint()), "is not a point"
        role, others = "lat", [lon.alias("lon")]
    else:
        typed, flaw = as_degrees(given), "is not a number"
    if (lost := unreadable(given, typed)) is not None:
        cause = f"Left {name!r} empty in {{rows}} where it {flaw}"
        source.note(cause, frame[LINE].filter(lost), as_text(given.filter(lost)))
    return [typed.alias(role), *others]


def _checked_text(source: Source, text: pl.Series, lines: pl.Series) -> pl.Series:
    if (
        text.estimated_size() > MAX_POST_BYTES
        and (too_long := text.str.len_bytes() > MAX_POST_BYTES).any()
    ):
        raise source.too_long(source.true_lines(lines.filter(too_long))[0], "post", MAX_POST_BYTES)
    if FORMATS[source.format].has_entities:
        text = text.str.replace_many(_ENTITIES)
    return text.fill_null("") if text.has_nulls() else text
