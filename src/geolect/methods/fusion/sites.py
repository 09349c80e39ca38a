"""Sites, and the coarser and coarser clusters of them that counts are smoothed over."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from geolect.geo.clusters import best_of_each, centroids, cluster, nearest, typical_distance_km
from geolect.geo.places import Places
from geolect.geo.sphere import EARTH_RADIUS_KM, chord_to_km, to_vectors
from geolect.runtime.arrays import Floats, Ints
from geolect.runtime.records import check_array, require, stored
from geolect.text.ragged import offsets_of

FEWEST_SITES, MOST_SITES = 2048, 4096  # where there are as many distinct points
LEVELS, AREA_LEVEL = 4, 2  # sites are level 0
FEWEST_AREAS, _SITES_PER_AREA = 64, 21
_AREAS_STEP = 16  # so that loops over the candidates fill the processor's vectors
SHORTLIST = 28
SHARED_AMONG = 3
_MOST_POINTS = 100_000  # a sample of this many places the sites as well as all would


class SiteArrays(NamedTuple):
    """What kernels need of `Sites`. A candidate is a site or an area.

    prior, log_prior, traits, geometry: by candidate. vectors: (3, sites).
    branches: (levels - 1, n), the distinct combinations of ancestors. branch_of: each site's.
    """

    level_starts: Ints
    ancestors: Ints
    areas: Ints
    prior: Floats
    log_prior: Floats
    traits: Floats
    geometry: Floats
    vectors: Floats
    branches: Ints
    branch_of: Ints
    squared_scale: np.float32


@stored("fusion.sites")
@dataclass(frozen=True, eq=False)
class Sites:
    """Sites and clusters are all nodes, numbered level by level from the sites up.

    level_starts: each level's first node, then the number of nodes.
    shared_with, shares: (sites, levels, SHARED_AMONG): the nodes that share a site's counts.
    ancestors: (levels, sites + areas): each candidate's node at each level. Below its own level,
        an area has the spare node that follows the last.
    prior: each site's share of the posts. density: each node's, smoothed as counts are.
    """

    places: Places
    level_starts: Ints
    shared_with: Ints
    shares: Floats
    ancestors: Ints
    prior: Floats
    density: Floats
    shortlist_size: int

    def check(self) -> None:
        sites, areas, starts = len(self.places), self.places.area_count, self.level_starts
        check_array("the levels", starts, np.int64, (LEVELS + 1,), 0, 2**15 - 1)
        sizes = np.diff(starts)
        fits = starts[0] == 0 and sizes[0] == sites and sizes[AREA_LEVEL] == areas
        require(fits and (sizes > 0).all(), "the levels do not fit the sites")
        shape = sites, LEVELS, SHARED_AMONG
        check_array("the sites' clusters", self.shared_with, np.int32, shape, 0, starts[-1] - 1)
        check_array("the sites' shares", self.shares, np.float32, shape, 0, 1)
        check_array("the ancestors", self.ancestors, np.int32, (LEVELS, sites + areas))
        within = (starts[:-1, None] <= self.ancestors) & (self.ancestors < starts[1:, None])
        within[:AREA_LEVEL, sites:] = self.ancestors[:AREA_LEVEL, sites:] == starts[-1]
        of_areas = np.concatenate([self.places.areas, np.arange(areas)]) + starts[AREA_LEVEL]
        is_own = (self.ancestors[0, :sites] == np.arange(sites)).all()
        fits = within.all() and is_own and (self.ancestors[AREA_LEVEL] == of_areas).all()
        require(fits, "an ancestor is at the wrong level")
        check_array("the sites' prior", self.prior, np.float32, (sites,), 0, 1)
        require(np.allclose(self.prior, self.places.prior, atol=1e-6), "the priors differ")
        self.check_shares("the nodes' density", self.density)
        require(isinstance(self.shortlist_size, int), "the shortlist's size is no number")
        require(0 < self.shortlist_size <= 256, "the shortlist's size is not from 1 to 256")

    def check_shares(self, name: str, of_nodes: Floats) -> None:
        check_array(name, of_nodes, np.float32, (self.node_count + 1,), 0, 1.001)
        by_level = np.add.reduceat(of_nodes, self.level_starts)
        require(np.allclose(by_level, [*[1] * LEVELS, 0], atol=1e-3), f"{name} does not sum to 1")

    @classmethod
    def of(cls, points: Floats, weights: Floats) -> "Sites":
        """From the distinct points that a model may hold, and the weight of the posts at each."""
        if len(points) > _MOST_POINTS:
            drawn = np.random.default_rng(0).multinomial(_MOST_POINTS, weights / weights.sum())
            points, weights = points[drawn > 0], drawn[drawn > 0].astype(np.float64)
        site_points, mass, spread_km = _sites(points, weights)
        sites = to_vectors(site_points)
        parents = [np.arange(len(sites)), *(cluster(sites, mass, n) for n in _level_sizes(mass))]
        centres = [centroids(sites, mass, parent, int(parent.max()) + 1) for parent in parents]
        starts = offsets_of(np.array([len(level) for level in centres]))

        shared_with = np.zeros((len(sites), len(centres), SHARED_AMONG), np.int32)
        shares = np.zeros(shared_with.shape, np.float32)
        shared_with[:, 0, 0], shares[:, 0, 0] = parents[0], 1
        for level in range(1, len(centres)):
            found, shares[:, level] = _soft_assignment(centres[level], sites)
            shared_with[:, level] = starts[level] + found

        areas = centres[AREA_LEVEL]
        ancestors = np.full((len(centres), len(sites) + len(areas)), starts[-1], np.int32)
        ancestors[:, : len(sites)] = starts[:-1, None] + parents
        for level in range(AREA_LEVEL, len(centres)):
            ancestors[level, len(sites) :] = starts[level] + nearest(centres[level], areas)[1][:, 0]

        drawn = np.random.default_rng(0).choice(len(points), 4000, p=weights / weights.sum())
        places = Places(
            site_points,
            spread_km.astype(np.float32),
            (mass / mass.sum()).astype(np.float32),
            parents[AREA_LEVEL].astype(np.int32),
            typical_distance_km(points[drawn]),
        )
        unweighted = cls(places, starts, shared_with, shares, ancestors, mass, mass, SHORTLIST)
        return unweighted.with_weights(mass)

    def with_weights(self, weights: Floats) -> "Sites":
        """The same sites with another weight of posts at each."""
        prior = (weights / weights.sum()).astype(np.float32)
        return replace(self, prior=prior, density=self.node_shares(weights))

    @cached_property
    def arrays(self) -> SiteArrays:
        places = self.places
        prior = np.concatenate(
            [self.prior, np.bincount(places.areas, self.prior)], dtype=np.float32
        )
        squared_scale = np.float32((places.scale_km / EARTH_RADIUS_KM) ** 2)
        density = np.log(self.density[self.ancestors] * np.diff(self.level_starts)[:, None] + 0.01)
        density[self.ancestors == self.node_count] = 0
        spread = np.log(places.geometry[:, 3] / squared_scale + 1e-5) / 3 + 2
        traits = [density, spread, np.arange(len(prior)) >= len(places), np.ones(len(prior))]
        above = self.ancestors[1:, : len(places)].T.astype(np.uint16)
        keys = above @ (1 << 16 * np.arange(LEVELS - 1))
        _, firsts, branch_of = np.unique(keys, return_index=True, return_inverse=True)
        return SiteArrays(
            self.level_starts,
            self.ancestors,
            places.areas,
            prior,
            np.log(prior + np.float32(1e-30)),
            np.vstack(traits, dtype=np.float32),
            places.geometry,
            places.axes,
            np.ascontiguousarray(above[firsts].T),
            branch_of.astype(np.uint16),
            squared_scale,
        )

    @cached_property
    def node_count(self) -> int:
        return int(self.level_starts[-1])

    def site_of(self, points: Floats) -> Ints:
        """The site nearest to each point."""
        return nearest(self.places.vectors, to_vectors(points))[1][:, 0]

    def node_shares(self, site_mass: Floats) -> Floats:
        """Each node's share of the mass at its level, smoothed as counts are."""
        spread = site_mass[:, None, None] / max(site_mass.sum(), 1e-30) * self.shares
        by_node = np.bincount(self.shared_with.ravel(), spread.ravel(), self.node_count + 1)
        return by_node.astype(np.float32)


def _sites(points: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """Cluster the points: each site's point, its weight, and its posts' spread around it in km."""
    vectors = to_vectors(points)
    count = int(np.clip(9 * np.sqrt(weights.sum()), FEWEST_SITES, MOST_SITES))
    groups = cluster(vectors, weights, count)
    mass = np.bincount(groups, weights).astype(np.float64)
    centres = centroids(vectors, weights, groups, len(mass))
    off_centre = np.linalg.norm(vectors - centres[groups], axis=1)
    typical = np.bincount(groups, weights * off_centre) / mass
    # The heaviest point, so that a venue is hit exactly; of equals, the most central.
    chosen = best_of_each(weights / (1 + off_centre / (typical[groups] + 1e-12)), groups)
    squared = chord_to_km(np.linalg.norm(vectors - vectors[chosen][groups], axis=1)) ** 2
    return points[chosen], mass, np.sqrt(np.bincount(groups, weights * squared) / mass)


def _level_sizes(mass: Floats) -> tuple[int, int, int]:
    """Clusters at each level above the sites. Each area costs time for every post."""
    wanted = min(len(mass) / _SITES_PER_AREA, np.sqrt(mass.sum()) / 2)
    areas = max(_AREAS_STEP * round(wanted / _AREAS_STEP), FEWEST_AREAS)
    return 9 * areas, areas, areas // 5


def _soft_assignment(centres: Floats, sites: Floats) -> tuple[Ints, Floats]:
    """Share each site among its nearest centres, by a kernel as wide as their local spacing."""
    chords, found = nearest(centres, sites, SHARED_AMONG + 1)
    known = np.isfinite(chords)  # there may be fewer centres than asked for
    chords = np.where(known, chords, 2.0)
    shares = 1 + 1e-6 - (chords[:, :SHARED_AMONG] / (chords[:, SHARED_AMONG:] + 1e-12)) ** 2
    shares[~known[:, :SHARED_AMONG]] = 0
    shares /= shares.sum(axis=1, keepdims=True)
    return np.where(known, found, 0)[:, :SHARED_AMONG], shares.astype(np.float32)
