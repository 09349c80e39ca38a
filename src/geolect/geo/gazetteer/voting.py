"""Telling which Springfield is meant, by where the rest of a file lies.

Each name votes for the areas that hold its likely places. A place's odds are then multiplied by
how much more of the other names' votes its areas have than their share of the world's people.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from geolect.geo.gazetteer.candidates import Candidates
from geolect.geo.gazetteer.matching import CHARACTERS_PER_TASK, NamedPlaces, index, likeliest, weigh
from geolect.geo.gazetteer.tables import TOWN
from geolect.geo.sphere import KM_PER_DEGREE
from geolect.runtime.arrays import Floats, Ints
from geolect.runtime.threads import parallel_map
from geolect.text.keys import intern
from geolect.text.ragged import offsets_of
from geolect.text.tokenizer import text_spans

_ROUNDS = 4
_CELL_DEGREES = (1.0, 4.0, 16.0)  # each size is laid twice, half a cell apart
# The share of a place's mentions that owe nothing to the file's area grows with its people.
_ANYWHERE, _KNOWN_EVERYWHERE = (0.1, 0.6), 1e6
_DOUBT = 3.0  # votes spread as the world's people are, which a small file cannot outweigh
_STRAY = 2.0  # fewer votes than this in a cell count for little
_STRENGTH = 0.55  # the power of a gain, as the names that make it are not independent
_SPARSEST = 2e-3  # the least share of the world's people that an area is taken to have
_DAMPING = 0.5  # a name used n times has n to this power votes


def find_places_in_file(
    texts: Sequence[str], *, profile: bool = False, known_points: ArrayLike | None = None
) -> NamedPlaces:
    """As `find_places`, but a name leans to where the other texts' names lie, and to
    `known_points` (n, 2), among which NaN is passed over."""
    index()
    spans = text_spans(texts, CHARACTERS_PER_TASK)
    parts = list(parallel_map(lambda span: weigh(texts[span], profile, every=True), spans))
    lengths = np.concatenate([np.diff(part.offsets) for part in parts])
    scored = Candidates(offsets_of(lengths), np.concatenate([part.candidates for part in parts]))
    del parts
    points = np.reshape(np.asarray([] if known_points is None else known_points, float), (-1, 2))
    if len(scored.candidates):
        scored.candidates["score"] += _vote(scored, points[np.isfinite(points).all(axis=1)])
    return likeliest(scored)


def _vote(scored: Candidates, known_points: Floats) -> Floats:
    """What the file adds to each candidate's score."""
    candidates, world = scored.candidates, index()
    rows = np.arange(len(scored.offsets) - 1, dtype=np.int32).repeat(np.diff(scored.offsets))
    # A reading is a name with one of its places. However long the file, there are only so many.
    readings, firsts = intern(
        candidates["name"].astype(np.int64) * len(world) + candidates["place"]
    )
    places = candidates["place"][firsts]
    names = np.unique(candidates["name"][firsts], return_inverse=True)[1]
    is_town = world.kind == TOWN
    grids = [
        _Grid(degrees, shift, places, names, known_points, is_town)
        for degrees in _CELL_DEGREES
        for shift in (0, 0.5)
    ]
    anywhere = np.clip(world.population[places] / _KNOWN_EVERYWHERE, *_ANYWHERE)
    own_odds, factors = np.exp(candidates["score"]), np.ones(len(places), np.float32)
    for _ in range(_ROUNDS):
        odds = own_odds * factors[readings]
        odds /= 1 + np.bincount(rows, odds).astype(np.float32)[rows]
        uses = np.bincount(readings, odds)
        votes = uses * np.maximum(np.bincount(names, uses), 1)[names] ** (_DAMPING - 1)
        gain = np.mean([grid.gain(votes) for grid in grids], axis=0)
        gain = anywhere + (1 - anywhere) * gain
        factors = (gain ** np.where(gain > 1, _STRENGTH, 1)).astype(np.float32)
    added: Floats = np.log(factors)[readings]
    return added


class _Grid:
    """Square cells of one size, and the readings and known points that lie in each."""

    def __init__(
        self, degrees: float, shift: float, places: Ints, names: Ints, known: Floats, is_town: Ints
    ) -> None:
        world, across = index(), int(360 / degrees) + 2

        def cells_of(points: Floats) -> Ints:
            row, column = (np.add(points, (90, 180)) / degrees + shift).astype(np.int64).T
            cells: Ints = row * across + column
            return cells

        people = np.bincount(cells_of(world.points), world.population * is_town)
        self.cells, self.names = cells_of(world.points[places]), names
        self.expected = np.maximum(people[self.cells] / people.sum(), _SPARSEST)
        self.same_name = np.unique(names * across**2 + self.cells, return_inverse=True)[1]
        # A place wider than a cell says little about that cell, and learns little from it.
        self.fit = np.minimum(degrees * KM_PER_DEGREE / 2 / world.spread_km[places], 1) ** 2
        counts = np.bincount(cells_of(known), minlength=across**2) ** _DAMPING
        self.known, self.all_known = counts[self.cells], counts.sum()

    def gain(self, votes: Floats) -> Floats:
        """For each reading, its cell's share of the other names' votes over its share of people."""
        votes = votes * self.fit
        here = np.bincount(self.cells, votes)[self.cells] + self.known
        here -= np.bincount(self.same_name, votes)[self.same_name]
        total = votes.sum() + self.all_known - np.bincount(self.names, votes)[self.names]
        here = np.maximum(here, 0) ** 2 / (np.maximum(here, 0) + _STRAY)
        ratio = (here / self.expected + _DOUBT) / (total + _DOUBT)
        gain: Floats = self.fit * ratio + 1 - self.fit
        return gain
