"""The paper's formulas, written the slow and obvious way."""

from collections import Counter
from itertools import pairwise

import numpy as np
from scipy.spatial import KDTree
from scipy.stats import entropy, gaussian_kde

from geolect.geo.sphere import KM_PER_DEGREE, km_to_chord, to_vectors


def gain_ratio(holds, cells):
    """Equations 3 and 4, given which posts hold the term."""
    share = holds.mean()
    if share in (0, 1):
        return 0.0
    with_term, without = (entropy(np.bincount(cells[side])) for side in (holds, ~holds))
    gain = entropy(np.bincount(cells)) - share * with_term - (1 - share) * without
    return gain / entropy([share, 1 - share])


def ripley_sum(points, box, delta_km):
    """The sum in equation 6, which K is area / n² times."""
    lat, lon = points.T
    across = KM_PER_DEGREE * np.cos(np.radians(lat))
    height = np.minimum([lat - box.south, box.north - lat], delta_km / KM_PER_DEGREE).sum(axis=0)
    width = np.minimum([lon - box.west, box.east - lon], delta_km / across).sum(axis=0)
    corrections = (2 * delta_km) ** 2 / (height * KM_PER_DEGREE * width * across)
    vectors = to_vectors(points)
    near = KDTree(vectors).query_ball_point(vectors, km_to_chord(delta_km), return_length=True)
    return (corrections * (near - 1)).sum()


def tail_counts(pair_points, word_points, box, delta_km, simulations, random):
    """Algorithm 1: how many samples of the word have at least, and at most, the pair's K."""
    observed = ripley_sum(pair_points, box, delta_km)
    samples = (
        random.choice(word_points, len(pair_points), replace=False) for _ in range(simulations)
    )
    sums = np.array([ripley_sum(sample, box, delta_km) for sample in samples])
    return (sums >= observed - 1e-9).sum(), (sums <= observed + 1e-9).sum()


def cell_masses(points, bandwidth, grid, cells):
    """Section 4.1.2: a term's kernel density, integrated over each of some cells."""
    density = gaussian_kde(points.T, bw_method=bandwidth)
    size = np.array([grid.north - grid.south, grid.east - grid.west]) / grid.shape
    corners = (grid.south, grid.west) + size * np.transpose(np.divmod(cells, grid.columns))
    return np.array([density.integrate_box(corner, corner + size) for corner in corners])


def with_bigrams(words, changes):
    """Section 4.2.2. `changes` holds (word, bigram) where the bigram changes the word's pattern."""
    features, replaced = set(), set()
    for at, pair in enumerate(pairwise(words)):
        for side, word in enumerate(pair):
            if (word, " ".join(pair)) in changes:
                features.add(" ".join(pair))
                replaced.add(at + side)
    return features | {word for at, word in enumerate(words) if at not in replaced}


def word_probabilities(posts, cells, cell, alpha):
    """A cell's smoothed share of each word, as in equations 8 and 9."""
    vocabulary = {word for post in posts for word in post}
    here = Counter(w for post, at in zip(posts, cells, strict=True) if at == cell for w in post)
    return {w: (here[w] + alpha) / (here.total() + alpha * len(vocabulary)) for w in vocabulary}
