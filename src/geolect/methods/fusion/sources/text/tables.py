"""What each feature says about each node, and how far to believe it.

A feature's distribution is built from the coarsest level down. At each level it is a mixture: with
weight `trust` of where the feature was seen, and otherwise of what the coarser levels expect. The
trust is the one that best predicts each author's use from the other authors'. So a word of one
language says "Brazil" at the top and nothing further down, while a venue's name speaks at all.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from geolect.methods.fusion.sites import AREA_LEVEL, Sites
from geolect.methods.fusion.sources.text.features import POST, family_of
from geolect.runtime.arrays import Bools, Floats, Ints
from geolect.runtime.kernels import kernel, subkernel
from geolect.runtime.records import check_array, require, stored
from geolect.runtime.threads import parallel_map
from geolect.text.ragged import Counts, Ragged, Rows, offsets_of

# What the one-byte codes of an entry stand for. They are part of the file format.
_LARGEST_RATIO = 12.0
RATIOS = (_LARGEST_RATIO * (np.arange(256) / 255) ** 2).astype(np.float32)
SHARES = ((np.arange(256) / 255) ** 3).astype(np.float32)

_TRUSTING, _DOUBTING = 0.3, 1.0  # the prior on trust, in authors
# Weaker entries cost time and space, and add nothing. An entry's worth is the share of the
# feature's uses that lie at its node, times its squared log ratio.
_SMALLEST_RATIO, _LEAST_WORTH = 0.15, 0.0025
_MOST_ENTRIES = np.array([128, 128, 28])  # at one level, by family. N-grams are many and vague
_USES_PER_TASK = 200_000

# Rows of the scratch array, whose columns are the nodes that a feature touches at one level:
_SEEN = 0  # its uses there
_OWN = 1  # how much of that one author brings
_EXPECTED = 2  # the share of its uses that the coarser levels expect there
_EXPECTED_BY_OTHERS = 3  # the same with that author left out
_SURPRISE = 4  # how much likelier the other authors make a use than expected, less one
_PROMINENCE = 5


@stored("fusion.tables")
@dataclass(frozen=True, eq=False)
class Tables:
    """entries: for each feature, from the top level down, int32s of a node (16 bits), a RATIOS
        code and a SHARES code.
    background: each node's share of all uses at its level, then 0 for the spare node.
    level_starts: those of the sites.
    """

    entries: Ragged
    background: Floats
    level_starts: Ints

    def check_nodes(self, sites: Sites) -> None:
        check_array("the tables' levels", self.level_starts, np.int64, sites.level_starts.shape)
        require((self.level_starts == sites.level_starts).all(), "the tables are of other sites")
        sites.check_shares("the background", self.background)
        offsets, entries = self.entries.offsets, self.entries.ids
        require(entries.dtype == np.int32, "the tables' entries are not int32")
        is_sound = _is_sound(offsets, entries, sites.level_starts[AREA_LEVEL], sites.node_count)
        require(is_sound, "a feature's entries are out of range or out of order")

    def without_silent_features(self) -> tuple["Tables", Ints]:
        """The tables of POST and the features that have entries, and which features those are."""
        is_kept = self.entries.lengths > 0
        is_kept[POST] = True
        offsets = offsets_of(self.entries.lengths[is_kept])
        return replace(self, entries=Ragged(offsets, self.entries.ids)), np.flatnonzero(is_kept)


class _Levels(NamedTuple):
    shared_with: Ints
    shares: Floats
    background: Floats


class _Scratch(NamedTuple):
    work: Floats
    indices: Ints
    by_site: Floats


class _Results(NamedTuple):
    entries: Ints
    lengths: Ints
    locality: Floats


def build_tables(
    sites: Sites, uses: Counts, less: Counts, keys: Ints, wanted: Bools, background: Floats
) -> tuple[Tables, Floats]:
    """Tables of the `wanted` features from `uses` minus `less`, which are both features × sites.

    Also each feature's locality: what it adds to the log likelihood of a left-out author's place.
    """
    features, site_counts = np.flatnonzero(wanted), uses.pattern.lengths
    cuts = np.flatnonzero(np.diff(np.cumsum(site_counts[features]) // _USES_PER_TASK)) + 1
    lengths, locality = np.zeros(len(uses), np.int64), np.zeros(len(uses), np.float32)
    levels = _Levels(sites.shared_with, sites.shares, background)

    def build(task: Ints) -> Ints:
        entries = np.empty(site_counts[task].sum() * sites.shares[0].size, np.int32)
        scratch = _Scratch(
            np.zeros((_PROMINENCE + 1, sites.node_count), np.float32),
            np.zeros((3, sites.node_count), np.int32),
            np.empty((3, len(sites.places)), np.float32),
        )
        most, results = _MOST_ENTRIES[family_of(keys[task])], _Results(entries, lengths, locality)
        written = _build(task, most, uses.arrays, less.arrays, levels, scratch, results)
        return entries[:written].copy()

    entries = np.concatenate(list(parallel_map(build, np.split(features, cuts))))
    return Tables(Ragged(offsets_of(lengths), entries), background, sites.level_starts), locality


@kernel
def _is_sound(offsets: Ints, entries: Ints, fine_nodes: int, nodes: int) -> bool:
    """Whether every node exists, and each feature's fine nodes come last and could be distinct."""
    for feature in range(len(offsets) - 1):
        own, faults = entries[offsets[feature] : offsets[feature + 1]], 0
        for at in range(len(own)):
            faults += (own[at] < 0) | (own[at] >> 16 >= nodes)
        for at in range(len(own) - 1):
            faults += (own[at] >> 16 < fine_nodes) & (own[at + 1] >> 16 >= fine_nodes)
        if faults or len(own) > nodes:
            return False
    return True


@kernel
def _build(
    features: Ints,
    most_entries: Ints,
    all_uses: Rows,
    less_uses: Rows,
    levels: _Levels,
    scratch: _Scratch,
    results: _Results,
) -> int:
    (offsets, sites, uses), (less_offsets, less_sites, less) = all_uses, less_uses
    (shared_with, shares, background), (work, indices, by_site) = levels, scratch
    entries, lengths, locality = results
    used_sites, nodes, columns = indices[0], indices[1], indices[2]  # columns count from 1
    used, lift, lift_by_others = by_site[0], by_site[1], by_site[2]
    written = 0
    for position in range(len(features)):
        feature, most = features[position], most_entries[position]
        first, site_count, total = written, 0, np.float32(0)
        subtracted = less_offsets[feature]
        for at in range(offsets[feature], offsets[feature + 1]):
            left = uses[at]
            if subtracted < less_offsets[feature + 1] and less_sites[subtracted] == sites[at]:
                left -= less[subtracted]
                subtracted += 1
            if left > 1e-4 * uses[at] and background[sites[at]] > 0:
                used_sites[site_count], used[site_count] = sites[at], left
                lift[site_count] = lift_by_others[site_count] = 1
                site_count += 1
                total += left
        if total < 1.5:  # fewer than two authors
            continue

        for level in range(shared_with.shape[1] - 1, -1, -1):
            count = 0
            for at in range(site_count):
                for near in range(shared_with.shape[2]):
                    node = shared_with[used_sites[at], level, near]
                    weight = shares[used_sites[at], level, near]
                    if weight > 0:
                        if not columns[node]:
                            nodes[count], columns[node] = node, count + 1
                            for row in range(_SURPRISE):
                                work[row, count] = 0
                            count += 1
                        share, column = used[at] * weight, columns[node] - 1
                        work[_SEEN, column] += share
                        work[_OWN, column] += share * weight
                        work[_EXPECTED, column] += share * lift[at]
                        work[_EXPECTED_BY_OTHERS, column] += share * lift_by_others[at]
            for column in range(count):
                seen, usual = work[_SEEN, column], background[nodes[column]]
                work[_EXPECTED, column] *= usual / seen
                by_others = max(seen - work[_OWN, column] / seen, 0) / (total - 1)
                expected = work[_EXPECTED_BY_OTHERS, column] * usual / seen
                work[_SURPRISE, column] = by_others / expected - 1

            trust, gain = _trust(work, count)
            locality[feature] += gain / (total + 1)
            written = _write_entries(work, nodes, count, total, trust, most, entries, written)

            for at in range(site_count if level else 0):
                by_all = by_the_others = np.float32(1) - trust
                for near in range(shared_with.shape[2]):
                    weight = trust * shares[used_sites[at], level, near]
                    if weight > 0:
                        column = columns[shared_with[used_sites[at], level, near]] - 1
                        by_all += weight * work[_SEEN, column] / (total * work[_EXPECTED, column])
                        by_the_others += weight * (1 + work[_SURPRISE, column])
                lift[at] *= by_all
                lift_by_others[at] *= by_the_others
            for column in range(count):
                columns[nodes[column]] = 0
        lengths[feature] = written - first
    return written


@subkernel
def _trust(work: Floats, count: int) -> tuple[np.float32, np.float32]:
    """The likeliest trust, by bisecting its square root, and the log likelihood that it gains."""
    one, half = np.float32(1), np.float32(0.5)
    low, high, trust = np.float32(0), one, half * half
    for _ in range(7):
        slope = np.float32(_TRUSTING) / trust - np.float32(_DOUBTING) / (one - trust)
        for at in range(count):
            slope += work[_SEEN, at] * work[_SURPRISE, at] / (one + trust * work[_SURPRISE, at])
        low, high = (half * (low + high), high) if slope > 0 else (low, half * (low + high))
        trust = half * (low + high) * half * (low + high)
    gain = np.float32(0)
    for at in range(count):
        gain += work[_SEEN, at] * np.log(one + trust * work[_SURPRISE, at])
    return trust, max(gain, np.float32(0))


@subkernel
def _write_entries(
    work: Floats,
    nodes: Ints,
    count: int,
    total: np.float32,
    trust: np.float32,
    most: int,
    entries: Ints,
    written: int,
) -> int:
    """Write the log ratios of the `most` prominent nodes, above that of all the others."""
    one = np.float32(1)
    odds = trust / ((one - trust) * total)
    threshold, others = np.float32(-np.inf), one
    if count > most:
        for at in range(count):
            seen, due = work[_SEEN, at], total * work[_EXPECTED, at]
            work[_PROMINENCE, at] = (seen - due) / np.sqrt(seen + due)
        low, threshold = np.float32(0), np.sqrt(total)
        for _ in range(12):
            middle, above = np.float32(0.5) * (low + threshold), 0
            for at in range(count):
                above += work[_PROMINENCE, at] > middle
            low, threshold = (middle, threshold) if above > most else (low, middle)
        seen, expected = total, one
        for at in range(count):
            if work[_PROMINENCE, at] > threshold:
                seen -= work[_SEEN, at]
                expected -= work[_EXPECTED, at]
        others += odds * max(seen, np.float32(0)) / max(expected, np.float32(1e-6))

    for at in range(count):
        ratio = (one + odds * work[_SEEN, at] / work[_EXPECTED, at]) / others
        if ratio <= np.exp(_SMALLEST_RATIO) or work[_PROMINENCE, at] <= threshold:
            continue
        log_ratio, share = np.log(ratio), work[_SEEN, at] / total
        if share * log_ratio * log_ratio >= _LEAST_WORTH:
            ratio_code = min(int(255 * np.sqrt(log_ratio / _LARGEST_RATIO) + 0.5), 255)
            share_code = int(255 * (trust * share) ** np.float32(1 / 3) + 0.5)
            entries[written] = nodes[at] << 16 | ratio_code << 8 | share_code
            written += 1
    return written
