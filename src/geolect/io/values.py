"""Ids and coordinates, from the many ways in which they are written."""

import math
import uuid
from typing import Any

import polars as pl

from geolect.geo.columns import as_strings
from geolect.geo.geometry import as_geometry, in_degrees, is_geometry, lat_lon_of, shapes_of
from geolect.runtime.arrays import Ints

# What R, pandas and JSON write where they have no value, and then all that people write too.
MISSING = ("", "NA", "nan", "None", "null")
_NOTHING = r"(?i)^[\s\[\](){},]*((n/?a|nan|null|none|point\s+empty|-)[\s\[\](){},]*)*$"
_NUMBER = r"([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)"
_TWO = rf"[\s'\"]*{_NUMBER}[\s'\",;|]+{_NUMBER}"
# Four numbers, or a list of lists, are a box or an outline.
_PAIR = (
    r"(?i)^\s*(?:POINT\s*Z?M?\s*\(|c?\(|\[|\w+:|\{[^\[]*coordinates[^\w\[]+\[)?"
    rf"{_TWO}(?:[\s'\",]+{_NUMBER})?(?: {_NUMBER})?[\s'\"]*(?:\)|\][^\[]*)?\s*$"
)
_DEGREES = (
    r"^(?<sign>[-+NSEW(])?\s*(?<degrees>\d+\.?\d*)\s*(?:°\s*(?:(?<minutes>\d+\.?\d*)\s*['′’]\s*"
    r"(?:(?<seconds>\d+\.?\d*)\s*(?:\"|''|′′|”)\s*)?)?)?(?<side>[-NSEW)])?$"
)
_HEX_WKB = r"^(?:\\x)?(0[01](?:[0-9A-Fa-f]{2}){20,})$"  # as PostGIS writes it
_ACCOUNT = r"[\w.:@/-]*\w"
_ACCOUNT_KEY = r"""["'](?:screen_name|username|acct|handle)["']:\s*["'][^"']+"""


def unreadable(given: pl.Series, parsed: pl.Series) -> pl.Series | None:
    """Which values said something and yet could not be read, or None if there are none."""
    if parsed.null_count() == given.null_count():
        return None
    return parsed.is_null() & ~as_text(given).str.contains(_NOTHING).fill_null(True)


def as_text(column: pl.Series) -> pl.Series:
    """Any column as strings. Lists and structs become JSON, and shapes WKT in WGS 84."""
    if is_geometry(column):
        import shapely

        wkt = shapely.to_wkt(shapes_of(column), rounding_precision=-1)
        return pl.Series(column.name, wkt.tolist(), pl.String)
    if column.dtype == pl.Object:
        return pl.Series(column.name, as_strings(column, column.name), pl.String)
    if isinstance(column.dtype, pl.Extension):
        column = column.ext.storage()
    if column.dtype.is_nested():
        encoded = pl.struct(v=column).struct.json_encode().str.slice(5).str.head(-1)
        return pl.select(pl.when(column.is_not_null()).then(encoded).alias(column.name)).to_series()
    if column.dtype == pl.Binary:
        return _spelled_bytes(column)
    return column.dt.to_string() if column.dtype == pl.Duration else column.cast(pl.String)


def as_trimmed(column: pl.Series) -> pl.Series:
    """Strings without space around them. A blank one is null."""
    return as_text(column).str.strip_chars().replace("", None)


def _spelled_bytes(column: pl.Series) -> pl.Series:
    """Bytes that are text as that text. Others are UUIDs if all have 16, or else hexadecimal."""
    try:
        text = column.cast(pl.String)
        if not text.str.contains(r"[\x00-\x08]").any():
            return text.replace("", None)
    except pl.exceptions.PolarsError:
        pass
    if (column.bin.size() == 16).all():
        uuids = [value and str(uuid.UUID(bytes=value)) for value in column]
        return pl.Series(column.name, uuids, pl.String)
    return column.bin.encode("hex")


def as_ids(column: pl.Series) -> pl.Series:
    """Exact strings. A number that has been rounded, like 1.14e+18, names nothing: it is null."""
    if column.dtype.is_float():
        exact = column.abs() < (2**53 if column.dtype == pl.Float64 else 2**24)
        whole = column.cast(pl.Int64, strict=False).cast(pl.String)
        written = whole.zip_with(column == column.floor(), column.cast(pl.String))
        return written.set(~exact, None)
    ids = as_text(column)
    if column.dtype.is_integer():
        return ids
    if not ids.str.contains("+", literal=True).any() and not (ids == "").any():
        return ids
    return ids.set(ids.str.contains(r"^(\d([.,]\d+)?[eE]\+\d\d)?$"), None)


def as_key(column: pl.Series) -> pl.Series:
    """Ids that refer to others. pandas writes whole numbers as 7.0 once their column has a gap."""
    keys = as_ids(column).str.strip_chars().str.replace(r"^(\d+)\.0$", "$1")
    return keys.replace(MISSING, None)


def as_reference(column: pl.Series) -> pl.Series:
    """The key of one account or post. twint's `reply_to` is a list of accounts, which is none."""
    keys = as_key(column)
    return keys.set(keys.str.starts_with("["), None)


def as_accounts(*columns: pl.Series) -> pl.Series:
    """The ids and handles in lists of any spelling, such as `['@a', 'b']`, joined by spaces."""
    found = []
    for keys in map(as_key, columns):
        if (keys == "0").any() and keys.str.contains(r"^\d{1,3}$").all():  # counts, not accounts
            keys = keys.clear(len(keys))
        if keys.str.contains("{", literal=True).any():  # whole objects, of which one key names each
            named = keys.str.extract_all(_ACCOUNT_KEY).list.join(" ")
            keys = named.str.replace_all(r"""["']\w+["']:""", "")
        if keys.str.contains(r"[^\w .:-]").any():
            keys = keys.str.strip_prefix("c(").str.extract_all(_ACCOUNT).list.join(" ")
            keys = keys.str.replace_all(r"(^| )@", "$1")
        found.append(keys.replace("", None))
    if len(found) == 1:
        return found[0]
    joined = pl.concat_str(found, separator=" ", ignore_nulls=True)
    return pl.select(joined).to_series().replace("", None)


def as_degrees(column: pl.Series) -> pl.Series:
    """Numbers, also with a decimal comma, a typographic minus, or as in `51°30'2"N`."""
    if column.dtype.is_numeric():
        return _finite(column.cast(pl.Float64))
    text = as_text(column)
    numbers = text.cast(pl.Float64, strict=False)
    if numbers.null_count() == text.null_count():
        return _finite(numbers)
    # Normalising would turn the ordinal sign, which keyboards offer for a degree, into an o.
    tidy = text.str.replace("º", "°", literal=True).str.normalize("NFKC").str.strip_chars()
    tidy = tidy.str.to_uppercase().str.replace_many([",", "−", "–"], [".", "-", "-"])
    numbers = tidy.cast(pl.Float64, strict=False)
    if numbers.null_count() == text.null_count():
        return _finite(numbers)
    degrees, minutes, seconds = (
        pl.col(part).cast(pl.Float64, strict=False) for part in ("degrees", "minutes", "seconds")
    )
    size = degrees + minutes.fill_null(0) / 60 + seconds.fill_null(0) / 3600
    negative = pl.concat_str("sign", "side", ignore_nulls=True).str.contains("[-SW(]")
    parts = tidy.str.extract_groups(_DEGREES).struct.unnest()
    spelled = parts.select(pl.when(negative).then(-size).otherwise(size)).to_series()
    return _finite(numbers.fill_null(spelled))


def _finite(numbers: pl.Series) -> pl.Series:
    if math.isfinite(numbers.sum()):
        return numbers
    return numbers.set(~numbers.is_finite(), None)


def split_points(column: pl.Series, name: str) -> tuple[pl.Series, pl.Series]:
    """Latitudes and longitudes from one column, whose `name` may give their order.

    WKT, WKB and GeoJSON are longitude first under any name. Where the name says nothing, so are
    `[a, b]` and R's `c(a, b)`, while a bare pair is latitude first.
    """
    if is_geometry(column):
        return lat_lon_of(shapes_of(column))
    if column.dtype == pl.Binary:
        return _from_wkb(column)
    text = as_text(column)
    if (packed := text.str.extract(_HEX_WKB)).count():
        return _from_wkb(packed.str.decode("hex"))
    if text.str.contains(r"(?i)^(SRID=|MULTIPOINT)").any():
        return _from_wkt(text)
    pair = text.str.extract_groups(_PAIR).struct.unnest()
    first, second = (pair.to_series(at).cast(pl.Float64, strict=False) for at in (0, 1))
    if name.startswith(("lon", "lng")):
        lat, lon = second, first
    else:
        form = r"(?i)point" if name.startswith("lat") else r"(?i)point|\[|c\("
        lon_first = text.str.contains(form).fill_null(False)
        lat, lon = second.zip_with(lon_first, first), first.zip_with(lon_first, second)
    if lat.null_count() == text.null_count():
        return lat, lon
    # As in {'latitude': 51.5, 'longitude': -0.1}
    text = text.set(text.str.count_matches(r"(?i)\blat") != 1, None)
    named_lat, named_lon = (
        text.str.extract(rf"(?i)\b(?:{word})['\"]?\s*[:=]\s*['\"]?{_NUMBER}").cast(
            pl.Float64, strict=False
        )
        for word in ("lat|latitude", "lon|lng|long|longitude")
    )
    return lat.fill_null(named_lat), lon.fill_null(named_lon)


def _from_wkb(wkb: pl.Series) -> tuple[pl.Series, pl.Series]:
    import shapely

    shapes = shapes_of(as_geometry(wkb))
    return _by_srid(shapes, shapely.get_srid(shapes))


def _from_wkt(text: pl.Series) -> tuple[pl.Series, pl.Series]:
    import shapely

    prefix = r"(?i)^SRID=(\d{1,6});"
    shapes = shapely.from_wkt(text.str.replace(prefix, "").to_numpy(), on_invalid="ignore")
    numbers = text.str.extract(prefix).cast(pl.Int32, strict=False).fill_null(0)
    return _by_srid(shapes, numbers.to_numpy())


def _by_srid(shapes: Any, numbers: Ints) -> tuple[pl.Series, pl.Series]:
    """PostGIS puts the number of the CRS into each value."""
    for number in set(numbers[numbers > 0].tolist()):
        shapes[numbers == number] = in_degrees(shapes[numbers == number], f"EPSG:{number}")
    return lat_lon_of(shapes)
