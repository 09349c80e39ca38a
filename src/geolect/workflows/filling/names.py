"""Where the gazetteer knows better than a file's own network.

A network that learned from a few points, or from one city's, cannot know how far to trust a name.
The two disagree where its answer lies far from a place that is probably named. The name wins:

1. if the row is probably from outside the network's area;
2. if the rows to fill disagree over twice as often as names mislead among the geotagged rows;
3. within the area, if there are few points, unless such names were seen to mislead.
"""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl

from geolect.core.posts import PROFILE
from geolect.geo.places import Places, Spots
from geolect.geo.sphere import distance_km
from geolect.methods.fusion.filling.filler import Filler
from geolect.methods.fusion.filling.folded import first_rows
from geolect.methods.gazetteer.estimator import Gazetteer
from geolect.methods.gazetteer.whole_file import EVIDENCE
from geolect.runtime.arrays import Bools, Floats, Ints
from geolect.text.ragged import Ragged

_SURE = 0.5  # of p_named
_FEW_EXAMPLES = 1000  # with more, the network has learned what names within its area are worth
_ROWS_SAMPLED = 10_000
# Of disagreement: what names the place, whether the network is sure, and whether the place is far.
_TRAITS = (len(EVIDENCE), 2, 2)
_KINDS = math.prod(_TRAITS)


@dataclass(frozen=True, eq=False)
class GroupAnswers:
    """Groups of rows, with the network's point and radius for each."""

    groups: Ragged
    points: Floats
    radii_km: Floats

    def take(self, which: Ints) -> "GroupAnswers":
        return GroupAnswers(self.groups.take(which), self.points[which], self.radii_km[which])


def overruled(
    posts: pl.DataFrame, filler: Filler, targets: GroupAnswers, is_outside: Bools, by_author: bool
) -> tuple[Ints, pl.DataFrame]:
    """Which of the `targets` should go by their names, and `Gazetteer.locate_file`'s rows."""
    validation, places = filler.validation, filler.validation.distribution.places
    radii_km = filler.held_out_radii_km
    examples = GroupAnswers(filler.examples.take(validation.rows), validation.points, radii_km)
    are_few = len(filler.examples) < _FEW_EXAMPLES
    if not len(radii_km) or not len(targets.groups):
        return np.zeros(0, np.int64), pl.DataFrame()

    def disagreements(answers: GroupAnswers) -> tuple[Ints, pl.DataFrame]:
        """The kind of each, or -1 for none. Odd kinds name a place beyond the area."""
        named = _named(posts, answers.groups, by_author)
        points, reach_km = named["pred_lat", "pred_lon"].to_numpy(), named["radius_km"].to_numpy()
        differs = named["p_named"].to_numpy() >= _SURE
        differs &= distance_km(points, answers.points) > reach_km / 2
        is_beyond = differs.copy()
        is_beyond[differs] = _are_beyond(points[differs], reach_km[differs], places)
        evidence = named["evidence"].cast(pl.Enum(EVIDENCE)).to_physical().fill_null(0).to_numpy()
        is_sure = answers.radii_km < places.scale_km / 4
        kinds = np.ravel_multi_index((evidence, is_sure, is_beyond), _TRAITS)
        return np.where(differs if are_few else is_beyond, kinds, -1), named

    held_out = _sample(examples.groups)
    kinds, named = disagreements(examples.take(held_out))
    truth = validation.examples.points[validation.rows[held_out]]
    by_name = distance_km(named["pred_lat", "pred_lon"].to_numpy(), truth)
    misleads = (kinds >= 0) & (by_name > validation.errors_km[held_out])
    wins = (2 * _count(kinds[misleads]) <= _count(kinds)) & (np.arange(_KINDS) % 2 == 0) & are_few
    weights = filler.weights[held_out] / filler.weights[held_out].mean()
    # One example more, since that none misled does not show that none can.
    misleading = (np.bincount(kinds[misleads], weights[misleads], _KINDS) + 1) / len(held_out)

    asked = _sample(targets.groups)
    kinds, named = disagreements(targets.take(asked))
    authors = filler.folded.file.authors[first_rows(targets.groups)[asked]]
    people = _count(np.unique([kinds, authors], axis=1)[0])
    # Less two standard errors, in which all of an author's rows count as one.
    least = _count(kinds) / len(kinds) * (1 - 2 / np.sqrt(people.clip(min=1)))
    wins |= least > 2 * misleading

    if len(asked) < len(targets.groups) and (wins.any() or is_outside.any()):
        asked = np.flatnonzero(is_outside | wins.any())
        kinds, named = disagreements(targets.take(asked))
    is_overruled = (kinds >= 0) & (wins[kinds] | is_outside[asked])
    return asked[is_overruled], named.filter(is_overruled)


def _count(kinds: Ints) -> Ints:
    return np.bincount(kinds[kinds >= 0], minlength=_KINDS)


def _named(posts: pl.DataFrame, groups: Ragged, by_author: bool) -> pl.DataFrame:
    """A row for each group, by the gazetteer, which is shown no point."""
    columns = [name for name in ("text", PROFILE, "author") if name in posts.columns]
    table = posts.select(columns)[pl.Series(groups.ids)]
    return Gazetteer().locate_file(table, by_author=by_author)[pl.Series(groups.offsets[:-1])]


def _sample(groups: Ragged) -> Ints:
    order = np.random.default_rng(0).permutation(len(groups))
    return np.sort(order[np.cumsum(groups.lengths[order]) <= _ROWS_SAMPLED])


def _are_beyond(points: Floats, radii_km: Floats, places: Places) -> Bools:
    """Which circles lie well outside the area of the `places`."""
    nearest = places.points[places.nearest_to(Spots.at(points).geometry)]
    beyond: Bools = distance_km(points, nearest) > np.maximum(radii_km, places.scale_km)
    return beyond
