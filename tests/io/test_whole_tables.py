"""A table's own columns, the context of posts, and callers' frames."""

import subprocess
import sys

import geopandas as gpd
import pandas as pd
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from geolect.io import ReadOptions, read, read_batches, read_located, read_whole, write_table
from geolect.io.frames import posts_of, with_columns
from geolect.runtime.errors import GeolectError

CONTEXT = (
    "user_id,screen_name,text,lat,lon,user_location,Language,mentions,in_reply_to_user_id,"
    "in_reply_to_status_id,place\n"
    "7,ana,hi,38.7,-9.1, Porto ,pt,\"['@bo', 'cy']\",9.0,55,Lisbon\n"
    "8,bo,ho,38.7,-9.1,,,[],,,Faro\n"
)


def test_context_columns_come_only_where_a_table_has_them(file):
    posts = read(file(CONTEXT))
    assert posts[:, 6:].to_dicts() == [
        {
            "profile_location": "Porto",
            "lang": "pt",
            "author_handle": "ana",
            "mentions": "bo cy 9",
            "reply_to": "55",
        },
        dict.fromkeys(posts.columns[6:]) | {"author_handle": "bo"},
    ]
    assert read(file("username,text,location,place\nana,hi,Porto,Faro\n")).width == 6


def test_a_count_of_mentions_names_nobody(file):
    assert read(file("text,mentions\na,2\nb,0\n"))["mentions"].to_list() == [None, None]


def test_a_stream_has_the_context_of_all_its_files(file):
    files = [file("text,lat,lon\nhi,38.7,-9.1\n", "a.csv"), file(CONTEXT, "b.csv")]
    batches = read_batches(files, ReadOptions())
    assert batches.has("lang")
    assert pl.concat(batches)["lang"].to_list() == [None, "pt", None]
    assert read_located(files, ReadOptions())["lang"].to_list() == [None, "pt", None]
    assert read(files[1], keep=["lang"]).columns[6:8] == ["lang", "profile_location"]


@pytest.mark.parametrize("ending", ["csv", "tsv", "jsonl", "parquet", "geojson"])
def test_a_whole_table_keeps_its_names_and_cells(file, tmp_path, ending):
    path = file(",Code,Text ,lat,lon\n0,007,=hi,38.70,-9.10\n1,,ho,,\n")
    table, posts = read_whole(path, ReadOptions(), ["code"])
    assert table.columns == ["", "Code", "Text ", "lat", "lon"]
    assert table.rows() == [("0", "007", "=hi", "38.70", "-9.10"), ("1", None, "ho", None, None)]
    assert posts["lat", "code"].rows() == [(38.7, "007"), (None, None)]
    output = tmp_path / f"out.{ending}"
    write_table([table.with_columns(pred_lat=38.7, pred_lon=-9.1)], output)
    again, _ = read_whole(output, ReadOptions())
    if ending in ("csv", "tsv", "parquet"):
        assert again.select(table.columns).equals(table)
    with pytest.raises(GeolectError, match="no column 'zip'"):
        read_whole(path, ReadOptions(), ["zip"])


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.text("a0 ,;\"'=-.\né", min_size=1, max_size=8), min_size=1, max_size=8),
    st.sampled_from(["csv", "tsv", "jsonl", "geojson", "parquet", "gpkg"]),
)
def test_any_cells_come_back_from_any_format(tmp_path, cells, ending):
    table = pl.DataFrame({"Cell": cells, "text": "a"})
    write_table([table.with_columns(pred_lat=1.5, pred_lon=2.5)], tmp_path / f"out.{ending}")
    assert read_whole(tmp_path / f"out.{ending}", ReadOptions())[0][table.columns].equals(table)


def test_frames_give_posts_and_take_columns():
    frame = pd.DataFrame(
        {"Tweet": ["hi", None], "lon": [-9.1, None], "lat": [38.7, None], "radius_km": [1, 2]},
        index=[9, 4],
    )
    shapes = gpd.points_from_xy(frame.lon, frame.lat, crs=4326)
    projected = gpd.GeoDataFrame(frame[["Tweet", "radius_km"]], geometry=shapes).to_crs(3763)
    added = pl.DataFrame({"radius_km": [0.5, None], "town": [None, "Faro"], "n": [1, None]})
    for each in (frame, projected, pl.from_pandas(frame)):
        posts = posts_of(each, ["RADIUS_KM"])
        assert posts["text", "RADIUS_KM"].rows() == [("hi", 1), ("", 2)]
        assert posts["lat"].to_list() == [pytest.approx(38.7), None]
        out = with_columns(each, added)
        assert type(out) is type(each) and "town" not in each.columns
        assert list(out["input_radius_km"]) == [1, 2] and list(out["town"])[1] == "Faro"
    assert with_columns(projected, added).index.tolist() == [9, 4]
    with pytest.raises(GeolectError, match="look swapped"):
        posts_of(pl.DataFrame({"text": ["hi"], "lat": [-73.97], "lon": [40.75]}))


def test_pandas_frames_need_no_pyarrow():
    program = """
import sys
sys.modules["pyarrow"] = None
import pandas as pd, polars as pl
from geolect.io.frames import posts_of, with_columns
frame = pd.DataFrame({"id": pd.array([2**60, None]), "text": ["a", "b"], "lat": 38.7, "lon": -9.1})
frame["time"] = pd.Timestamp("2024-01-02 03:00", tz="Europe/Paris")
posts = posts_of(frame)
assert (posts["id"][0], posts["time"][0].hour, posts["lat"][1]) == (str(2**60), 2, 38.7)
assert with_columns(frame, posts["id", "time"])["id"][0] == str(2**60)
"""
    subprocess.run([sys.executable, "-c", program], check=True)
