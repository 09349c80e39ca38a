"""Evidence about posts whose places are known, for a network to learn from."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from geolect.core.features import Features
from geolect.geo.clusters import nearest
from geolect.geo.sphere import EARTH_RADIUS_KM, to_vectors
from geolect.methods.fusion.batch import IMPOSSIBLE, Evidence
from geolect.methods.fusion.evidence import Gatherer
from geolect.methods.fusion.network import Inputs
from geolect.runtime.arrays import Bools, Floats, Ints
from geolect.runtime.threads import parallel_map, spans

_STEPS_PER_UNIT = 12  # inputs lie within about ±10, and are kept as single bytes
_POSTS_PER_TASK = 64
_FINEST_KM, _FINEST_SHARE = 0.01, 1 / 5000  # no point is taken to be more exact than both


@dataclass(frozen=True, eq=False)
class Truth:
    """For each example:

    points: where it really is. weights: how much it counts.
    people: whose it is; negative where its author is unknown.
    is_real: whether it is a whole post or author, and so may calibrate the radius.
    """

    points: Floats
    people: Ints
    weights: Floats
    is_real: Bools


@dataclass(frozen=True, eq=False)
class Examples(Truth):
    """With the fields of `Evidence`, and how well each candidate fits the true point.

    inputs: holds an array for each example, so that joining examples does not copy them.
    """

    informed: Bools
    candidates: Ints
    inputs: np.ndarray
    context: Floats
    log_prior: Floats
    fits: Floats

    def __len__(self) -> int:
        return len(self.points)

    def given(self, rows: Ints, gatherer: Gatherer) -> Inputs:
        inputs = np.array(self.inputs[rows].tolist(), np.float32)
        inputs = inputs.reshape(len(rows), len(gatherer.inputs), gatherer.width)
        inputs *= np.float32(1 / _STEPS_PER_UNIT)
        sources = gatherer.source_of_input
        return Inputs(
            self.informed[rows], inputs, self.context[rows], self.log_prior[rows], sources
        )

    @staticmethod
    def concatenate(parts: Sequence["Examples"]) -> "Examples":
        names = [field.name for field in fields(Examples)]
        return Examples(*(np.concatenate([getattr(p, name) for p in parts]) for name in names))


def examine(gatherer: Gatherer, features: Features, truth: Truth) -> list[Examples]:
    """Examples, in several parts."""
    sites, vectors = gatherer.sites, to_vectors(truth.points)
    # A site that only left-out authors posted from is one that the model would not have had.
    known = np.flatnonzero(sites.prior > 0)
    own_sites = known[nearest(sites.places.vectors[known], vectors)[1][:, 0]]
    features = gatherer.averaged(features)

    def examine_span(span: slice) -> Examples:
        evidence = gatherer.gather(features[span])
        evidence.inputs[~evidence.informed[:, gatherer.source_of_input]] = 0
        steps = np.multiply(evidence.inputs, _STEPS_PER_UNIT, out=evidence.inputs)
        as_bytes = np.rint(steps, out=steps).clip(-127, 127, out=steps).astype(np.int8)
        return Examples(
            *(truth.points[span], truth.people[span], truth.weights[span], truth.is_real[span]),
            informed=evidence.informed,
            candidates=evidence.candidates,
            inputs=np.fromiter(as_bytes, object, len(as_bytes)),
            context=evidence.context,
            log_prior=evidence.log_prior,
            fits=_fits(gatherer, evidence, own_sites[span], vectors[span]),
        )

    return list(parallel_map(examine_span, spans(len(features), _POSTS_PER_TASK)))


def _fits(gatherer: Gatherer, evidence: Evidence, own_sites: Ints, vectors: Floats) -> Floats:
    """Each candidate's density at the true point, relative to the highest.

    The sites share out the map, so only the nearest has any, or the rest of its area in its place.
    Spots lie on top of them.
    """
    sites, spots, rows = gatherer.sites, gatherer.spot_count, np.arange(len(own_sites))
    places = sites.places
    finest = (max(_FINEST_KM, _FINEST_SHARE * places.scale_km) / EARTH_RADIUS_KM) ** 2
    fits = np.zeros(evidence.candidates.shape)

    is_site = evidence.candidates[:, spots:] == own_sites[:, None]
    is_listed = is_site.any(axis=1)
    as_area = gatherer.listed + places.areas[own_sites]
    columns = np.where(is_listed, spots + is_site.argmax(axis=1), as_area)
    share = np.minimum(sites.prior[own_sites] / np.exp(evidence.log_prior[rows, columns]), 1)
    squared = ((places.vectors[own_sites] - vectors) ** 2).sum(axis=1)
    fits[rows, columns] = share / (3 * squared + places.geometry[own_sites, 3] + finest)

    squared = ((evidence.spot_geometry[:, :, :3] - vectors[:, None]) ** 2).sum(axis=2)
    width = evidence.spot_geometry[:, :, 3] / 2 + finest
    is_there = evidence.log_prior[:, :spots] > IMPOSSIBLE
    fits[:, :spots] = np.where(is_there, 2 * width**2 / (width + squared) ** 3, 0)
    fits /= fits.max(axis=1, keepdims=True)
    return np.where(fits > 1e-9, fits, 0).astype(np.float32)
