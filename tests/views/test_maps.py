import json

import lisbon
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.path import Path

from geolect.geo.outlines import outlines
from geolect.geo.sphere import Bounds, wrap_longitude
from geolect.io.results import read_results
from geolect.views.counts import count_map
from geolect.views.extent import Extent
from geolect.views.maps import prediction_map, term_maps
from geolect.views.surface import LEVELS, bands

SIGNATURES = {"png": b"\x89PNG", "pdf": b"%PDF", "svg": b"<?xml"}


def inside(rings, xy):
    return sum((Path(ring).contains_points(xy) for ring in rings), np.zeros(len(xy))) % 2 == 1


def texts_of(chart):
    return [each.get_text() for each in chart.findobj(lambda artist: hasattr(artist, "get_text"))]


@pytest.mark.parametrize(
    ("box", "land", "sea"),
    [
        ((38.5, -9.6, 39, -9), (38.75, -9.2), (38.6, -9.5)),
        ((-20, 176, -15, -178), (-17.8, 178), (-19.5, 181)),
        ((-56, -180, 74, 180), (0, 20), (0, -30)),
    ],
)
def test_outlines_put_land_where_land_is(box, land, sea):
    rings = outlines(Bounds(*box))["land"]
    assert inside(rings, np.array([land, sea])).tolist() == [True, False]


@given(st.floats(-80, 80), st.floats(-180, 180), st.floats(0, 8))
def test_an_extent_holds_its_points_anywhere_and_ignores_a_stray(lat, lon, size):
    points = np.array([lat, lon]) + np.random.default_rng(0).uniform(-size, size, (300, 2))
    points = np.vstack([points, [-lat, lon + 120]])
    points[:, 1] = wrap_longitude(points[:, 1])
    extent = Extent.fitting(points)
    assert extent.contains(points).tolist() == [True] * 300 + [False]


@pytest.mark.parametrize("method", ["fusion", "lockde"])
def test_each_band_holds_at_least_about_its_share(trained, method):
    model = trained(method)
    extent, probabilities = Extent.fitting(model.footprint_.sample), model.distribution(["rain"])[0]
    xy = extent.to_xy(model.places_.points)
    found = bands(model.places_, probabilities, extent)
    held = [probabilities[inside(rings, xy)].sum() for rings in found]
    # Blurring widens a band, so it holds somewhat more of the unblurred places.
    assert np.all(np.subtract(held, LEVELS) > -0.1) and np.all(np.subtract(held, LEVELS) < 0.2)


def test_zooming_in_on_an_unlikely_place_does_not_make_it_likely(fusion):
    lat, lon = lisbon.SPOTS["tower"]
    extent = Extent(lat - 0.01, lon - 0.01, lat + 0.01, lon + 0.01)
    found = bands(fusion.places_, fusion.distribution(["airport"])[0], extent)
    assert found[1:] == [[], [], []]


def test_a_map_has_names_a_scale_and_a_legend_that_owns_up_to_strays():
    posts = lisbon.posts(300).select(pred_lat="lat", pred_lon="lon")
    stray = pl.DataFrame({"pred_lat": [51.5, None], "pred_lon": [0.0, None]})
    texts = texts_of(prediction_map(pl.concat([posts, stray]), title="$5 or $6"))
    assert {"Lisbon", "$5 or $6", "Posts (301, of which 1 off the map)"} <= set(texts)
    assert any(text.endswith("no place (1)") for text in texts)
    assert any(text.endswith(" km") for text in texts)


def test_term_maps_mark_an_unknown_term(trained, caplog):
    models = {"one": trained("lockde"), "two": trained("nb")}
    titles = [axes.get_title("left") for axes in term_maps(models, ["tower", "qqq"]).axes]
    assert titles == [
        "“tower”, one",
        "“qqq”, one (unknown)",
        "“tower”, two",
        "“qqq”, two (unknown)",
    ]
    assert "knows nothing of 'qqq'" in caplog.text


@pytest.mark.parametrize("ending", ["csv", "jsonl.gz", "parquet", "geojson"])
def test_what_locate_writes_is_read_back(cli, city_files, tmp_path, ending):
    path, locate = (
        tmp_path / f"out.{ending}",
        ("locate", city_files / "fusion", city_files / "test.csv"),
    )
    cli(*locate, "-o", path)
    assert read_results(str(path)).drop_nulls().shape == (400, 2)
    cli(*locate, "--aggregate", "-o", path)
    counts = read_results(str(path))
    (cells,) = count_map(counts).axes[0].collections
    assert counts["count"].sum() == pytest.approx(400, abs=0.5)
    assert cells.get_array().tolist() == counts.filter(pl.col("count") >= 0.5)["count"].to_list()


@pytest.mark.parametrize(("table", "figure"), [("csv", "pdf"), ("geojson", "svg")])
def test_counts_per_polygon_are_drawn(cli, city_files, tmp_path, table, figure):
    regions, counts, out = tmp_path / "r.geojson", tmp_path / f"c.{table}", tmp_path / f"f.{figure}"
    regions.write_text(json.dumps(lisbon.squares("castle", "tower")))
    given = ("--regions", regions)
    cli(
        "locate",
        city_files / "fusion",
        city_files / "test.csv",
        "--aggregate",
        *given,
        "-o",
        counts,
    )
    assert cli("map", counts, *given * (table == "csv"), "--value", "lift", "-o", out)[0] == 0
    assert out.read_bytes().startswith(SIGNATURES[figure])


def test_terms_command_draws(cli, city_files, tmp_path):
    beside = ("--beside", city_files / "lockde-scop")
    status = cli(
        "terms", city_files / "fusion", "--term", "tower", *beside, "-o", tmp_path / "t.png"
    )
    assert status[0] == 0 and (tmp_path / "t.png").read_bytes().startswith(SIGNATURES["png"])


@pytest.mark.parametrize(
    ("content", "figure", "message"),
    [
        ("text,lat,lon\nhello,1,2\n", "f.png", "no predictions"),
        ("pred_lat,pred_lon\n", "f.png", "no prediction"),
        ("pred_lat,pred_lon\n1,2\n", "f.gif", ".png, .pdf or .svg"),
        ("lat,lon,count\n1,2,0\n", "f.png", "above 0"),
        ("lat,lon,count,geometry\n1,2,3,POINT (2 1)\n", "f.png", "GeoJSON"),
    ],
)
def test_map_refuses_clearly_and_writes_nothing(cli, tmp_path, content, figure, message):
    (tmp_path / "in.csv").write_text(content)
    status, _, err = cli("map", tmp_path / "in.csv", "-o", tmp_path / figure)
    assert status == 2 and message in err
    assert [path.name for path in tmp_path.iterdir()] == ["in.csv"]
