"""From a text's features to its scores for the shortlist, and its inputs for each candidate.

There is an input for each level, then each channel, then each family of features. The channels are
log ratios summed as naive Bayes does, densities mixed as LocKDE does, and the strongest log ratio
of any one feature. A feature in n of an author's posts counts as √n.

The work goes from coarse to fine. Areas and the level above them are few and all candidates, so
their channels are summed at once. Of the many finer nodes only the log ratios are, and the other
channels wait until the shortlist says which nodes matter.
"""

from typing import NamedTuple

import numpy as np

from geolect.methods.fusion.batch import POSTS_PER_BATCH, Evidence, Offsets, Steps
from geolect.methods.fusion.sites import AREA_LEVEL, LEVELS, SiteArrays
from geolect.methods.fusion.sources.text.features import FAMILIES, FAMILY_NAMES, POST
from geolect.methods.fusion.sources.text.lookup import Lookup
from geolect.methods.fusion.sources.text.tables import RATIOS, SHARES
from geolect.runtime.arrays import Floats, Ints
from geolect.runtime.kernels import subkernel
from geolect.runtime.prefetch import prefetch
from geolect.runtime.simd.lanes import LANES, Lanes, lanes, load, sqrt, store, total
from geolect.runtime.simd.rows import (
    copy,
    fill,
    largest_in,
    padded,
    straight_log2,
    sum_of,
    take,
    zeros,
)
from geolect.runtime.steps import step_kernel
from geolect.text.ragged import Rows, offsets_of

CHANNEL_NAMES = ("product", "mixture", "strongest")
INPUTS = [
    f"{channel} of {family} at level {level}"
    for level in range(LEVELS)
    for channel in CHANNEL_NAMES
    for family in FAMILY_NAMES
]
# How much each input says, the log of one more than each family's features, and the log of posts.
CONTEXT = [*INPUTS, *FAMILY_NAMES, "posts"]

_PRODUCT, _MIXTURE, _STRONGEST = (channel * FAMILIES for channel in range(3))
_PER_LEVEL = 3 * FAMILIES
_SIZES, _POSTS = len(INPUTS), len(CONTEXT) - 1
_MEAN, _VARIANCE, _MASS = range(3)
_AHEAD = 8  # features whose entries are on their way from memory while one is summed
_ENTRIES_PER_LINE = 16  # of the processor's cache


class _Sums(NamedTuple):
    """What scoring leaves for describing, for each post of a batch.

    coarse: (posts, channels × families, coarse nodes).
    totals: (posts, levels, families, 3): the log ratios' _MEAN and _VARIANCE, the mixture's _MASS.
    entries, offsets: each post's fine entries, with their feature's position in the upper half.
    """

    coarse: Floats
    totals: Floats
    entries: Ints
    offsets: Ints


class _Slots(NamedTuple):
    """Where one post's channels are summed for the nodes of its candidates.

    of_node: for a fine node, one more than the last column that has it, or 0.
    of_column: (levels, candidates), in `fine` or among the coarse nodes.
    fine: (fine levels, channels × families, slots). usual: the background of each slot.
    """

    of_node: Ints
    of_column: Ints
    fine: Floats
    usual: Floats


def steps(rows: Rows, lookup: Lookup, sites: SiteArrays, evidence: Evidence, at: Offsets) -> Steps:
    listed = evidence.nodes.shape[2]
    fine_nodes, slot_count = sites.level_starts[AREA_LEVEL], padded(listed + 1)
    sums = _Sums(
        zeros(POSTS_PER_BATCH, _PER_LEVEL, padded(sites.level_starts[-1] - fine_nodes)),
        zeros(POSTS_PER_BATCH, LEVELS, FAMILIES, 3),
        np.empty(_most_entries(rows, lookup), np.int64),
        np.zeros(POSTS_PER_BATCH + 1, np.int64),
    )
    of_column = np.zeros((LEVELS, evidence.candidates.shape[1]), np.int32)
    of_column[AREA_LEVEL:, listed:] = sites.ancestors[AREA_LEVEL:, len(sites.areas) :] - fine_nodes
    slots = _Slots(
        np.zeros(fine_nodes, np.uint16),
        of_column,
        zeros(AREA_LEVEL, _PER_LEVEL, slot_count),
        zeros(slot_count),
    )
    return Steps(
        _score(rows, lookup, sites, evidence, at, sums, zeros(FAMILIES, padded(fine_nodes))),
        _describe(rows, lookup, sites, evidence, at, sums, slots),
    )


def _most_entries(rows: Rows, lookup: Lookup) -> int:
    """How many fine entries the largest batch has."""
    before = offsets_of(lookup.fine_lengths.take(rows.ids))
    edges = before[np.append(rows.offsets[::POSTS_PER_BATCH], rows.offsets[-1])]
    return int(np.diff(edges).max())


@step_kernel
def _score(
    rows: Rows,
    lookup: Lookup,
    sites: SiteArrays,
    evidence: Evidence,
    at: Offsets,
    sums: _Sums,
    fine: Floats,
    first: int,
    last: int,
) -> None:
    starts, count = sites.level_starts, 0
    for row in range(first, last):
        context, scores = evidence.context[row, at.context :], evidence.scores[row - first]
        coarse, totals = sums.coarse[row - first], sums.totals[row - first]
        coarse[:] = totals[:] = 0
        for position in range(rows.offsets[row], rows.offsets[row + 1]):
            _fetch_ahead(lookup, rows.ids, position)
            feature, weight = np.uint32(rows.ids[position]), np.sqrt(rows.values[position])
            summary = lookup.summaries[feature]
            if feature == POST:
                context[_POSTS] = np.log(rows.values[position])
            if summary["length"]:
                evidence.informed[row, at.source], family = True, summary["family"]
                context[_SIZES + family] += weight
                totals[0, family, _MASS] += weight * summary["at_sites"]
                totals[1, family, _MASS] += weight * summary["above"]
                start, middle = summary["first"], summary["first"] + summary["coarse"]
                for entry in lookup.entries[start:middle]:
                    node = np.uint32((entry >> 16) - starts[AREA_LEVEL])
                    _add_entry(entry, weight, node, coarse[family:])
                for entry in lookup.entries[middle : start + summary["length"]]:
                    sums.entries[np.uint64(count)] = position << 32 | entry
                    count += 1
                    fine[family, np.uint32(entry >> 16)] += weight * RATIOS[np.uint8(entry >> 8)]
        sums.offsets[row - first + 1] = count
        if not evidence.informed[row, at.source]:
            context[_POSTS] = 0
            continue

        for level in range(LEVELS):
            own = slice(starts[level], starts[level + 1])
            ratios, skipped = (fine, 0) if level < AREA_LEVEL else (coarse, starts[AREA_LEVEL])
            _add_scores(
                ratios, own.start - skipped, lookup.background[own], scores[own], totals[level]
            )
        for family in range(FAMILIES):
            fill(0, fine[family])
            context[_SIZES + family] = np.log(np.float32(1) + context[_SIZES + family])


@subkernel
def _fetch_ahead(lookup: Lookup, ids: Ints, position: int) -> None:
    prefetch(lookup.summaries, ids[min(position + 3 * _AHEAD, len(ids) - 1)])
    summary = lookup.summaries[np.uint32(ids[min(position + _AHEAD, len(ids) - 1)])]
    for line in range(0, summary["length"] + _ENTRIES_PER_LINE - 1, _ENTRIES_PER_LINE):
        prefetch(lookup.entries, summary["first"] + line)


@subkernel
def _add_entry(entry: np.int32, weight: np.float32, column: np.uint32, sums: Floats) -> None:
    """`sums` begin at the row of the feature's family."""
    ratio = RATIOS[np.uint8(entry >> 8)]
    sums[_PRODUCT, column] += weight * ratio
    sums[_MIXTURE, column] += weight * SHARES[np.uint8(entry)]
    sums[_STRONGEST, column] = max(sums[_STRONGEST, column], ratio)


@subkernel
def _add_scores(ratios: Floats, first: int, usual: Floats, scores: Floats, totals: Floats) -> None:
    """For one level. Also write each family's mean and variance under the background."""
    own = slice(first, first + len(scores))
    words, phrases, ngrams = ratios[0, own], ratios[1, own], ratios[2, own]
    of_words = of_phrases = of_ngrams = (lanes(0.0), lanes(0.0))
    for at in range(0, len(scores), LANES):
        word, phrase, ngram = load(words, at), load(phrases, at), load(ngrams, at)
        # The families repeat each other, so their weights sum to 1.
        store(scores, at, load(scores, at) + 0.5 * word + 0.3 * phrase + 0.2 * ngram)
        of_words = _add_moments(of_words, word, load(usual, at))
        of_phrases = _add_moments(of_phrases, phrase, load(usual, at))
        of_ngrams = _add_moments(of_ngrams, ngram, load(usual, at))
    for family, (mean, square) in enumerate((of_words, of_phrases, of_ngrams)):
        totals[family, _MEAN] = total(mean)
        totals[family, _VARIANCE] = max(total(square) - total(mean) ** 2, 0)


@subkernel
def _add_moments(sums: tuple[Lanes, Lanes], values: Lanes, weights: Lanes) -> tuple[Lanes, Lanes]:
    return sums[0] + weights * values, sums[1] + weights * values * values


@step_kernel
def _describe(
    rows: Rows,
    lookup: Lookup,
    sites: SiteArrays,
    evidence: Evidence,
    at: Offsets,
    sums: _Sums,
    slots: _Slots,
    first: int,
    last: int,
) -> None:
    listed, starts = evidence.nodes.shape[2], sites.level_starts
    for row in range(first, last):
        if not evidence.informed[row, at.source]:
            continue
        nodes = evidence.nodes[row]
        entries = sums.entries[sums.offsets[row - first] : sums.offsets[row - first + 1]]
        _sum_listed(rows, entries, lookup, nodes, starts, slots)
        for level in range(LEVELS):
            context = evidence.context[row, at.context + level * _PER_LEVEL :]
            inputs = evidence.inputs[row % len(evidence.inputs), at.input + level * _PER_LEVEL :]
            totals, columns = sums.totals[row - first, level], slots.of_column[level]
            if level < AREA_LEVEL:
                channels, start, usual = slots.fine[level], 0, slots.usual
                take(lookup.background, nodes[level], usual[1 : listed + 1])
            else:
                channels, start = sums.coarse[row - first], starts[level] - starts[AREA_LEVEL]
                usual = lookup.background[starts[level] : starts[level + 1]]
                for family in range(FAMILIES):
                    mixture = channels[_MIXTURE + family, start : start + len(usual)]
                    totals[family, _MASS] = sum_of(mixture)
            _scale(channels, start, usual, totals, context)

            for channel in range(_PER_LEVEL):
                values, written = channels[channel], inputs[channel]
                take(values, columns, written if level > AREA_LEVEL else written[:listed])
                if level < AREA_LEVEL:  # where areas have nothing, as slot 0 has
                    fill(values[0], written[listed:])
                elif level == AREA_LEVEL:  # the areas are the first coarse nodes
                    copy(values, written[listed:])
            for channel in range(_STRONGEST, _PER_LEVEL):
                context[channel] = largest_in(inputs[channel])


@subkernel
def _sum_listed(
    rows: Rows, entries: Ints, lookup: Lookup, nodes: Ints, starts: Ints, slots: _Slots
) -> None:
    """Give the listed candidates' nodes their slots, and sum the fine ones' channels there. The
    two fine levels are the sites and the one above. `entries` are overwritten."""
    for level in range(AREA_LEVEL):
        for column, node in enumerate(nodes[level]):
            slots.of_node[np.uint32(node)] = column + 1
    slots.fine[:] = 0

    # The wanted entries are picked out first, since a branch on each is too often mispredicted.
    count = 0
    for found in entries:
        entries[np.uint64(count)] = found
        count += slots.of_node[np.uint16(found >> 16)] > 0
    for found in entries[:count]:
        own, node = np.uint32(found >> 32), np.uint16(found >> 16)
        family = lookup.summaries[np.uint32(rows.ids[own])]["family"]
        channels = slots.fine[np.uint8(node >= starts[1]), family:]
        _add_entry(np.int32(found), np.sqrt(rows.values[own]), slots.of_node[node], channels)

    for level in range(LEVELS):
        for column, node in enumerate(nodes[level]):
            is_fine = level < AREA_LEVEL
            slot = slots.of_node[np.uint32(node)] if is_fine else node - starts[AREA_LEVEL]
            slots.of_column[level, column] = slot
    for level in range(AREA_LEVEL):
        for node in nodes[level]:
            slots.of_node[np.uint32(node)] = 0


@subkernel
def _scale(channels: Floats, first: int, usual: Floats, totals: Floats, context: Floats) -> None:
    """For one level: centre the log ratios and compress them, as long texts overstate, and turn
    the mixtures into logs of their ratio to the background."""
    own = slice(first, first + len(usual))
    for family in range(FAMILIES):
        ratios, mixture = channels[_PRODUCT + family, own], channels[_MIXTURE + family, own]
        variance = np.float32(1) + totals[family, _VARIANCE]
        mass = np.float32(0.02) + totals[family, _MASS]
        context[_PRODUCT + family], context[_MIXTURE + family] = np.log(variance), np.log(mass)
        mean, scale = totals[family, _MEAN], np.float32(1) / np.sqrt(np.sqrt(variance))
        for at in range(0, len(usual), LANES):
            centred = (load(ratios, at) - mean) * scale
            store(ratios, at, centred / sqrt(sqrt(1 + centred * centred)))
            lift = 0.05 + load(mixture, at) / (mass * (load(usual, at) + 1e-6))
            store(mixture, at, (straight_log2(lift) + 2) * 0.4194304)
