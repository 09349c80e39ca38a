"""Fusion's tables, evidence and network in plain NumPy: slow, dense and obvious."""

import numpy as np

from geolect.geo.sphere import EARTH_RADIUS_KM
from geolect.methods.fusion.sources import points
from geolect.methods.fusion.sources.text.features import POST, family_of

LEVELS, AREA_LEVEL = 4, 2
MOST_ENTRIES, SMALLEST_RATIO, LEAST_WORTH = (128, 128, 28), 0.15, 0.0025


def nodes_of(sites, level):
    return slice(*sites.level_starts[level : level + 2])


def sharing(sites, level):
    """Sites × the level's nodes: how each site shares out its counts."""
    matrix = np.zeros((len(sites.places), sites.node_count))
    rows = np.arange(len(matrix))[:, None]
    np.add.at(matrix, (rows, sites.shared_with[:, level]), sites.shares[:, level])
    return matrix[:, nodes_of(sites, level)]


def table(sites, uses, background, family):
    """One feature's log ratios and mixture shares by node, and its locality, from its uses by site.

    Also each node's distance from the nearest cut-off, since rounding decides those near one.
    """
    total, size = uses.sum(), sites.node_count + 1
    ratios, shares, margins, locality = np.zeros(size), np.zeros(size), np.ones(size), 0
    lift, lift_by_others = np.ones((2, len(uses)))
    for level in reversed(range(LEVELS)) if total >= 1.5 else ():
        nodes = np.arange(size)[nodes_of(sites, level)]
        shared = sharing(sites, level)
        nodes, shared = nodes[uses @ shared > 0], shared[:, uses @ shared > 0]
        seen, usual = uses @ shared, background[nodes]
        expected = (uses * lift) @ shared / seen * usual
        by_others = (seen - uses @ shared**2 / seen).clip(0) / (total - 1)
        surprise = by_others / ((uses * lift_by_others) @ shared / seen * usual) - 1

        trusts = ((np.arange(128) + 0.5) / 128) ** 2
        gains = np.log1p(trusts[:, None] * surprise) @ seen
        edges = (np.arange(1, 128) / 128) ** 2
        slopes = 0.3 / edges - 1 / (1 - edges) + surprise / (1 + edges[:, None] * surprise) @ seen
        trust, gain = trusts[(slopes > 0).sum()], gains[(slopes > 0).sum()]
        locality += max(gain, 0) / (total + 1)

        odds, is_kept, others = trust / (1 - trust) / total, np.ones(len(seen), bool), 1
        if len(seen) > MOST_ENTRIES[family]:
            prominence = (seen - total * expected) / np.sqrt(seen + total * expected)
            bar = max(np.sort(prominence)[-MOST_ENTRIES[family] - 1], 0)
            is_kept, margins[nodes] = prominence > bar, np.abs(prominence - bar)
            others += odds * seen[~is_kept].sum() / max(1 - expected[is_kept].sum(), 1e-6)
        ratio = np.log((1 + odds * seen / expected) / others)
        bar = np.maximum(SMALLEST_RATIO, np.sqrt(LEAST_WORTH * total / seen))
        margins[nodes] = np.minimum(margins[nodes], np.abs(ratio - bar))
        is_kept &= ratio > bar
        ratios[nodes], shares[nodes] = ratio * is_kept, trust * seen / total * is_kept

        lift *= 1 - trust + trust * shared @ (seen / total / expected)
        lift_by_others *= 1 - trust + trust * shared @ (1 + surprise)
    return ratios, shares, margins, locality


def decoded(source, feature):
    """The log ratios and mixture shares that a feature's entries stand for, by node."""
    entries = source.tables.entries.take(np.array([feature])).ids
    ratios, shares = np.zeros((2, len(source.tables.background)))
    ratios[entries >> 16] = 12 * ((entries >> 8 & 255) / 255) ** 2
    shares[entries >> 16] = ((entries & 255) / 255) ** 3
    return ratios, shares


def text_sums(source, ids, values):
    """(channels, families, nodes), and each family's weight."""
    sums, sizes = np.zeros((3, 3, len(source.tables.background))), np.zeros(3)
    for feature, count in zip(ids, values, strict=True):
        family, (ratios, shares) = family_of(source.lexicon[feature]), decoded(source, feature)
        sizes[family] += np.sqrt(count) * ratios.any()
        sums[0, family] += np.sqrt(count) * ratios
        sums[1, family] += np.sqrt(count) * shares
        sums[2, family] = np.maximum(sums[2, family], ratios)
    return sums, sizes


def straight_log2(values):
    exponents = np.floor(np.log2(values))
    return exponents + values / 2**exponents - 1


def text_inputs(sites, source, ids, values, hosts):
    """The inputs and the context. `hosts` are the candidates, with a site in each spot's stead."""
    (sums, sizes), background = text_sums(source, ids, values), source.tables.background
    inputs, context = [], []
    for level in range(LEVELS):
        own, nodes = nodes_of(sites, level), sites.ancestors[level, hosts]
        for ratios in sums[0]:
            mean = ratios[own] @ background[own]
            variance = 1 + (ratios[own] - mean) ** 2 @ background[own]
            centred = (ratios[nodes] - mean) / variance**0.25
            inputs.append(centred / (1 + centred**2) ** 0.25)
            context.append(np.log(variance))
        for mixture in sums[1]:
            total = 0.02 + mixture[own].sum()
            lift = 0.05 + mixture[nodes] / total / (background[nodes] + 1e-6)
            inputs.append((straight_log2(lift) + 2) * 2**23 * 5e-8)
            context.append(np.log(total))
        inputs += list(sums[2][:, nodes])
        context += list(sums[2][:, nodes].max(axis=1))
    return np.array(inputs), [*context, *np.log1p(sizes), np.log(values[ids == POST][0])]


def quick_scores(sites, node_scores):
    """Each candidate's tempered score."""
    scores = node_scores[sites.ancestors].sum(axis=0)
    scores -= scores[: len(sites.places)] @ sites.prior
    return scores * 12 / max(scores[: len(sites.places)].max(), 12)


def priors(sites, shortlist):
    """Of the shortlist and of the rest of each area."""
    rest = sites.prior.astype(float)
    rest[shortlist] = 0
    return np.concatenate([sites.prior[shortlist], np.bincount(sites.places.areas, rest)])


def shortlist_inputs(sites, hosts, spreads, scores, log_prior):
    nodes = sites.ancestors[:, hosts]
    density = np.log(sites.density[nodes] * np.diff(sites.level_starts)[:, None] + 0.01)
    spread = np.log(spreads * (EARTH_RADIUS_KM / sites.places.scale_km) ** 2 + 1e-5) / 3 + 2
    traits = [density * (nodes < sites.node_count), spread, hosts >= len(sites.places)]
    return np.vstack([*traits, np.ones(len(hosts)), scores[hosts] / 2, log_prior.clip(-14) / 2 + 3])


def point_inputs(sites, geometry, prior, own, weights):
    """The lifts and votes of candidates with this `geometry`, from points with their `own`."""
    squared = ((geometry[None, :, :3] - own[:, None, :3]) ** 2).sum(axis=2)
    lifts, votes = [], []
    for scale in points.SCALES:
        reach = own[:, 3:] + (scale * sites.places.scale_km / EARTH_RADIUS_KM) ** 2
        width = reach + geometry[:, 3]
        density = width / (width + squared) ** 2
        lift = weights @ (density / (density @ prior)[:, None]) / max(weights.sum(), 1)
        lifts.append(np.log1p(4 * lift) / 2)
        votes.append(np.log1p(20 * weights @ (reach / (width + squared)) ** 2) / 2)
    return np.minimum([*lifts, *votes], 10)


def probabilities(network, inputs, context, log_prior):
    """One post's."""
    mean, deviation, least, greatest = network.context_range
    standardised = np.append((context.clip(least, greatest) - mean) / (8 * deviation), 1)
    units, count = network.weights.shape
    gains, biases, outputs = np.split(standardised @ network.modulation, [count, count + units])
    hidden = network.weights @ (gains[:, None] * inputs) + biases[:, None]
    hidden[1:] = hidden[1:].clip(0)
    odds = np.exp(log_prior + outputs @ hidden) * (log_prior > -60)
    return odds / odds.sum()
