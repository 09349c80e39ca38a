"""`p_inside`, and what the radius of a post from elsewhere must reach."""

import functools
import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from geolect.core.corpus import Corpus
from geolect.core.distribution import LEAST_INSIDE, Distribution, Reach
from geolect.core.features import Features
from geolect.core.posts import TEXT, Posts
from geolect.geo.gazetteer import TOWN, index
from geolect.geo.places import Places
from geolect.methods.fusion.outside.names import Named, Surroundings
from geolect.methods.fusion.outside.words import (
    LARGEST_WEIGHT,
    POSTS,
    SUMS,
    WORDS,
    Usage,
    WordWeights,
)
from geolect.methods.fusion.sources.place_names import PlaceNames
from geolect.runtime.arrays import Bools, Floats, Ints
from geolect.runtime.records import check_array, require, stored
from geolect.text.ragged import Counts

CONSTANTS_FILE = Path(__file__).with_name("constants.json")
FEATURES = "<area>"  # its part of a model's `Features`
# A row's words are weighed twice, and each sum is divided by the number of words plus one of these.
# The first is sure after a few words, as of a language. The second grows over an author's posts.
DAMPING = (1, 25)
_NAME_DAMPING = 3  # likewise, in posts
_FROM_ANYWHERE = 0.1  # the share of posts that are assumed to come from anywhere in the world
_LARGEST_SHARE = 0.999
_USUAL_FAR_RATE = 0.05
_IN_DOUBT = 0.85  # of p_inside
_SPREADS = 2  # a radius that reaches a place takes in so many times its spread


@functools.cache
def constants() -> dict[str, Any]:
    """As scripts/fit_outside.py found them."""
    fitted: dict[str, Any] = json.loads(CONSTANTS_FILE.read_bytes())
    return fitted


@stored("fusion.area")
@dataclass(frozen=True, eq=False)
class Area:
    """What tells the posts of a model's area from the rest of the world's.

    name_weights: for each column, the log odds that each of `name_amounts` adds.
    """

    words: WordWeights
    surroundings: Surroundings
    name_weights: dict[str, Floats]

    def check(self) -> None:
        require(self.words.of_scripts.shape[1] == len(DAMPING), "words have other weights")
        for weights in self.name_weights.values():
            check_array(
                "the weights of place names",
                weights,
                np.float64,
                (3,),
                -LARGEST_WEIGHT,
                LARGEST_WEIGHT,
            )

    def check_sources(self, sources: list[Any]) -> None:
        columns = [source.column for source in sources if isinstance(source, PlaceNames)]
        require(list(self.name_weights) == columns, "the area reads other columns than the sources")

    @classmethod
    def of(cls, places: Places, sample: Corpus, sources: list[Any]) -> "Area":
        """From some of the training authors, and the model's sources of evidence."""
        fitted = constants()
        named = [source for source in sources if isinstance(source, PlaceNames)]
        surroundings = Surroundings.of(places, sample, named)
        name_weights = {}
        for column in surroundings.far_rates:
            weights = fitted["names in a text" if column == TEXT else "names in a profile"]
            traits = name_traits(surroundings, column)
            name_weights[column] = np.sum([weights[n] * traits[n] for n in traits], axis=0)
        words = WordWeights.of(Usage.of(sample), fitted["world"], fitted["words"])
        return cls(words, surroundings, name_weights)

    @property
    def base_rate(self) -> float:
        """`p_inside` before a post is read: 0.9 for a city, and nearly 1 for the whole world."""
        return 1 - _FROM_ANYWHERE * self._rest_of_world

    def encode(self, posts: Posts, features: Features) -> Features:
        """The sources' features, and the area's own."""
        sums = self.words.sums(posts.tokens)
        rows, width = sums.shape
        ids = np.tile(np.arange(width, dtype=np.int32), rows)
        own = Counts(np.arange(rows + 1) * width, ids, sums.ravel(), width)
        return Features(features.parts | {FEATURES: own})

    def with_p_inside(self, features: Features, distribution: Distribution) -> Distribution:
        """The distribution, with `p_inside` and what its radii must reach."""
        own = features.parts[FEATURES]
        sums = own.values.reshape(-1, own.width)
        posts = np.maximum(sums[:, POSTS], 1)
        named = {
            column: self.surroundings.named(features.parts[PlaceNames(column).name])
            for column in self.name_weights
        }
        in_text = named.get(TEXT, Named.nothing(len(own)))
        far_share = in_text.far / posts

        words = sums[:, WORDS].astype(np.float64)
        evidence = np.zeros(len(own))
        for at, damping in enumerate(DAMPING):
            evidence += sums[:, SUMS + at] / (words + damping)
        evidence *= trust_in_words(evidence, far_share)
        for column, weights in self.name_weights.items():
            for weight, amount in zip(
                weights, name_amounts(named[column], column, posts), strict=True
            ):
                evidence += weight * amount
        # The more of the world an area is, the less anything sets its posts apart.
        log_odds = np.log(self.base_rate / (1 - self.base_rate)) + self._rest_of_world * evidence
        p_inside = np.round((1 + np.tanh(log_odds / 2)) / 2, 4)

        reach = self._reach(p_inside, far_share > 0.5, in_text.far_place)
        columns = {**distribution.columns, "p_inside": p_inside}
        return replace(distribution, columns=columns, reach=reach)

    def _reach(self, p_inside: Floats, names_far_place: Bools, far_place: Ints) -> Reach:
        """The far place that a row names. Else the area if in doubt, or most of the world."""
        rows = np.flatnonzero(names_far_place | (p_inside < _IN_DOUBT))
        around, world = self.surroundings, index()
        is_named, ids = names_far_place[rows], far_place[rows]
        unnamed_km = np.where(
            p_inside[rows] < LEAST_INSIDE, around.elsewhere_km, around.places.scale_km
        )
        return Reach(
            rows,
            np.where(is_named[:, None], world.points[ids], around.centre),
            np.where(is_named, _SPREADS * world.spread_km[ids], unnamed_km),
        )

    @property
    def _rest_of_world(self) -> float:
        return 1 - min(self.surroundings.world_share, _LARGEST_SHARE)


def name_amounts(named: Named, column: str, posts: Floats) -> list[Floats]:
    """How much each row names near places, far ones, and beyond doubt a far town."""
    # An author's texts say more with every post. Their other columns repeat themselves.
    divisor = (posts + _NAME_DAMPING) / (1 + _NAME_DAMPING) if column == TEXT else posts
    share = named.far / posts
    sure = np.where(index().kind[named.far_place] == TOWN, share * share * share, 0)
    return [named.near / divisor, named.far / divisor, sure * named.far / divisor]


def name_traits(surroundings: Surroundings, column: str) -> dict[str, Floats]:
    """What bears on the weight of each of `name_amounts`."""
    smallness = -np.log(max(surroundings.world_share, 1e-3))
    far_rate = np.log(surroundings.far_rates[column] / _USUAL_FAR_RATE)
    return {
        "near, by how small the area is": np.array([smallness, 0, 0]),
        "far": np.array([0.0, 1, 0]),
        "far, by how often training posts name one": np.array([0, far_rate, 0]),
        "far, and surely a town": np.array([0.0, 0, 1]),
    }


def trust_in_words(evidence: Floats, far_share: Floats) -> Floats:
    """An app words its check-ins alike everywhere, so a far name outweighs familiar words."""
    return np.where(evidence > 0, 1 - np.minimum(far_share, 1), 1)
