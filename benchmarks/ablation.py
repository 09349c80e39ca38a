"""What each part of fusion is worth, and four ideas that were left out. No test split is read.

Each cell is the change in the geometric mean error of held-out training authors.
Usage: ablation.py [CORPUS]...
"""

import functools
import math
import re
import sys
from collections import Counter
from contextlib import nullcontext
from unittest.mock import patch

import numpy as np
import polars as pl
from geolect.methods.fusion.features import PHRASE
from harness import RADIUS_KM, corpus, header, row
from sklearn.ensemble import HistGradientBoostingClassifier

import geolect
from geolect.evaluation.outcomes import outcomes
from geolect.geo.clusters import nearest, typical_distance_km
from geolect.geo.sphere import chord_to_km, to_vectors
from geolect.geo.towns import towns
from geolect.methods.fusion import estimator, features, judges, knowledge, network, survey
from geolect.text.keys import span_keys

MOST_POSTS = 100_000
NONE = np.zeros(0, np.int64)


def likeliest_site(distribution, _):
    best = distribution.probabilities[:, : distribution.shortlist].argmax(axis=1)
    return distribution.places.points[distribution.candidates[np.arange(len(best)), best]]


def unchanged(train, test):
    return train, test


def without_authors(train, test):
    return train.with_columns(author=pl.lit(None, pl.String)), test


def with_hashtags_split(train, test):
    """Each hashtag is followed by its likeliest reading as words of the training posts."""
    counts = Counter(re.findall(r"(?<![#@\w])\w{2,}", " ".join(train["text"]).lower()))
    total = counts.total()

    @functools.cache
    def reading(letters):
        options = [
            (math.log(total / counts[word]) + rest[0], f"{word} {rest[1]}")
            for size in range(2, len(letters) + 1)
            if counts[word := letters[:size]] > 1 and (rest := reading(letters[size:]))
        ]
        return min(options, default=None) if letters else (0, "")

    def split(text):
        return re.sub(
            r"#(\w{1,40})", lambda m: f"{m[0]} {(reading(m[1].lower()) or (0, ''))[1]}", text
        )

    return (
        posts.with_columns(text=pl.Series(map(split, posts["text"]))) for posts in (train, test)
    )


def with_town_names(train, test):
    """Two made-up authors post the name of each town that lies near a training post."""
    points, known = train["lat", "lon"].to_numpy(), towns().filter(pl.col("population") > 10_000)
    chords, _ = nearest(to_vectors(points), to_vectors(known["lat", "lon"].to_numpy()))
    near = known.filter(chord_to_km(chords[:, 0]) < typical_distance_km(points) / 100)
    names = near.sort("population").tail(train["author"].fill_null(train["text"]).n_unique() // 10)
    extra = names.select("lat", "lon", text="name")
    return pl.concat([train, extra, extra], how="diagonal"), test


def only_scop_bigrams(train):
    """Fusion keeps no phrase but the bigrams that SCoP selects."""
    points = train["lat", "lon"].to_numpy()
    scop = geolect.LocKDESCoP(delta_km=typical_distance_km(points) / 20)
    terms = scop.fit(train["text"], points).terms_
    selected = terms.pairs.words[terms.pairs.replaces.any(axis=1)]
    words = terms.vocabulary.words.keys[selected].ravel()
    starts = np.arange(0, len(words), 2)
    kept = features.in_family(span_keys(words, starts, starts + 2, PHRASE), PHRASE)

    def lexicon(self, whole=survey.Survey.lexicon):
        keys = whole(self)
        return keys[(features.family_of(keys) != PHRASE) | np.isin(keys, kept)]

    return patch.object(survey.Survey, "lexicon", lexicon)


class NetworkThenTrees:
    """Boosted trees learn to tell the true candidate from eight that the network draws, so their
    odds are the correction to its probabilities."""

    @classmethod
    def fit(cls, examples, rows, start, rng):
        self = cls()
        self.network = network.Network.fit(examples, rows, start and start.network, rng)
        evidence = examples.evidence(rows)
        believed = self.network.probabilities(evidence)
        drawn = (believed.cumsum(axis=1)[:, None, :-1] < rng.random((len(rows), 8, 1))).sum(axis=2)
        chosen = np.column_stack([examples.truth[rows], drawn])
        table = self._table(evidence, believed)[np.arange(len(rows))[:, None], chosen]
        self.trees = HistGradientBoostingClassifier(
            learning_rate=0.05, min_samples_leaf=100, max_features=0.3, random_state=0
        ).fit(np.concatenate(table), np.tile(np.arange(9) == 0, len(rows)))
        return self

    def probabilities(self, evidence):
        believed = self.network.probabilities(evidence)
        odds = np.exp(self.trees.decision_function(np.concatenate(self._table(evidence, believed))))
        believed *= odds.reshape(believed.shape)
        return believed / believed.sum(axis=1, keepdims=True)

    @staticmethod
    def _table(evidence, believed):
        lengths = evidence.context[:, -4:, None].repeat(believed.shape[1], axis=2)
        return np.hstack([evidence.inputs, lengths, believed[:, None]]).transpose(0, 2, 1)


def replacing(*what):
    return lambda _: patch.object(*what), unchanged


# Each variant is a patch, made from the training posts, and a change to the posts.
VARIANTS = {
    "Another seed": replacing(geolect, "Fusion", functools.partial(geolect.Fusion, seed=1)),
    "No phrases": replacing(features, "PHRASE_LENGTHS", NONE),
    "No character n-grams": replacing(features, "NGRAM_LENGTHS", NONE),
    "N-grams of common words too": replacing(knowledge, "FAMILIAR_AUTHORS", math.inf),
    "Posts counted, not authors": (nullcontext, without_authors),
    "No hidden layer": replacing(network, "HIDDEN", 1),
    "No network: the quick score": replacing(network, "_batches", lambda *_: []),
    "The likeliest site as the answer": replacing(estimator, "best_points", likeliest_site),
    "SCoP's bigrams as the only phrases": (only_scop_bigrams, unchanged),
    "Boosted trees after the network": replacing(judges, "Network", NetworkThenTrees),
    "Hashtags split into words": (nullcontext, with_hashtags_split),
    "GeoNames' towns as extra posts": (nullcontext, with_town_names),
}


@functools.cache
def halves(name):
    """Three quarters of a training split's authors, and the rest."""
    posts = geolect.read(corpus(name, "train"))
    posts = posts.sample(min(len(posts), MOST_POSTS), seed=0)
    writers = posts["author"].fill_null(pl.Series(range(len(posts))).cast(pl.String))
    held_out = writers.is_in(writers.unique().sort().sample(fraction=0.25, seed=0).implode())
    return posts.filter(~held_out), posts.filter(held_out)


def typical_error(name, changed=nullcontext, prepare=unchanged):
    train, test = prepare(*halves(name))
    with changed(train):
        model = geolect.Fusion().fit(train["text"], train["lat", "lon"], authors=train["author"])
        errors = pl.concat(outcomes(model, [test], by_author=name == "geotext"))["error_km"]
    floor = typical_distance_km(test["lat", "lon"].to_numpy()) / 100  # an exact hit has no log
    return math.exp((errors + floor).log().mean())


def main(names):
    header("Variant", *names)
    plain = {name: typical_error(name) for name in names}
    row("Fusion, in km", *(f"{plain[name]:.4g}" for name in names))
    for variant, changes in VARIANTS.items():
        row(variant, *(f"{typical_error(name, *changes) / plain[name] - 1:+.1%}" for name in names))


if __name__ == "__main__":
    main(sys.argv[1:] or list(RADIUS_KM))
