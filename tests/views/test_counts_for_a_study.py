"""Counts by period and group, shares, known points, and the rows that have no place."""

import io
from datetime import date, datetime, timedelta

import lisbon
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import geolect
from geolect.geo.regions import Regions
from geolect.insight import parts
from geolect.insight.areas import ELSEWHERE, OUTSIDE, TOO_WIDE, UNNAMED
from geolect.insight.counts import count_per_area

SQUARES = lisbon.squares(*lisbon.SPOTS)
REGIONS = Regions(list(lisbon.SPOTS), [feature["geometry"] for feature in SQUARES["features"]])
START = datetime(2024, 2, 25, 23, 30)  # a Sunday


def study(count, seed=5, **options):
    """Posts over nine days in three languages. One in seven keeps its point."""
    row = pl.int_range(pl.len())
    return lisbon.posts(count, seed, **options).with_columns(
        pl.when(row % 7 == 0).then(pl.col("lat", "lon")),
        time=pl.when(row % 50 != 49).then(START + pl.duration(days=row % 9)),
        lang=pl.Series(np.random.default_rng(seed).choice(["en", "pt", ""], count), dtype=str),
    )


POSTS = study(900, shares=(0.5, 0.1, 0.05, 0.3, 0.05))


def sums(table, *keys, of="count"):
    return {row[:-1]: row[-1] for row in table.group_by(keys).agg(pl.sum(of)).rows()}


@settings(max_examples=20)
@given(
    st.integers(1, 300),
    st.sampled_from([("day", None), ("week", "lang"), (None, "district")]),
    st.sampled_from(["grid", "town", REGIONS]),
    st.booleans(),
)
def test_the_parts_sum_to_the_whole(fusion, size, division, per, by_author):
    posts, (every, group) = POSTS.head(size), division
    whole = count_per_area(fusion, posts, per, by_author=by_author)
    divided = count_per_area(
        fusion, posts.iter_slices(170), per, every=every, group=group, by_author=by_author
    )
    assert sums(divided, "area") == pytest.approx(sums(whole, "area"), abs=0.002)
    assert whole["count"].sum() == pytest.approx((size + 1) // 2 if by_author else size, abs=0.05)
    assert divided.select(
        pl.col("count").is_between(pl.col("count_low") - 0.01, pl.col("count_high") + 0.01).all()
    ).item()


@pytest.mark.parametrize(
    ("every", "first_days"),
    [("week", [(2, 19), (2, 26), (3, 4)]), ("month", [(2, 1), (3, 1)])],
)
def test_each_period_and_group_sums_to_its_own_posts(fusion, every, first_days):
    counts = count_per_area(fusion, POSTS, REGIONS, every=every, group="lang")
    assert counts.columns[:4] == ["period", "lang", "area", "count"]
    starts = [date(2024, *day) for day in first_days]
    assert counts["period"].unique(maintain_order=True).to_list() == [*starts, None]
    keys = [
        (time and max(day for day in starts if day <= time.date()), lang or None)
        for time, lang in POSTS["time", "lang"].rows()
    ]
    expected = {key: keys.count(key) for key in keys}
    assert sums(counts, "period", "lang") == pytest.approx(expected, abs=0.02)


def test_a_days_surge_shows_on_that_day(fusion):
    usual, surge = lisbon.posts(1500, 6), lisbon.posts(500, 7, shares=(0.8, 0.05, 0.05, 0.05, 0.05))
    days = [each.with_columns(time=START + timedelta(at)) for at, each in enumerate([usual, surge])]
    counts = count_per_area(fusion, pl.concat(days).drop("lat", "lon"), REGIONS, every="day")
    truth = [(each["district"] == "tower").sum() for each in days]
    assert counts.filter(area="tower")["count"].to_list() == pytest.approx(truth, abs=65)


def test_a_post_with_a_point_counts_there_whatever_it_says(fusion):
    points = [lisbon.SPOTS["tower"]] * 100 + [(40.58, -74.15)] * 3 + [(0, 0)]
    posts = pl.DataFrame(points, {"lat": float, "lon": float}, orient="row")
    posts = posts.with_columns(text=pl.lit("airport"))
    counts = count_per_area(fusion, posts[:-1], REGIONS).filter(pl.col("count_high") > 0)
    assert counts["area", "count", "count_low", "count_high"].rows() == [
        ("tower", 100, 100, 100),
        (OUTSIDE, 3, 3, 3),
    ]
    countries = count_per_area(fusion, posts, "country")
    assert countries["area", "count"].head(2).rows() == [
        ("Portugal", pytest.approx(101, abs=0.5)),
        ("United States", 3),
    ]
    assert (40.58, -74.15) not in count_per_area(fusion, posts, "town")["lat", "lon"].rows()


def test_an_author_with_a_point_counts_there(fusion):
    lat, lon = lisbon.SPOTS["tower"]
    posts = pl.DataFrame({"author": [*"aab"], "lat": [None, lat, None], "lon": [None, lon, None]})
    counts = count_per_area(
        fusion, posts.with_columns(text=pl.lit("airport")), REGIONS, by_author=True
    )
    assert counts["count"][:5].to_list() == pytest.approx([1, 0, 0, 0, 1], abs=0.15)


def test_a_share_is_of_all_posts_in_the_area_and_period(fusion):
    posts = POSTS.filter(~pl.col("text").str.contains("tower") | (pl.col("time").dt.day() != 26))
    options = {"per": REGIONS, "every": "day", "training_prior": True}
    shares = count_per_area(fusion, posts, match="tower", share=True, **options)
    keys = "period", "area"
    everyone = sums(count_per_area(fusion, posts, **options), *keys)
    assert sums(shares, *keys, of="count_all") == pytest.approx(everyone, abs=0.003)
    chosen = sums(count_per_area(fusion, posts, match="tower", **options), *keys)
    assert sums(shares, *keys) == pytest.approx(dict.fromkeys(everyone, 0) | chosen, abs=0.003)
    tower = shares.filter(area="tower")
    assert tower["share"].to_list() == pytest.approx(tower["count"] / tower["count_all"], abs=1e-5)

    groups = count_per_area(fusion, posts, REGIONS, group="lang", share=True).drop_nulls("share")
    assert list(sums(groups, "area", of="share").values()) == pytest.approx(
        [1] * groups["area"].n_unique(), abs=1e-4
    )


def test_frames_and_polygons_of_geopandas_keep_their_attributes(fusion):
    geopandas = pytest.importorskip("geopandas")
    polygons = geopandas.GeoDataFrame.from_features(SQUARES, crs=4326).to_crs(3857)
    polygons = polygons.assign(people=range(5), count=7)
    table = POSTS.to_pandas()
    shapes = geopandas.points_from_xy(table.pop("lon"), table.pop("lat"))
    shapes[POSTS["lat"].is_null().to_numpy()] = None
    expected = count_per_area(fusion, POSTS, REGIONS)["count"].to_list()
    for posts in (POSTS.to_pandas(), geopandas.GeoDataFrame(table, geometry=shapes, crs=4326)):
        counts = count_per_area(fusion, posts, polygons)
        assert counts["count"].to_list() == pytest.approx(expected, abs=0.002)
        assert counts["people", "region_count"].rows()[:5] == [(at, 7) for at in range(5)]


def test_the_profile_columns_that_a_model_reads_count():
    def posts(seed):
        return lisbon.posts(800, seed).with_columns(text=pl.lit("hi"), profile_location="district")

    train, new = posts(0), posts(1).filter(district="tower").drop("lat", "lon")
    model = geolect.Fusion(place_names=False).fit(
        train["text"],
        train["lat", "lon"],
        authors=train["author"],
        also=train[["profile_location"]],
    )
    assert count_per_area(model, new, REGIONS)["count"][0] > 0.8 * len(new)


def test_the_command_takes_periods_groups_and_shares(cli, city_files, tmp_path):
    POSTS.rename({"district": "count"}).write_csv(tmp_path / "p.csv")
    command = "locate", city_files / "fusion", tmp_path / "p.csv", "--aggregate", "--per", "country"
    status, out, err = cli(*command, "--every", "month", "--group", "count", "--share")
    counts = pl.read_csv(io.StringIO(out))
    assert status == 0 and "129 of them at their own point" in err and "no time" in err
    assert counts.columns[:3] == ["period", "input_count", "area"]
    assert counts["period"][0] == "2024-02-01" and counts["count"].sum() == pytest.approx(900)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--aggregate", "--every", "day"], "--time-column"),
        (["--aggregate", "--group", "topic"], "topic"),
        (["--aggregate", "--group", "author"], "over 50 periods and groups"),
        (["--aggregate", "--share"], "--match or --group"),
        (["--every", "day"], "--every goes with --aggregate"),
        (["--aggregate", "--lat-column", "lon", "--lon-column", "lat"], "swapped"),
    ],
)
def test_a_mistake_gets_its_message(cli, city_files, monkeypatch, options, message):
    monkeypatch.setattr(parts, "MAX_PARTS", 50)
    status, out, err = cli("locate", city_files / "fusion", city_files / "test.csv", *options)
    assert (status, out) == (2, "") and message in err


NAMING = pl.DataFrame(
    {"text": ["Flooding in Calgary", "Calgary is flooded", "Pray for Portugal", "so sad", ""]}
)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"per": "country"}, {"Canada": 2, "Portugal": 1, UNNAMED: 2}),
        ({"per": "region"}, {"Alberta, Canada": 2, TOO_WIDE: 1, UNNAMED: 2}),
        ({"per": REGIONS}, {TOO_WIDE: 3, UNNAMED: 2}),
        ({"per": "country", "within": "48,-120,60,-100"}, {"Canada": 2, ELSEWHERE: 1, UNNAMED: 2}),
    ],
)
def test_the_gazetteer_counts_named_places_and_every_post_has_a_row(options, expected, caplog):
    counts = count_per_area(geolect.load("gazetteer"), NAMING, **options)
    found = dict(counts.filter(pl.col("count") > 0.2)["area", "count"].rows())
    assert found == pytest.approx(expected, abs=0.2) and "calibrated" not in caplog.text
    assert counts["count"].sum() == pytest.approx(5, abs=0.01)


def test_outsiders_count_elsewhere_as_many_as_there_are(fusion):
    local = lisbon.posts(900, seed=8).select("text", group=pl.lit("local"))
    foreign = local.head(300).with_columns(
        text=pl.lit("strašná zima dnes ráno v Praze"), group=pl.lit("far")
    )

    def elsewhere(posts):
        return count_per_area(fusion, posts, "country", group="group").filter(area=ELSEWHERE)

    assert elsewhere(local)["count"].sum() < 5
    far, near = elsewhere(pl.concat([local, foreign]))["count"]
    assert far > 285 and near < 30


def test_groups_that_are_numbers_sort_so_and_no_match_gives_no_period(fusion):
    posts = POSTS.head(3).with_columns(wave=pl.Series([10, 2, 1]))
    counts = count_per_area(fusion, posts, "country", group="wave")
    assert counts["wave"].unique(maintain_order=True).to_list() == ["1", "2", "10"]
    nothing = count_per_area(fusion, posts, "country", every="day", match="zzz")
    assert nothing.is_empty() and nothing.columns[:3] == ["period", "area", "count"]
