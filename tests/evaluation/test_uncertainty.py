import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from geolect.evaluation.scoring import metrics
from geolect.evaluation.uncertainty import intervals, mcnemar


def test_intervals_equal_those_of_resampling_the_rows_themselves():
    random = np.random.default_rng(1)
    groups = np.arange(90) % 17
    same_label = [None if draw < 0.2 else draw < 0.7 for draw in random.random(90).tolist()]
    table = pl.DataFrame({"error_km": random.exponential(2, 90), "same_label": same_label})

    random, figures = np.random.default_rng(5), []
    for _ in range(200):
        rows = np.concatenate([np.flatnonzero(groups == g) for g in random.integers(17, size=17)])
        figures.append(metrics(table[rows], [1]))

    def ends(values):
        return pytest.approx(np.quantile(values, [0.025, 0.975]))

    found = intervals(table, groups, [1], 200, 5)
    for name in ("mean_km", "median_km", "label_accuracy"):
        assert found[name] == ends([each[name] for each in figures])
    assert found["within_km"]["1"] == ends([each["within_km"]["1"] for each in figures])


def test_repeating_each_authors_post_does_not_narrow_the_intervals():
    once = pl.DataFrame({"error_km": np.arange(40.0)})
    repeated = intervals(pl.concat([once] * 9), np.tile(np.arange(40), 9), [5], 100, 0)
    assert repeated == intervals(once, np.arange(40), [5], 100, 0)


def test_one_author_gives_no_interval():
    assert intervals(pl.DataFrame({"error_km": [1.0, 2.0]}), np.zeros(2, int), [1], 100, 0) == {}


@given(st.lists(st.tuples(st.booleans(), st.booleans()), min_size=1, max_size=200))
def test_mcnemar_is_the_binomial_test_on_the_disagreements(pairs):
    best, other = np.array(pairs).T
    wins, losses = pairs.count((True, False)), pairs.count((False, True))
    p = binomtest(wins, wins + losses).pvalue if wins + losses else 1
    expected = {"only_best": wins, "only_this": losses, "p": pytest.approx(p)}
    assert mcnemar(best, other, np.arange(len(pairs))) == expected


def test_one_authors_many_posts_are_no_evidence_by_author():
    groups = np.maximum(np.arange(100) - 49, 0)
    test = mcnemar(groups == 0, np.zeros(100, bool), groups)
    assert test["p"] < 1e-9
    assert test["p_by_author"] == pytest.approx(0.3173, abs=1e-4)
