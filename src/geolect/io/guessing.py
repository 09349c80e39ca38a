"""Finding the text, the time and the point by their contents, where no column has a usual name.

Contents say which columns could play a role, and the words in their names choose among those.
"""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import combinations, permutations

import numpy as np
import polars as pl

from geolect.geo.geometry import is_geometry
from geolect.geo.swaps import lie_near_towns, look_swapped
from geolect.io.times import TimeParser
from geolect.io.values import MISSING, as_degrees, as_text, split_points

Sample = Callable[[str], pl.Series]  # a column's first values, by its name
Choice = tuple[str, ...]  # for a role: one column, or a latitude and a longitude

_COLUMNS = 300  # that are looked at
_VALUES = 40  # of each

# Words in a name, best first.
_TEXT = (
    "text txt texte texto testo tekst 正文 内容 本文 текст",
    "content body message msg caption comment comments tweet post review description",
    "title",
)
_TIME = ("created posted published sent", "timestamp datetime time date ts 时间 日時")
_POINT = "coord coords coordinates point geopoint geo geom geometry gps latlon latlng lonlat"
_LAT = "lat latitude latitud breitengrad 纬度 緯度 위도 широта enlem"
_LON = "lon lng long longitude longitud längengrad 经度 経度 經度 경도 долгота boylam"
# Words that make a column another thing's: the author's, an area's, or a quoted post's.
_OTHERS = "profile quoted retweeted parent place bbox box bounding centroid pred predicted"
_AUTHORS = "user author account host owner bio"
_NOT_TEXT = f"{_OTHERS} {_AUTHORS} address location url source"
_NOT_TIME = f"{_OTHERS} {_AUTHORS} birth joined since first last updated modified edited scraped"
_NOT_TIME += " spent elapsed duration zone count id"

_PROSE = re.compile(r"(?s)(?![\[{]['\"{]|<a ).*?(?:\w\w\W* \W*\w+\W* \W*[^\W\d]{2}|[ก-๛぀-鿿]{5})")
_DATE = re.compile(r"\s*(?:\d{1,4}[-/.]\d\d?[-/.]\d{1,4}\b|\d{4}-\d\d-\d\dT|.{0,20}\d:\d\d:\d\d)")
_AXIS = re.compile(r"(?i)^[xy]|[xy]$")
_PRECISE = re.compile(r"\s*[-+−]?\d{1,3}[.,]\d{3,}\s*$")
_PAIR = re.compile(r"(?i).{0,50}?\d\.\d.{0,40}?\d\.\d|\W*point|0[01][0-9a-f]{40}")


def is_value(cell: str) -> bool:
    """Whether a cell is a number, a time or a point, and so neither a name nor a post."""
    is_numeric = re.fullmatch(r"(?i)\s*(?:point ?|c)?[-+\d.,;\s()\[\]]*\d[\s)\]]*", cell[:200])
    return bool(is_numeric or (_DATE.match(cell) and len(cell) < 40 and not is_prose(cell[10:])))


def is_geojson_pair(name: str, names: Collection[str]) -> bool:
    """Whether a column is the `coordinates` of an object that also has a `type`."""
    return name.endswith(".coordinates") and name.replace(".coordinates", ".type") in names


def is_prose(cell: str) -> bool:
    """Whether a cell has a few words in a row, or as much of a script that has no spaces."""
    return _PROSE.match(cell[:200]) is not None


class Contents:
    """The first values in each of the columns that have no role yet."""

    def __init__(self, names: Iterable[str], sample: Sample) -> None:
        self._columns = {name: sample(name).alias("cells") for name in list(names)[:_COLUMNS]}
        self._cells = {name: _cells(column) for name, column in self._columns.items()}

    def texts(self) -> list[Choice]:
        """Columns of prose, or else of any words under a name that says text."""
        names = [name for name in self._cells if not _says(name, _NOT_TEXT)]
        worded = self._mostly(names, lambda cell: not is_value(cell))
        prose = self._mostly(worded, is_prose, share=0.4)
        endings = _TEXT[0] if prose else _TEXT[0] + " description"
        short = [name for name in worded if _ends_in(name, endings)]
        return _best(list(dict.fromkeys([*prose, *short])), _TEXT)

    def times(self) -> list[Choice]:
        """Columns of dates, and of Unix times or spreadsheets' days under a name that says time."""
        names = [name for name in self._cells if not _says(name, _NOT_TIME)]
        dates = self._mostly(names, lambda cell: bool(_DATE.match(cell)) and is_value(cell))
        numbers = self._mostly(
            (name for name in names if _says(name, " ".join(_TIME))),
            lambda cell: re.fullmatch(r"(\d{9,19}|4\d{4})([.,]\d+)?", cell) is not None,
        )
        timed = [name for name in numbers if TimeParser(None)(pl.Series(self._cells[name])).count()]
        return _best([*dates, *timed], _TIME)

    def points(self) -> tuple[list[Choice], str]:
        """A latitude and a longitude by their names, else one column of points, else any pair.

        With a lone column of points comes its order, as `_order` gives it.
        """
        names = [name for name in self._cells if not _says(name, _OTHERS)]
        lats, lons = (
            [name for name in names if _says(name, own) and not _says(name, other)]
            for own, other in ((_LAT, _LON), (_LON, _LAT))
        )
        named: list[Choice] = [
            (lat, lon)
            for lat in lats
            for lon in lons
            if _rest(lat, _LAT) == _rest(lon, _LON) or len(lats) == len(lons) == 1
            if self._are_degrees(lat) and self._are_degrees(lon)
        ]
        named = named or [
            (y, x)
            for x, y in permutations(self._mostly(filter(_AXIS.search, names), is_value)[:8], 2)
            if x.lower().replace("x", "y") == y.lower() != x.lower()
            and self._lie_near_towns((y, x))
        ]
        if named:
            return named, ""
        orders = {name: self._order(name) for name in names}
        whole = _best([name for name in names if orders[name] is not None], (_POINT,))
        if len(whole) == 1:
            return whole, orders[whole[0][0]] or ""
        return whole or self._pairs_near_towns(names), ""

    def _are_degrees(self, name: str) -> bool:
        """Few posts may have a point, so a column whose first rows are empty will do."""
        cells = pl.Series(self._cells[name], dtype=pl.String)
        return 2 * (as_degrees(cells).abs() <= 180).sum() >= len(cells)

    def _order(self, name: str) -> str | None:
        """Which coordinate comes first, "either" if that stays open, or None if it is no point."""
        if is_geometry(self._columns[name]):
            return ""
        if not self._mostly([name], _PAIR.match):
            return None
        cells = pl.Series(self._cells[name])
        as_lat, as_lon = (np.column_stack(split_points(cells, order)) for order in ("lat", "lon"))
        if np.isnan(as_lat).any(axis=1).mean() > 0.5:
            return None
        is_bare = re.match(r"\s*[\[(]?\s*[-+\d'\"]", cells[0]) and not cells[0].isalnum()
        if not is_bare or is_geojson_pair(name, self._cells):
            return ""  # WKT and the like have an order of their own
        if not (_says(name, _POINT) or lie_near_towns(as_lat) or lie_near_towns(as_lon)):
            return None
        if look_swapped(as_lat):
            return "lon"
        return "lat" if look_swapped(as_lon) or "[" not in cells[0] else "either"

    def _pairs_near_towns(self, names: list[str]) -> list[Choice]:
        """Neighbouring columns of precise numbers, in each order that puts them near towns."""
        pairs: list[Choice] = []
        for first, second in combinations(self._mostly(names, _PRECISE.match)[:8], 2):
            if names.index(second) == names.index(first) + 1:
                pairs += filter(self._lie_near_towns, [(first, second), (second, first)])
        return pairs

    def _lie_near_towns(self, pair: Choice) -> bool:
        return lie_near_towns(np.column_stack([as_degrees(self._columns[name]) for name in pair]))

    def _mostly(
        self, names: Iterable[str], test: Callable[[str], object], share: float = 0.8
    ) -> list[str]:
        cells = self._cells
        return [
            n for n in names if cells[n] and np.mean([bool(test(c)) for c in cells[n]]) >= share
        ]


def _cells(column: pl.Series) -> list[str]:
    cells = as_text(column.drop_nulls().head(10 * _VALUES)).to_list()
    return [cell for cell in cells if cell is not None and cell not in MISSING][:_VALUES]


def _words(name: str) -> list[str]:
    """`reviews.createdAt` has reviews, created and at."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[:200]).casefold())


def _says(name: str, words: str) -> bool:
    """Whether a name has one of `words`. Those of other scripts may stand inside a longer one."""
    own = _words(name)
    return any(w in own if w.isascii() else w in name.casefold() for w in words.split())


def _rest(name: str, words: str) -> list[str]:
    return [word for word in _words(name) if word not in words.split()]


def _ends_in(name: str, words: str) -> bool:
    return not set(_words(name)[-1:]).isdisjoint(words.split())


def _best(names: Sequence[str], ranks: Sequence[str]) -> list[Choice]:
    """Those of `names` that have words of the best rank, at best as their last, or else all."""
    hinted = (
        [name for name in names if test(name, words)]
        for words in ranks
        for test in (_ends_in, _says)
    )
    return [(name,) for name in next(filter(None, hinted), names)]
