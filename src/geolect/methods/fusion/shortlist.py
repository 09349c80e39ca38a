"""Choosing each post's likeliest sites, and the inputs that describe a candidate for any source."""

from typing import NamedTuple

import numpy as np

from geolect.methods.fusion.batch import IMPOSSIBLE, Evidence, Offsets
from geolect.methods.fusion.sites import AREA_LEVEL, LEVELS, SiteArrays, Sites
from geolect.runtime.arrays import Floats, Ints
from geolect.runtime.float_bits import largest
from geolect.runtime.kernels import lean_kernel, subkernel

# With the weight that an untrained network gives each.
INPUTS = {
    **{f"density {level}": 0.0 for level in range(LEVELS)},
    **{"spread": 0.0, "is area": 0.0, "bias": 0.0, "quick score": 1.0, "prior": 0.0},
}
BIAS = -3  # among all inputs
_SPREAD, _QUICK_SCORE, _PRIOR = (list(INPUTS).index(n) for n in ("spread", "quick score", "prior"))
_SPAN = 12.0  # the most that the best site's score may lie above the mean
_LANES = 256
_HALF = np.float32(0.5)


class _Scratch(NamedTuple):
    by_branch: Floats
    by_site: Floats
    passing: Ints
    passing_scores: Floats


def choose(sites: Sites, evidence: Evidence, at: Offsets) -> None:
    """Fill in the candidates after the spots, all the nodes, the priors, and INPUTS."""
    floats = np.empty((3, len(sites.places) + 1), np.float32)
    passing = np.empty(len(sites.places) + 1, np.uint32)
    _choose(sites.arrays, evidence, at, _Scratch(floats[0], floats[1, :-1], passing, floats[2]))


@lean_kernel
def _choose(sites: SiteArrays, evidence: Evidence, at: Offsets, scratch: _Scratch) -> None:
    listed, site_count = evidence.nodes.shape[2], len(sites.areas)
    for row in range(len(evidence.candidates)):
        evidence.informed[row, -1] = evidence.informed[row].any()
        scores, chosen, nodes = evidence.scores[row], evidence.candidates[row], evidence.nodes[row]
        mean, tempering = _score_sites(sites, scores, scratch.by_branch, scratch.by_site)
        _choose_best(scratch, chosen[at.spot : listed])
        for column in range(at.spot, listed):
            nodes[0, column] = chosen[column]
        for level in range(1, LEVELS):
            for column in range(listed):
                nodes[level, column] = sites.ancestors[level, nodes[0, column]]
        for area in range(len(chosen) - listed):
            chosen[listed + area] = site_count + area

        _write_priors(sites, chosen[at.spot :], evidence.log_prior[row, at.spot :])
        inputs = evidence.inputs[row, at.input :]
        _write_traits(sites, nodes[0], evidence.spot_geometry[row], inputs)
        _write_scores(sites, scores, nodes, inputs[_QUICK_SCORE])
        quick, prior, log_prior = inputs[_QUICK_SCORE], inputs[_PRIOR], evidence.log_prior[row]
        for column in range(len(quick)):
            quick[column] = _HALF * tempering * (quick[column] - mean)
            prior[column] = _HALF * max(log_prior[column], np.float32(-14)) + np.float32(3)


@subkernel
def _score_sites(
    sites: SiteArrays, scores: Floats, by_branch: Floats, by_site: Floats
) -> tuple[np.float32, np.float32]:
    """A tempered naive Bayes score for each site, shifted to be positive. Returns the tempering."""
    for branch in range(len(sites.branches)):
        total = np.float32(0)
        for level in range(LEVELS - 1):
            total += scores[sites.branches[branch, level]]
        by_branch[branch] = total
    for site in range(len(by_site)):
        by_site[site] = by_branch[sites.branch_of[site]]
    mean = np.float32(0)
    for site in range(len(by_site)):
        by_site[site] += scores[site]
        mean += by_site[site] * sites.prior[site]
    tempering = np.float32(_SPAN / max(float(largest(by_site) - mean), _SPAN))
    for site in range(len(by_site)):
        tempered = tempering * (by_site[site] - mean) + sites.log_prior[site]
        by_site[site] = max(tempered + np.float32(40), np.float32(0))
    return mean, tempering


@subkernel
def _choose_best(scratch: _Scratch, chosen: Ints) -> None:
    """The positions of the best scores. Those of some lanes give a bar that few scores pass."""
    scores, passing, passed = scratch.by_site, scratch.passing, scratch.passing_scores
    lanes = passed[: min(_LANES, len(scores))]
    lanes[:] = 0
    for first in range(0, len(scores), _LANES):
        block = scores[first : first + _LANES]
        for lane in range(len(block)):
            lanes[lane] = max(lanes[lane], block[lane])
    bar, _ = _bracket(lanes, len(chosen))

    count = taken = 0
    for site in range(len(scores)):
        if scores[site] > bar:
            passing[count], passed[count] = site, scores[site]
            count += 1
    low, high = _bracket(passed[:count], len(chosen))
    for is_sure in (True, False):
        for at in range(count):
            if taken < len(chosen) and passed[at] > low and (passed[at] > high) == is_sure:
                chosen[taken] = passing[at]
                taken += 1


@subkernel
def _bracket(scores: Floats, count: int) -> tuple[np.float32, np.float32]:
    """Two close thresholds: `count` scores or more pass the lower, and no more pass the higher."""
    low, high = np.float32(-1), largest(scores)
    for _ in range(13):
        middle, above = _HALF * (low + high), np.int32(0)
        for at in range(len(scores)):
            above = np.int32(above + np.int32(scores[at] > middle))
        if above == count:
            return middle, middle
        low, high = (middle, high) if above > count else (low, middle)
    return low, high


@subkernel
def _write_priors(sites: SiteArrays, chosen: Ints, log_prior: Floats) -> None:
    """An area keeps the prior of those of its sites that are not on the shortlist."""
    site_count = len(sites.areas)
    shortlisted = len(chosen) - (len(sites.prior) - site_count)
    left = log_prior[shortlisted:]
    for area in range(len(left)):
        left[area] = sites.prior[np.uint64(site_count + area)]
    for column in range(shortlisted):
        log_prior[column] = max(sites.log_prior[chosen[column]], IMPOSSIBLE)
        left[sites.areas[chosen[column]]] -= sites.prior[chosen[column]]
    for area in range(len(left)):
        whole = np.uint64(site_count + area)
        if not left[area] > 1e-5 * sites.prior[whole]:
            left[area] = IMPOSSIBLE
        elif left[area] == sites.prior[whole]:
            left[area] = sites.log_prior[whole]
        else:
            left[area] = np.log(left[area])


@subkernel
def _write_traits(sites: SiteArrays, listed: Ints, spot_geometry: Floats, inputs: Floats) -> None:
    for trait in range(len(sites.traits)):
        values, written = sites.traits[trait], inputs[trait]
        for column in range(len(listed)):
            written[column] = values[listed[column]]
        of_areas, written = values[len(sites.areas) :], written[len(listed) :]
        for area in range(len(written)):
            written[area] = of_areas[area]
    for spot in range(len(spot_geometry)):
        if spot_geometry[spot, 3] > 0:
            relative = spot_geometry[spot, 3] / sites.squared_scale
            inputs[_SPREAD, spot] = np.log(relative + 1e-5) / 3 + 2


@subkernel
def _write_scores(sites: SiteArrays, scores: Floats, nodes: Ints, totals: Floats) -> None:
    listed = nodes.shape[1]
    for column in range(listed):
        total = np.float32(0)
        for level in range(LEVELS):
            total += scores[nodes[level, column]]
        totals[column] = total
    for area in range(len(totals) - listed):
        total = np.float32(0)
        for level in range(AREA_LEVEL, LEVELS):
            total += scores[sites.ancestors[level, np.uint64(len(sites.areas) + area)]]
        totals[np.uint64(listed + area)] = total
