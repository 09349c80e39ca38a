"""Filling rows by a network that is trained on their file, except where it cannot know."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from geolect.core.distribution import LEAST_INSIDE, Distribution, with_areas
from geolect.core.results import Query, decide, widened
from geolect.geo.places import Places, Spots
from geolect.methods.fusion.estimator import Fusion
from geolect.methods.fusion.filling.evidence import file_sources
from geolect.methods.fusion.filling.filler import Filler
from geolect.methods.fusion.filling.folded import FoldedFile, first_rows
from geolect.methods.fusion.filling.likeness import matched
from geolect.runtime.arrays import Floats, Ints
from geolect.runtime.feedback import progress
from geolect.runtime.threads import spans
from geolect.text.ragged import Ragged
from geolect.workflows.filling.errors import errors_of
from geolect.workflows.filling.homes import HomeErrors
from geolect.workflows.filling.names import GroupAnswers, overruled
from geolect.workflows.filling.placed import Placed
from geolect.workflows.filling.result import Filling, RowDistributions

_ITERATIONS = 30
_LOCAL_ROWS = 5  # as if seen beforehand
_IN_DOUBT = 0.2  # with this chance of being from elsewhere, a radius takes that in
_SURER = 4  # a text outweighs a known point if its radius is so many times narrower


def fill_by_network(placed: Placed, folded: FoldedFile, model: Fusion, by_author: bool) -> Filling:
    """Place the rows that are left."""
    # 1. Groups of rows are read together, and their members get the answer.
    posts, file, homes = placed.posts, placed.file, HomeErrors.of(placed.file)
    groups = members = Ragged.singly(np.flatnonzero(placed.is_left))
    if by_author:
        authors = np.unique(file.authors[placed.is_left])
        groups, members = folded.pooled(authors), file.by_author.take(authors)
    more = file_sources(folded, posts, model, by_author, own_points=homes.is_measured)
    filler = Filler.fit(folded, more, groups, by_author, model.objective, model.seed)
    answers, radii_km, p_inside = _answer(filler, groups, model)

    # 2. A network cannot learn what a known point is worth unless authors have two.
    firsts = first_rows(groups)
    has_home = file.has_home[firsts]
    sure_km = min(homes.radius_km, model.places_.scale_km) / _SURER
    is_at_home = has_home & (not homes.is_measured) & (radii_km > sure_km)
    placed.put_at_homes(members.ids[is_at_home[members.rows]], homes)

    # 3. The rows to fill may be from elsewhere more often than a model assumes.
    no_home, p_outside = np.flatnonzero(~has_home), np.zeros(len(groups))
    assert model.area_ is not None
    p_outside[no_home] = chances_outside(p_inside[no_home], model.area_.base_rate)
    elsewhere_km = model.area_.surroundings.elsewhere_km
    radii_km = np.where(p_outside > _IN_DOUBT, np.maximum(radii_km, elsewhere_km), radii_km)

    # 4. A network cannot learn what a name is worth from a few points, or from one city's.
    is_outside = 1 - p_outside[no_home] < LEAST_INSIDE
    which, named = overruled(posts, filler, answers.take(no_home), is_outside, by_author)
    if len(which):
        by_name = members.take(no_home[which])
        placed.put_by_names(by_name.ids, named[pl.Series(by_name.rows)])

    # 5. The rest get the network's answer. They err as held-out rows do, unless from elsewhere.
    is_guessed, left = placed.is_left[firsts], members.where(placed.is_left[members.ids])
    if len(which := left.rows):
        outsiders, held_out_km = p_outside[which].sum(), filler.held_out_radii_km
        weights = matched(filler.weights, held_out_km, answers.radii_km[which])
        errors = [
            errors_of(outsiders, np.array([elsewhere_km / 2])),
            errors_of(len(which) - outsiders, filler.validation.errors_km, held_out_km, weights),
        ]
        placed.put(left.ids, answers.points[which], radii_km[which], pl.concat(errors))
        filler = replace(filler, weights=weights)

    def distributions() -> Iterator[RowDistributions]:
        guessed, others = np.flatnonzero(is_guessed), np.flatnonzero(~is_guessed)
        for distribution, which in filler.map(groups.take(guessed), None, lambda *both: both):
            own = members.take(guessed[which])
            yield own.ids, own.rows, distribution
        for span in spans(len(others), 1000):
            own = members.take(others[span])
            yield own.ids, own.rows, _certain(placed.points[first_rows(own)], model.places_)

    return replace(placed.result(model), filler=filler, distributions=distributions)


def _answer(filler: Filler, groups: Ragged, model: Fusion) -> tuple[GroupAnswers, Floats, Floats]:
    """The network's answers, their radii as widened for far names, and `p_inside`."""
    answers = GroupAnswers(groups, np.empty((len(groups), 2)), np.empty(len(groups)))
    radii_km, p_inside = np.empty(len(groups)), np.empty(len(groups))

    def answer(distribution: Distribution, which: Ints) -> None:
        found = decide(replace(distribution, reach=None), Query(), None)
        answers.points[which] = found["points"]
        answers.radii_km[which] = radii_km[which] = found["radius_km"]
        if (reach := distribution.reach) is not None:
            radii_km[which] = widened(found["points"], found["radius_km"], reach)
        p_inside[which] = found["p_inside"]

    list(progress(filler.map(groups, model.area_, answer), "Filling"))
    return answers, radii_km, p_inside


def chances_outside(p_inside: Floats, assumed: float) -> Floats:
    """Each row's, under the share of rows from elsewhere that makes them all likeliest.

    assumed: the share from inside that `p_inside` assumes.
    """
    inside, outside = p_inside / assumed, (1 - p_inside) / (1 - assumed)
    share = 1 - assumed
    for _ in range(_ITERATIONS):
        chances: Floats = share * outside / (share * outside + (1 - share) * inside)
        share = chances.sum() / (len(chances) + _LOCAL_ROWS)
    return chances


def _certain(points: Floats, places: Places) -> Distribution:
    candidates = with_areas(places, len(places.all_points) + np.arange(len(points))[:, None])
    probabilities = np.zeros(candidates.shape, np.float32)
    probabilities[:, 0] = 1
    return Distribution(places, candidates, probabilities, Spots.at(points))
