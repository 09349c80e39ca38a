"""Which of the world's named places belong to the area, and which are far from it."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from geolect.core.corpus import Corpus
from geolect.core.distribution import RADIUS_LEVEL
from geolect.core.posts import TEXT
from geolect.geo.gazetteer import TOWN, index
from geolect.geo.places import Places, Spots
from geolect.geo.privacy import PEOPLE_TO_SHOW
from geolect.geo.sphere import chord_to_km, distance_km
from geolect.methods.fusion.point_counts import author_weights
from geolect.methods.fusion.sources.place_names import PlaceNames
from geolect.runtime.arrays import Bools, Floats, Ints
from geolect.runtime.kernels import lean_kernel
from geolect.runtime.records import check_keys, require, stored
from geolect.text.keys import find, span_keys
from geolect.text.ragged import Counts, Ragged, Rows

REACH = 1 / 4  # how far the area extends around its sites, in typical distances between posts
_LISTED_PEOPLE = 15_000  # towns of this size stand for where the world's people live
_HOLDS_WITHIN_KM = 15  # a region holds part of the area if one of its towns is this near a site
_POSTS_READ = 20_000
_LOCAL_USE = 10  # times as often as its share of the world's people would have a place named
_FEWEST_USES = 4
_WORLD_PEOPLE = 4e9  # who live in listed towns
_UNKNOWN, _NEAR, _FAR = range(3)


class Named(NamedTuple):
    """By row: the probability of places in the area and of far ones, and the likeliest far one."""

    near: Floats
    far: Floats
    far_place: Ints

    @classmethod
    def nothing(cls, rows: int) -> "Named":
        return cls(np.zeros(rows), np.zeros(rows), np.zeros(rows, np.int32))


@stored("fusion.surroundings")
@dataclass(frozen=True, eq=False)
class Surroundings:
    """The area as part of the world.

    world_share: of people, who live in it. elsewhere_km: how far off nine in ten others live.
    own_names: the sorted keys of names that count as the area's wherever their places' points
        lie: those of its regions and countries, and those that its authors use for something local.
    far_rates: for each column, how often training posts name a far place.
    """

    places: Places
    world_share: float
    elsewhere_km: float
    own_names: Ints
    far_rates: dict[str, float]

    def check(self) -> None:
        check_keys("the area's names", self.own_names)
        require(0 <= self.world_share <= 1, "the area's share of the world is not from 0 to 1")
        require(0 <= self.elsewhere_km < 1e5, "the distance to other people is out of range")
        require(all(0 < rate <= 1 for rate in self.far_rates.values()), "a rate is out of range")

    @classmethod
    def of(cls, places: Places, sample: Corpus, sources: list[PlaceNames]) -> "Surroundings":
        world = index()
        towns = np.flatnonzero((world.kind == TOWN) & (world.population >= _LISTED_PEOPLE))
        people = world.population[towns].astype(np.float64)
        gaps = _gaps_km(places, towns)
        is_inside = gaps <= REACH * places.scale_km
        share = float(people[is_inside].sum() / people.sum())
        from_centre = distance_km(world.points[towns], _centre(places))
        elsewhere_km = np.quantile(
            from_centre,
            RADIUS_LEVEL,
            weights=np.where(is_inside, 0, people) + 1,
            method="inverted_cdf",
        )
        within = world.traits[towns[gaps <= _HOLDS_WITHIN_KM]]
        holders = np.unique([within["region"], within["country"]])
        own = [holders[holders >= 0]]

        chosen = np.sort(np.random.default_rng(0).permutation(len(sample.post_rows))[:_POSTS_READ])
        posts, documents = sample.posts_at(chosen), sample.tokens.owners[chosen]
        weights = author_weights(sample.authors[documents])
        named = {source.column: source.encode(posts) for source in sources}
        if TEXT in named:
            own.append(_used_locally(named[TEXT], weights, sample, documents))

        rates: dict[str, float] = {}
        found = cls(places, share, float(elsewhere_km), np.unique(_keys(np.hstack(own))), rates)
        for column, counts in named.items():
            rates[column] = float((found.named(counts).far @ weights + 1) / (weights.sum() + 20))
        return found

    @cached_property
    def centre(self) -> Floats:
        return _centre(self.places)

    def named(self, counts: Counts) -> Named:
        """From the features of `PlaceNames`."""
        sides = self._sides
        new = np.unique(counts.ids[sides.take(counts.ids) == _UNKNOWN])
        if len(new):  # threads that meet a place at once write the same value
            sides[new] = np.where(self._is_near(new), _NEAR, _FAR)
        named = Named.nothing(len(counts))
        _sum_places(counts.arrays, sides, named)
        return named

    def _is_near(self, ids: Ints) -> Bools:
        is_own = find(self.own_names, _keys(ids)) >= 0
        return is_own | (_gaps_km(self.places, ids) <= REACH * self.places.scale_km)

    @cached_property
    def _sides(self) -> Ints:
        """Of each of the gazetteer's places, worked out when it is first named."""
        return np.full(len(index()), _UNKNOWN, np.uint8)


def _centre(places: Places) -> Floats:
    point: Floats = places.points[places.prior.argmax()]
    return point


def _gaps_km(places: Places, ids: Ints) -> Floats:
    """From the edge of each of the gazetteer's places to that of the nearest site."""
    world = index()
    spots = Spots(world.points[ids], world.spread_km[ids], world.kind[ids])
    sites = places.nearest_to(spots.geometry)
    chords = np.linalg.norm(spots.geometry[:, :3] - places.geometry[sites, :3], axis=1)
    # An area's spread is that of its people. Twice as far lies beyond its borders.
    edges = np.where(spots.kinds == TOWN, 2, 1) * spots.spread_km + places.spread_km[sites]
    gaps: Floats = chord_to_km(chords) - edges
    return gaps


def _keys(ids: Ints) -> Ints:
    """Of the places' names, which unlike their ids outlast a new edition of the gazetteer."""
    world = index()
    spelled = Ragged(world.name_offsets, world.name_bytes).take(ids)
    return span_keys(spelled.ids.astype(np.int32), spelled.offsets[:-1], spelled.offsets[1:])


def _used_locally(named: Counts, weights: Floats, sample: Corpus, documents: Ints) -> Ints:
    """Places named out of all proportion to their size: London's Camden is not New Jersey's."""
    ids, which = np.unique(named.ids, return_inverse=True)
    rows = named.pattern.rows
    uses = np.bincount(which, named.values * weights[rows], len(ids))
    expected = weights.sum() * index().population[ids] / _WORLD_PEOPLE
    by_document = Ragged(np.searchsorted(documents[rows], np.arange(len(sample) + 1)), which)
    is_shared = sample.headcount(by_document, len(ids)).reaches(PEOPLE_TO_SHOW)
    local: Ints = ids[is_shared & (uses > _FEWEST_USES + _LOCAL_USE * expected)]
    return local


@lean_kernel
def _sum_places(rows: Rows, sides: Ints, named: Named) -> None:
    for row in range(len(rows.offsets) - 1):
        best = 0.0
        for at in range(rows.offsets[row], rows.offsets[row + 1]):
            place, probability = rows.ids[at], rows.values[at]
            if sides[place] == _NEAR:
                named.near[row] += probability
                continue
            named.far[row] += probability
            if probability > best:
                best, named.far_place[row] = probability, place
