"""The choices that a user has in reading posts."""

import codecs
from dataclasses import dataclass

from geolect.runtime.errors import GeolectError


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read posts. A column is named in any letter case, or by a dotted path into JSON.

    Parameters
    ----------
    format
        The input's format, where it is not recognised. An unknown name lists them all.
    encoding
        The input's encoding, where it is not recognised.
    sheet
        The sheet, or a GeoPackage's layer. By default, the one that looks most like posts.
    text_column
        The column with the text. In JSON, a dotted path such as record.text.
    id_column
        The column with the post's id.
    author_column
        The column with the author.
    time_column
        The column with the time.
    lat_column
        The column with the latitude.
    lon_column
        The column with the longitude.
    point_column
        One column with both: POINT (lon lat), [lon, lat] or "lat, lon".
    time_format
        How times are written, such as %d/%m/%Y, where that is ambiguous.
    keep
        Carry input columns along: one, a list such as a,b,c, or '*' for all.
    join
        A second table that holds coordinates or labels.
    on
        The column that the posts share with the --join table, or POSTS_COLUMN=TABLE_COLUMN.
    place_box_km
        For a tweet with no point, take the centre of a place box with at most this diagonal.
    swap_coordinates
        Exchange latitude and longitude.
    trust_coordinates
        Take coordinates as they are, even if they look swapped.
    """

    format: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    text_column: str | None = None
    id_column: str | None = None
    author_column: str | None = None
    time_column: str | None = None
    lat_column: str | None = None
    lon_column: str | None = None
    point_column: str | None = None
    time_format: str | None = None
    keep: tuple[str, ...] = ()
    join: str | None = None
    on: str | None = None
    place_box_km: float | None = None
    swap_coordinates: bool = False
    trust_coordinates: bool = False

    def __post_init__(self) -> None:
        keep = [self.keep] if isinstance(self.keep, str) else self.keep
        object.__setattr__(self, "keep", tuple(dict.fromkeys(keep)))
        if (self.join is None) != (self.on is None):
            raise GeolectError("--join FILE and --on COLUMN go together")
        if self.point_column and (self.lat_column or self.lon_column):
            raise GeolectError("give --point-column or --lat-column and --lon-column, not both")
        if self.place_box_km is not None and not self.place_box_km >= 0:
            raise GeolectError(f"--place-box-km must be 0 or more, not {self.place_box_km}")
        try:
            codecs.encode("", self.encoding or "utf-8").decode(self.encoding or "utf-8")
        except (LookupError, TypeError, AttributeError):
            raise GeolectError(
                f"--encoding {self.encoding} is unknown. Examples: cp1251, shift_jis, gb18030"
            ) from None
