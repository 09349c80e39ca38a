"""Times, as UTC. One without a zone is taken to be in UTC.

Formats are tried from a list: polars infers too few, and dateutil is fifty times as slow or more.
"""

import polars as pl

from geolect.io.values import as_text
from geolect.runtime.errors import GeolectError

TIME = pl.Datetime("us", "UTC")

_CLOCKS = (" %H:%M:%S%.f", " %H:%M", " %I:%M:%S %p", " %I:%M %p", "")
_FORMATS = (
    *(f"%Y-%m-%d{gap}%H:%M:%S{end}" for end in ("", "Z", "%.f", "%.fZ", "%.f%#z") for gap in "T "),
    "%a %b %d %H:%M:%S %z %Y",  # Twitter
    "%a, %d %b %Y %H:%M:%S %z",
    "%Y-%m-%d %H:%M:%S%.f UTC",
    "%Y-%m-%dT%H:%M",
    "%Y-%m-%dT%H:%M%#z",
    *(
        day + clock
        for day in ("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d %b %Y", "%b %d, %Y")
        for clock in _CLOCKS
    ),
)
_SLASHED = r"^(\d\d?)[/-](\d\d?)[/-]\d\d"
_SPREADSHEET_EPOCH_DAYS = 25_569
_EARLIEST_S = 2.1e8  # 1976. Below it, 201901021530 would pass for milliseconds


class TimeParser:
    """Parses one file's times, and remembers whether it puts the day or the month first."""

    def __init__(self, time_format: str | None) -> None:
        self._given = time_format
        self._slashed: list[str] = []
        self._latest: str | None = None

    def __call__(self, column: pl.Series) -> pl.Series:
        """The times. Those that are ambiguous or unreadable are null."""
        if column.dtype in (pl.Date, pl.Datetime, pl.Null):
            return column.cast(TIME)
        if self._given:
            try:
                return _parse(as_text(column), self._given)
            except pl.exceptions.PolarsError as error:
                raise GeolectError(f"--time-format {self._given} is not usable: {error}") from None
        if column.dtype.is_numeric():
            return _from_numbers(column)

        text = as_text(column)
        if self._latest and (times := _parse(text, self._latest)).null_count() == text.null_count():
            return times
        times, left = pl.Series(column.name, dtype=TIME).extend_constant(None, len(text)), text
        while (example := left.first(ignore_nulls=True)) is not None:
            parsed = self._like(str(example), left)
            if parsed is None:  # leave out all that have this one's shape, and go on
                shapes = left.str.replace_all(r"\w+", "0")
                if shapes.n_unique() > 20:
                    break
                left = left.set(shapes == shapes.first(ignore_nulls=True), None)
                continue
            times = parsed if left is text else times.fill_null(parsed)
            if times.null_count() == text.null_count():
                break
            left = left.set(parsed.is_not_null(), None)
        return times

    def _like(self, example: str, text: pl.Series) -> pl.Series | None:
        """Parse `text` in the way that suits `example`."""
        one = pl.Series([example.strip()])
        if _from_numbers(one)[0] is not None:
            return _from_numbers(text.str.strip_chars())
        if one.str.contains(_SLASHED)[0] and not self._slashed:
            self._slashed = _slashed_formats(text)
        for time_format in (*_FORMATS, *self._slashed):
            found = _parse(one, time_format).dt.year()[0]
            if found is not None and found > 1000:  # %Y would take the 01 of 01/02/03 too
                self._latest = time_format
                return _parse(text if example == one[0] else text.str.strip_chars(), time_format)
        return None


def _slashed_formats(text: pl.Series) -> list[str]:
    """The formats of dates such as 01/02/2024, if a day above 12 shows their order."""
    day_first, month_first = (
        (text.str.extract(_SLASHED, group).cast(pl.Int8, strict=False) > 12).any()
        for group in (1, 2)
    )
    if day_first == month_first:
        return []
    order = "%d/%m/" if day_first else "%m/%d/"
    days = (order + "%Y", order + "%y", order.replace("/", "-") + "%Y")
    return [day + clock for day in days for clock in _CLOCKS]


def _parse(text: pl.Series, time_format: str) -> pl.Series:
    parsed = text.str.to_datetime(time_format, time_unit="us", strict=False, cache=False)
    return parsed.cast(TIME)


def _from_numbers(column: pl.Series) -> pl.Series:
    """Spreadsheet days, or Unix time in any unit. Their ranges do not overlap."""
    number = pl.lit(column.cast(pl.Float64, strict=False))
    seconds = ((number - _SPREADSHEET_EPOCH_DAYS) * 86_400).round()
    microseconds = pl.coalesce(
        pl.when(number.is_between(20_000, 80_000)).then(seconds * 1e6),
        *(
            pl.when(number.is_between(_EARLIEST_S * unit, 1e10 * unit)).then(number * (1e6 / unit))
            for unit in (1, 1e3, 1e6, 1e9)
        ),
    )
    return pl.select(microseconds.round().cast(pl.Int64).cast(TIME)).to_series()
