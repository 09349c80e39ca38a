"""GIS files and frames, as GeoPandas writes and reads them."""

import json
import zipfile
from datetime import UTC, datetime

import geopandas as gpd
import lisbon
import pandas as pd
import polars as pl
import pytest
import shapely

import geolect
from geolect import GeolectError, read
from geolect.geo.regions import Regions
from geolect.io import ReadOptions, read_whole, write_table

KINDS = ["gpkg", "fgb", "shp", "shp.zip", "parquet"]
POSTS = gpd.GeoDataFrame(
    {"text": ["névoa", "sol"], "code": ["007", None], "likes": pd.array([2**40, None])},
    geometry=[shapely.Point(-9.13, 38.71), shapely.Point(-9.2, 38.7)],
    crs=4326,
)
HALVES = gpd.GeoDataFrame(
    {"name": ["west", "east", "east"], "people": [10, 20, 20], "part": ["a", "b", "c"]},
    geometry=shapely.box([-9.3, -9.15, -9.1], 38.6, [-9.15, -9.1, -9.0], 38.9),
    crs=4326,
)


def saved(frame, path, **options):
    if path.suffix == ".parquet":
        frame.to_parquet(path, **options)
    else:
        frame.to_file(path, **options)
    return path


def assert_points(posts):
    found = posts.sort("text")["lat", "lon"].to_numpy().ravel()
    assert found == pytest.approx([38.71, -9.13, 38.7, -9.2], abs=1e-6)


@pytest.mark.parametrize("crs", [4326, 3763])
@pytest.mark.parametrize("kind", KINDS)
def test_posts_are_read_in_any_crs(tmp_path, kind, crs):
    (folder := tmp_path / "posts").mkdir()
    saved(POSTS.to_crs(crs), folder / f"my posts.{kind}")
    path = folder.rename(tmp_path / "new! #1") / f"my posts.{kind}"
    assert_points(read(path))
    assert_points(read(tmp_path))
    assert sorted(read(path)["text"]) == ["névoa", "sol"]


def test_every_encoding_of_a_point(tmp_path):
    raised = POSTS.set_geometry(POSTS.force_3d(10))
    assert_points(read(saved(raised, tmp_path / "z.parquet")))
    assert_points(
        read(saved(POSTS.to_crs(3857), tmp_path / "n.parquet", geometry_encoding="geoarrow"))
    )
    second = POSTS.assign(spot=POSTS.geometry, geometry=POSTS.translate(5)).set_geometry("spot")
    assert_points(read(saved(second, tmp_path / "p.parquet")))
    assert_points(read(second))
    big_endian = shapely.to_wkb(POSTS.geometry.array, byte_order=0).tolist()
    assert_points(read(pl.DataFrame({"text": ["a", "b"], "geom": big_endian})))
    metres = shapely.set_srid(POSTS.to_crs(3857).geometry.to_numpy(), 3857)
    postgis = shapely.to_wkb(metres, hex=True, include_srid=True).tolist()
    for values in (postgis, [f"SRID=3857;{shape.wkt}" for shape in metres]):
        assert_points(read(pl.DataFrame({"text": ["a", "b"], "geom": values})))


def test_the_layer_of_posts_and_that_of_polygons_are_found(tmp_path):
    path = saved(HALVES, tmp_path / "all.gpkg", layer="halves")
    saved(POSTS, path, layer="posts")
    assert_points(read(path))
    assert Regions.read(path).names == ["a", "b", "c"]
    saved(HALVES[:1], path, layer="part of it")
    with pytest.raises(GeolectError, match="halves, part of it"):
        Regions.read(path)
    assert Regions.read(path, "part of it").names == ["west"]


def test_a_shapefile_without_its_parts_is_refused(tmp_path):
    path = saved(POSTS, tmp_path / "posts.shp")
    with zipfile.ZipFile(tmp_path / "nested.zip", "w") as archive:
        for part in tmp_path.glob("posts.*"):
            archive.write(part, f"data/{part.name}")
    assert_points(read(tmp_path / "nested.zip"))
    path.with_suffix(".shx").unlink()
    with pytest.raises(GeolectError, match=r"incomplete.*posts\.shx"):
        read(path)


@pytest.mark.parametrize("kind", [*KINDS, "geojson", "frame"])
def test_regions_come_from_any_file_with_their_attributes(tmp_path, kind):
    given = HALVES.to_crs(3763)
    regions = Regions.of(given if kind == "frame" else saved(given, tmp_path / f"r.{kind}"), "name")
    found = regions.names_at([(38.7, -9.2), (38.7, -9.05), (0, 0)])
    assert found.to_list() == ["west", "east", None]
    rows = dict(zip(regions.names, regions.attributes.rows(), strict=True))
    assert rows == {"west": (10, "a"), "east": (20, None)}


@pytest.mark.parametrize(
    "box", [(-130, 25, 60, 70), (-170, -60, 130, 75), (-179, -60, 135, 75), (-100, 50, 100, 52)]
)
def test_a_wide_region_is_not_turned_inside_out(box):
    wide = Regions(["wide"], [json.loads(shapely.to_geojson(shapely.box(*box)))])
    assert wide.assign([(51.5, -0.1), (51.5, 139.7)]).tolist() == [0, -1]


@pytest.mark.parametrize("ending", ["gpkg", "parquet", "geojson", "csv", "jsonl"])
@pytest.mark.parametrize("kind", ["gpkg", "parquet"])
def test_predictions_are_mapped_and_never_read_as_true_points(tmp_path, kind, ending):
    table, _ = read_whole(saved(POSTS.to_crs(3763), tmp_path / f"in.{kind}"), ReadOptions())
    when = datetime(2024, 5, 1, 12, tzinfo=UTC)
    table = table.with_columns(
        pred_lat=pl.Series([40.0, None]), pred_lon=-8.0, fid=pl.lit("x"), Text=when
    )
    write_table([table[:1], table[1:]], output := tmp_path / f"out.{ending}")
    assert_points(read(output))
    if ending in ("gpkg", "parquet"):
        again = gpd.read_file(output) if ending == "gpkg" else gpd.read_parquet(output)
        assert list(again.geometry) == [shapely.Point(-8, 40), None] and again.crs.is_geographic
        assert again["code"][0] == "007" and again["likes"][0] == 2**40
        assert pd.isna(again["likes"][1]) and when in list(again.iloc[0])


def test_plain_readers_see_parquets_columns(tmp_path):
    posts = read(POSTS)
    write_table([posts], tmp_path / "out.parquet")
    assert pl.read_parquet(tmp_path / "out.parquet").drop("geometry").equals(posts)
    assert list(gpd.read_parquet(tmp_path / "out.parquet").geometry) == list(POSTS.geometry)


def test_locate_names_regions_and_keeps_any_columns(cli, tmp_path):
    posts = lisbon.posts(300)
    posts.with_columns(region=pl.lit("mine")).write_csv(data := tmp_path / "posts.csv")
    geolect.create("nb").fit(posts["text"], posts["lat", "lon"]).save(model := tmp_path / "m")
    regions = "--regions", saved(HALVES, tmp_path / "halves.gpkg"), "--region-name", "name"
    output = tmp_path / "out.gpkg"
    assert cli("locate", model, data, *regions, "--keep", "*", "-o", output)[0] == 0
    located = gpd.read_file(output)
    assert list(located.columns[:6]) == [*posts.columns, "input_region"]
    assert ((located.region == "west") == (located.geometry.x < -9.15)).all()
    assert cli("locate", model, data, *regions, "--aggregate", "-o", output)[0] == 0
    assert gpd.read_file(output).set_index("area").geometry["west"].bounds[0] == -9.3


def test_fit_and_evaluate_take_shapes_and_named_columns():
    posts = lisbon.posts(300).to_pandas()
    shapes = gpd.points_from_xy(posts.lon, posts.lat, crs=4326)
    frame = gpd.GeoDataFrame(posts[["text", "author"]], geometry=shapes).to_crs(3763)
    model = geolect.create("nb").fit(posts.text, posts[["lat", "lon"]].to_numpy())
    for points in (frame.geometry, frame, posts[["lon", "lat"]], pd.Series(list(shapes))):
        predicted = geolect.create("nb").fit(posts.text, points).predict(["tower"])
        assert predicted == pytest.approx(model.predict(["tower"]), abs=1e-4)
    expected = geolect.evaluate(model, posts)["median_km"]
    assert geolect.evaluate(model, frame)["median_km"] == pytest.approx(expected, abs=1e-3)


def test_fit_refuses_swapped_points_unless_they_are_trusted():
    texts, swapped = ["a b"] * 9, [(-73.97, 40.75 + n / 100) for n in range(9)]
    with pytest.raises(GeolectError, match=r"look swapped.*trust_coordinates"):
        geolect.create("nb").fit(texts, swapped)
    model = geolect.create("nb").fit(texts, swapped, trust_coordinates=True)
    assert model.predict(["a"])[0, 0] == pytest.approx(-73.97, abs=0.1)


def test_compare_and_tune_take_shapes():
    posts = lisbon.posts(300).to_pandas()
    shapes = gpd.points_from_xy(posts.lon, posts.lat, crs=4326)
    frame = gpd.GeoDataFrame({"Tweet": posts.text, "user_id": posts.author}, geometry=shapes)
    plain, shaped = (geolect.tune(given, "nb", trials=1).best["score"] for given in (posts, frame))
    assert shaped == pytest.approx(plain)
    plain, shaped = (geolect.compare(given, ["nb"]).table["median_km"] for given in (posts, frame))
    assert shaped.to_list() == pytest.approx(plain.to_list())
