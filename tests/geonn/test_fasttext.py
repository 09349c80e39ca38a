import sys

import numpy as np
import polars as pl
import pytest
from evaluation.villages import fit, village_posts
from hypothesis import given
from hypothesis import strategies as st

import geolect
from geolect import FastText, GeolectError
from geolect.text.tokenizer import tokenize

library = pytest.importorskip("fasttext")

POSTS, NEW = village_posts(), village_posts(20, seed=1, prefix="new")


@pytest.fixture(autouse=True)
def _one_thread(monkeypatch):
    monkeypatch.setenv("GEOLECT_THREADS", "1")


def small(**parameters):
    return FastText(**{"grid": 4, "dim": 8, "epochs": 10} | parameters)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"pretrain": True},
        {"char_ngrams": 4, "word_ngrams": 1},
        {"by_author": True, "epochs": 99},
    ],
)
def test_it_finds_the_right_cell(options):
    assert geolect.evaluate(fit(small(**options), POSTS), NEW)["cell_accuracy"] > 0.95


def test_probabilities_are_the_librarys_own(monkeypatch):
    trained, train = [], library.train_supervised
    monkeypatch.setattr(
        library, "train_supervised", lambda *a, **k: trained.append(train(*a, **k)) or trained[0]
    )
    model = fit(small(epochs=3), POSTS)
    for text in [*NEW["text"][::20], "", "ash1 ash1 elm2 unheard"]:
        counts = model.count([text])
        line = " ".join(map(str, counts.ids.repeat(counts.values.astype(int))))
        labels, expected = trained[0].predict(line, k=-1)
        cells = [int(label.removeprefix("<cell>")) for label in labels]
        np.testing.assert_allclose(model.distribution([text])[0, cells], expected, atol=1e-4)


@given(st.lists(st.lists(st.sampled_from(["ab", "abc", "bcdé", "x"]), max_size=5), max_size=4))
def test_ngrams_are_the_plain_runs_within_each_post_and_word(posts):
    def runs(items, lengths):
        return [tuple(items[at : at + n]) for n in lengths for at in range(len(items) - n + 1)]

    expected = [
        runs(words, (2, 3)) + [run for word in words for run in runs(f"<{word}>", (3, 4))]
        for words in posts
    ]
    tokens = tokenize([" ".join(words) for words in posts])
    found = FastText(word_ngrams=3, char_ngrams=4)._ngram_buckets(tokens)
    assert found.lengths.tolist() == [len(each) for each in expected]
    assert len(set(found.ids)) == len({run for each in expected for run in each})


def test_pretraining_moves_words_of_one_context_together():
    plenty = village_posts(authors=2000)
    model = fit(small(pretrain=True, epochs=1, learning_rate=1e-6, word_ngrams=1), plenty)
    vectors = model.vectors_[model.count(["ash1", "ash2", "elm1"]).ids]
    assert np.linalg.norm(vectors[0] - vectors[1]) < np.linalg.norm(vectors[0] - vectors[2])
    assert np.abs(vectors).max() > 2 / model.dim  # twice as far as a random start reaches


def test_a_model_is_repeatable_spells_no_word_and_needs_no_library(tmp_path, monkeypatch):
    for name in "ab":
        model = fit(small(), POSTS)
        model.save(tmp_path / name)
    content = (tmp_path / "a").read_bytes()
    assert content == (tmp_path / "b").read_bytes() and b"birch" not in content
    monkeypatch.setitem(sys.modules, "fasttext", None)
    assert (geolect.load(content).predict(NEW["text"]) == model.predict(NEW["text"])).all()
    with pytest.raises(GeolectError, match=r"\[fasttext\]"):
        fit(small(), POSTS)


@pytest.mark.parametrize("text", ["", "__label__7 </s> <cell>3 \0"])
def test_empty_text_and_the_librarys_markers_are_only_text(text):
    model = fit(small(pretrain=True, private=False), POSTS.head(10).with_columns(text=pl.lit(text)))
    assert set(model.cells_) == set(model.cell_of(POSTS.head(10)["lat", "lon"].to_numpy()))
    assert np.isfinite(model.predict([text, "new"])).all()


def test_a_bad_parameter_is_named():
    with pytest.raises(GeolectError, match="char_ngrams must be"):
        fit(small(char_ngrams=2), POSTS)
