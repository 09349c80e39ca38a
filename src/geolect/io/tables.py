"""One file, in any format, as batches whose columns are named and typed by their roles."""

from collections.abc import Generator, Mapping
from typing import NamedTuple

import polars as pl

from geolect.geo.geometry import in_degrees, lat_lon_of
from geolect.io import values
from geolect.io.columns import BOX_ROLES, Layout
from geolect.io.formats import FORMATS, choose_format
from geolect.io.formats.platforms import html_text, reddit_text
from geolect.io.inputs import Input
from geolect.io.report import RowReport
from geolect.io.source import CELLS, LINE, MAX_POST_BYTES, NotPostsError, OpenFile
from geolect.io.times import TimeParser
from geolect.io.values import as_text

CARRIED = "#carried "

_ENTITIES = {"&amp;": "&", "&lt;": "<", "&gt;": ">"}
# How the roles that need no other column are read.
_CONVERSIONS = {
    **dict.fromkeys(("id", "author"), values.as_ids),
    **dict.fromkeys(("author_handle", "reply_to"), values.as_reference),
    **dict.fromkeys(("app", "profile_location", "lang"), values.as_trimmed),
    **dict.fromkeys(("lat", "lon", "friends", "followers", *BOX_ROLES), values.as_degrees),
}
# The roles whose unreadable values are reported, and what is said of such a value.
_FLAWS = {
    **dict.fromkeys(("id", "author"), "has been rounded, and so names nothing"),
    **dict.fromkeys(("lat", "lon"), "is not a number"),
    "time": "is ambiguous or no time (--time-format says how to read it)",
    "point": "is not a point",
}


class FileBatch(NamedTuple):
    """Rows of one file. `frame` has line numbers, roles, and carried columns under `carried_as`."""

    frame: pl.DataFrame
    source: OpenFile
    layout: Layout


def carried_as(name: str) -> str:
    """Where a carried column waits, apart from the roles."""
    return CARRIED + name


def read_file(
    given: Input, layout: Layout, report: RowReport, *, whole: bool = False
) -> Generator[FileBatch]:
    """At least one batch. `whole` says that the caller keeps them all."""
    options = layout.options
    with given.open() as raw:
        source = OpenFile(given, raw, options, report, whole)
        if source.ended and not source.head.strip() and given.frame is None:
            raise NotPostsError(f"{source.name} is empty")
        name = source.format = choose_format(source, layout)
        if given.folder and name == "text" and not options.format:
            raise NotPostsError(f"{source.name} is plain text. To read it, give --format text")
        parse_times = TimeParser(options.time_format)
        for frame in FORMATS[name].read(source, layout):
            columns = {LINE: frame[LINE].cast(pl.Int64)}
            columns |= _by_role(source, layout, frame, parse_times)
            for remark in layout.remarks:
                report.remark(remark)
            for wanted, own in layout.carried.items():
                column = frame[own]
                columns[carried_as(wanted)] = column if FORMATS[name].has_types else as_text(column)
            if CELLS in frame.columns:
                columns[CELLS] = frame[CELLS]
            yield FileBatch(pl.DataFrame(columns), source, layout)


def _by_role(
    source: OpenFile, layout: Layout, frame: pl.DataFrame, parse_times: TimeParser
) -> dict[str, pl.Series]:
    """The columns that the roles yield. Values that cannot be read are null, and are reported."""
    given = {role: frame[name] for role, name in layout.roles.items()}
    typed = {role: _CONVERSIONS[role](given[role]) for role in given if role in _CONVERSIONS}
    if "time" in given:
        typed["time"] = parse_times(given["time"])
    if "text" in given:
        typed["text"] = _checked_text(source, _whole_text(given), frame[LINE])
    if accounts := [given[role] for role in ("mentions", "replied_author") if role in given]:
        typed["mentions"] = values.as_accounts(*accounts)
    if "point" in given:
        typed["point"], lon = values.split_points(given["point"], layout.order_hint())

    for role, column in given.items():
        if role in _FLAWS and (lost := values.unreadable(column, typed[role])) is not None:
            cause = f"Left {column.name!r} empty in {{rows}} where it {_FLAWS[role]}"
            source.note(cause, frame[LINE].filter(lost), as_text(column.filter(lost)))

    if "point" in given:
        typed["lat"], typed["lon"] = typed.pop("point"), lon
    if layout.crs is not None and layout.has_points:
        import shapely

        points = shapely.points(typed["lon"].to_numpy(), typed["lat"].to_numpy())
        typed["lat"], typed["lon"] = lat_lon_of(in_degrees(points, layout.crs))
    return typed


def _whole_text(given: Mapping[str, pl.Series]) -> pl.Series:
    """The text from the columns of all roles that hold a part of it, without markup."""
    text = as_text(given["text"])
    if "full_text" in given:  # beside it, `text` is cut short
        text = as_text(given["full_text"]).replace("", None).fill_null(text)
    if "title" in given:
        parts = zip(as_text(given["title"]), text, strict=True)
        text = pl.Series([reddit_text(*each) for each in parts], dtype=pl.String)
    if given["text"].name == "content" and (is_html := text.str.starts_with("<p>")).any():
        pairs = zip(text, is_html, strict=True)  # as Mastodon writes it
        text = pl.Series([html_text(t) if html else t for t, html in pairs], dtype=pl.String)
    return text


def _checked_text(source: OpenFile, text: pl.Series, lines: pl.Series) -> pl.Series:
    if (
        text.estimated_size() > MAX_POST_BYTES
        and (too_long := text.str.len_bytes() > MAX_POST_BYTES).any()
    ):
        raise source.too_long(source.true_lines(lines.filter(too_long))[0], "post", MAX_POST_BYTES)
    if FORMATS[source.format].has_entities:
        text = text.str.replace_many(_ENTITIES)
    return text.fill_null("") if text.has_nulls() else text
