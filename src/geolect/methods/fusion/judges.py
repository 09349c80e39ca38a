"""Fitting and calibrating the two networks: one for single posts, one for authors' pooled posts."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from geolect.core.corpus import Corpus
from geolect.core.decision import best_points, levels_needed
from geolect.core.distribution import Distribution
from geolect.geo.places import Places
from geolect.methods.fusion.examples import Examples
from geolect.methods.fusion.folds import CALIBRATING, held_out_examples
from geolect.methods.fusion.knowledge import Knowledge
from geolect.methods.fusion.network import Network
from geolect.methods.probabilistic import RADIUS_LEVEL
from geolect.runtime.arrays import Floats
from geolect.runtime.records import stored
from geolect.runtime.threads import parallel_map, spans

_FEWEST_AUTHORS = 50  # with fewer, the network for posts also judges authors
_LOWEST_LEVEL = 0.5  # where nearly all posts are hit exactly, an unsure one still gets a radius


@stored("fusion.judge")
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
    posts, authors = held_out_examples(knowledge, sample, share, rng)
    fit = partial(
        _fit_judge, knowledge.atlas.places, objective, len(np.unique(sample.authors)), rng
    )
    of_posts = fit(posts, None)
    if len(authors) < _FEWEST_AUTHORS:
        return of_posts, of_posts
    return of_posts, fit(authors, of_posts.network)


def _fit_judge(
    places: Places,
    objective: str | float,
    authors: int,
    rng: np.random.Generator,
    examples: Examples,
    start: Network | None,
) -> Judge:
    network = Network.fit(examples, np.flatnonzero(~examples.calibrating), start, rng)
    held_out = np.flatnonzero(examples.calibrating)

    def levels(span: slice) -> Floats:
        evidence = examples.evidence(held_out[span])
        distribution = Distribution(places, evidence.candidates, network.probabilities(evidence))
        points = best_points(distribution, objective)
        return levels_needed(distribution, points, examples.points[held_out[span]])

    # Split conformal calibration, in which an author's posts are one piece of evidence. With too
    # few of those for the rank, the radius holds everything.
    independent = max(min(len(held_out), CALIBRATING * authors), 1)
    needed = np.sort(np.concatenate([*parallel_map(levels, spans(len(held_out), 64)), [1]]))
    rank = min(math.ceil(RADIUS_LEVEL * (1 + 1 / independent) * len(held_out)), len(needed)) - 1
    return Judge(network, float(np.clip(needed[rank] + 1e-6, _LOWEST_LEVEL, 1)))
