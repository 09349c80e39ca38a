"""From a text's features to a shortlist of sites, and the evidence for each candidate.

A trained network expects exactly these inputs, so their order and scales are part of the file
format. For each level, then each channel, then each family of features, there is one input. The
candidate's fixed traits, its quick score and its prior follow.
"""

from dataclasses import dataclass

import numpy as np

from geolect.core.distribution import SHORTLIST, with_areas
from geolect.geo.sphere import EARTH_RADIUS_KM
from geolect.methods.fusion.atlas import AREA_LEVEL, LEVELS, Atlas
from geolect.methods.fusion.features import FAMILIES, POST, family_of
from geolect.methods.fusion.tables import RATIOS, SHARES, Tables
from geolect.runtime.arrays import Bools, Floats, Ints
from geolect.runtime.kernels import kernel, subkernel
from geolect.text.ragged import Counts

BIAS, QUICK_SCORE, _PRIOR = -3, -2, -1

# The channels: log ratios summed as naive Bayes does, densities mixed as LocKDE does, and the
# strongest log ratio of any one feature.
_PRODUCT, _MIXTURE, _STRONGEST = range(3)
_PER_LEVEL = 3 * FAMILIES
_CHANNELS = LEVELS * _PER_LEVEL
_QUICK_WEIGHTS = (0.5, 0.3, 0.2)  # of words, phrases and n-grams, which repeat each other
_QUICK_SPAN = 12.0  # the most that the best site's quick score may lie above the mean
_IMPOSSIBLE = -60
_LANES = 256


@dataclass(frozen=True, eq=False)
class Evidence:
    """candidates, log_prior: (texts, candidates), the shortlist and then the rest of each area.
    inputs: (texts, inputs, candidates).
    context: for each text, how much each channel says, then the logs of one more than its number
        of features in each family, then the log of its number of posts.
    """

    candidates: Ints
    inputs: Floats
    context: Floats
    log_prior: Floats

    @property
    def is_informed(self) -> Bools:
        """Which texts have a feature that says anything."""
        informed: Bools = self.context[:, -1 - FAMILIES : -1].sum(axis=1) > 0
        return informed

    def where(self, kept: Bools) -> "Evidence":
        return self if kept.all() else Evidence(*(rows[kept] for rows in vars(self).values()))


class Witness:
    """Gathers evidence from tables, with what all texts share worked out once."""

    def __init__(self, atlas: Atlas, tables: Tables, lexicon: Ints) -> None:
        self.atlas, self.tables, self._families = atlas, tables, family_of(lexicon)
        places = atlas.places
        area_prior = np.bincount(places.areas, tables.prior).astype(np.float32)
        self._prior = np.concatenate([tables.prior, area_prior])
        self._log_prior = np.log(tables.prior + np.float32(1e-30))

        nodes_per_level = np.diff(atlas.level_starts)[:, None]
        density = np.log(tables.background[atlas.lineage] * nodes_per_level + 0.01)
        density[atlas.lineage == atlas.node_count] = 0
        spread = np.log(places.geometry[:, 3] * (EARTH_RADIUS_KM / places.scale_km) ** 2 + 1e-5)
        is_area = np.arange(len(spread)) >= len(places)
        traits = [density, spread / 3 + 2, is_area, np.ones(len(spread))]
        self._traits = np.vstack(traits).astype(np.float32)

    def gather(self, counts: Counts) -> Evidence:
        atlas, tables, texts = self.atlas, self.tables, len(counts)
        shortlists = np.empty((texts, min(SHORTLIST, len(atlas.places))), np.int32)
        candidates = with_areas(atlas.places, shortlists)
        width = candidates.shape[1]
        evidence = Evidence(
            candidates,
            np.empty((texts, _CHANNELS + len(self._traits) + 2, width), np.float32),
            np.zeros((texts, _CHANNELS + FAMILIES + 1), np.float32),
            np.empty((texts, width), np.float32),
        )
        rows = counts.offsets, counts.ids, counts.values
        known = self._families, tables.entries.offsets, tables.entries.ids, tables.background
        levels = atlas.level_starts, atlas.lineage, atlas.places.areas
        fixed = self._prior, self._log_prior, self._traits
        sums = np.empty((_PER_LEVEL + 3, len(tables.background)), np.float32)
        nodes = np.empty((LEVELS + 1, width), np.uint32)  # at each level, then among all
        passing = np.empty(len(atlas.places), np.uint32)
        results = evidence.candidates, evidence.inputs, evidence.context, evidence.log_prior
        _gather(*(*rows, *known, *levels, *fixed, sums, nodes, passing, *results))
        return evidence


@kernel
def _gather(
    offsets: Ints,
    ids: Ints,
    values: Floats,
    families: Ints,
    entry_offsets: Ints,
    entries: Ints,
    background: Floats,
    level_starts: Ints,
    lineage: Ints,
    areas: Ints,
    prior: Floats,
    site_log_prior: Floats,
    traits: Floats,
    sums: Floats,
    nodes: Ints,
    passing: Ints,
    candidates: Ints,
    inputs: Floats,
    context: Floats,
    log_prior: Floats,
) -> None:
    width = candidates.shape[1]
    shortlist = width - (len(prior) - len(areas))
    quick, usual = sums[_PER_LEVEL], sums[_PER_LEVEL + 1]
    scores = usual[: len(areas)]
    for row in range(len(candidates)):
        about, chosen, left = context[row], candidates[row], log_prior[row]
        span, sizes = slice(offsets[row], offsets[row + 1]), about[_CHANNELS:]
        passing[0] = _touch(ids[span], families, entry_offsets, entries)
        _add_up(ids[span], values[span], families, entry_offsets, entries, sums, sizes)
        mean, scale = _score_sites(sums, lineage, prior, site_log_prior, quick, scores)
        _choose_best(scores, chosen[:shortlist], passing, sums[_PER_LEVEL + 2])

        for at in range(width):
            left[at] = prior[np.uint32(chosen[at])]
        for at in range(shortlist):
            left[shortlist + areas[chosen[at]]] -= left[at]
        for at in range(width):
            candidate, total = np.uint32(chosen[at]), np.float32(0)
            left[at] = np.log(left[at]) if left[at] > 1e-5 * prior[candidate] else _IMPOSSIBLE
            nodes[LEVELS, at] = candidate
            for level in range(LEVELS):
                nodes[level, at] = lineage[level, candidate]
                total += quick[nodes[level, at]]
            inputs[row, QUICK_SCORE, at] = scale * (total - mean) / 2
            inputs[row, _PRIOR, at] = max(left[at], -14) / 2 + 3
        for trait in range(len(traits)):
            _look_up(traits[trait], nodes[LEVELS], width, inputs[row, _CHANNELS + trait])

        for level in range(LEVELS):
            own, first = slice(level_starts[level], level_starts[level + 1]), level * _PER_LEVEL
            # Below their own level, areas have nothing.
            present = width if level >= AREA_LEVEL else shortlist
            _look_up(background, nodes[level], present, usual[:width])
            for channel in range(_PER_LEVEL):
                column, of_nodes = inputs[row, first + channel], sums[channel][own]
                _look_up(sums[channel], nodes[level], present, column)
                if channel // FAMILIES == _PRODUCT:
                    about[first + channel] = _standardise(column, of_nodes, background[own])
                elif channel // FAMILIES == _MIXTURE:
                    about[first + channel] = _to_log_lift(column, of_nodes, usual)
                else:
                    about[first + channel] = _largest(column)


@subkernel
def _look_up(source: Floats, positions: Ints, count: int, values: Floats) -> None:
    """The first `count` values from `source`, and zeros after them."""
    for at in range(count):
        values[at] = source[positions[at]]
    for at in range(len(values) - count):
        values[np.uint64(count + at)] = 0


@subkernel
def _touch(features: Ints, families: Ints, entry_offsets: Ints, entries: Ints) -> int:
    """Read the start of every feature's entries, so that the waits for memory overlap.

    The result means nothing, but unless it is stored the compiler drops the reads.
    """
    touched = 0
    for at in range(len(features)):
        feature = np.uint32(features[at])
        first, last = entry_offsets[feature], entry_offsets[feature + 1]
        if last > first:
            for line in range(4):
                touched ^= entries[np.uint64(min(first + 16 * line, last - 1))] + families[feature]
    return touched


@subkernel
def _add_up(
    features: Ints,
    counts: Floats,
    families: Ints,
    entry_offsets: Ints,
    entries: Ints,
    sums: Floats,
    sizes: Floats,
) -> None:
    """Sum one text's entries by channel and node. A feature in n of its posts counts as √n."""
    for channel in range(_PER_LEVEL):
        for at in range(sums.shape[1]):
            sums[channel, at] = 0
    for at in range(len(features)):
        feature, weight = features[at], np.sqrt(counts[at])
        family, first, last = families[feature], entry_offsets[feature], entry_offsets[feature + 1]
        if feature == POST:
            sizes[FAMILIES] = np.log(counts[at])
        if last > first:
            sizes[family] += weight
        product = np.uint32(_PRODUCT * FAMILIES + family)
        mixture = np.uint32(_MIXTURE * FAMILIES + family)
        strongest = np.uint32(_STRONGEST * FAMILIES + family)
        for position in range(first, last):
            entry = entries[np.uint64(position)]
            node, ratio = np.uint32(entry >> 16), RATIOS[np.uint8(entry >> 8)]
            sums[product, node] += weight * ratio
            sums[mixture, node] += weight * SHARES[np.uint8(entry)]
            sums[strongest, node] = max(sums[strongest, node], ratio)
    for family in range(FAMILIES):
        sizes[family] = np.log1p(sizes[family])


@subkernel
def _score_sites(
    sums: Floats, lineage: Ints, prior: Floats, log_prior: Floats, quick: Floats, scores: Floats
) -> tuple[np.float32, np.float32]:
    """A tempered naive Bayes score for each site, shifted to be positive. Returns the tempering."""
    for node in range(len(quick)):
        total = np.float32(0)
        for family in range(FAMILIES):
            total += np.float32(_QUICK_WEIGHTS[family]) * sums[family, node]
        quick[node] = total
    for site in range(len(scores)):
        total = quick[site]
        for level in range(1, LEVELS):
            total += quick[np.uint32(lineage[level, site])]
        scores[site] = total
    mean = _weighted_sum(scores, prior)
    scale = np.float32(_QUICK_SPAN / max(float(_largest(scores) - mean), _QUICK_SPAN))
    for site in range(len(scores)):
        tempered = scale * (scores[site] - mean) + log_prior[site]
        scores[site] = max(tempered + np.float32(40), np.float32(0))
    return mean, scale


@subkernel
def _choose_best(scores: Floats, chosen: Ints, passing: Ints, spare: Floats) -> None:
    """The positions of the best scores. Those of some lanes give a bar that few scores pass."""
    lanes = spare[: min(_LANES, len(scores))]
    for lane in range(len(lanes)):
        lanes[lane] = scores[lane]
    for first in range(_LANES, len(scores), _LANES):
        for lane in range(min(_LANES, len(scores) - first)):
            lanes[lane] = max(lanes[lane], scores[np.uint64(first + lane)])
    bar, _ = _bracket(lanes, len(chosen))

    passed = taken = 0
    for site in range(len(scores)):
        if scores[site] > bar:
            passing[passed], spare[passed] = site, scores[site]
            passed += 1
    low, high = _bracket(spare[:passed], len(chosen))
    for is_sure in (True, False):
        for at in range(passed):
            if taken < len(chosen) and spare[at] > low and (spare[at] > high) == is_sure:
                chosen[taken] = passing[at]
                taken += 1


@subkernel
def _bracket(scores: Floats, count: int) -> tuple[np.float32, np.float32]:
    """Two close thresholds: `count` scores or more pass the lower, and fewer pass the higher."""
    low, high = np.float32(-1), _largest(scores)
    for _ in range(13):
        middle, above = np.float32(0.5) * (low + high), np.int32(0)
        for at in range(len(scores)):
            above = np.int32(above + np.int32(scores[at] > middle))
        low, high = (middle, high) if above >= count else (low, middle)
    return low, high


@subkernel
def _standardise(values: Floats, of_nodes: Floats, background: Floats) -> np.float32:
    """Centre log ratios and compress them, as long texts overstate. Returns the log variance."""
    one, mean = np.float32(1), _weighted_sum(of_nodes, background)
    variance = one
    for node in range(len(of_nodes)):
        variance += background[node] * (of_nodes[node] - mean) * (of_nodes[node] - mean)
    scale = one / np.sqrt(np.sqrt(variance))
    for at in range(len(values)):
        centred = (values[at] - mean) * scale
        values[at] = centred / np.sqrt(np.sqrt(one + centred * centred))
    return np.float32(np.log(variance))


@subkernel
def _to_log_lift(values: Floats, of_nodes: Floats, background: Floats) -> np.float32:
    """Turn a mixture into the log of its ratio to the background. Returns the log of its mass."""
    total = np.float32(0.02)
    for node in range(len(of_nodes)):
        total += of_nodes[node]
    for at in range(len(values)):
        lift = np.float32(0.05) + values[at] / (total * (background[at] + np.float32(1e-6)))
        # A float's bits are nearly its logarithm, and vectorise where `log` does not.
        values[at] = np.float32(np.float32(lift).view(np.int32) - 0x3E800000) * np.float32(5e-8)
    return np.float32(np.log(total))


@subkernel
def _weighted_sum(values: Floats, weights: Floats) -> np.float32:
    total = np.float32(0)
    for at in range(len(values)):
        total += values[at] * weights[at]
    return total


@subkernel
def _largest(values: Floats) -> np.float32:
    """The largest value, or 0. Positive floats are ordered like their bits, which is quicker."""
    largest = np.int32(0)
    for at in range(len(values)):
        largest = max(largest, np.float32(values[at]).view(np.int32))
    return np.int32(largest).view(np.float32)
