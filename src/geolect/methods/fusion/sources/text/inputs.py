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
from numba.cpython.unsafe.numbers import trailing_zeros

from geolect.methods.fusion.batch import Evidence, Offsets
from geolect.methods.fusion.sites import AREA_LEVEL, LEVELS, SiteArrays
from geolect.methods.fusion.sources.text.features import FAMILIES, FAMILY_NAMES, POST, family_of
from geolect.methods.fusion.sources.text.tables import RATIOS, SHARES, Tables
from geolect.runtime.arrays import Floats, Ints
from geolect.runtime.float_bits import largest, straight_log2
from geolect.runtime.kernels import lean_kernel, subkernel
from geolect.runtime.prefetch import prefetch
from geolect.text.ragged import Rows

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
_SIZES = len(INPUTS)
_QUICK_WEIGHTS = (0.5, 0.3, 0.2)  # of words, phrases and n-grams, which repeat each other
_ONE = np.float32(1)


# Where a feature's entries begin, turn to the fine nodes and end, with its mixture's mass at the
# sites and at the level above. It is all in one record, since each look-up waits for memory.
_SUMMARY = np.dtype(
    [
        ("first", np.int64),
        ("coarse", np.uint16),
        ("length", np.uint16),
        ("family", np.uint32),
        ("at_sites", np.float32),
        ("above", np.float32),
    ]
)
_ENTRIES_PER_LINE = 16  # of the processor's cache
_AHEAD = 8  # features whose entries are on their way while one is summed


class Lexicon(NamedTuple):
    """`Tables` as kernels take them."""

    summaries: np.ndarray
    entries: Ints
    background: Floats

    @classmethod
    def of(cls, keys: Ints, tables: Tables) -> "Lexicon":
        level_starts = tables.level_starts
        summaries = np.zeros(len(keys), _SUMMARY)
        summaries["first"], summaries["length"] = (
            tables.entries.offsets[:-1],
            tables.entries.lengths,
        )
        summaries["family"] = family_of(keys)
        _summarise(summaries, tables.entries.ids, level_starts[1], level_starts[AREA_LEVEL])
        return cls(summaries, tables.entries.ids, tables.background)


class Sums(NamedTuple):
    """What scoring leaves for describing.

    coarse: (posts, channels × families, coarse nodes).
    means, totals: (posts, levels, families): of the log ratios, and of the mixtures.
    summaries: for each id of the counts.
    """

    coarse: Floats
    means: Floats
    totals: Floats
    summaries: np.ndarray


def score(rows: Rows, lexicon: Lexicon, sites: SiteArrays, evidence: Evidence, at: Offsets) -> Sums:
    """Add to the scores for the shortlist."""
    posts, fine_nodes = len(rows.offsets) - 1, sites.level_starts[AREA_LEVEL]
    sums = Sums(
        np.zeros((posts, _PER_LEVEL, sites.level_starts[-1] - fine_nodes), np.float32),
        np.empty((posts, LEVELS, FAMILIES), np.float32),
        np.zeros((posts, LEVELS, FAMILIES), np.float32),
        np.empty(len(rows.ids), _SUMMARY),
    )
    fine = np.zeros((FAMILIES, fine_nodes), np.float32)
    _score(rows, lexicon, sites.level_starts, evidence, at, sums, fine)
    return sums


def describe(
    rows: Rows, lexicon: Lexicon, sites: SiteArrays, evidence: Evidence, at: Offsets, sums: Sums
) -> None:
    """Write INPUTS and CONTEXT."""
    column_of = np.zeros(sites.level_starts[AREA_LEVEL], np.uint16)
    usual = np.empty(evidence.candidates.shape[1], np.float32)
    _describe(rows, lexicon, sites, evidence, at, sums, column_of, usual)


@lean_kernel
def _summarise(summaries: np.ndarray, entries: Ints, site_count: int, fine_nodes: int) -> None:
    for summary in summaries:
        coarse, at_sites, above = 0, np.float32(0), np.float32(0)
        for at in range(summary["first"], summary["first"] + summary["length"]):
            entry = entries[np.uint64(at)]
            node, code = entry >> 16, np.float32(entry & 255) / np.float32(255)
            share = code * code * code
            coarse += node >= fine_nodes
            at_sites += share if node < site_count else np.float32(0)
            above += share if site_count <= node < fine_nodes else np.float32(0)
        summary["coarse"], summary["at_sites"], summary["above"] = coarse, at_sites, above


@lean_kernel
def _score(
    rows: Rows,
    lexicon: Lexicon,
    level_starts: Ints,
    evidence: Evidence,
    at: Offsets,
    sums: Sums,
    fine: Floats,
) -> None:
    for position in range(len(rows.ids)):  # a loop of its own, so that the waits for memory overlap
        sums.summaries[position] = lexicon.summaries[np.uint32(rows.ids[position])]
    for row in range(len(rows.offsets) - 1):
        context, coarse = evidence.context[row, at.context :], sums.coarse[row]
        for position in range(rows.offsets[row], rows.offsets[row + 1]):
            coming = sums.summaries[min(position + _AHEAD, len(rows.ids) - 1)]
            for line in range(0, coming["length"] + _ENTRIES_PER_LINE - 1, _ENTRIES_PER_LINE):
                prefetch(lexicon.entries, coming["first"] + line)
            summary, weight = sums.summaries[position], np.sqrt(rows.values[position])
            if rows.ids[position] == POST:
                context[_SIZES + FAMILIES] = np.log(rows.values[position])
            if summary["length"]:
                family, first = summary["family"], summary["first"]
                middle, last = first + summary["coarse"], first + summary["length"]
                evidence.informed[row, at.source] = True
                context[_SIZES + family] += weight
                sums.totals[row, 0, family] += weight * summary["at_sites"]
                sums.totals[row, 1, family] += weight * summary["above"]
                _add_coarse(lexicon.entries[first:middle], weight, family, fine.shape[1], coarse)
                _add_fine(lexicon.entries[middle:last], weight, fine[family])
        if not evidence.informed[row, at.source]:
            context[_SIZES + FAMILIES] = 0
            continue

        for family in range(FAMILIES):
            context[_SIZES + family] = np.log1p(context[_SIZES + family])
            for level in range(LEVELS):
                start, stop = level_starts[level], level_starts[level + 1]
                if level < AREA_LEVEL:
                    ratios = fine[family, start:stop]
                else:
                    own = slice(start - fine.shape[1], stop - fine.shape[1])
                    ratios = sums.coarse[row, _PRODUCT + family, own]
                    sums.totals[row, level, family] = _sum(sums.coarse[row, _MIXTURE + family, own])
                weight, scores = (
                    np.float32(_QUICK_WEIGHTS[family]),
                    evidence.scores[row, start:stop],
                )
                mean, variance = _add_scores(ratios, weight, lexicon.background[start:stop], scores)
                sums.means[row, level, family] = mean
                context[level * _PER_LEVEL + _PRODUCT + family] = _ONE + variance
        fine[:] = 0


@subkernel
def _add_coarse(entries: Ints, weight: np.float32, family: int, first: int, sums: Floats) -> None:
    product, mixture = sums[_PRODUCT + family], sums[_MIXTURE + family]
    strongest = sums[_STRONGEST + family]
    for entry in entries:
        node, ratio = np.uint32((entry >> 16) - first), RATIOS[np.uint8(entry >> 8)]
        product[node] += weight * ratio
        mixture[node] += weight * SHARES[np.uint8(entry)]
        strongest[node] = max(strongest[node], ratio)


@subkernel
def _add_fine(entries: Ints, weight: np.float32, ratios: Floats) -> None:
    for entry in entries:
        ratios[np.uint32(entry >> 16)] += weight * RATIOS[np.uint8(entry >> 8)]


@subkernel
def _sum(values: Floats) -> np.float32:
    total = np.float32(0)
    for at in range(len(values)):
        total += values[at]
    return total


@subkernel
def _add_scores(
    ratios: Floats, weight: np.float32, background: Floats, scores: Floats
) -> tuple[np.float32, np.float32]:
    """Returns the mean and the variance of the log ratios under the background."""
    mean = square = np.float32(0)
    for node in range(len(ratios)):
        scores[node] += weight * ratios[node]
        mean += background[node] * ratios[node]
        square += background[node] * ratios[node] * ratios[node]
    return mean, max(square - mean * mean, np.float32(0))


@lean_kernel
def _describe(
    rows: Rows,
    lexicon: Lexicon,
    sites: SiteArrays,
    evidence: Evidence,
    at: Offsets,
    sums: Sums,
    column_of: Ints,
    usual: Floats,
) -> None:
    listed = evidence.nodes.shape[2]
    for row in range(len(rows.offsets) - 1):
        if not evidence.informed[row, at.source]:
            continue
        inputs, nodes = evidence.inputs[row, at.input :], evidence.nodes[row]
        context = evidence.context[row, at.context :]

        # A fine node's channels are summed in the last column that has it, counting from 1.
        for level in range(AREA_LEVEL):
            for column in range(listed):
                column_of[nodes[level, column]] = column + 1
        inputs[: AREA_LEVEL * _PER_LEVEL, : listed + 1] = 0
        for position in range(rows.offsets[row], rows.offsets[row + 1]):
            summary = sums.summaries[position]
            first, family = summary["first"], summary["family"]
            entries = lexicon.entries[first + summary["coarse"] : first + summary["length"]]
            weight = np.sqrt(rows.values[position])
            _add_listed(entries, weight, family, sites.level_starts[1], column_of, inputs)

        for level in range(LEVELS):
            channels = inputs[level * _PER_LEVEL : (level + 1) * _PER_LEVEL]
            if level < AREA_LEVEL:  # where areas have nothing, so that one stands for them all
                distinct = listed + 1
                _copy_shared(nodes[level], column_of, channels)
                usual[listed] = 0
            else:
                distinct = len(usual)
                area_nodes = sites.ancestors[level, len(sites.areas) :]
                _look_up(lexicon.background, area_nodes, 0, usual[listed:])
                for channel in range(_PER_LEVEL):
                    of_nodes, first = sums.coarse[row, channel], len(column_of)
                    _look_up(of_nodes, nodes[level], first, channels[channel])
                    _look_up(of_nodes, area_nodes, first, channels[channel, listed:])
            _look_up(lexicon.background, nodes[level], 0, usual)

            about = context[level * _PER_LEVEL :]
            for family in range(FAMILIES):
                mean, variance = sums.means[row, level, family], about[_PRODUCT + family]
                total = np.float32(0.02) + sums.totals[row, level, family]
                _standardise(channels[_PRODUCT + family, :distinct], mean, variance)
                _to_log_lift(channels[_MIXTURE + family, :distinct], total, usual)
                about[_PRODUCT + family] = np.log(variance)
                about[_MIXTURE + family] = np.log(total)
                about[_STRONGEST + family] = largest(channels[_STRONGEST + family, :distinct])
            for channel in range(_PER_LEVEL):
                channels[channel, distinct:] = channels[channel, distinct - 1]


@subkernel
def _add_listed(
    entries: Ints, weight: np.float32, family: int, site_count: int, column_of: Ints, sums: Floats
) -> None:
    for start in range(0, len(entries), 64):
        # Which entries are wanted is first noted in bits, as a branch is too often mispredicted.
        block, wanted = entries[start : start + 64], np.uint64(0)
        for at in range(len(block)):
            wanted |= np.uint64(column_of[np.uint32(block[at] >> 16)] > 0) << np.uint64(at)
        while wanted:
            entry = block[trailing_zeros(wanted)]
            wanted &= wanted - np.uint64(1)
            node, ratio = np.uint32(entry >> 16), RATIOS[np.uint8(entry >> 8)]
            share, column = SHARES[np.uint8(entry)], np.uint32(column_of[node] - 1)
            first = family + (_PER_LEVEL if node >= site_count else 0)
            strongest = np.uint32(first + _STRONGEST)
            sums[np.uint32(first + _PRODUCT), column] += weight * ratio
            sums[np.uint32(first + _MIXTURE), column] += weight * share
            sums[strongest, column] = max(sums[strongest, column], ratio)


@subkernel
def _copy_shared(nodes: Ints, column_of: Ints, channels: Floats) -> None:
    """Give each column the sums of the last one with its node, and reset `column_of`."""
    for column in range(len(nodes)):
        last = np.uint32(column_of[nodes[column]] - 1)
        for channel in range(_PER_LEVEL):
            channels[channel, column] = channels[channel, last]
    for node in nodes:
        column_of[node] = 0


@subkernel
def _look_up(source: Floats, nodes: Ints, first: int, values: Floats) -> None:
    for at in range(len(nodes)):
        values[at] = source[np.uint32(nodes[at] - first)]


@subkernel
def _standardise(ratios: Floats, mean: np.float32, variance: np.float32) -> None:
    """Centre log ratios and compress them, as long texts overstate."""
    scale = _ONE / np.sqrt(np.sqrt(variance))
    for at in range(len(ratios)):
        centred = (ratios[at] - mean) * scale
        ratios[at] = centred / np.sqrt(np.sqrt(_ONE + centred * centred))


@subkernel
def _to_log_lift(mixture: Floats, total: np.float32, background: Floats) -> None:
    """Turn a mixture into the log of its ratio to the background, shifted and scaled."""
    for at in range(len(mixture)):
        lift = np.float32(0.05) + mixture[at] / (total * (background[at] + np.float32(1e-6)))
        mixture[at] = (straight_log2(lift) + np.float32(2)) * np.float32(0.4194304)
