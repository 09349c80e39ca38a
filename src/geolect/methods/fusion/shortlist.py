"""Choosing each post's likeliest sites, and the inputs that describe a candidate for any source."""

from typing import NamedTuple

import numpy as np

from geolect.methods.fusion.batch import IMPOSSIBLE, Evidence, Offsets
from geolect.methods.fusion.sites import AREA_LEVEL, LEVELS, SiteArrays, Sites
from geolect.runtime.arrays import Floats, Ints
from geolect.runtime.kernels import subkernel
from geolect.runtime.simd.lanes import (
    LANES,
    count_true,
    lanes,
    largest,
    load,
    look_up,
    store,
    total,
    true_lanes,
    where,
    within,
)
from geolect.runtime.simd.rows import aligned, copy, fill, largest_in, padded, take
from geolect.runtime.steps import Step, step_kernel

# With the weight that an untrained network gives each.
INPUTS = {
    **{f"density {level}": 0.0 for level in range(LEVELS)},
    **{"spread": 0.0, "is area": 0.0, "bias": 0.0, "quick score": 1.0, "prior": 0.0},
}
BIAS = -3  # among all inputs
_SPREAD, _QUICK_SCORE, _PRIOR = (list(INPUTS).index(n) for n in ("spread", "quick score", "prior"))
_SPAN = 12.0  # the most that the best site's score may lie above the mean
_SHIFT = 40  # a score further below 0 is as good as none
_BISECTIONS = 13  # which tell scores apart to within 0.01
_GROUPS_PER_CHOICE = 4


class _Scratch(NamedTuple):
    by_branch: Floats
    by_site: Floats
    by_group: Floats
    by_area: Floats
    passing: Ints
    passing_scores: Floats


def step(sites: Sites, evidence: Evidence, at: Offsets) -> Step:
    """Fills in the candidates after the spots, the nodes, the priors and INPUTS. It leaves the
    scores at zero for the next batch."""
    count, groups = len(sites.places), padded(_GROUPS_PER_CHOICE * sites.shortlist_size)
    scratch = _Scratch(
        by_branch=aligned(sites.arrays.branches.shape[1]),
        by_site=aligned(count),
        by_group=aligned(groups),
        by_area=aligned(sites.places.area_count),
        passing=np.empty(count, np.int32),
        passing_scores=aligned(count),
    )
    return _choose(sites.arrays, evidence, at, scratch)


@step_kernel
def _choose(
    sites: SiteArrays, evidence: Evidence, at: Offsets, scratch: _Scratch, first: int, last: int
) -> None:
    listed, site_count = evidence.nodes.shape[2], len(sites.areas)
    for row in range(first, last):
        for source in range(at.source):
            evidence.informed[row, at.source] |= evidence.informed[row, source]
        scores, chosen, nodes = (
            evidence.scores[row - first],
            evidence.candidates[row],
            evidence.nodes[row],
        )
        mean, tempering = _score_sites(sites, scores, scratch)
        _choose_best(scratch, chosen[at.spot : listed])
        copy(chosen[at.spot :], nodes[0, at.spot :])
        for level in range(1, LEVELS):
            take(sites.ancestors[level], nodes[0], nodes[level])
        for area in range(len(chosen) - listed):
            chosen[np.uint64(listed + area)] = site_count + area

        inputs, log_prior = (
            evidence.inputs[row % len(evidence.inputs), at.input :],
            evidence.log_prior[row],
        )
        _write_priors(sites, chosen[at.spot : listed], scratch.by_area, log_prior[at.spot :])
        _write_traits(sites, nodes[0], evidence.spot_geometry[row], inputs)
        quick, prior = inputs[_QUICK_SCORE], inputs[_PRIOR]
        _sum_levels(scores, nodes, 0, quick[:listed])
        _sum_levels(scores, sites.ancestors[AREA_LEVEL:], site_count, quick[listed:])
        for column in range(0, len(quick), LANES):
            store(quick, column, (load(quick, column) - mean) * tempering / 2)
            store(prior, column, max(load(log_prior, column), -14) / 2 + 3)
        fill(0, scores)


@subkernel
def _sum_levels(scores: Floats, nodes: Ints, first: int, totals: Floats) -> None:
    """`totals[:] = scores[nodes[:, first:]].sum(axis=0)`."""
    for at in range(0, len(totals), LANES):
        summed = lanes(0.0)
        for level in range(len(nodes)):
            summed += look_up(scores, nodes[level], first + at)
        store(totals, at, summed)


@subkernel
def _score_sites(
    sites: SiteArrays, scores: Floats, scratch: _Scratch
) -> tuple[np.float32, np.float32]:
    """A tempered naive Bayes score for each site, shifted to be positive, and the best of each
    group of sites. Returns the mean score and the tempering."""
    by_site, by_group = scratch.by_site, scratch.by_group
    _sum_levels(scores, sites.branches, 0, scratch.by_branch)
    own, prior = scores[: len(by_site)], sites.prior[: len(by_site)]
    means = best = lanes(0.0)
    for at in range(0, len(by_site), LANES):
        summed = load(own, at) + look_up(scratch.by_branch, sites.branch_of, at)
        store(by_site, at, summed)
        means += summed * load(prior, at)
        best = max(best, where(within(by_site, at), summed, 0))
    mean = total(means)
    tempering = np.float32(_SPAN / max(float(largest(best) - mean), _SPAN))

    fill(0, by_group)
    group = 0
    for at in range(0, len(by_site), LANES):
        tempered = tempering * (load(by_site, at) - mean) + load(sites.log_prior, at)
        store(by_site, at, max(0, tempered + _SHIFT))
        store(by_group, group, max(load(by_group, group), load(by_site, at)))
        group = group + LANES if group + LANES < len(by_group) else 0
    return mean, tempering


@subkernel
def _choose_best(scratch: _Scratch, chosen: Ints) -> None:
    """The positions of the best scores. The groups' best give a bar that few scores pass."""
    scores, passing, passed = scratch.by_site, scratch.passing, scratch.passing_scores
    bar, _ = _bracket(scratch.by_group[: len(scores)], len(chosen))
    count = taken = 0
    for at in range(0, len(scores), LANES):
        for lane in true_lanes(within(scores, at) & (load(scores, at) > bar)):
            passing[count], passed[count] = at + lane, scores[at + lane]
            count += 1
    low, high = _bracket(passed[:count], len(chosen))
    for is_sure in (True, False):  # first those above the bracket, then enough of those within
        for at in range(count):
            if taken < len(chosen):
                chosen[taken] = passing[at]
                taken += (passed[at] > low) & ((passed[at] > high) == is_sure)


@subkernel
def _bracket(scores: Floats, count: int) -> tuple[np.float32, np.float32]:
    """Two close thresholds: `count` scores or more pass the lower, and no more pass the higher."""
    low, high = np.float32(-1), largest_in(scores)
    for _ in range(_BISECTIONS):
        middle, above = np.float32(0.5) * (low + high), 0
        for at in range(0, len(scores), LANES):
            above += count_true(within(scores, at) & (load(scores, at) > middle))
        if above == count:
            return middle, middle
        low, high = (middle, high) if above > count else (low, middle)
    return low, high


@subkernel
def _write_priors(sites: SiteArrays, shortlist: Ints, left: Floats, log_prior: Floats) -> None:
    """An area keeps the prior of those of its sites that are not on the shortlist."""
    whole, of_areas = sites.prior[len(sites.areas) :], log_prior[len(shortlist) :]
    copy(whole, left)
    for site in shortlist:
        left[np.uint32(sites.areas[site])] -= sites.prior[site]
    take(sites.log_prior, shortlist, log_prior[: len(shortlist)])
    copy(sites.log_prior[len(sites.areas) :], of_areas)
    for at in range(0, len(left), LANES):
        for lane in true_lanes(load(left, at) < load(whole, at)):
            area = at + lane
            of_areas[area] = np.log(left[area]) if left[area] > 1e-5 * whole[area] else IMPOSSIBLE
    for at in range(0, len(log_prior), LANES):
        store(log_prior, at, max(load(log_prior, at), IMPOSSIBLE))


@subkernel
def _write_traits(sites: SiteArrays, listed: Ints, spot_geometry: Floats, inputs: Floats) -> None:
    for trait in range(len(sites.traits)):
        take(sites.traits[trait], listed, inputs[trait, : len(listed)])
        copy(sites.traits[trait, len(sites.areas) :], inputs[trait, len(listed) :])
    for spot in range(len(spot_geometry)):
        if spot_geometry[spot, 3] > 0:
            relative = spot_geometry[spot, 3] / sites.squared_scale
            inputs[_SPREAD, spot] = np.log(relative + np.float32(1e-5)) / 3 + 2
