"""How much each geotagged example is like the rows to fill.

Geotagged posts often come from check-in apps and name their venue, so their error says little
about the rest. Weighted by the odds of being one of the rest, it does.
"""

import numpy as np

from geolect.runtime.arrays import Bools, Floats, Ints
from geolect.text.tokenizer import tokenize

_BINS = 8
_EDGES = np.linspace(0, 1, _BINS + 1)[1:-1]
_HEAVIEST = 25  # times the mean weight


def likeness(texts: list[str], traits: Floats, people: Ints, examples: int) -> Floats:
    """Weights with a mean of 1 for the first so many rows, which are the `examples`.

    traits: (rows, n), such as how much each source says.
    """
    from scipy.sparse import csr_array
    from sklearn.linear_model import LogisticRegression

    is_target = np.arange(len(texts)) >= examples
    if is_target.all() or not is_target.any():
        return np.ones(examples)
    columns = [_wording(texts, is_target, people), *traits.T]
    bins = np.column_stack([_bins(column, is_target) for column in columns])
    ids = (bins + 2 * _BINS * np.arange(len(columns))).ravel()
    one_hot = csr_array((np.ones(len(ids)), ids, np.arange(0, len(ids) + 1, len(columns))))
    classifier = LogisticRegression(C=0.1, class_weight="balanced", max_iter=300)
    odds = np.exp(classifier.fit(one_hot, is_target).decision_function(one_hot[:examples]))
    odds = np.minimum(odds, _HEAVIEST * odds.mean())
    weights: Floats = odds / odds.mean()
    return weights


def matched(weights: Floats, radii_km: Floats, of_targets: Floats) -> Floats:
    """The weights of held-out examples, moved halfway to where as many are sure or unsure as among
    the rows to fill: the whole way is too gloomy. Their sum is the number of those rows."""
    if not len(weights):
        return weights
    cuts = np.unique(np.quantile(of_targets, _EDGES))
    ours, theirs = np.searchsorted(cuts, radii_km), np.searchsorted(cuts, of_targets)
    wanted = np.bincount(theirs, minlength=len(cuts) + 1) / len(theirs)
    found = np.bincount(ours, weights, len(cuts) + 1) / weights.sum()
    doubt = 2 / len(weights)  # so that one example cannot stand for a whole bin
    mended: Floats = weights * np.sqrt((wanted + doubt) / (found + doubt))[ours]
    mended *= len(of_targets) / mended.sum()
    return mended


def _bins(values: Floats, is_target: Bools) -> Ints:
    """Cut at the quantiles of both groups, since they may hardly overlap."""
    cuts = np.unique([np.quantile(values[group], _EDGES) for group in (is_target, ~is_target)])
    return np.searchsorted(cuts, values)


def _wording(texts: list[str], is_target: Bools, people: Ints) -> Floats:
    """Naive Bayes log odds of being a row to fill, from the words of other people's rows."""
    tokens = tokenize(texts)
    counts = tokens.posts.counts(len(tokens.words)).pooled(tokens.owners, len(texts))
    words, scores = counts.presence().to_scipy(), np.zeros(len(texts))
    halves = np.unique(people, return_inverse=True)[1] % 2
    for half in (0, 1):
        groups = [(halves != half) & (is_target == side) for side in (False, True)]
        uses = [group.astype(np.float32) @ words for group in groups]
        sizes = [group.sum() + 1 for group in groups]
        borrowed = 20 / sum(sizes)  # so that a rare word says little
        rates = [used / size + borrowed for used, size in zip(uses, sizes, strict=True)]
        scores[halves == half] = (words @ np.log(rates[1] / rates[0]))[halves == half]
    return scores
