"""Ids and coordinates, from the many ways in which they are written."""

import math

import polars as pl

# What people and programs write where they have no value.
_NOTHING = r"(?i)^[\s\[\](){},]*((n/?a|nan|null|none|point\s+empty|-)[\s\[\](){},]*)*$"
_NUMBER = r"([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)"
_TWO = rf"[\s'\"]*{_NUMBER}[\s'\",;|]+{_NUMBER}"
# Four numbers, or a list of lists, are a box or an outline.
_PAIR = (
    r"(?i)^\s*(?:(?:SRID=\d+;)?\s*POINT\s*Z?\s*\(|c?\(|\[|\w+:|\{[^\[]*coordinates[^\w\[]+\[)?"
    rf"{_TWO}(?:[\s'\",]+{_NUMBER})?[\s'\"]*(?:\)|\][^\[]*)?\s*$"
)
_DEGREES = (
    r"^(?<sign>[-+NSEW(])?\s*(?<degrees>\d+\.?\d*)\s*(?:°\s*(?:(?<minutes>\d+\.?\d*)\s*['′’]\s*"
    r"(?:(?<seconds>\d+\.?\d*)\s*(?:\"|''|′′|”)\s*)?)?)?(?<side>[-NSEW)])?$"
)
_WKB_POINT = r"(?i)^01010000(?:00|20E6100000)([0-9A-F]{32})$"  # in hexadecimal, as PostGIS has it


def unreadable(given: pl.Series, parsed: pl.Series) -> pl.Series | None:
    """Which values said something and yet could not be read, or None if there are none."""
    if parsed.null_count() == given.null_count():
        return None
    return parsed.is_null() & ~as_text(given).str.contains(_NOTHING).fill_null(True)


def as_text(column: pl.Series) -> pl.Series:
    """Any column as strings. Lists and structs become JSON."""
    if column.dtype.is_nested():
        encoded = pl.struct(v=column).struct.json_encode().str.slice(5).str.head(-1)
        return pl.select(pl.when(column.is_not_null()).then(encoded).alias(column.name)).to_series()
    if column.dtype == pl.Binary:
        decoded = [value and value.decode(errors="replace") for value in column]
        return pl.Series(column.name, [value or None for value in decoded], pl.String)
    return column.dt.to_string() if column.dtype == pl.Duration else column.cast(pl.String)


def as_ids(column: pl.Series) -> pl.Series:
    """Exact strings. A number that has been rounded, like 1.14e+18, names nothing: it is null."""
    if column.dtype.is_float():
        exact = column.abs() < (2**53 if column.dtype == pl.Float64 else 2**24)
        whole = column.cast(pl.Int64, strict=False).cast(pl.String)
        written = whole.zip_with(column == column.floor(), column.cast(pl.String))
        return written.set(~exact.fill_null(True), None)
    ids = as_text(column)
    if column.dtype.is_integer():
        return ids
    if not ids.str.contains("+", literal=True).any() and not (ids == "").any():
        return ids
    useless = ids.str.contains(r"^(\d([.,]\d+)?[eE]\+\d\d)?$")
    return ids.set(useless.fill_null(False), None)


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
    return numbers.set(~numbers.is_finite().fill_null(False), None)


def as_points(column: pl.Series, name: str) -> tuple[pl.Series, pl.Series]:
    """Latitudes and longitudes from one column, whose `name` may give their order.

    Otherwise WKT, WKB and JSON arrays are longitude first, and a bare pair latitude first.
    """
    text = column.bin.encode("hex") if column.dtype == pl.Binary else as_text(column)
    if (packed := text.str.extract(_WKB_POINT)).count():
        both = packed.str.decode("hex")
        lat, lon = (both.bin.slice(at, 8).bin.reinterpret(dtype=pl.Float64) for at in (8, 0))
        return _finite(lat), _finite(lon)
    pair = text.str.extract_groups(_PAIR).struct.unnest()
    first, second = (pair.to_series(at).cast(pl.Float64, strict=False) for at in (0, 1))
    if name.startswith("lat") or name == "geocoordinates":  # the latter is Twitter's
        lat, lon = first, second
    elif name.startswith(("lon", "lng")):
        lat, lon = second, first
    else:
        lon_first = text.str.contains(r"(?i)point|\[").fill_null(False)
        lat, lon = second.zip_with(lon_first, first), first.zip_with(lon_first, second)
    if lat.null_count() == text.null_count():
        return lat, lon
    # As in {'latitude': 51.5, 'longitude': -0.1}
    text = text.set((text.str.count_matches(r"(?i)\blat") != 1).fill_null(False), None)
    named_lat, named_lon = (
        text.str.extract(rf"(?i)\b(?:{word})['\"]?\s*[:=]\s*['\"]?{_NUMBER}").cast(
            pl.Float64, strict=False
        )
        for word in ("lat|latitude", "lon|lng|long|longitude")
    )
    return lat.fill_null(named_lat), lon.fill_null(named_lon)
