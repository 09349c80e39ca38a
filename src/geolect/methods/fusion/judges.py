"""Fitting and calibrating the two networks: one for single posts, one for authors' pooled posts."""

import math
from dataclasses import dataclass

import numpy as np

from geolect.geo.clusters import central_points
from geolect.geo.places import Places
from geolect.methods.corpus import Corpus
from geolect.methods.decision import best_points, levels_needed
from geolect.methods.distribution import Distribution
from geolect.methods.fusion.evidence import Witness
from geolect.methods.fusion.examples import Examples, examine
from geolect.methods.fusion.features import count_features
from geolect.methods.fusion.knowledge import Knowledge
from geolect.methods.fusion.network import Network
from geolect.methods.probabilistic import RADIUS_LEVEL
from geolect.runtime.arrays import Bools, Floats, Ints
from geolect.runtime.feedback import progress
from geolect.runtime.threads import parallel_map, spans
from geolect.store import stored
from geolect.text.ragged import Counts, Ragged

FOLDS = 6
EXAMPLES = 24_000
POSTS_PER_AUTHOR = 20
CALIBRATING = 0.2  # of the authors
_FEWEST_AUTHORS = 50  # with fewer, the network for posts also judges authors
_LOWEST_LEVEL = 0.5  # where nearly all posts are hit exactly, an unsure one still gets a radius


@stored
@dataclass(frozen=True, eq=False)
class Judge:
    """A network, and how much of its probability a radius must hold to be right 90% of the time."""

    network: Network
    level: float


def fit_judges(
    knowledge: Knowledge, sample: Corpus, share: float, objective: str | float, seed: int
) -> tuple[Judge, Judge]:
    """The judges of posts and of authors, from a sample that holds `share` of the documents."""
    rng = np.random.default_rng(seed)
    posts, authors = _held_out_examples(knowledge, sample, share, rng)
    places = knowledge.atlas.places
    of_posts = _fit_judge(posts, None, places, objective, rng)
    if len(authors) < _FEWEST_AUTHORS:
        return of_posts, of_posts
    return of_posts, _fit_judge(authors, of_posts.network, places, objective, rng)


def _held_out_examples(
    knowledge: Knowledge, sample: Corpus, share: float, rng: np.random.Generator
) -> tuple[Examples, Examples]:
    """Examples of posts and of authors. Each fold's tables are built without its authors."""
    folds = sample.parts(sample.folds(math.ceil(FOLDS * share), int(rng.integers(2**32))))
    posts: list[Examples] = []
    authors: list[Examples] = []
    for take in progress(folds, "Weighing evidence"):
        fold = take()
        _, writers = np.unique(fold.authors, return_inverse=True)
        by_author = Ragged.grouping(writers[fold.tokens.owners], writers.max() + 1)
        single = _some_of_each(by_author, rng)[: _room(posts)]
        pooled = rng.permutation(np.flatnonzero(by_author.lengths > 1))[: _room(authors)]

        counts = count_features(fold.tokens, knowledge.lexicon, knowledge.familiar)
        post_counts, author_counts = counts.take(single), counts.gathered(by_author.take(pooled))
        wanted = _used(post_counts) | _used(author_counts)
        witness = Witness(knowledge.atlas, knowledge.tables(wanted, fold)[0], knowledge.lexicon)

        calibrating = rng.random(len(by_author)) < CALIBRATING
        homes = central_points(fold.points, np.ones(len(fold)), writers, len(by_author))
        owners = fold.tokens.owners[single]
        posts += examine(witness, post_counts, fold.points[owners], calibrating[writers[owners]])
        authors += examine(witness, author_counts, homes[pooled], calibrating[pooled])
        has_pooled = len(pooled) * FOLDS >= _FEWEST_AUTHORS
        if _room(posts) < EXAMPLES / 10 and not (has_pooled and _room(authors) > EXAMPLES * 0.8):
            break
    return Examples.concatenate(posts), Examples.concatenate(authors)


def _room(parts: list[Examples]) -> int:
    return EXAMPLES - sum(map(len, parts))


def _used(counts: Counts) -> Bools:
    return np.bincount(counts.ids, minlength=counts.width) > 0


def _some_of_each(by_author: Ragged, rng: np.random.Generator) -> Ints:
    """Posts in random order, with about POSTS_PER_AUTHOR at most from any one author."""
    chances = POSTS_PER_AUTHOR / by_author.lengths[by_author.rows]
    return rng.permutation(by_author.ids[rng.random(len(chances)) < chances])


def _fit_judge(
    examples: Examples,
    start: Network | None,
    places: Places,
    objective: str | float,
    rng: np.random.Generator,
) -> Judge:
    network = Network.fit(examples, np.flatnonzero(~examples.calibrating), start, rng)
    held_out = np.flatnonzero(examples.calibrating)

    def levels(span: slice) -> Floats:
        evidence = examples.evidence(held_out[span])
        distribution = Distribution(places, evidence.candidates, network.probabilities(evidence))
        points = best_points(distribution, objective)
        return levels_needed(distribution, points, examples.points[held_out[span]])

    # Split conformal calibration. With too few examples for the rank, the radius holds everything.
    needed = np.sort(np.concatenate([*parallel_map(levels, spans(len(held_out), 64)), [1]]))
    rank = math.ceil(RADIUS_LEVEL * len(needed)) - 1
    return Judge(network, float(np.clip(needed[rank] + 1e-6, _LOWEST_LEVEL, 1)))
