from collections import Counter

import numpy as np
import pytest
from grid.plain import word_probabilities
from grid.town import BOUNDS, town

import geolect

AS_PUBLISHED = {"bounds": BOUNDS, "private": False}
TEXTS, POINTS, AUTHORS = town()
QUERIES = [*town(40, seed=1)[0], "castle castle castle harbour the"]


def test_the_prior_is_the_busiest_cell_whatever_the_text():
    model = geolect.Prior(**AS_PUBLISHED, grid=7).fit(TEXTS, POINTS)
    busiest = Counter(model.cell_of(POINTS).tolist()).most_common(1)[0][0]
    assert model.cell_of(model.predict(["castle", "harbour", ""])).tolist() == [busiest] * 3


@pytest.mark.parametrize("grid", [3, 30])
def test_naive_bayes_follows_equation_8(grid):
    model = geolect.NaiveBayes(**AS_PUBLISHED, grid=grid).fit(TEXTS, POINTS)
    cells, posts = model.cell_of(POINTS), [set(text.split()) for text in TEXTS]
    expected = np.zeros((len(QUERIES), grid**2))
    for cell in set(cells):
        shares = word_probabilities(posts, cells, cell, 1 / grid**2)
        likelihoods = [np.prod([shares[word] for word in set(text.split())]) for text in QUERIES]
        expected[:, cell] = np.mean(cells == cell) * np.array(likelihoods)
    expected /= expected.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(model.distribution(QUERIES), expected, atol=1e-4)
    chosen = expected[np.arange(len(QUERIES)), model.cell_of(model.predict(QUERIES))]
    np.testing.assert_allclose(chosen, expected.max(axis=1), rtol=1e-3)


@pytest.mark.parametrize("grid", [3, 30])
def test_kl_follows_equation_9(grid):
    model = geolect.KL(**AS_PUBLISHED, grid=grid).fit(TEXTS, POINTS)
    cells, posts = model.cell_of(POINTS), [text.split() for text in TEXTS]
    models = {cell: word_probabilities(posts, cells, cell, 1 / grid**2) for cell in set(cells)}
    for text, chosen in zip(QUERIES, model.cell_of(model.predict(QUERIES)), strict=True):
        own = {word: n / len(text.split()) for word, n in Counter(text.split()).items()}
        divergences = {
            cell: sum(share * np.log(share / shares[word]) for word, share in own.items())
            for cell, shares in models.items()
        }
        assert divergences[chosen] == pytest.approx(min(divergences.values()), abs=1e-3)


def test_a_share_of_words_is_a_model_of_the_most_local_words_alone():
    model = geolect.NaiveBayesIGR(**AS_PUBLISHED, grid=10, share=0.3).fit(TEXTS, POINTS)
    kept = set(model.igr_table()["term"][: model.feature_count])
    assert kept == {"harbour", "castle", "market", "big"}
    shortened = [" ".join(word for word in text.split() if word in kept) for text in TEXTS]
    plain = geolect.NaiveBayes(**AS_PUBLISHED, grid=10).fit(shortened, POINTS)
    np.testing.assert_allclose(model.distribution(QUERIES), plain.distribution(QUERIES), atol=1e-5)


def noisy_posts(count, seed):
    """One word says where a post is, and twelve others say nothing."""
    random = np.random.default_rng(seed)
    spots = random.integers(40, size=count)
    noise = random.integers(160, size=(count, 12))
    texts = [
        f"spot{s} " + " ".join(f"w{w}" for w in ws) for s, ws in zip(spots, noise, strict=True)
    ]
    return texts, np.random.default_rng(0).uniform(BOUNDS[:2], BOUNDS[2:], (40, 2))[spots]


@pytest.mark.parametrize("method", ["nb-igr", "kl-igr"])
def test_cross_validation_drops_words_that_mislead(method):
    train, test = noisy_posts(800, 1), noisy_posts(300, 2)
    model = geolect.create(method, **AS_PUBLISHED).fit(*train)
    everything = geolect.create(method, **AS_PUBLISHED, share=1).fit(*train)
    assert model.share_ < 1
    assert model.score(*test) > max(-0.3, everything.score(*test))


def test_scop_adds_bigrams_to_naive_bayes_beside_their_words():
    model = geolect.NaiveBayesIGRSCoP(**AS_PUBLISHED, share=1).fit(TEXTS, POINTS)
    names = model.terms_.spellings().filter(model.terms_.used)
    assert set(names.gather(model.count(["big ben"]).ids)) == {"big", "ben", "big ben"}


def test_a_development_split_takes_the_place_of_the_folds():
    train, (texts, points) = noisy_posts(800, 1), noisy_posts(300, 2)
    everything = geolect.NaiveBayes(**AS_PUBLISHED).fit(*train)
    model = geolect.NaiveBayesIGR(**AS_PUBLISHED)
    assert model.fit(*train, dev=(texts, points)).share_ < 1
    assert model.fit(*train, dev=(texts, everything.predict(texts))).share_ == 1
