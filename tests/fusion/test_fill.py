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
    assert coverage > 0.84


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
    status, _, messages = cli("fill", tmp_path / "posts.csv", "--save", tmp_path / "model")
    assert status == 2 and "no model to save" in messages


def test_a_file_with_nothing_to_fill():
    assert geolect.fill(world.posts(10))["located_by"].unique().to_list() == ["given"]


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
