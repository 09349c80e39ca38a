"""Grouping points on the sphere, and finding the middle of each group."""

import numpy as np

from geolect.geo.sphere import distance_km, to_vectors
from geolect.runtime.arrays import Floats, Ints


def distinct_points(points: Floats) -> tuple[Floats, Ints]:
    """The distinct points, and which of them each point is."""
    as_complex = np.ascontiguousarray(points, np.float64).view(np.complex128)[:, 0]
    distinct, which = np.unique(as_complex, return_inverse=True)
    return distinct.view(np.float64).reshape(-1, 2), which


def typical_distance_km(points: Floats) -> float:
    """The scale of the data: the median distance between two posts at different points.

    Where half the pairs share a city and the others are far apart, it is a share of the far ones.
    """
    first, second = np.random.default_rng(0).integers(len(points), size=(2, 4000))
    distances = distance_km(points[first], points[second])
    distances = distances[distances > 0]
    median, far = np.quantile(distances, [0.5, 0.75]) if len(distances) else (0, 0)
    return float(max(median, far / 4, 0.1))


def centroids(vectors: Floats, weights: Floats, groups: Ints, count: int) -> Floats:
    """Each group's weighted mean vector, of shape (count, 3)."""
    sums = [np.bincount(groups, weights * axis, count) for axis in vectors.T]
    total = np.maximum(np.bincount(groups, weights, count), 1e-300)
    return np.stack(sums, axis=1) / total[:, None]


def best_of_each(scores: Floats, groups: Ints) -> Ints:
    """The position of the highest score in each group that has members, in order of group."""
    order = np.lexsort((-scores, groups))
    return order[np.flatnonzero(np.diff(groups[order], prepend=-1))]


def nearest(targets: Floats, vectors: Floats, count: int = 1) -> tuple[Floats, Ints]:
    """Chords to the `count` nearest target vectors, and their positions, both (n, count)."""
    from scipy.spatial import KDTree

    chords, found = KDTree(targets).query(vectors, k=list(range(1, count + 1)))
    return chords, found


def cluster(vectors: Floats, weights: Floats, count: int) -> Ints:
    """Weighted k-means with no random start: each vector's cluster, of at most `count`."""
    if len(vectors) <= count:
        return np.arange(len(vectors))
    groups: Ints = np.zeros(len(vectors), np.int64)
    made = 1
    while made < count:
        offsets = vectors - centroids(vectors, weights, groups, made)[groups]
        squared = np.einsum("ij,ij->i", offsets, offsets)
        scatter = np.bincount(groups, weights * squared, made)
        widest = np.argsort(-scatter, kind="stable")[: min(made // 3 + 1, count - made)]
        widest = widest[scatter[widest] > 0]
        if not len(widest):
            break
        new_group = np.full(made, -1)
        new_group[widest] = made + np.arange(len(widest))
        members = np.flatnonzero(new_group[groups] >= 0)
        moving = members[_far_side(offsets[members], weights[members], groups[members], made)]
        groups[moving] = new_group[groups[moving]]
        made += len(widest)
    for _ in range(4):
        groups = np.unique(groups, return_inverse=True)[1]
        groups = nearest(centroids(vectors, weights, groups, groups.max() + 1), vectors)[1][:, 0]
    return np.unique(groups, return_inverse=True)[1]


def _far_side(offsets: Floats, weights: Floats, groups: Ints, count: int) -> np.ndarray:
    """Halve each group across its principal axis."""
    rows = [centroids(offsets * axis[:, None], weights, groups, count) for axis in offsets.T]
    axes = np.linalg.eigh(np.stack(rows, axis=1))[1][:, :, -1]
    side: np.ndarray = np.einsum("ij,ij->i", offsets, axes[groups]) > 0
    return side


def central_points(points: Floats, weights: Floats, groups: Ints, count: int) -> Floats:
    """Of each group's own points, the one nearest to their geometric median; NaN for no point."""
    vectors = to_vectors(points)
    chords = np.ones(len(points))
    for _ in range(12):  # Weiszfeld's iteration
        medians = centroids(vectors, weights / (chords + 1e-9), groups, count)
        chords = np.linalg.norm(vectors - medians[groups], axis=1)
    chosen = best_of_each(-chords, groups)
    central = np.full((count, 2), np.nan)
    central[groups[chosen]] = points[chosen]
    return central
