"""Fusion's kernels beside slow, obvious versions."""

from dataclasses import replace

import lisbon
import numpy as np
import pytest
from fusion import plain_fusion as plain

import geolect
from geolect.core.corpus import Corpus
from geolect.core.posts import Posts
from geolect.methods.fusion import descent
from geolect.methods.fusion.evidence import Gatherer, encode
from geolect.methods.fusion.examples import Examples, Truth, examine
from geolect.methods.fusion.shards import LocalShards
from geolect.methods.fusion.sources.text.features import (
    NGRAM,
    NGRAM_LENGTHS,
    PHRASE,
    WORD,
    count_features,
    family_of,
    sightings,
)
from geolect.methods.fusion.sources.text.source import TextLearner
from geolect.text.tokenizer import tokenize

POSTS = lisbon.posts(1200)
PROFILES = np.where(np.arange(1200) % 3, POSTS["district"], "")
TEXTS = [*POSTS["text"][:12], "", "zzzqqq", "tower near Amadora, Portugal", "Lisbon and Odivelas"]
TEXTS.append(" ||| ".join(POSTS["text"][:30]))


@pytest.fixture(scope="module")
def corpus():
    also = {"profile_location": PROFILES}
    return Corpus.of(POSTS["text"], POSTS["lat", "lon"], POSTS["author"], also=also)


@pytest.fixture(scope="module")
def training(corpus):
    return geolect.Fusion().count_shards(LocalShards(corpus))


# Other sizes leave the last lanes of each row part empty.
@pytest.fixture(scope="module", params=[None, 5, 64])
def gatherer(training, request):
    usual = training.gatherer(None)
    size = request.param or usual.sites.shortlist_size
    return Gatherer(replace(usual.sites, shortlist_size=size), usual.sources)


@pytest.fixture(scope="module")
def examples(corpus, gatherer):
    posts = corpus.posts_at(np.arange(200))
    posts = replace(posts, texts=[text + " in Lisbon" * (len(text) % 2) for text in posts.texts])
    truth = Truth(corpus.points[:200], corpus.authors[:200], np.ones(200), np.ones(200, bool))
    return Examples.concatenate(examine(gatherer, encode(gatherer.sources, posts), truth))


@pytest.fixture(scope="module")
def network(gatherer, examples):
    return descent.fit_network(gatherer, examples, np.arange(32, 200), None, 0)


def test_the_features_of_a_post():
    words = ["#oldtown", "at", "@ann", "at"]
    edged = ["", *words, ""]
    phrases = {tuple(edged[at : at + n]) for n in (2, 3) for at in range(len(edged) - n + 1)}
    grams = {w[at : at + 4] for w in (" oldtown ", " at ") for at in range(len(w) - 3)}
    keys = sightings(tokenize([" ".join(words)]), np.zeros(1, np.int32))
    found = np.bincount(family_of(keys[keys != 0]))
    assert found[[WORD, PHRASE, NGRAM]].tolist() == [3, len(phrases), len(grams)]


def test_an_authors_use_counts_once(corpus, training):
    learner = training.learners[0]
    present = count_features(corpus.tokens, learner.finder, NGRAM_LENGTHS).to_scipy().toarray()
    sites = training.sites.site_of(corpus.points)
    expected = np.zeros((len(training.sites.places), len(learner.lexicon)))
    for author in np.unique(corpus.authors):
        own = corpus.authors == author
        np.add.at(expected, sites[own], present[own] / np.maximum(present[own].sum(axis=0), 1))
    assert np.allclose(learner.uses.to_scipy().toarray(), expected.T, atol=1e-4)


def test_leaving_authors_out_equals_never_counting_them(corpus, training):
    is_out = corpus.authors % 3 == 0
    rest, out = corpus.take(np.flatnonzero(~is_out)), corpus.take(np.flatnonzero(is_out))
    subtracted = training.gatherer(out).sources[0]
    recounted = TextLearner.count(LocalShards(rest), training.sites, "text").finished()
    assert subtracted.tables.background == pytest.approx(recounted.tables.background, abs=1e-3)
    for feature, key in enumerate(recounted.lexicon):
        theirs = plain.decoded(subtracted, np.searchsorted(subtracted.lexicon, key))[0]
        assert np.mean(np.abs(theirs - plain.decoded(recounted, feature)[0]) > 0.2) < 0.02


def test_every_table_follows_the_formula(training):
    learner, sites = training.learners[0], training.sites
    source = learner.source(sites, None, None)
    uses, background = learner.uses.to_scipy().toarray().astype(float), source.tables.background
    for level in range(plain.LEVELS):
        expected = uses.sum(axis=0) @ plain.sharing(sites, level) / uses.sum()
        assert background[plain.nodes_of(sites, level)] == pytest.approx(expected, abs=1e-6)
    entries = 0
    for feature in range(1, len(uses)):
        family = family_of(learner.lexicon[feature])
        ratios, shares, margins, locality = plain.table(sites, uses[feature], background, family)
        clear, (got_ratios, got_shares) = margins > 0.01, plain.decoded(source, feature)
        assert got_ratios[clear] == pytest.approx(ratios[clear], abs=0.05)
        assert got_shares[clear] == pytest.approx(shares[clear], abs=0.006)
        assert learner.locality[feature] == pytest.approx(locality, abs=1e-3)
        entries += np.count_nonzero(ratios[clear])
    assert entries > 0.9 * len(source.tables.entries.ids) > 1000


@pytest.mark.parametrize("row", range(len(TEXTS)))
def test_every_input_and_context_value(gatherer, row):
    sites, spots = gatherer.sites, gatherer.spot_count
    profiles = [("castle", "", "Lisboa")[row % 3] for row in range(len(TEXTS))]
    features = gatherer.averaged(
        encode(gatherer.sources, Posts(TEXTS, {"profile_location": profiles}))
    )
    evidence = gatherer.gather(features)
    own = {name: counts[row : row + 1] for name, counts in features.parts.items()}
    candidates, inputs, log_prior = (
        evidence.candidates[row],
        evidence.inputs[row],
        evidence.log_prior[row],
    )

    texts = [source for source in gatherer.sources if not source.spot_widths]
    sums = sum(plain.text_sums(s, own[s.name].ids, own[s.name].values)[0][0] for s in texts)
    scores = plain.quick_scores(sites, np.array([0.5, 0.3, 0.2]) @ sums)
    by_site, shortlist = (
        scores[: len(sites.places)] + np.log(sites.prior + 1e-30),
        candidates[spots : gatherer.listed],
    )
    assert len(set(shortlist)) == sites.shortlist_size
    assert by_site[shortlist].min() > np.sort(by_site)[-len(shortlist)] - 0.02
    assert np.exp(log_prior[spots:]) == pytest.approx(plain.priors(sites, shortlist), abs=1e-6)

    geometry = np.vstack([evidence.spot_geometry[row], sites.places.geometry[candidates[spots:]]])
    geometry, is_there = geometry.astype(float), candidates >= 0
    gaps = ((geometry[:spots, None, :3] - sites.places.vectors) ** 2).sum(axis=2)
    hosts = np.append(gaps.argmin(axis=1) * is_there[:spots], candidates[spots:])
    expected = plain.shortlist_inputs(sites, hosts, geometry[:, 3], scores, log_prior)
    assert inputs[-len(expected) :, is_there] == pytest.approx(expected[:, is_there], abs=1e-3)

    for source, at in zip(gatherer.sources, gatherer.offsets, strict=True):
        ids, values = own[source.name].ids, own[source.name].values
        got = inputs[at.input : at.input + len(source.inputs)]
        context = evidence.context[row, at.context : at.context + len(source.context)]
        if source in texts:
            is_informed = plain.text_sums(source, ids, values)[1].any()
            expected, about = plain.text_inputs(sites, source, ids, values, hosts)
        elif is_informed := len(ids) > 0:
            prior = np.append(np.zeros(spots), sites.arrays.prior[candidates[spots:]])
            expected, about = described_points(
                sites, source, at, geometry, gaps, prior, ids, values
            )
            ranked = ids[np.argsort(-values, kind="stable")]
            proposed = [ranked[rank] if rank < len(ids) else -1 for rank, _ in source.proposals]
            assert candidates[at.spot : at.spot + len(proposed)].tolist() == proposed
        assert evidence.informed[row, at.source] == is_informed
        if is_informed:
            assert got[:, is_there] == pytest.approx(expected[:, is_there], abs=0.01)
        assert context == pytest.approx(about if is_informed else 0, abs=0.01)


def described_points(sites, source, at, geometry, gaps, prior, ids, weights):
    own = source.points.geometry[ids].astype(float)
    scale, ranked = sites.arrays.squared_scale, np.sort(weights)[::-1]
    of_spots = np.zeros((4, len(geometry)))
    for column, (rank, width) in enumerate(source.proposals, start=at.spot):
        if rank < len(ids):
            remoteness = min(np.log1p(gaps[column].min() / scale * 60**2) / 2, 10)
            weight = np.log(ranked[rank] / max(weights.sum(), 1))
            of_spots[:, column] = 2, 2 * np.sqrt(25 * width), weight, remoteness
    first = np.log1p(geometry[at.spot, 3] / scale * 500**2) / 4, of_spots[3, at.spot]
    context = np.log1p(4 * weights.sum()), np.log1p(len(ids)), ranked[0] / weights.sum(), *first
    return np.vstack([plain.point_inputs(sites, geometry, prior, own, weights), of_spots]), context


def test_the_network_is_one_hidden_layer(gatherer, examples, network):
    given = examples.given(np.arange(32), gatherer)
    for row, got in enumerate(descent.forward(network, given)[0]):
        own = given.inputs[row], given.context[row], given.log_prior[row]
        assert got == pytest.approx(plain.probabilities(network, *own), abs=1e-4)


def test_the_gradient_matches_finite_differences(gatherer, examples, network):
    given, fits = examples.given(np.arange(32), gatherer), examples.fits[:32]
    gradient = descent.gradient(network, given, fits, np.full(32, 1 / 32, np.float32))

    def loss(step):
        weights, modulation = np.split(step, [network.weights.size])
        moved = replace(
            network,
            weights=network.weights + weights.reshape(network.weights.shape),
            modulation=network.modulation + modulation.reshape(network.modulation.shape),
        )
        rows = zip(given.inputs, given.context, given.log_prior, fits, strict=True)
        return -np.mean([np.log(plain.probabilities(moved, *own) @ fit) for *own, fit in rows])

    random = np.random.default_rng(0)
    for _ in range(5):
        step = 1e-6 * random.choice([-1, 0, 1], len(gradient))
        assert (loss(step) - loss(-step)) / 2 == pytest.approx(gradient @ step, rel=0.01)


def test_a_posts_evidence_owes_nothing_to_the_posts_before_it(gatherer):
    features = gatherer.averaged(encode(gatherer.sources, Posts(TEXTS * 2)))
    whole = gatherer.gather(features)
    for row in range(len(features)):
        alone = gatherer.gather(features[row : row + 1])
        written = whole.informed[row, gatherer.source_of_input]
        assert np.array_equal(alone.inputs[0, written], whole.inputs[row, written])
        for name in "informed", "candidates", "log_prior", "context":
            assert np.array_equal(getattr(alone, name)[0], getattr(whole, name)[row])
