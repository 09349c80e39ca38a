import json

import geopandas
import numpy as np
import pandas as pd
import polars as pl
import pytest
from fusion import world
from hypothesis import given
from hypothesis import strategies as st

import geolect
from geolect import GeolectError
from geolect.core.posts import FilePosts
from geolect.geo.sphere import distance_km
from geolect.io.evidence import evidence_in
from geolect.io.frames import posts_of
from geolect.methods.fusion.sources.known_points import KnownPosts
from geolect.methods.fusion.sources.links import Links
from geolect.workflows.fill import fill_posts

ADDED = ["pred_lat", "pred_lon", "radius_km", "nearest_town", "nearest_region", "nearest_country"]
ADDED += ["nearest_town_km", "located_by"]
NEWCOMERS = world.of_every_third_author()
EVERY_OTHER_ROW = pl.int_range(pl.len()) % 2 == 0


def errors(truth, rows, **options):
    """The hidden rows' errors in km, and the share that their radii hold."""
    filled = geolect.fill(world.hidden(truth, rows), **options)
    is_hidden = truth.select(rows).to_series()
    filled, truth = filled.filter(is_hidden), truth.filter(is_hidden)
    km = distance_km(filled["pred_lat", "pred_lon"], truth["lat", "lon"])
    return km, np.mean(km <= filled["radius_km"].to_numpy())


@pytest.mark.parametrize(
    ("evidence", "least"),
    [
        ({}, 0),
        ({"profiles": 0.7}, 0.6),
        ({"words": 0.3}, 0.75),  # where a post's own text would place 30%
        ({"mentions": 0.4}, 0.85),
    ],
)
def test_each_kind_of_evidence_places_new_authors(evidence, least):
    km, coverage = errors(world.posts(**evidence), NEWCOMERS)
    assert least <= np.mean(km < 15) < (1 if evidence else 0.15)
    assert 0.84 < coverage < 0.96


def test_an_authors_known_points_place_their_other_posts():
    km, coverage = errors(world.posts(), EVERY_OTHER_ROW)
    assert np.mean(km < 1) > 0.88
    assert 0.86 < coverage < 0.96


def test_time_tells_which_known_point_is_meant():
    first, second = world.posts(500, 4), world.posts(500, 4, seed=1)
    days = np.repeat([0, 200], 2000) + np.random.default_rng(0).random(4000)
    times = pl.Series((days * 86_400e6).astype(np.int64) + 1_600_000_000 * 10**6).cast(pl.Datetime)
    truth = first.vstack(second).with_columns(time=times).sample(fraction=1, shuffle=True, seed=0)
    assert np.mean(errors(truth, EVERY_OTHER_ROW)[0] < 1) > 0.8


def test_by_author_gives_one_place_to_all_of_an_authors_inferred_rows():
    truth = world.posts(words=0.3, mentions=0.2)
    rows = NEWCOMERS | EVERY_OTHER_ROW
    filled = geolect.fill(world.hidden(truth, rows), by_author=True)
    inferred = filled.filter(located_by="inferred")
    assert inferred.n_unique(["author", "pred_lat", "pred_lon"]) == inferred["author"].n_unique()
    km = distance_km(filled["pred_lat", "pred_lon"], truth["lat", "lon"])
    assert np.mean(km[filled["lat"].is_null()] < 15) > 0.9


def test_a_column_that_only_geotagged_rows_have_spoils_nothing():
    truth = world.posts(words=0.3, venues=True)
    km, coverage = errors(truth, NEWCOMERS, also="venue")
    assert np.mean(km < 15) > 0.75
    assert coverage > 0.87


def test_the_expected_error_is_that_of_the_rows_to_fill():
    check_ins = world.posts(1500, 1, words=1).with_columns(text="I'm at " + pl.col("text"))
    chatter = world.posts(6000, 1, words=0.1).with_columns(author=pl.col("author") + "0000")
    truth = check_ins.vstack(chatter)
    hide = pl.int_range(pl.len()) >= 2000
    filling = fill_posts(posts_of(world.hidden(truth, hide)))
    km = distance_km(filling.located["pred_lat", "pred_lon"], truth["lat", "lon"])[2000:]
    assert np.mean(km <= 30) < 0.3  # though over 75% of the geotagged rows name their town
    assert filling.expected["within_km"]["30"] == pytest.approx(np.mean(km <= 30), abs=0.08)


def test_the_gains_show_which_evidence_helped():
    gains = fill_posts(posts_of(world.hidden(world.posts(profiles=0.7), NEWCOMERS))).gains()
    within = dict(gains["evidence", "within_30_km"].rows())
    assert within["text"] < 0.2 < 0.55 < within["profile location"]
    assert "the author's known points" not in within


@pytest.fixture(scope="module")
def small():
    return world.hidden(world.posts(150, words=0.5, profiles=0.5, mentions=0.3), EVERY_OTHER_ROW)


def test_the_command_returns_every_cell_as_it_was(cli, small, tmp_path):
    table = small.cast(pl.String).with_columns(Code=pl.lit("007"), price=pl.lit("1.50"))
    table.write_csv(source := tmp_path / "posts.csv")
    model, output = tmp_path / "model", tmp_path / "filled.csv"
    status, out, _ = cli("fill", source, "-o", output, "--json", "--save", model)
    summary, filled = json.loads(out), pl.read_csv(output, infer_schema=False)
    assert (status, summary["given"], summary["inferred"]) == (0, 375, 375)
    assert summary["expected"]["within_km"]["30"] > 0.8
    assert filled.columns == [*table.columns, *ADDED]
    assert filled[table.columns].fill_null("").equals(table.fill_null(""))
    given = pl.read_csv(output).filter(located_by="given")
    assert given["pred_lat", "pred_lon"].rows() == given["lat", "lon"].rows()
    assert given["radius_km"].max() == 0

    saved = geolect.load(model)
    assert saved.also_ == ["profile_location"]
    assert {source.column for source in saved.sources_} == {"text", "profile_location"}
    assert b"person1" not in model.read_bytes()
    assert distance_km(saved.places_.points[:, None], given["lat", "lon"]).min() > 0


def test_frames_keep_their_kind_and_index(small):
    expected = geolect.fill(small)["pred_lat"].to_list()
    frame = small.to_pandas().set_axis(range(2000, 2000 - len(small), -1))
    filled = geolect.fill(frame)
    pd.testing.assert_frame_equal(filled[frame.columns], frame)
    assert filled["pred_lat"].tolist() == expected

    points = geopandas.GeoSeries.from_xy(frame.pop("lon"), frame.pop("lat"), crs=4326)
    shapes = geopandas.GeoDataFrame(frame, geometry=points.where(points.x.notna()))
    filled = geolect.fill(shapes)
    assert isinstance(filled, geopandas.GeoDataFrame)
    assert filled["pred_lat"].tolist() == expected


def test_the_same_result_at_any_thread_count(small, monkeypatch):
    results = []
    for threads in "13":
        monkeypatch.setenv("GEOLECT_THREADS", threads)
        results.append(geolect.fill(small))
    assert results[0].equals(results[1])


def test_without_authors(small):
    assert geolect.fill(small.drop("author"))["pred_lat"].null_count() == 0
    with pytest.raises(GeolectError, match="author column"):
        geolect.fill(small.drop("author"), by_author=True)


def test_with_no_points_it_rests_on_the_gazetteer_and_says_so(cli, tmp_path):
    (tmp_path / "posts.csv").write_text("text\nPaiporta is under water\nFloods in Valencia today\n")
    status, _, messages = cli("fill", tmp_path / "posts.csv", "-o", tmp_path / "out.csv")
    assert status == 0 and "gazetteer" in messages
    assert pl.read_csv(tmp_path / "out.csv")["nearest_country"].to_list() == ["Spain"] * 2
    status, out, messages = cli("fill", tmp_path / "posts.csv", "--save", tmp_path / "model")
    assert status == 0 and "Spain" in out and "just the gazetteer" in messages
    assert geolect.load(tmp_path / "model").method == "gazetteer"


def test_a_file_with_nothing_to_fill():
    assert geolect.fill(world.posts(10))["located_by"].unique().to_list() == ["given"]


@pytest.mark.parametrize("by_author", [False, True])
def test_a_file_with_no_rows(small, by_author):
    assert geolect.fill(small.clear(), by_author=by_author).columns == [*small.columns, *ADDED]


def test_a_point_that_cannot_be_true_is_filled_and_kept(small):
    wrong = small.head(4).with_columns(
        lat=pl.Series([0, 95, 45, np.inf], strict=False), lon=pl.Series([0.0, 3, None, 3])
    )
    filled = geolect.fill(wrong.vstack(small)).head(4)
    assert filled[wrong.columns].equals(wrong)
    assert filled["located_by"].unique().to_list() == ["inferred"]


def test_filling_twice_learns_nothing_from_the_first_guesses(small):
    once = geolect.fill(small)
    twice = geolect.fill(once)
    assert twice[ADDED].equals(once[ADDED])
    assert twice["input_pred_lat"].to_list() == once["pred_lat"].to_list()


@pytest.mark.parametrize("by_author", [False, True])
def test_where_each_author_has_one_known_point_the_usual_errors_are_expected(by_author):
    truth, rest = world.posts(200, 4), ~pl.col("author").is_first_distinct()
    filling = fill_posts(posts_of(world.hidden(truth, rest)), by_author=by_author)
    assert distance_km(filling.located["pred_lat", "pred_lon"], truth["lat", "lon"]).max() < 1
    assert 5 < filling.located.filter(located_by="inferred")["radius_km"].median() < 30
    assert filling.expected["within_km"]["30"] > 0.85
    assert filling.held_out.is_empty()
    assert "the author's known points" in filling.summary["evidence"]


def test_by_author_gives_one_who_roams_a_wider_radius_than_those_who_stay_put():
    roaming = world.posts(600, 1).with_columns(author=pl.lit("traveller"))
    truth = world.posts(100, 6).vstack(roaming)
    filling = fill_posts(posts_of(world.hidden(truth, EVERY_OTHER_ROW)), by_author=True)
    km = distance_km(filling.located["pred_lat", "pred_lon"], truth["lat", "lon"])[::2]
    radii_km = filling.located["radius_km"].to_numpy()[::2]
    assert np.median(radii_km[:300]) < 1
    assert 0.82 < np.mean(km[300:] <= radii_km[300:]) < 0.97
    assert filling.expected["within_km"]["30"] == pytest.approx(np.mean(km <= 30), abs=0.05)


def test_one_authors_error_is_measured_on_their_own_points():
    truth = world.posts(100, 4).with_columns(author=pl.lit("traveller"))
    filling = fill_posts(posts_of(world.hidden(truth, EVERY_OTHER_ROW)))
    km = distance_km(filling.located["pred_lat", "pred_lon"], truth["lat", "lon"])[::2]
    assert filling.expected["median_km"] == pytest.approx(np.median(km), rel=0.3)


@pytest.mark.parametrize(("authors", "by_author"), [(60, False), (60, True), (1100, False)])
@pytest.mark.parametrize("column", ["text", "user_location"])
def test_rows_from_beyond_the_geotagged_city_go_where_they_say(column, authors, by_author):
    city = world.posts(authors + 100, 1, words=0.5, profiles=0.5)
    city = city.with_columns(lat=41.3 + (pl.col("lat") - 44) / 50, lon=2.1 + pl.col("lon") / 50)
    away = city.head(30).with_columns(pl.col("author") + "000", text=pl.lit("nice day"))
    names = ["Oslo, Norway", "Nairobi, Kenya", "Toronto, Canada"] * 10
    away = away.with_columns(pl.Series(column, names))
    posts = posts_of(world.hidden(away.vstack(city), pl.int_range(pl.len()) < 130))
    filling = fill_posts(posts, by_author=by_author)
    countries = filling.located["nearest_country"].to_list()
    assert countries[:130] == [name.split(", ")[1] for name in names] + ["Spain"] * 100
    assert filling.located["radius_km"][:30].max() < 500
    rows = np.concatenate([rows for rows, _, _ in filling.distributions()])
    assert sorted(rows) == [*range(130)]


def test_far_names_that_the_citys_own_posts_use_move_nothing():
    city = world.posts(600, 1, words=0.5)
    city = city.with_columns(
        lat=41.3 + (pl.col("lat") - 44) / 50,
        lon=2.1 + pl.col("lon") / 50,
        user_location=pl.Series(["Oslo, Norway", "", ""] * 200),
    )
    filled = geolect.fill(world.hidden(city, EVERY_OTHER_ROW))
    assert filled["nearest_country"].unique().to_list() == ["Spain"]


@pytest.mark.parametrize("dropped", [[], ["time"]])
def test_a_post_that_is_there_twice_does_not_show_itself_its_point(dropped):
    truth = world.posts(200, 4).with_columns(
        pl.col("lat", "lon").shuffle(0), time=(pl.int_range(pl.len()) * 10**12).cast(pl.Datetime)
    )
    posts = world.hidden(truth, EVERY_OTHER_ROW).drop(dropped)
    assert fill_posts(posts_of(posts.vstack(posts))).expected["within_km"]["1"] < 0.15


def test_a_column_of_evidence_may_have_any_plain_name(small):
    def filled(name):
        return geolect.fill(small.with_columns(pl.col("text").alias(name)), also=name)[ADDED]

    assert filled("area").equals(filled("points"))
    with pytest.raises(GeolectError, match="rename it"):
        filled("places in text")


def test_naming_the_profile_does_not_count_it_twice(small):
    posts = posts_of(small, ["user_location"])
    assert evidence_in(posts, ["user_location"]) == ["profile_location"]


def test_the_reports_map_has_nobodys_point(small):
    filling = fill_posts(posts_of(small))
    shown = filling.public_places()["pred_lat", "pred_lon"].to_numpy()
    assert distance_km(shown[:, None], small["lat", "lon"].drop_nulls()).min() > 0
    assert distance_km(shown, filling.located["pred_lat", "pred_lon"]).max() < 3


def test_locate_reads_a_frame_as_the_command_reads_a_file(small):
    small = small.with_columns(topic=pl.col("text"), text=pl.lit("nice day"))
    model = fill_posts(posts_of(small, ["topic"]), ["topic"]).model
    expected = geolect.locate(model, small)["pred_lat"]
    assert not geolect.locate(model, small.drop("topic"))["pred_lat"].equals(expected)
    other = small.rename({"topic": "Topic"}).with_columns(lat=5e6, lon=3e5).lazy()
    assert geolect.locate(model, other)["pred_lat"].equals(expected)
    assert geolect.locate(model, small.clear()).is_empty()
    with pytest.raises(GeolectError, match="frame, not list"):
        geolect.locate(model, ["nice day"])


def test_mentions_meet_authors_by_id_handle_and_reply():
    table = pl.DataFrame(
        {
            "id": ["1", "2", "3", "4", "5", "6"],
            "author": ["10", "11", "12", "13", "14", "15"],
            "author_handle": ["Ann", "bob", "cy.bsky.social", None, None, None],
            "text": ["hi @BOB.", "", "", "mail@ann or @cy.bsky.social", "@news", "see @News"],
            "mentions": [None, None, "10", None, None, None],
            "reply_to": [None, "3", None, None, None, None],
        }
    )
    links = Links.of(table, np.arange(6), 6)
    assert np.argwhere(np.triu(links.friends.toarray())).tolist() == [
        [0, 1],
        [0, 2],
        [1, 2],
        [2, 3],
    ]
    assert links.acquaintances[4, 5] > 0


def test_an_account_that_everyone_mentions_links_nobody():
    table = pl.DataFrame({"author": [str(n) for n in range(500)]})
    table = table.with_columns(text=pl.lit("@star @0"), id="author")
    links = Links.of(table, np.arange(500), 500)
    assert links.acquaintances.nnz == 0
    assert links.friends[1, 0] < 0.02


@given(st.lists(st.tuples(st.integers(0, 2), st.booleans()), min_size=1, max_size=300))
def test_a_post_sees_only_other_known_posts_of_its_author(rows):
    authors, is_known = (np.array(column) for column in zip(*rows, strict=True))
    everyone = np.arange(len(rows))
    points = np.where(is_known[:, None], everyone[:, None] / [10, 10], np.nan)
    times = np.full(len(rows), np.nan)
    file = FilePosts([""] * len(rows), rows=everyone, authors=authors, times=times, points=points)
    known = KnownPosts(file)
    near = known.near(everyone)
    for row in everyone:
        seen = known.rows[near.take(np.array([row])).ids].tolist()
        allowed = set(everyone[(authors == authors[row]) & is_known]) - {row}
        assert len(set(seen)) == len(seen) and set(seen) <= allowed
        assert min(len(allowed), 47) <= len(seen) <= 48
