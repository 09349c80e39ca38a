"""Evidence about texts whose places are known, from counts that leave their authors out."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from geolect.geo.clusters import nearest
from geolect.geo.sphere import to_vectors
from geolect.methods.fusion.evidence import Evidence, Witness
from geolect.runtime.arrays import Bools, Floats, Ints
from geolect.runtime.threads import parallel_map, spans
from geolect.text.ragged import Counts

_STEPS_PER_UNIT = 12  # inputs lie within about ±10, and are kept as single bytes
_TEXTS_PER_TASK = 128


@dataclass(frozen=True, eq=False)
class Examples:
    """The fields of `Evidence` for many texts, and for each text:

    truth: which of its candidates is right.
    points: where it really is.
    calibrating: whether it is kept from the network, to calibrate the radius.
    """

    candidates: Ints
    inputs: Ints
    context: Floats
    log_prior: Floats
    truth: Ints
    points: Floats
    calibrating: Bools

    def __len__(self) -> int:
        return len(self.truth)

    def evidence(self, rows: Ints) -> Evidence:
        inputs = np.multiply(self.inputs[rows], 1 / _STEPS_PER_UNIT, dtype=np.float32)
        return Evidence(self.candidates[rows], inputs, self.context[rows], self.log_prior[rows])

    @staticmethod
    def concatenate(parts: Sequence["Examples"]) -> "Examples":
        names = [field.name for field in fields(Examples)]
        return Examples(*(np.concatenate([getattr(p, name) for p in parts]) for name in names))


def examine(witness: Witness, counts: Counts, points: Floats, calibrating: Bools) -> list[Examples]:
    """Examples, in several parts, from the texts about which `witness` has anything to say."""
    places = witness.atlas.places
    # A site that only left-out authors posted from is one that the model would not have had.
    known = np.flatnonzero(witness.tables.prior > 0)
    sites = known[nearest(places.vectors[known], to_vectors(points))[1][:, 0]]

    def examine_span(span: slice) -> Examples:
        evidence = witness.gather(counts[span])
        is_site = evidence.candidates == sites[span, None]
        as_area = evidence.candidates.shape[1] - places.area_count + places.areas[sites[span]]
        truth = np.where(is_site.any(axis=1), is_site.argmax(axis=1), as_area)
        steps = np.multiply(evidence.inputs, _STEPS_PER_UNIT, out=evidence.inputs)
        inputs = np.rint(steps, out=steps).clip(-127, 127, out=steps).astype(np.int8)
        columns: list[np.ndarray] = [evidence.candidates, inputs, evidence.context]
        columns += [evidence.log_prior, truth, points[span], calibrating[span]]
        kept = evidence.is_informed
        return Examples(*(column[kept] for column in columns))

    return list(parallel_map(examine_span, spans(len(counts), _TEXTS_PER_TASK)))
