"""Telling which Springfield is meant, by where the rest of a file lies.

Each name votes for the areas that hold its likely places. A place's odds are then multiplied by
how much more of the other names' votes its areas have than their share of the world's people.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from geolect.geo.gazetteer.candidates import Candidates
from geolect.geo.gazetteer.matching import NamedPlaces, index, likeliest, weigh
from geolect.geo.gazetteer.tables import TOWN
from geolect.geo.sphere import KM_PER_DEGREE
from geolect.runtime.arrays import Floats, Ints, Records
from geolect.runtime.threads import parallel_map
from geolect.text.keys import intern
from geolect.text.ragged import offsets_of
from geolect.text.tokenizer import text_spans

_ROUNDS = 4
_CELL_DEGREES = (1.0, 4.0, 16.0)  # each size is laid twice, half a cell apart
# The share of a place's mentions that owe nothing to the file's area grows with its people.
_ANYWHERE, _KNOWN_EVERYWHERE = (0.1, 0.6), 3e5
_DOUBT = 3.0  # votes spread as the world's people are, which a small file cannot outweigh
_STRAY = 2.0  # fewer votes than this in a cell count for little
_STRENGTH = 0.55  # the power of a gain, as the names that make it are not independent
_SPARSEST = 2e-3  # the least share of the world's people that an area is taken to have
_DAMPING = 0.5  # a name used n times has n to this power votes
# A mention is in doubt if its name's other uses are less likely places than it is, and than the
# low chance. A few usual uses are counted with them, so that a rare name is not.
_LOW_CHANCE, _DOUBT_POWER = 0.7, 3
_USUAL_USES, _USUAL_CHANCE = 4, 0.8
_FINE_KM = 50  # the spread of towns and most counties is less
_SUREST = 50  # odds


def find_places_in_file(
    texts: Sequence[str], *, profile: bool = False, known_points: ArrayLike | None = None
) -> NamedPlaces:
    """As `find_places`, but a name leans to where the other texts' names lie, and to
    `known_points` (n, 2), among which NaN is passed over."""
    index()
    spans = text_spans(texts)
    parts = list(parallel_map(lambda span: weigh(texts[span], profile, every=True), spans))
    lengths = np.concatenate([np.diff(part.offsets) for part in parts])
    scored = Candidates(offsets_of(lengths), np.concatenate([part.candidates for part in parts]))
    del parts
    points = np.reshape(np.asarray([] if known_points is None else known_points, float), (-1, 2))
    if len(scored.candidates):
        _rescore(scored, points[np.isfinite(points).all(axis=1)], profile)
    return likeliest(scored)


def _rescore(scored: Candidates, known_points: Floats, profile: bool) -> None:
    """Change the scores to what they are in view of the whole file."""
    candidates, scores = scored.candidates, scored.candidates["score"]
    rows = np.arange(len(scored.offsets) - 1, dtype=np.int32).repeat(np.diff(scored.offsets))
    is_first = (np.diff(rows, prepend=-1) != 0) | (np.diff(candidates["start"], prepend=-1) != 0)
    mentions = np.cumsum(is_first, dtype=np.int32) - 1
    if not profile:
        odds = np.bincount(mentions, np.exp(scores))
        scores += _doubts(candidates["name"][is_first], odds / (1 + odds))[mentions]
    scores += _vote(candidates, mentions, known_points)
    if not profile:
        _put_fine_places_first(candidates, mentions, rows)


def _doubts(names: Ints, chances: Floats) -> Floats:
    """What each mention's score loses where the file's other uses of its name seldom look like a
    place's: "Hurricane Harvey" tells what "#Harvey" is."""
    names = np.unique(names, return_inverse=True)[1]
    others = np.bincount(names, chances)[names] - chances + _USUAL_USES * _USUAL_CHANCE
    others /= np.bincount(names)[names] - 1 + _USUAL_USES
    doubts: Floats = _DOUBT_POWER * np.log(np.minimum(others / chances.clip(1e-9, _LOW_CHANCE), 1))
    return doubts


def _put_fine_places_first(candidates: Records, mentions: Ints, rows: Ints) -> None:
    """Leave to a text's wide places only the chance that it names no fine one, however sure they
    are: "Toronto sends help to Haiti" is about Toronto."""
    odds = np.exp(candidates["score"])
    is_fine = index().spread_km[candidates["place"]] < _FINE_KM
    wide = np.where(is_fine, 0, odds)
    # Its rivals are the wide places of the same words. The cap keeps two sure names comparable.
    against = 1 + np.bincount(mentions, wide + odds / _SUREST)
    lift = np.log1p(np.bincount(rows, wide))[rows] - np.log(against)[mentions]
    candidates["score"][is_fine] += lift[is_fine]


def _vote(candidates: Records, mentions: Ints, known_points: Floats) -> Floats:
    """What the other names' votes add to each candidate's score."""
    world = index()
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
        odds /= 1 + np.bincount(mentions, odds).astype(np.float32)[mentions]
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

        people = np.bincount(cells_of(world.points), np.where(is_town, world.population, 0))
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
