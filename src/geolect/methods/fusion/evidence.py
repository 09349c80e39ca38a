"""From a text's features to a shortlist of sites, and the evidence for each candidate."""

from dataclasses import dataclass

import numpy as np

from geolect.methods.distribution import with_areas
from geolect.methods.fusion.atlas import Atlas
from geolect.methods.fusion.features import POST, family_of
from geolect.methods.fusion.tables import RATIOS, SHARES, Tables
from geolect.runtime.arrays import Floats, Ints
from geolect.runtime.kernels import kernel, subkernel
from geolect.text.ragged import Counts

SHORTLIST = 48
#             maxscale top  countpow varpow soft  quick weights by channel
E = np.array([0.5, 12.0, 0.5, 0.25, 0, 1.0, 0.7, 0.3, 1.0, 0.7, 0.3], np.float32)
KINDS = 3
BIAS, QUICK_SCORE = -3, -2


@dataclass(frozen=True, eq=False)
class Evidence:
    """inputs: (texts, inputs, candidates). context: (texts, inputs). log_prior: (texts, candidates)."""

    candidates: Ints
    inputs: Floats
    context: Floats
    log_prior: Floats

    @property
    def is_informed(self):
        return self.context[:, -1 - KINDS : -1].any(axis=1)

    def where(self, rows):
        if rows.all():
            return self
        return Evidence(self.candidates[rows], self.inputs[rows], self.context[rows], self.log_prior[rows])


class Witness:
    def __init__(self, atlas: Atlas, tables: Tables, lexicon: Ints) -> None:
        self.atlas, self.tables, self.families = atlas, tables, family_of(lexicon)
        places = atlas.places
        self.mass = np.concatenate([tables.prior, np.bincount(places.areas, tables.prior)]).astype(np.float32)
        self.log_prior = np.log(tables.prior + np.float32(1e-30))
        spread = np.log(places.geometry[:, 3] / (places.scale_km / 6371) ** 2 + 1e-5)
        is_area = np.arange(len(self.mass)) >= len(places)
        density = np.log(tables.background[atlas.lineage] * np.diff(atlas.level_starts)[:, None] + 1e-2)
        density[atlas.lineage == atlas.node_count] = 0
        self.fixed = np.vstack([density, spread / 3 + 2, is_area, np.ones(len(is_area))]).astype(np.float32)

    def gather(self, counts: Counts) -> Evidence:
        atlas, tables = self.atlas, self.tables
        levels = len(atlas.lineage)
        shortlists = np.empty((len(counts), min(SHORTLIST, len(atlas.places))), np.int32)
        candidates = with_areas(atlas.places, shortlists)
        inputs = np.empty((len(counts), levels * KINDS * 3 + len(self.fixed) + 2, candidates.shape[1]), np.float32)
        context = np.zeros((len(counts), levels * KINDS * 3 + KINDS + 1), np.float32)
        log_prior = np.empty(candidates.shape, np.float32)
        _gather(
            counts.offsets, counts.ids, counts.values, self.families, KINDS, tables.entries.offsets, tables.entries.ids,
            RATIOS, SHARES, atlas.level_starts, atlas.lineage, atlas.taps, atlas.tap_weights, atlas.places.areas, tables.background, self.mass, self.log_prior, self.fixed, E,
            candidates, inputs, context, log_prior,
        )  # fmt: skip
        return Evidence(candidates, inputs, context, log_prior)


@kernel
def _gather(offsets, ids, values, families, FAMILIES, entry_offsets, entries, ratios, shares, level_starts, lineage, taps, tap_weights, areas, background, mass, site_log_prior, fixed, e, candidates, inputs, context, log_prior):
    CHANNELS = 3 * FAMILIES
    levels, site_count = len(lineage), len(areas)
    width = candidates.shape[1]
    shortlist = width - (len(mass) - site_count)
    sums = np.empty((CHANNELS, len(background)), np.float32)
    quick = np.empty(len(background), np.float32)
    scores = np.empty(site_count, np.float32)
    nodes = np.empty(width, np.uint32)
    inverse = np.empty(width, np.float32)
    one = np.float32(1)
    for row in range(len(candidates)):
        sums[:] = 0
        about, chosen, x = context[row], candidates[row], inputs[row]
        for at in range(offsets[row], offsets[row + 1]):
            feature = ids[at]
            if feature == POST:
                about[-1] = np.log(values[at])
            if entry_offsets[feature] == entry_offsets[feature + 1]:
                continue
            weight = one if values[at] == 1 else values[at] ** e[2]
            family = families[feature]
            ratio_sums, share_sums, strongest = sums[family], sums[FAMILIES + family], sums[2 * FAMILIES + family]
            about[levels * CHANNELS + family] += weight
            for entry in entries[entry_offsets[feature] : entry_offsets[feature + 1]]:
                node = np.uint32(entry) >> np.uint32(16)
                ratio = ratios[np.uint8(entry >> 8)]
                ratio_sums[node] += weight * ratio
                share_sums[node] += weight * shares[np.uint8(entry)]
                strongest[node] = max(strongest[node], ratio)
        quick[:] = 0
        for family in range(FAMILIES):
            about[levels * CHANNELS + family] = np.log(one + about[levels * CHANNELS + family])
            part, weight = sums[family], e[5 + family]
            for node in range(len(quick)):
                quick[node] += weight * part[node]

        for site in range(site_count):
            scores[site] = quick[site]
        for level in range(1, levels):
            parents = lineage[level]
            for site in range(site_count):
                scores[site] += quick[np.uint32(parents[site])]
        mean = _dot(scores, mass[:site_count])
        scale = min(e[0], e[1] / (_largest(scores) - mean + np.float32(1e-6)))
        for site in range(site_count):
            scores[site] = max(scale * (scores[site] - mean) + site_log_prior[site] + np.float32(40), np.float32(0))
        _top(scores, chosen[:shortlist])

        left = log_prior[row]
        for at in range(width):
            left[at] = mass[chosen[at]]
        for at in range(shortlist):
            left[shortlist + areas[chosen[at]]] -= left[at]
        for at in range(width):
            left[at] = np.log(left[at]) if left[at] > 1e-5 * mass[chosen[at]] else -60
            x[-1, at] = max(left[at], -14) / 2 + 3
            total = np.float32(0)
            for level in range(levels):
                total += quick[lineage[level, chosen[at]]]
            x[-2, at] = scale * (total - mean) * 0.5
        for kind in range(len(fixed)):
            for at in range(width):
                x[levels * CHANNELS + kind, at] = fixed[kind, np.uint32(chosen[at])]

        for level in range(levels):
            first, last = level_starts[level], level_starts[level + 1]
            expected = background[first:last]
            for at in range(width):
                nodes[at] = lineage[level, chosen[at]]
                inverse[at] = one / (background[nodes[at]] + np.float32(1e-6))
            soft = shortlist if e[4] and level else 0
            for at in range(soft):
                total = np.float32(1e-6)
                for tap in range(taps.shape[2]):
                    total += background[taps[chosen[at], level - 1, tap]] * tap_weights[chosen[at], level - 1, tap]
                inverse[at] = one / total
            for channel in range(CHANNELS):
                column = level * CHANNELS + channel
                out, source = x[column], sums[channel]
                part = source[first:last]
                for at in range(width):
                    out[at] = source[nodes[at]]
                for at in range(soft):
                    total = np.float32(0)
                    for tap in range(taps.shape[2]):
                        total += source[taps[chosen[at], level - 1, tap]] * tap_weights[chosen[at], level - 1, tap]
                    out[at] = total
                if channel < FAMILIES:
                    mean = _dot(part, expected)
                    variance = np.float32(0)
                    for node in range(last - first):
                        variance += expected[node] * (part[node] - mean) * (part[node] - mean)
                    scale = (one + variance) ** -e[3]
                    about[column] = np.log(one + variance)
                    for at in range(width):
                        z = (out[at] - mean) * scale
                        out[at] = z / np.sqrt(np.sqrt(one + z * z))
                elif channel < 2 * FAMILIES:
                    total = np.float32(0.02)
                    for node in range(last - first):
                        total += part[node]
                    about[column] = np.log(total)
                    for at in range(width):
                        out[at] = np.float32(0.05) + out[at] / total * inverse[at]
                    bits = out.view(np.int32)
                    for at in range(width):
                        out[at] = np.float32(bits[at] - 0x3E800000) * np.float32(0.4 * 2.0**-23)
                else:
                    about[column] = _largest(out)


@subkernel
def _dot(a, b):
    total = np.float32(0)
    for at in range(len(a)):
        total += a[at] * b[at]
    return total


@subkernel
def _largest(values):
    bits = values.view(np.int32)
    largest = np.int32(0)
    for at in range(len(bits)):
        largest = max(largest, bits[at])
    return np.int32(largest).view(np.float32)


@subkernel
def _top(scores, chosen):
    low, high = np.float32(-1), _largest(scores)
    for _ in range(14):
        middle = np.float32(0.5) * (low + high)
        above = np.int32(0)
        for at in range(len(scores)):
            above = np.int32(above + np.int32(scores[at] > middle))
        low, high = (middle, high) if above > len(chosen) else (low, middle)
        if above == len(chosen):
            break
    taken = 0
    for at in range(len(scores)):
        if scores[at] > high:
            chosen[taken] = at
            taken += 1
    for at in range(len(scores)):
        if taken == len(chosen):
            break
        if low < scores[at] <= high:
            chosen[taken] = at
            taken += 1
