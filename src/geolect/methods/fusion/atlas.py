"""Sites, and the coarser and coarser clusters of them that counts are smoothed over."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from geolect.geo.clusters import best_of_each, centroids, cluster, nearest, typical_distance_km
from geolect.geo.places import Places
from geolect.geo.sphere import chord_to_km, to_vectors
from geolect.runtime.arrays import Floats, Ints
from geolect.store import stored

MAX_SITES = 4096
NODES_PER_LEVEL = (768, 128, 16)
AREA_LEVEL = 2  # sites are level 0
TAPS = 3
_MOST_POINTS = 100_000  # a sample of this many places the sites as well as all would
SOFT = 1.0
POWER = 1.0


@stored
@dataclass(frozen=True, eq=False)
class Atlas:
    """Sites and clusters are all nodes, numbered level by level from the sites up.

    level_starts: each level's first node, then the number of nodes.
    taps, tap_weights: (sites, levels above the sites, TAPS): the nodes that share a site's counts.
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
        vectors = to_vectors(points)
        groups = cluster(vectors, weights, MAX_SITES)
        count = int(groups.max()) + 1
        # The heaviest point, so that a venue is hit exactly; of equals, the most central.
        off_centre = np.linalg.norm(vectors - centroids(vectors, weights, groups, count)[groups], axis=1)
        typical = np.bincount(groups, weights * off_centre) / np.bincount(groups, weights)
        chosen = best_of_each(weights / (1 + off_centre / (typical[groups] + 1e-12)), groups)
        sites, mass = vectors[chosen], np.bincount(groups, weights)
        squared = chord_to_km(np.linalg.norm(vectors - sites[groups], axis=1)) ** 2
        spread_km = np.sqrt(np.bincount(groups, weights * squared) / mass)

        starts, taps, tap_weights, centres, parents = [0, count], [], [], [], []
        for nodes in NODES_PER_LEVEL:
            parent = cluster(sites, mass**POWER, min(nodes, count))
            centre = centroids(sites, mass, parent, int(parent.max()) + 1)
            found, shares = _soft_assignment(centre, sites)
            taps.append(found + starts[-1])
            tap_weights.append(shares)
            parents.append(parent)
            centres.append(centre)
            starts.append(starts[-1] + len(centre))

        areas = centres[AREA_LEVEL - 1]
        lineage = np.full((len(starts) - 1, count + len(areas)), starts[-1], np.int32)
        lineage[0, :count] = np.arange(count)
        for level, (parent, centre) in enumerate(zip(parents, centres, strict=True), start=1):
            lineage[level, :count] = starts[level] + parent
            if level >= AREA_LEVEL:
                lineage[level, count:] = starts[level] + nearest(centre, areas)[1][:, 0]

        drawn = np.random.default_rng(0).choice(len(points), 4000, p=weights / weights.sum())
        places = Places(
            points[chosen],
            spread_km.astype(np.float32),
            (mass / mass.sum()).astype(np.float32),
            parents[AREA_LEVEL - 1].astype(np.int32),
            typical_distance_km(points[drawn]),
        )
        stacked = np.stack(taps, axis=1).astype(np.int32), np.stack(tap_weights, axis=1)
        return cls(places, np.array(starts), *stacked, lineage)

    @cached_property
    def node_count(self) -> int:
        return int(self.level_starts[-1])

    def site_of(self, points: Floats) -> Ints:
        """The site nearest to each point."""
        return nearest(self.places.vectors, to_vectors(points))[1][:, 0]

    def node_shares(self, site_mass: Floats) -> Floats:
        """Each node's share of the mass at its level, smoothed as counts are."""
        shares = site_mass / max(site_mass.sum(), 1e-30)
        spread = (shares[:, None, None] * self.tap_weights).ravel()
        nodes = np.bincount(self.taps.ravel(), spread, self.node_count + 1)
        nodes[: len(shares)] = shares
        return nodes.astype(np.float32)


def _soft_assignment(centres: Floats, sites: Floats) -> tuple[Ints, Floats]:
    """Share each site among its nearest centres, by a kernel as wide as their local spacing."""
    chords, found = nearest(centres, sites, TAPS + 1)
    known = np.isfinite(chords)  # there may be fewer centres than asked for
    chords = np.where(known, chords, 2.0)
    shares = (1 - (chords[:, :TAPS] / (chords[:, TAPS:] + 1e-12)) ** 2 + 1e-6) ** SOFT * known[:, :TAPS]
    shares /= shares.sum(axis=1, keepdims=True)
    return np.where(known, found, 0)[:, :TAPS], shares.astype(np.float32)
