"""Tweets that a collector has flattened to CSV: rtweet, twarc and Hydrator."""

from collections.abc import Iterator

import polars as pl

from geolect.io.columns import BOX_ROLES, Layout, plain
from geolect.io.formats.delimited import read_delimited
from geolect.io.formats.headers import rough_cells
from geolect.io.source import OpenFile

_BOXES = {role: role for role in BOX_ROLES}


def _headings(source: OpenFile, marks: str) -> dict[str, str]:
    """The headings by their `plain` names, if they have all `marks`. A title may stand above."""
    for line in source.lines[:10]:
        cells = {plain(cell): cell.strip('" ') for cell in rough_cells(line)[:500]}
        if all(plain(name) in cells for name in marks.split()):
            return cells
    return {}


def _heading(source: OpenFile, name: str) -> str:
    return _headings(source, name).get(plain(name), name)


def _numbers_in(column: str) -> pl.Expr:
    numbers = pl.col(column).str.extract_all(r"-?\d[-\d.e]*")
    return numbers.cast(pl.List(pl.Float64), strict=False)


def is_rtweet(source: OpenFile) -> bool:
    """Whether the file is a CSV from rtweet 0.x."""
    return bool(_headings(source, "status_id geo_coords bbox_coords"))


def read_rtweet(source: OpenFile, layout: Layout) -> Iterator[pl.DataFrame]:
    """rtweet starts ids with `x`, and lists a box's four longitudes, then its four latitudes."""
    # Not lat and lng, which rtweet fills with the centres of boxes too.
    own = {"id": "status_id", "author": "user_id", "point": "geo_coords"}
    own["profile_location"] = "location"
    layout.prefer({role: _heading(source, name) for role, name in own.items()} | _BOXES)
    box = _heading(source, "bbox_coords")
    layout.point_order = "lat"
    for frame in read_delimited(source, layout, derived=dict.fromkeys(BOX_ROLES, box)):
        ids = [name for name in frame.columns if plain(name).endswith(("statusid", "userid"))]
        frame = frame.with_columns(pl.col(ids).str.replace_all(r"\bx", ""))
        if box in frame.columns:
            lons, lats = _numbers_in(box).list.head(4), _numbers_in(box).list.tail(4)
            edges = lons.list.min(), lats.list.min(), lons.list.max(), lats.list.max()
            frame = frame.with_columns(**dict(zip(BOX_ROLES, edges, strict=True)))
        yield frame


def is_twarc_v1(source: OpenFile) -> bool:
    """Whether the file is a CSV of v1.1 tweets from twarc or Hydrator."""
    return bool(_headings(source, "coordinates tweet_url user_screen_name text"))


def read_twarc_v1(source: OpenFile, layout: Layout) -> Iterator[pl.DataFrame]:
    """These write a point as a bare pair, longitude first, and name accounts only in the text."""
    layout.point_order = "lon"
    layout.prefer({"replied_author": "in_reply_to_screen_name"})
    text = _heading(source, "text")
    for frame in read_delimited(source, layout, derived={"mentions": text}):
        if text in frame.columns:
            handles = pl.col(text).str.extract_all(r"\B@[A-Za-z0-9_]+")
            frame = frame.with_columns(mentions=handles.list.join(" "))
        yield frame


def is_twarc_v2(source: OpenFile) -> bool:
    """Whether the file is from `twarc2 csv`."""
    return bool(_headings(source, "author_id geo.coordinates.coordinates geo.geo.bbox"))


def read_twarc_v2(source: OpenFile, layout: Layout) -> Iterator[pl.DataFrame]:
    """`twarc2 csv` spells a line break as a backslash and an n."""
    layout.prefer(_BOXES)
    text, box = _heading(source, "text"), _heading(source, "geo.geo.bbox")
    for frame in read_delimited(source, layout, derived=dict.fromkeys(BOX_ROLES, box)):
        if text in frame.columns:
            frame = frame.with_columns(pl.col(text).str.replace_all(r"\n", "\n", literal=True))
        if "entities.mentions" in frame.columns:  # whole objects, or handles alone
            mentions = pl.col("entities.mentions")
            ids = mentions.str.extract_all(r'"id": ?"\d+').list.join(" ")
            ids = ids.str.replace_all(r'"id": ?"', "").replace("", None)
            frame = frame.with_columns(ids.fill_null(mentions))
        if box in frame.columns:
            frame = frame.with_columns(
                _numbers_in(box).list.get(at, null_on_oob=True).alias(role)
                for at, role in enumerate(BOX_ROLES)
            )
        yield frame
