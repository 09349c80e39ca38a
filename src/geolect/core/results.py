"""From what a method has inferred to the table of results."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from geolect.core.decision import best_points, radii_km, runners_up
from geolect.core.distribution import RADIUS_LEVEL, Distribution, Reach
from geolect.core.labels import LabelMap
from geolect.geo.sphere import EARTH_RADIUS_KM, Bounds, distance_km
from geolect.geo.towns import nearest_towns
from geolect.runtime.arrays import Floats, Ints
from geolect.runtime.errors import GeolectError

MAX_TOP = 50
_WHOLE_EARTH_KM = np.pi * EARTH_RADIUS_KM

# `points`, whichever of `labels`, `radius_km`, `top_points` and `top_shares` apply, and a
# distribution's own columns.
Answers = dict[str, np.ndarray]


@dataclass(frozen=True)
class Query:
    """What `locate` is asked for besides a point. Its docstring explains the fields."""

    top: int = 0
    within: Bounds | None = None
    max_radius_km: float | None = None

    @classmethod
    def of(
        cls, top: int, within: str | Sequence[float] | None, max_radius_km: float | None
    ) -> "Query":
        if not 0 <= top <= MAX_TOP:
            raise GeolectError(f"top must lie between 0 and {MAX_TOP}, not {top}")
        if max_radius_km is not None and not max_radius_km > 0:
            raise GeolectError(f"the largest radius must be above 0 km, not {max_radius_km}")
        return cls(top, None if within is None else Bounds.parse(within), max_radius_km)


@dataclass(frozen=True, eq=False)
class Guess:
    """Points without a distribution, and their labels if the method finds those itself."""

    points: Floats
    labels: Ints | None = None


def decide(inferred: Distribution | Guess, query: Query, labels: LabelMap | None) -> Answers:
    """Answer the query for a batch of texts."""
    if isinstance(inferred, Guess):
        found = inferred.labels if labels is None else labels.at(inferred.points)
        return {"points": inferred.points} | ({} if found is None else {"labels": found})

    distribution = inferred if query.within is None else inferred.within(query.within)
    answers = {"points": best_points(distribution), **distribution.columns}
    if "radius_km" not in answers and (distribution.levels is not None or query.max_radius_km):
        levels = RADIUS_LEVEL if distribution.levels is None else distribution.levels
        answers["radius_km"] = radii_km(distribution, answers["points"], levels)
    if distribution.reach is not None:
        answers["radius_km"] = widened(answers["points"], answers["radius_km"], distribution.reach)
    if labels is not None:
        dense = inferred.dense()
        if query.within is not None:
            dense = (dense + 1e-20) * query.within.contains(inferred.places.points)
        answers["labels"] = labels.likeliest(dense)
    if query.top:
        answers["top_points"], answers["top_shares"] = runners_up(distribution, query.top)
    return answers


def widened(points: Floats, radii_km: Floats, reach: Reach) -> Floats:
    """The radii around `points`, made to take in the circles of `reach`."""
    needed = distance_km(points[reach.rows], reach.centres) + reach.radii_km
    wider = radii_km.copy()
    wider[reach.rows] = np.maximum(radii_km[reach.rows], needed.clip(max=_WHOLE_EARTH_KM))
    return wider


def tabulate(batches: Iterable[Answers], query: Query, label_names: list[str]) -> pl.DataFrame:
    """The columns of `geolect locate`."""
    parts = list(batches)
    answers = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    if query.max_radius_km is not None:
        unsure = answers["radius_km"] > query.max_radius_km
        for name in answers.keys() & {"points", "labels", "top_points", "top_shares"}:
            answers[name][unsure] = -1 if name == "labels" else np.nan

    points = answers.pop("points")
    columns = [_column("pred_lat", points[:, 0]), _column("pred_lon", points[:, 1])]
    if "radius_km" in answers:
        columns.append(_column("radius_km", np.ceil(answers.pop("radius_km") * 1000) / 1000))
    if "labels" in answers:
        names = pl.Series("pred_label", [*label_names, None], pl.String)
        columns.append(names.gather(answers.pop("labels")))
    columns += nearest_towns(points).get_columns()
    columns += [_column(n, values) for n, values in answers.items() if not n.startswith("top_")]
    for rank in range(query.top):
        columns += [
            _column(f"top{rank + 1}_lat", answers["top_points"][:, rank, 0]),
            _column(f"top{rank + 1}_lon", answers["top_points"][:, rank, 1]),
            _column(f"top{rank + 1}_probability", answers["top_shares"][:, rank].round(6)),
        ]
    return pl.DataFrame(columns)


def _column(name: str, values: np.ndarray) -> pl.Series:
    """Numbers in which NaN is missing, or objects that are strings or None."""
    if values.dtype == object:
        return pl.Series(name, values.tolist(), pl.String)
    return pl.Series(name, values, nan_to_null=True)
