"""Fusion's kernels beside slow, obvious versions."""

import itertools

import lisbon
import numpy as np
import pytest

from geolect.core.corpus import Corpus
from geolect.methods.fusion import tables
from geolect.methods.fusion.evidence import Witness
from geolect.methods.fusion.examples import Examples, examine
from geolect.methods.fusion.features import (
    NGRAM,
    PHRASE,
    WORD,
    count_features,
    family_of,
    sightings,
)
from geolect.methods.fusion.knowledge import Knowledge
from geolect.methods.fusion.network import Network, _Pass
from geolect.methods.fusion.shards import LocalShards
from geolect.methods.fusion.survey import Survey
from geolect.text.tokenizer import tokenize

POSTS = lisbon.posts(1200)


@pytest.fixture(scope="module")
def corpus():
    return Corpus.of(POSTS["text"], POSTS["lat", "lon"], POSTS["author"])


@pytest.fixture(scope="module")
def knowledge(corpus):
    return Knowledge.count(LocalShards(corpus), Survey.of(corpus))


@pytest.fixture(scope="module")
def witness(knowledge):
    built, _ = knowledge.tables(np.ones(len(knowledge.lexicon), bool))
    return Witness(knowledge.atlas, built, knowledge.lexicon)


def ratios_of(witness, feature):
    entries = witness.tables.entries.take(np.array([feature])).ids
    ratios = np.zeros(len(witness.tables.background))
    ratios[entries >> 16] = tables.RATIOS[entries >> 8 & 255]
    return ratios


def test_the_features_of_a_post():
    words = ["#oldtown", "at", "@ann", "at"]
    edged = ["", *words, ""]
    phrases = {tuple(edged[at : at + n]) for n in (2, 3) for at in range(len(edged) - n + 1)}
    grams = {
        w[at : at + n]
        for w in (" oldtown ", " at ")
        for n in (3, 5)
        for at in range(len(w) - n + 1)
    }
    keys = sightings(tokenize([" ".join(words)]), np.zeros(1, np.int32))
    found = np.bincount(family_of(keys[keys != 0]))
    assert found[[WORD, PHRASE, NGRAM]].tolist() == [3, len(phrases), len(grams)]


def test_an_authors_use_counts_once(corpus, knowledge):
    present = count_features(corpus.tokens, knowledge.lexicon).to_scipy().toarray()
    sites = knowledge.atlas.site_of(corpus.points)
    expected = np.zeros((len(knowledge.atlas.places), len(knowledge.lexicon)))
    for author in np.unique(corpus.authors):
        own = corpus.authors == author
        np.add.at(expected, sites[own], present[own] / np.maximum(present[own].sum(axis=0), 1))
    assert np.allclose(knowledge.uses.to_scipy().toarray(), expected.T, atol=1e-4)


def test_leaving_authors_out_equals_never_counting_them(corpus, knowledge):
    is_out, wanted = corpus.authors % 3 == 0, np.ones(len(knowledge.lexicon), bool)
    rest, out = corpus.take(np.flatnonzero(~is_out)), corpus.take(np.flatnonzero(is_out))
    recounted = Knowledge.count(LocalShards(rest), Survey.of(corpus))
    (subtracted, locality), (plain, plain_locality) = (
        knowledge.tables(wanted, out),
        recounted.tables(wanted),
    )
    assert subtracted.prior == pytest.approx(plain.prior, abs=1e-6)
    assert locality == pytest.approx(plain_locality, abs=0.01)


def test_top_level_entries_follow_the_formula(knowledge, witness):
    atlas, uses = knowledge.atlas, knowledge.uses.to_scipy().toarray()
    spread = np.zeros((len(atlas.places), len(witness.tables.background)))
    np.add.at(
        spread, (np.arange(len(spread))[:, None], atlas.taps[:, -1]), atlas.tap_weights[:, -1]
    )
    top = slice(*atlas.level_starts[-2:])
    spread, usual, trusts = (
        spread[:, top],
        witness.tables.background[top],
        np.linspace(0, 1, 2001)[1:-1],
    )
    for feature in range(1, len(uses), 7):
        seen, total = uses[feature] @ spread, uses[feature].sum()
        own = uses[feature] @ spread**2 / np.maximum(seen, 1e-12)
        by_others = (seen - own).clip(0) / (total - 1) / usual
        fit = np.log(1 - trusts[:, None] + trusts[:, None] * by_others) @ seen
        trust = trusts[(fit + 0.3 * np.log(trusts) + np.log(1 - trusts)).argmax()]
        expected = np.log1p(trust / (1 - trust) * seen / total / usual)
        clear = (expected > 0.3) & (trust < 0.9)
        assert ratios_of(witness, feature)[top][clear] == pytest.approx(expected[clear], rel=0.2)


def test_the_shortlist_and_the_sums(corpus, knowledge, witness):
    counts = count_features(corpus.tokens, knowledge.lexicon)[0:20]
    evidence, lineage, prior = witness.gather(counts), knowledge.atlas.lineage, witness.tables.prior
    for row, (start, end) in enumerate(itertools.pairwise(counts.offsets)):
        features = counts.ids[start:end]
        ratios, families = (
            np.array([ratios_of(witness, f) for f in features]),
            family_of(knowledge.lexicon[features]),
        )
        quick = (np.array([0.5, 0.3, 0.2])[families] @ ratios)[lineage[:, : len(prior)]].sum(axis=0)
        quick -= quick @ prior
        scores = quick * min(1, 12 / quick.max()) + np.log(prior + 1e-30)
        shortlist = evidence.candidates[row, :64]
        assert len(set(shortlist)) == 64
        assert scores[shortlist].min() > np.sort(scores)[-64] - 0.02
        strongest_phrase = ratios[families == PHRASE].max(axis=0)[
            lineage[2, evidence.candidates[row]]
        ]
        assert evidence.inputs[row, 2 * 9 + 6 + PHRASE] == pytest.approx(strongest_phrase)
    assert np.exp(evidence.log_prior).sum(axis=1) == pytest.approx(1, abs=1e-4)


def test_the_gradient_matches_finite_differences(corpus, knowledge, witness):
    counts, random = count_features(corpus.tokens, knowledge.lexicon), np.random.default_rng(0)
    parts = examine(witness, counts[0:200], corpus.points[:200], np.zeros(200, bool))
    examples, rows = Examples.concatenate(parts), np.arange(32)
    network = Network.fit(examples, np.arange(32, 100), None, random)
    evidence, truth = examples.evidence(rows), examples.truth[rows]
    gradient = _Pass(network, evidence).gradient(truth)

    def loss(step):
        weights, steering = np.split(step, [network.weights.size])
        moved = Network(
            network.weights + weights.reshape(network.weights.shape),
            network.steering + steering.reshape(network.steering.shape),
            network.context_range,
        )
        return -np.log(moved.probabilities(evidence)[rows, truth]).mean(dtype=float)

    for _ in range(5):
        step = 1e-4 * random.choice([-1, 0, 1], len(gradient))
        assert (loss(step) - loss(-step)) / 2 == pytest.approx(gradient @ step, rel=0.05, abs=3e-6)
