"""The privacy rule, for every method, and its parts against their plain definitions."""

import functools
import io
import itertools
import multiprocessing
import os
import zipfile
from unittest import mock

import lisbon
import numpy as np
import polars as pl
import pytest
from core.conftest import EXTRAS, QUICK
from hypothesis import example, given, settings
from hypothesis import strategies as st

import geolect
from geolect.core.corpus import Corpus
from geolect.geo.sphere import distance_km
from geolect.geo.squares import SIDE_KM, TOP_LEVEL, centres_of, squares_of
from geolect.methods.fusion.sources.text.features import WORD, in_family
from geolect.methods.registry import METHODS
from geolect.text.tokenizer import tokenize

TOWN = lisbon.posts(300)
ROW = 0.0009  # degrees of latitude in a 100 m square
anywhere = st.tuples(st.floats(-90, 90), st.floats(-180, 180))


def with_house(count, noise_m, authors, rows_north=0):
    house = lisbon.house(count, noise_m).with_columns(
        lat=pl.col("lat") + rows_north * ROW, district=pl.lit("outskirts")
    )
    if authors == "blank":
        house = house.with_columns(author=pl.lit(" "))
    elif authors == "sometimes blank":
        house = house.with_columns(author=pl.when(pl.int_range(count) % 2 == 0).then("author"))
    posts = pl.concat([TOWN, house])
    return posts.with_columns(author=None) if authors == "no column" else posts


def saved(method, posts, folder, **parameters):
    """The model's file, and its arrays by name."""
    pytest.importorskip(EXTRAS.get(method, "geolect"))
    model = geolect.create(method, QUICK.get(method, ()), **parameters)
    with mock.patch.dict(os.environ, GEOLECT_THREADS="1"):
        model.fit(
            posts["text"], posts["lat", "lon"], authors=posts["author"], labels=posts["district"]
        )
    model.save(folder / "model")
    with zipfile.ZipFile(folder / "model") as file:
        return {name: file.read(name) for name in file.namelist()}


def holds_word(members, word):
    key = tokenize([word]).words.keys
    forms = word.encode(), word.encode("utf-32-le"), key.tobytes(), in_family(key, WORD).tobytes()
    return any(form in content for form in forms for content in members.values())


@pytest.mark.parametrize("method", METHODS)
@settings(max_examples=2)
@example(count=300, noise_m=15, authors="no column")
@example(count=30, noise_m=0, authors="blank")
@given(
    count=st.integers(1, 300),
    noise_m=st.integers(0, 30),
    authors=st.sampled_from(["named", "sometimes blank", "blank", "no column"]),
)
def test_a_model_holds_neither_a_lone_house_nor_its_words(
    method, tmp_path_factory, count, noise_m, authors
):
    folder = tmp_path_factory.mktemp("model")
    here, moved = (
        saved(method, with_house(count, noise_m, authors, rows), folder) for rows in (0, 4)
    )
    assert not any(holds_word(here, word) for word in [*lisbon.PRIVATE_WORDS, "hermit"])
    # Fusion's networks and radius learn from true errors, of which they keep only summaries.
    changed = {name for name in here if here[name] != moved[name] and name.endswith(".npy")}
    assert not {name for name in changed if "network" not in name}


@pytest.mark.parametrize("method", ["fusion", "lockde", "geonn"])
def test_with_the_rule_off_it_holds_both(method, tmp_path):
    here, moved = (
        saved(method, with_house(30, 0, "blank", rows), tmp_path, private=False) for rows in (0, 4)
    )
    assert all(holds_word(here, word) for word in lisbon.PRIVATE_WORDS)
    assert here["learned/footprint_/sample.npy"] != moved["learned/footprint_/sample.npy"]
    sample = np.load(io.BytesIO(here["learned/footprint_/sample.npy"]))
    assert distance_km(sample, lisbon.HOUSE).min() < 0.1


@pytest.mark.parametrize("method", ["fusion", "lockde-scop"])
@pytest.mark.parametrize("known", [True, False])
@pytest.mark.parametrize("people", [1, 2, 3])
def test_a_word_is_kept_for_two_people_and_spelled_for_three(method, known, people, tmp_path):
    writer = np.arange(12) % people
    own = pl.DataFrame(
        {
            "author": [f"writer{n}" if known else None for n in writer],
            "text": [f"zorblax {n}" for n in range(12)],
            "lat": lisbon.HOUSE[0] + 2 * ROW * writer,
            "lon": lisbon.HOUSE[1],
            "district": "outskirts",
        }
    )
    posts = pl.concat([TOWN, own], how="diagonal_relaxed")
    members = saved(method, posts, tmp_path)
    assert holds_word(members, "zorblax") == (people >= 2)
    assert any("zorblax".encode("utf-32-le") in each for each in members.values()) == (people >= 3)


@given(anywhere, st.integers(0, TOP_LEVEL))
def test_squares_nest_and_have_their_size(point, level):
    points = np.array([point])
    centre = centres_of(squares_of(points, level), level)
    assert distance_km(centre, points) < 1.2 * SIDE_KM * 2**level
    assert squares_of(centre, TOP_LEVEL) == squares_of(points, TOP_LEVEL)


def plain_people(posts):
    """Known authors, or unknown ones in squares that do not touch, whichever are more."""
    squares = {(row, column) for row, column, author in posts if author is None}

    def are_apart(some):
        pairs = itertools.combinations(some, 2)
        return all(max(abs(a[0] - b[0]), abs(a[1] - b[1])) > 1 for a, b in pairs)

    apart = [n for n in (1, 2, 3) if any(map(are_apart, itertools.combinations(squares, n)))]
    return max([len({author for *_, author in posts} - {None}), *apart])


@settings(max_examples=150)
@given(
    st.lists(
        st.tuples(st.integers(0, 7), st.integers(0, 7), st.sampled_from([None, None, *"abcd"])),
        min_size=1,
        max_size=12,
    )
)
def test_a_point_becomes_the_smallest_square_that_three_people_share(posts):
    corner = squares_of(centres_of(squares_of(np.array([lisbon.HOUSE]), 5), 5) + 1e-5)
    points = centres_of(corner + np.array([row << 20 | column for row, column, _ in posts])) + 1e-4
    texts, authors = [f"post {n}" for n in range(len(posts))], [post[2] for post in posts]
    whereabouts, which = Corpus.of(texts, points, authors).whereabouts()
    public, side_km = (column[which] for column in whereabouts.public())
    for at, (row, column, _) in enumerate(posts):
        counts = [
            plain_people([p for p in posts if (p[0] >> n, p[1] >> n) == (row >> n, column >> n)])
            for n in range(TOP_LEVEL)
        ]
        if counts[0] >= 3:
            assert (public[at] == points[at]).all()
            continue
        smallest = next((n for n, count in enumerate(counts) if count >= 3), TOP_LEVEL)
        level = round(np.log2(side_km[at] / SIDE_KM))
        # Unknown authors are counted greedily, which may find too few but never too many.
        assert level >= smallest if None in authors else level == smallest
        assert (public[at] == centres_of(squares_of(points[[at]], level), level)).all()


def test_duplicates_and_retweets_at_one_point_count_once(caplog):
    rows = [
        ("RT @ann: Nice day", "bob", 10),
        ("nice day https://t.co/x", "ann", 10),
        ("RT @bob: RT @ann: nice day", "cid", 10),
        ("Nice day", "dan", 10),
        ("Nice day", None, 10),
        ("Nice day", "ann", 11),
        *(("Just checked in", name, 12) for name in ["ann", "bob", "cid", "cid", None]),
    ]
    texts, authors, lats = zip(*rows, strict=True)
    with caplog.at_level("INFO", "geolect"):
        corpus = Corpus.of(texts, np.column_stack([lats, lats]), authors)
    assert corpus.rows.tolist() == [1, 5, 6, 7, 8]
    assert "6 duplicates" in caplog.text


def test_retweets_do_not_make_a_crowd():
    house = lisbon.house(40)
    fans = [
        house.with_columns(author=pl.lit(n), text="RT @hermit: " + pl.col("text")) for n in "ab"
    ]
    posts = pl.concat([*fans, TOWN, house], how="diagonal")
    model = geolect.Fusion().fit(posts["text"], posts["lat", "lon"], authors=posts["author"])
    assert not len(model.footprint_.stand_ins)
    assert distance_km(model.places_.points, lisbon.HOUSE).min() > 0.5
    assert not set(lisbon.PRIVATE_WORDS) & set(model.term_table()["term"])


@pytest.mark.skipif(os.name != "posix", reason="needs forks")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_can_fit():
    columns = TOWN["text"].to_list(), TOWN["lat", "lon"].to_numpy()
    fit = functools.partial(geolect.NaiveBayes().fit, *columns, authors=TOWN["author"].to_list())
    fit()
    child = multiprocessing.get_context("fork").Process(target=fit, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


@pytest.mark.parametrize(("count", "people"), [(3, 1), (30, 5), (300, 17), (5000, 70)])
def test_unnamed_posts_at_one_spot_count_as_few_people(count, people):
    house = lisbon.house(count, noise_m=15 if count > 3 else 0)
    assert len(set(Corpus.of(house["text"], house["lat", "lon"]).authors)) == people
