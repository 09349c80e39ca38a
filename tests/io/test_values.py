"""Coordinates and times that look like something else."""

import polars as pl
import pytest

from geolect.io.times import TimeParser
from geolect.io.values import as_degrees


@pytest.mark.parametrize("sign", "°º")
def test_degrees_with_either_sign(sign):
    assert as_degrees(pl.Series([f"51{sign}30'S"])).to_list() == [-51.5]


@pytest.mark.parametrize("stamp", ["201901021530", 201901021530])
def test_a_compact_date_is_not_taken_for_milliseconds(stamp):
    assert TimeParser(None)(pl.Series([stamp])).to_list() == [None]
    assert TimeParser("%Y%m%d%H%M")(pl.Series([stamp])).dt.year().to_list() == [2019]
