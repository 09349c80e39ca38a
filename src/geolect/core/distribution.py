"""A distribution over places for each of many texts, in a form that is quick to decide on."""

from dataclasses import dataclass

import numpy as np

from geolect.geo.places import Places
from geolect.geo.sphere import Bounds
from geolect.runtime.arrays import Floats, Ints
from geolect.runtime.kernels import kernel

SHORTLIST = 64
_DENSE_ENTRIES = 2**22


@dataclass(frozen=True, eq=False)
class Distribution:
    """Probabilities of a shortlist of places, and of what is left of each area.

    candidates: (texts, shortlist + areas), int32 positions in `places.all_points`.
    probabilities: the same shape, float32, summing to 1 along each row.
    """

    places: Places
    candidates: Ints
    probabilities: Floats

    def __len__(self) -> int:
        return len(self.candidates)

    @property
    def shortlist(self) -> int:
        return int(self.candidates.shape[1]) - self.places.area_count

    @classmethod
    def from_dense(cls, places: Places, dense: Floats) -> "Distribution":
        """Condense rows of weights over all places. A row of zeros becomes the prior."""
        dense = np.where(dense.sum(axis=1, keepdims=True) > 0, dense, places.filling)
        dense = (dense / dense.sum(axis=1, keepdims=True)).astype(np.float32)
        shortlist = min(SHORTLIST, len(places))
        best = np.argpartition(dense, -shortlist, axis=1)[:, -shortlist:].astype(np.int32)
        shortlisted = np.take_along_axis(dense, best, axis=1)
        np.put_along_axis(dense, best, 0, axis=1)
        rest = np.zeros((len(dense), places.area_count), np.float32)
        _sum_by_area(dense, places.areas, rest)
        return cls(places, with_areas(places, best), np.hstack([shortlisted, rest]))

    def dense(self) -> Floats:
        """The probability of every place, of shape (texts, places)."""
        places, best = self.places, self.candidates[:, : self.shortlist]
        dense = np.tile(places.filling, (len(self), 1))
        np.put_along_axis(dense, best, 0, axis=1)
        left = np.zeros((len(self), places.area_count), np.float32)
        _sum_by_area(dense, places.areas, left)
        rest = self.probabilities[:, self.shortlist :]
        dense *= (rest / np.maximum(left, 1e-30)).take(places.areas, axis=1)
        np.put_along_axis(dense, best, self.probabilities[:, : self.shortlist], axis=1)
        return dense


def within(places: Places, dense: Floats, box: Bounds) -> Distribution:
    """Condition rows of probabilities over `places` on lying in `box`."""
    narrowed, kept = places.inside(box)
    return Distribution.from_dense(narrowed, dense[:, kept])


def with_areas(places: Places, shortlists: Ints) -> Ints:
    """Each row's shortlist, followed by every area."""
    candidates = np.empty((len(shortlists), shortlists.shape[1] + places.area_count), np.int32)
    candidates[:, : shortlists.shape[1]] = shortlists
    candidates[:, shortlists.shape[1] :] = len(places) + np.arange(places.area_count)
    return candidates


def dense_rows(places: Places) -> int:
    """How many texts' dense distributions to hold at a time."""
    return max(1, _DENSE_ENTRIES // len(places))


@kernel
def _sum_by_area(dense: Floats, areas: Ints, sums: Floats) -> None:
    for row in range(len(dense)):
        for place in range(len(areas)):
            sums[row, areas[place]] += dense[row, place]
