"""What each feature says about each node: counts, smoothed, shrunk, weighted and pruned."""

import math
from dataclasses import dataclass, replace

import numpy as np

from geolect.methods.fusion.atlas import Atlas
from geolect.methods.fusion.features import POST
from geolect.runtime.arrays import Bools, Floats, Ints
from geolect.runtime.kernels import kernel, subkernel
from geolect.runtime.threads import parallel_map
from geolect.store import stored
from geolect.text.ragged import Counts, Ragged, offsets_of

LARGEST_RATIO = 12.0
RATIOS = (LARGEST_RATIO * (np.arange(256) / 255) ** 2).astype(np.float32)
SHARES = ((np.arange(256) / 255) ** 3).astype(np.float32)
#            a    b    cap  wpow wfloor gainpow minw  dense  n0
K = np.array([0.6, 0.8, 48, 0.0, 0.0, 0.0, 0.02, 128, 0.0, 1.0, 0.005, 0.0])
_ENTRIES_PER_TASK = 500_000


@stored
@dataclass(frozen=True, eq=False)
class Tables:
    """entries: for each feature, int32s that pack a node, a code into RATIOS and one into SHARES.
    background: each node's share of all uses at its level.
    prior: each site's share of the posts.
    """

    entries: Ragged
    background: Floats
    prior: Floats

    def without_silent_features(self) -> tuple["Tables", Ints]:
        """The tables of POST and the features that have entries, and which features those are."""
        is_kept = self.entries.lengths > 0
        is_kept[POST] = True
        offsets = offsets_of(self.entries.lengths[is_kept])
        return replace(self, entries=Ragged(offsets, self.entries.ids)), np.flatnonzero(is_kept)


def build_tables(
    atlas: Atlas, uses: Counts, less: Counts, wanted: Bools, site_uses: Floats, site_posts: Floats
) -> tuple[Tables, Floats]:
    """Tables of the `wanted` features from `uses` minus `less`, both features × sites."""
    background = atlas.node_shares(site_uses)
    prior = (site_posts / site_posts.sum()).astype(np.float32)
    features = np.flatnonzero(wanted)
    sizes = uses.pattern.lengths[features]
    cuts = np.flatnonzero(np.diff(np.cumsum(sizes + 4) // _ENTRIES_PER_TASK)) + 1
    levels = len(atlas.level_starts) - 1

    def build(task: Ints) -> tuple[Ints, Ints, Floats]:
        room = np.minimum(uses.pattern.lengths[task] * atlas.taps[0].size + uses.pattern.lengths[task], 256 * levels).sum()
        entries, lengths = np.empty(room, np.int32), np.zeros(len(task), np.int64)
        gains = np.zeros(len(task), np.float32)
        written = _build(
            task, uses.offsets, uses.ids, uses.values, less.offsets, less.ids, less.values,
            atlas.level_starts, atlas.taps, atlas.tap_weights, background, K, entries, lengths, gains,
        )  # fmt: skip
        return entries[:written].copy(), lengths, gains

    parts = list(parallel_map(build, np.split(features, cuts)))
    lengths, locality = np.zeros(len(uses), np.int64), np.zeros(len(uses), np.float32)
    lengths[features] = np.concatenate([part[1] for part in parts])
    locality[features] = np.concatenate([part[2] for part in parts])
    entries = Ragged(offsets_of(lengths), np.concatenate([part[0] for part in parts]))
    return Tables(entries, background, prior), locality


@kernel
def _build(features, offsets, sites, uses, less_offsets, less_sites, less, level_starts, taps, tap_weights, background, k, entries, lengths, gains):
    node_count = level_starts[-1]
    mass = np.zeros(node_count, np.float32)
    slot = np.full(node_count, -1, np.int32)
    used_sites = np.empty(level_starts[1], np.int32)
    used = np.empty(level_starts[1], np.float32)
    lift = np.empty((2, level_starts[1]), np.float32)
    nodes = np.empty(node_count + 1, np.int32)
    work = np.empty((6, node_count), np.float32)
    written = 0
    for task in range(len(features)):
        feature, start = features[task], written
        for entry in range(less_offsets[feature], less_offsets[feature + 1]):
            mass[less_sites[entry]] = less[entry]
        site_count, total = 0, np.float32(0)
        for entry in range(offsets[feature], offsets[feature + 1]):
            site = sites[entry]
            left = uses[entry] - mass[site]
            mass[site] = 0
            if left > 1e-4 * uses[entry] and background[site] > 0:
                used_sites[site_count], used[site_count] = site, left
                lift[0, site_count] = lift[1, site_count] = 1
                site_count += 1
                total += left
        if total < 1.5:
            continue
        for level in range(len(level_starts) - 2, -1, -1):
            count = 0
            for at in range(site_count):
                for tap in range(taps.shape[2] if level else 1):
                    node = taps[used_sites[at], level - 1, tap] if level else used_sites[at]
                    weight = tap_weights[used_sites[at], level - 1, tap] if level else np.float32(1)
                    share = used[at] * weight
                    if share > 0:
                        if slot[node] < 0:
                            slot[node], nodes[count] = count, node
                            work[0, count] = work[1, count] = work[2, count] = work[3, count] = 0
                            count += 1
                        to = slot[node]
                        work[0, to] += share
                        work[1, to] += share * weight
                        work[2, to] += share * lift[0, at]
                        work[3, to] += share * lift[1, at]
            for at in range(count):
                scale = background[nodes[at]] / work[0, at]
                work[1, at] /= work[0, at]
                work[2, at] *= scale
                work[3, at] *= scale
            cap = k[2] if level_starts[level + 1] - level_starts[level] > k[7] else k[7]
            written, gain, trust = _write_level(nodes, work, count, total, int(cap), k, entries, written)
            gains[task] += gain
            trust *= k[9]
            for at in range(site_count if level else 0):
                full = held_out = np.float32(1 - trust)
                for tap in range(taps.shape[2]):
                    to = slot[taps[used_sites[at], level - 1, tap]]
                    weight = trust * tap_weights[used_sites[at], level - 1, tap]
                    if weight > 0:
                        full += weight * work[0, to] / (total * work[2, to])
                        held_out += weight * (1 + work[5, to])
                lift[0, at] *= full
                lift[1, at] *= held_out
            for at in range(count):
                slot[nodes[at]] = -1
        lengths[task] = written - start
    return written


@subkernel
def _write_level(nodes, work, count, total, cap, k, entries, written):
    mass, own, expected, expected_without, scratch, excess = work[0], work[1], work[2], work[3], work[4], work[5]
    one = np.float32(1)
    # How much likelier than the background the other authors make each use, less one.
    for at in range(count):
        excess[at] = max(mass[at] - own[at], np.float32(0)) / ((total - one) * expected_without[at]) - one
    low, high = np.float32(0), one
    for _ in range(7):
        middle = np.float32(0.5) * (low + high)
        trust = middle * middle
        slope = np.float32(k[0] / trust - k[1] / (one - trust))
        for at in range(count):
            slope += mass[at] * excess[at] / (one + trust * excess[at])
        low, high = (middle, high) if slope > 0 else (low, middle)
    trust = (np.float32(0.5) * (low + high)) ** 2
    gain = np.float32(0)
    for at in range(count):
        gain += mass[at] * np.log(one + trust * excess[at])
    gain = max(gain, 0.0) / (total + 1.0)
    weight = (trust ** k[3]) * (gain + k[4]) ** k[5] * total / (total + k[8])
    if weight < k[6]:
        return written, gain, trust

    threshold = np.float32(-np.inf)
    floor = 0.0
    for at in range(count):
        scratch[at] = (mass[at] - total * expected[at]) / np.sqrt(mass[at] + total * expected[at])
    if count > cap:
        low, high = np.float32(0), np.float32(np.sqrt(total))
        for _ in range(12):
            middle = np.float32(0.5) * (low + high)
            above = np.int32(0)
            for at in range(count):
                above += np.int32(scratch[at] > middle)
            low, high = (middle, high) if above > cap else (low, middle)
        threshold = high
        rest_mass, rest_expected = total, one
        for at in range(count):
            if scratch[at] > threshold:
                rest_mass -= mass[at]
                rest_expected -= expected[at]
        floor = math.log1p(trust / (1 - trust) * max(rest_mass, 0) / (total * max(rest_expected, 1e-6)))
    for at in range(count):
        if scratch[at] > threshold:
            share = mass[at] / total
            ratio = weight * (np.log(one + trust / (one - trust) * share / expected[at]) - floor)
            ratio_code = min(int(255 * math.sqrt(max(ratio, 0) / LARGEST_RATIO) + 0.5), 255)
            share_code = min(int(255 * (weight * trust * share) ** (1 / 3) + 0.5), 255)
            if ratio > k[10] and mass[at] > k[11]:
                entries[written] = nodes[at] << 16 | ratio_code << 8 | share_code
                written += 1
    return written, gain, trust
