"""Sites, and the coarser and coarser clusters of them that counts are smoothed over."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from geolect.geo.clusters import best_of_each, centroids, cluster, nearest, typical_distance_km
from geolect.geo.places import Places
from geolect.geo.sphere import chord_to_km, to_vectors
from geolect.runtime.arrays import Floats, Ints
from geolect.runtime.records import stored
from geolect.text.ragged import offsets_of

MAX_SITES = 4096
LEVELS, AREA_LEVEL = 4, 2  # sites are level 0
FEWEST_AREAS, MOST_AREAS = 96, 224
TAPS = 3
_MOST_POINTS = 100_000  # a sample of this many places the sites as well as all would


@stored("fusion.atlas")
@dataclass(frozen=True, eq=False)
class Atlas:
    """Sites and clusters are all nodes, numbered level by level from the sites up.

    level_starts: each level's first node, then the number of nodes.
    taps, tap_weights: (sites, levels, TAPS): the nodes that share a site's counts.
    lineage: (levels, sites + areas): each candidate's node at each level. Below its own level,
        an area has the spare node that follows the last.
    """

    places: Places
    level_starts: Ints
    taps: Ints
    tap_weights: Floats
    lineage: Ints

    @classmethod
    def of(cls, points: Floats, weights: Floats) -> "Atlas":
        """From the distinct points that a model may hold, and the weight of the posts at each."""
        if len(points) > _MOST_POINTS:
            drawn = np.random.default_rng(0).multinomial(_MOST_POINTS, weights / weights.sum())
            points, weights = points[drawn > 0], drawn[drawn > 0].astype(np.float64)
        site_points, mass, spread_km = _sites(points, weights)
        sites = to_vectors(site_points)
        parents = [np.arange(len(sites)), *(cluster(sites, mass, n) for n in _level_sizes(mass))]
        centres = [centroids(sites, mass, parent, int(parent.max()) + 1) for parent in parents]
        starts = offsets_of(np.array([len(level) for level in centres]))

        taps = np.zeros((len(sites), len(centres), TAPS), np.int32)
        tap_weights = np.zeros(taps.shape, np.float32)
        taps[:, 0, 0], tap_weights[:, 0, 0] = parents[0], 1
        for level in range(1, len(centres)):
            found, tap_weights[:, level] = _soft_assignment(centres[level], sites)
            taps[:, level] = starts[level] + found

        areas = centres[AREA_LEVEL]
        lineage = np.full((len(centres), len(sites) + len(areas)), starts[-1], np.int32)
        lineage[:, : len(sites)] = starts[:-1, None] + parents
        for level in range(AREA_LEVEL, len(centres)):
            lineage[level, len(sites) :] = starts[level] + nearest(centres[level], areas)[1][:, 0]

        drawn = np.random.default_rng(0).choice(len(points), 4000, p=weights / weights.sum())
        places = Places(
            site_points,
            spread_km.astype(np.float32),
            (mass / mass.sum()).astype(np.float32),
            parents[AREA_LEVEL].astype(np.int32),
            typical_distance_km(points[drawn]),
        )
        return cls(places, starts, taps, tap_weights, lineage)

    @cached_property
    def node_count(self) -> int:
        return int(self.level_starts[-1])

    def site_of(self, points: Floats) -> Ints:
        """The site nearest to each point."""
        return nearest(self.places.vectors, to_vectors(points))[1][:, 0]

    def node_shares(self, site_mass: Floats) -> Floats:
        """Each node's share of the mass at its level, smoothed as counts are."""
        spread = site_mass[:, None, None] / site_mass.sum() * self.tap_weights
        return np.bincount(self.taps.ravel(), spread.ravel(), self.node_count + 1).astype(
            np.float32
        )


def _sites(points: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """Cluster the points: each site's point, its weight, and its posts' spread around it in km."""
    vectors = to_vectors(points)
    groups = cluster(vectors, weights, MAX_SITES)
    mass = np.bincount(groups, weights).astype(np.float64)
    centres = centroids(vectors, weights, groups, len(mass))
    off_centre = np.linalg.norm(vectors - centres[groups], axis=1)
    typical = np.bincount(groups, weights * off_centre) / mass
    # The heaviest point, so that a venue is hit exactly; of equals, the most central.
    chosen = best_of_each(weights / (1 + off_centre / (typical[groups] + 1e-12)), groups)
    squared = chord_to_km(np.linalg.norm(vectors - vectors[chosen][groups], axis=1)) ** 2
    return points[chosen], mass, np.sqrt(np.bincount(groups, weights * squared) / mass)


def _level_sizes(mass: Floats) -> tuple[int, int, int]:
    """Clusters at each level above the sites: more where many posts spread over many sites."""
    shares = mass / mass.sum()
    effective_sites = np.exp(-shares @ np.log(shares))
    wanted = min(4 * np.sqrt(effective_sites), 1.1 * np.sqrt(mass.sum()))
    areas = int(np.clip(wanted, FEWEST_AREAS, MOST_AREAS))
    return 5 * areas, areas, areas // 5


def _soft_assignment(centres: Floats, sites: Floats) -> tuple[Ints, Floats]:
    """Share each site among its nearest centres, by a kernel as wide as their local spacing."""
    chords, found = nearest(centres, sites, TAPS + 1)
    known = np.isfinite(chords)  # there may be fewer centres than asked for
    chords = np.where(known, chords, 2.0)
    shares = (1 + 1e-6 - (chords[:, :TAPS] / (chords[:, TAPS:] + 1e-12)) ** 2) * known[:, :TAPS]
    shares /= shares.sum(axis=1, keepdims=True)
    return np.where(known, found, 0)[:, :TAPS], shares.astype(np.float32)
