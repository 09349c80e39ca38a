"""Outputs are whole, safe to open, and read back as they were."""

import csv
import json
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from geolect import GeolectError, read
from geolect.io import check_output, printable, write_table
from geolect.io.posts import SCHEMA

ENDINGS = ["csv", "tsv", "jsonl", "json", "parquet", "geojson", "csv.gz", "jsonl.zst"]
TEXTS = st.text("=+-@'\" \t\r\n,\\a1é\0", max_size=8) | st.text(max_size=20)


def posts(texts):
    time = datetime(2022, 5, 1, 14, 30, tzinfo=UTC)
    rows = [(str(number), "@ann", time, text, 51.5, -0.1) for number, text in enumerate(texts)]
    return pl.DataFrame(rows, SCHEMA, orient="row")


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=150)
@given(st.lists(TEXTS, max_size=8), st.sampled_from(ENDINGS))
@example(["a\r\r\nb", "'=1", "\r" * 20, 'end\\"'], "csv")
def test_what_is_written_reads_back(tmp_path, texts, ending):
    table, path = posts(texts), tmp_path / f"out.{ending}"
    write_table([table[:2], table[2:]], path)
    if texts or ending in ("csv", "parquet", "geojson"):
        assert read(path).rows() == table.rows()


def test_no_cell_starts_a_formula(tmp_path):
    texts = ["=1+1", "+cmd", "-2+3", "@SUM(A1)", "\t=1", " =1", "\r=1"]
    write_table([posts(texts).with_columns(pl.col("text").alias("=name"))], tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(newline="") as file:
        cells = {cell for row in csv.reader(file) for cell in row}
    assert [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))] == ["-0.1"]


def test_text_cannot_drive_the_terminal(capfd, monkeypatch):
    assert printable("a\x1b[2J\x9b\u202e\tb") == "a\\x1b[2J\\x9b\\u202e\tb"
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    write_table([posts(["\x1b[2J"])], None)
    assert "\\x1b[2J" in capfd.readouterr().out


def test_geojson_takes_shapes_from_a_geometry_column(tmp_path):
    shape = {"type": "Polygon", "coordinates": [[[0, 0], [1, 0], [1, 1], [0, 0]]]}
    write_table([pl.DataFrame({"n": [3], "geometry": [json.dumps(shape)]})], tmp_path / "a.geojson")
    (feature,) = json.loads((tmp_path / "a.geojson").read_text())["features"]
    assert (feature["geometry"], feature["properties"]) == (shape, {"n": 3})


@pytest.mark.parametrize("ending", ENDINGS)
def test_an_interrupt_leaves_the_earlier_output(file, ending):
    def batches():
        yield posts(["a"])
        raise KeyboardInterrupt

    path = file("earlier", f"out.{ending}")
    with pytest.raises(KeyboardInterrupt):
        write_table(batches(), path)
    assert path.read_text() == "earlier" and list(path.parent.iterdir()) == [path]


def test_an_output_never_overwrites_an_input(file, tmp_path):
    path = file("text\na\n", "data/posts.csv")
    (tmp_path / "link.csv").symlink_to(path)
    for output, given_as in [(path, path), (tmp_path / "link.csv", path), (path, path.parent)]:
        with pytest.raises(GeolectError, match="overwrite an input"):
            check_output(output, [given_as])
    check_output(path.parent / "model.geolect", [path.parent])


def test_convert(cli, file):
    status, out, _ = cli("convert", file("Tweet;Area\nhi;west\n"), "--keep", "area")
    assert (status, out) == (0, "id,author,time,text,lat,lon,area\n,,,hi,,,west\n")
    status, _, err = cli("convert", file("text\na\n"), "-o", "posts.doc")
    assert status == 2 and ".csv" in err


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_is_one_message(cli, file):
    status, _, err = cli("convert", file("text\na\n"), "-o", "/dev/full")
    assert status == 2 and "No space left" in err


def test_a_closed_pipe_ends_quietly(file):
    posts = file("text,lat,lon\n" + "hello,51.5,-0.1\n" * 100_000)
    command = [sys.executable, "-m", "geolect", "convert", posts]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_apostrophes_in_other_peoples_files_stay(file):
    path = file("id,author,time,text,lat,lon\n1,,,'=1,,\n2,,,=2,,\n")
    assert read(path)["text"].to_list() == ["'=1", "=2"]
    assert read(file("text\n'=1\n"))["text"].to_list() == ["'=1"]


@pytest.mark.parametrize(
    ("lat", "lon", "kept"),
    [
        ("pred_lat", "pred_lon", '{"type":"Point","coordinates":[8,9]}'),
        ("lat", "lon", "{oops"),
        ("lat", "lon", '{"type":"Point"},"id":1'),
        ("lat", "lon", None),
    ],
)
def test_a_kept_geometry_column_does_not_displace_the_point(tmp_path, lat, lon, kept):
    table = pl.DataFrame({lat: [1.0], lon: [2.0], "geometry": pl.Series([kept], dtype=pl.String)})
    write_table([table], tmp_path / "a.geojson")
    (feature,) = json.loads((tmp_path / "a.geojson").read_text())["features"]
    assert feature["geometry"] == {"type": "Point", "coordinates": [2, 1]}
    assert feature["properties"]["geometry"] == kept


def test_parquet_is_not_compressed_twice(tmp_path):
    with pytest.raises(GeolectError, match="compressed already"):
        write_table([pl.DataFrame({"text": ["a"]})], tmp_path / "a.parquet.gz")
    assert not list(tmp_path.iterdir())
