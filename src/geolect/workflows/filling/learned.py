"""Filling rows by a network that is trained on their file, except where it cannot know."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from geolect.core.distribution import ELSEWHERE, Distribution, with_areas
from geolect.core.results import Query, decide, widened
from geolect.geo.places import Places, Spots
from geolect.methods.fusion.estimator import Fusion
from geolect.methods.fusion.filling.evidence import file_sources
from geolect.methods.fusion.filling.filler import Filler
from geolect.methods.fusion.filling.folded import FoldedFile
from geolect.methods.fusion.filling.likeness import matched
from geolect.runtime.arrays import Floats, Ints
from geolect.runtime.feedback import progress
from geolect.runtime.threads import spans
from geolect.text.ragged import Ragged
from geolect.workflows.filling.errors import errors_of
from geolect.workflows.filling.homes import HomeErrors
from geolect.workflows.filling.names import Guesses, errors_of_names, overruled
from geolect.workflows.filling.placed import Placed
from geolect.workflows.filling.result import Batch, Filling

_ITERATIONS = 30
_LOCAL_ROWS = 5  # as if seen beforehand
_IN_DOUBT = 0.2  # with this chance of being from elsewhere, a radius takes that in
_SURER = 4  # a text outweighs a known point if its radius is so many times narrower


def fill_by_network(
    posts: pl.DataFrame, folded: FoldedFile, model: Fusion, placed: Placed, by_author: bool
) -> Filling:
    """Place the rows that are left. The result's errors are of those rows alone."""
    # 1. Groups of rows are read together, and their members get the answer.
    file, homes = folded.file, HomeErrors.of(folded.file)
    groups = members = folded.singly(np.flatnonzero(placed.is_left))
    if by_author:
        authors = np.unique(file.authors[placed.is_left])
        groups, members = folded.pooled(authors), file.by_author.take(authors)
    more = file_sources(folded, posts, model, by_author, own_points=homes.is_measured)
    filler = Filler.fit(folded, more, groups, by_author, model.objective, model.seed)
    guesses, radii_km, p_inside = _guess(filler, groups, model)
    points, firsts = guesses.points.copy(), groups.ids[groups.offsets[:-1]]

    # 2. A network cannot learn what a known point is worth unless authors have two.
    has_home = file.has_home[firsts]
    sure_km = min(homes.radius_km, model.places_.scale_km) / _SURER
    is_at_home = has_home & (not homes.is_measured) & (radii_km > sure_km)
    points[is_at_home] = file.homes[file.authors[firsts[is_at_home]]]
    radii_km[is_at_home], at_homes = homes.of_rows(file, firsts[is_at_home])
    errors = [at_homes]

    # 3. The rows to fill may be from elsewhere more often than a model assumes.
    strangers, p_outside = np.flatnonzero(~has_home), np.zeros(len(groups))
    assert model.area_ is not None
    p_outside[strangers] = chances_outside(p_inside[strangers], model.area_.base_rate)
    elsewhere_km = model.area_.surroundings.elsewhere_km
    radii_km = np.where(p_outside > _IN_DOUBT, np.maximum(radii_km, elsewhere_km), radii_km)

    # 4. A network cannot learn what a name is worth from a few points, or from one city's.
    is_outside = 1 - p_outside[strangers] < ELSEWHERE
    which, named = overruled(posts, filler, guesses.take(strangers), is_outside, by_author)
    is_guessed, by_name = ~is_at_home, strangers[which]
    if len(by_name):
        points[by_name] = named["pred_lat", "pred_lon"].to_numpy()
        radii_km[by_name], is_guessed[by_name] = named["radius_km"].to_numpy(), False
        errors.append(errors_of_names(named[pl.Series(members.take(by_name).rows)]))
    placed.put(members.ids, points[members.rows], radii_km[members.rows])

    # 5. The rest err as held-out rows do, unless they are from elsewhere.
    rows = members.rows[is_guessed[members.rows]]
    outsiders = p_outside[rows].sum()
    errors.append(errors_of(outsiders, np.array([elsewhere_km / 2])))
    if len(rows):
        validation = filler.validation
        held_out_km = validation.radii_km(filler.network.calibration)
        weights = matched(filler.weights, held_out_km, guesses.radii_km[rows])
        errors.append(errors_of(len(rows) - outsiders, validation.errors_km, held_out_km, weights))
        filler = replace(filler, weights=weights)

    def distributions() -> Iterator[Batch]:
        guessed, others = np.flatnonzero(is_guessed), np.flatnonzero(~is_guessed)
        for distribution, which in filler.map(groups.take(guessed), None, lambda *both: both):
            own = members.take(guessed[which])
            yield own.ids, own.rows, distribution
        for span in spans(len(others), 1000):
            own = members.take(others[span])
            yield own.ids, own.rows, _certain(points[others[span]], model.places_)

    located, writers = placed.table(), posts["author"]
    expected = pl.concat(errors)
    return Filling(located, writers, expected, model, filler, distributions, len(at_homes) > 0)


def _guess(filler: Filler, groups: Ragged, model: Fusion) -> tuple[Guesses, Floats, Floats]:
    """The network's answers, their radii as widened for far names, and `p_inside`."""
    guesses = Guesses(groups, np.empty((len(groups), 2)), np.empty(len(groups)))
    radii_km, p_inside = np.empty(len(groups)), np.empty(len(groups))

    def answer(distribution: Distribution, which: Ints) -> None:
        found = decide(replace(distribution, reach=None), Query(), None)
        guesses.points[which] = found["points"]
        guesses.radii_km[which] = radii_km[which] = found["radius_km"]
        if (reach := distribution.reach) is not None:
            radii_km[which] = widened(found["points"], found["radius_km"], reach)
        p_inside[which] = found["p_inside"]

    list(progress(filler.map(groups, model.area_, answer), "Filling"))
    return guesses, radii_km, p_inside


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
