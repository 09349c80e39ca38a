import numpy as np
import polars as pl
import pytest
from grid.plain import gain_ratio, ripley_sum, tail_counts, with_bigrams
from grid.town import BOUNDS, town
from hypothesis import given
from hypothesis import strategies as st

import geolect
from geolect.geo.grid import Grid
from geolect.geo.sphere import Bounds
from geolect.methods.lockde import scop
from geolect.methods.lockde.igr import gain_ratios
from geolect.text.pairs import COOCCURRENCE_WINDOW, Pairs
from geolect.text.ragged import Ragged, offsets_of

BOX = Bounds(51.50, -0.10, 51.54, -0.04)
GRID = Grid.over(BOX, 20)


def ragged(rows):
    ids = np.array([item for row in rows for item in row], np.int32)
    return Ragged(offsets_of(np.array([len(row) for row in rows], np.int64)), ids)


def patterns_of(pairs, points, simulations=500):
    """Each pair's verdict against one word that every point has."""
    words = ragged([range(len(points))]), ragged(pairs), np.zeros((len(pairs), 2), np.int32)
    geometry = scop.vectors_with_corrections(points, GRID, 0.5)
    found = scop.spatial_patterns(*words, geometry, delta_km=0.5, simulations=simulations, seed=0)
    return [scop.PATTERNS[pattern] for pattern in found[:, 0]]


@given(st.lists(st.tuples(st.integers(0, 5), st.sets(st.integers(0, 3))), min_size=1, max_size=40))
def test_gain_ratios_follow_the_formula(posts):
    cells = np.array([cell for cell, _ in posts], np.int32)
    ratios = gain_ratios(ragged([words for _, words in posts]).counts(4), cells)
    expected = [gain_ratio(np.array([w in words for _, words in posts]), cells) for w in range(4)]
    np.testing.assert_allclose(ratios, expected, atol=1e-12)


@given(st.integers(1, 150), st.floats(0.1, 2), st.integers(0, 10**6))
def test_k_follows_the_formula_with_repeated_points_and_at_the_edges(count, delta_km, seed):
    random = np.random.default_rng(seed)
    points = random.choice(random.uniform(BOX[:2], BOX[2:], (count, 2)), count)
    geometry = scop.vectors_with_corrections(points, GRID, delta_km)
    found = scop.neighbour_counts(ragged([range(count)]), geometry, delta_km, seed=0)
    assert found[0] == pytest.approx(ripley_sum(points, BOX, delta_km), rel=5e-4)


def test_verdicts_agree_with_the_plain_algorithm_wherever_it_is_clear():
    random = np.random.default_rng(0)
    points = random.uniform(BOX[:2], BOX[2:], (200, 2))
    points[:100] = random.normal((51.52, -0.07), 0.002, (100, 2))
    pairs = [
        [*random.choice(100, near, replace=False), *100 + random.choice(100, size - near, False)]
        for size in (8, 20, 50)
        for near in (0, size // 4, size // 2, size)
    ]
    seen = set()
    for pair, pattern in zip(pairs, patterns_of(pairs, points), strict=True):
        above, below = tail_counts(points[pair], points, BOX, 0.5, 200, random)
        if not 3 < min(above, below) < 20:
            assert pattern == (
                "attraction" if above < 10 else "repulsion" if below < 10 else "none"
            )
            seen.add(pattern)
    assert seen == set(scop.PATTERNS)


def test_a_twentieth_of_random_pairs_falls_in_each_tail():
    random = np.random.default_rng(0)
    points = np.clip(random.normal((51.52, -0.07), 0.006, (500, 2)), BOX[:2], BOX[2:])
    sizes = random.integers(20, 120, 2000)
    found = patterns_of([random.choice(500, size, replace=False) for size in sizes], points)
    assert 0.03 < found.count("attraction") / 2000 < 0.07
    assert 0.03 < found.count("repulsion") / 2000 < 0.07


def test_a_tie_with_every_sample_is_no_pattern():
    points = np.random.default_rng(0).uniform(BOX[:2], BOX[2:], (300, 2))
    assert patterns_of([range(300)], points) == ["none"]
    assert patterns_of([range(7), range(200)], np.tile([51.501, -0.099], (300, 1))) == ["none"] * 2


@pytest.mark.parametrize("simulations", [20, 500, 100_000])
def test_clear_verdicts_at_any_number_of_simulations(simulations):
    points = np.random.default_rng(0).uniform(BOX[:2], BOX[2:], (80, 2))
    points[:40] = (51.52, -0.07)
    assert patterns_of([range(30), range(50, 80)], points, simulations) == [
        "attraction",
        "repulsion",
    ]


def test_a_pair_too_frequent_to_count_whole_is_judged_by_a_sample():
    size = 2 * scop.MAX_SAMPLE
    points = np.random.default_rng(0).uniform(BOX[:2], BOX[2:], (2 * size, 2))
    points[:size] = (51.52, -0.07)
    pairs = [range(size), range(size, 2 * size)]
    assert patterns_of(pairs, points, simulations=40) == ["attraction", "repulsion"]


@given(st.lists(st.lists(st.integers(0, 5), max_size=50), max_size=5), st.booleans())
def test_pairs_are_those_of_a_double_loop(rows, ordered):
    posts = ragged(rows)
    found = Pairs.of(posts, ordered=ordered)
    words = [tuple(pair) for pair in posts.ids[found.positions].tolist()]
    for row, start, end in zip(rows, found.offsets, found.offsets[1:], strict=False):
        reach = 1 if ordered else COOCCURRENCE_WINDOW
        pairs = [(a, b) for at, a in enumerate(row) for b in row[at + 1 : at + 1 + reach]]
        unordered = [(min(pair), max(pair)) for pair in pairs if pair[0] != pair[1]]
        assert words[start:end] == (pairs if ordered else unordered)
    assert len(set(zip(words, found.keys, strict=True))) == len(set(words)) == len(set(found.keys))


def features_of(model, text):
    names = model.terms_.spellings().filter(model.terms_.used)
    return set(names.gather(model.count([text]).ids))


def test_selected_bigrams_replace_the_words_that_they_change():
    texts, points, _ = town()
    model = geolect.LocKDESCoP(bounds=BOUNDS).fit(texts, points)
    verdicts = model.scop_table().filter(pl.col("pattern") != "none")
    assert {("ben", "big ben", "attraction"), ("ben", "with ben", "repulsion")} <= {
        *verdicts.rows()
    }
    changes = set(verdicts["term", "bigram"].rows())
    for text in texts[:100]:
        assert features_of(model, text) == with_bigrams(text.split(), changes)
    assert features_of(model, "big unheard ben") == features_of(model, "big ben")
    assert features_of(model, "big ||| ben") == {"big", "ben"}


@pytest.mark.parametrize(
    ("settings", "text", "expected"),
    [
        ({"pairs": "none"}, "big ben", {"big", "ben"}),
        ({"pairs": "all"}, "big ben", {"big ben"}),
        ({"pairs": "all"}, "ben big", {"big", "ben"}),
        ({"pairs": "all", "pair_mode": "insert"}, "big ben", {"big", "ben", "big ben"}),
        ({"pairs": "igr", "pair_share": 0}, "big ben", {"big", "ben"}),
        ({"pairs": "igr", "pair_share": 0.5}, "big ben", {"big ben"}),
    ],
)
def test_alternatives_for_bigrams(settings, text, expected):
    model = geolect.LocKDE(bounds=BOUNDS, grid=20, **settings).fit(*town()[:2])
    assert features_of(model, text) == expected


def test_cooccurrences_ignore_order_and_distance():
    model = geolect.LocKDESCoP(bounds=BOUNDS, pair_kind="cooccurrence").fit(*town()[:2])
    features = features_of(model, "ben lovely big")
    assert features == features_of(model, "lovely big ben")
    assert features & {"big & ben", "ben & big"} and "ben" not in features
