"""Choosing the networks' examples, fold by fold. A fold's tables are built without its authors."""

import math

import numpy as np

from geolect.core.corpus import Corpus
from geolect.geo.clusters import central_points
from geolect.methods.fusion.evidence import Witness
from geolect.methods.fusion.examples import Examples, examine
from geolect.methods.fusion.features import count_features
from geolect.methods.fusion.knowledge import Knowledge
from geolect.runtime.arrays import Ints
from geolect.runtime.feedback import progress
from geolect.text.keys import intern, span_keys
from geolect.text.ragged import Counts, Ragged, offsets_of, positions_of
from geolect.text.tokenizer import Tokens

FOLDS = 6
EXAMPLES = 24_000  # of posts, and of authors. More add nothing
POSTS_PER_AUTHOR = 20
CALIBRATING = 0.3  # of the authors
POSTS_PER_SNIPPET = 8


def held_out_examples(
    knowledge: Knowledge, sample: Corpus, share: float, rng: np.random.Generator
) -> tuple[Examples, Examples]:
    """Examples of posts and of authors, from a sample that holds `share` of the documents."""
    folds = sample.parts(sample.folds(math.ceil(FOLDS * share), int(rng.integers(2**32))))
    # Many authors matter more than many posts, so all folds are used unless authors abound.
    folds = folds[: math.ceil(len(folds) * EXAMPLES / len(np.unique(sample.authors)))]
    posts: list[Examples] = []
    authors: list[Examples] = []
    for make_fold in progress(folds, "Weighing evidence"):
        of_posts, of_authors = _examine_fold(knowledge, make_fold(), EXAMPLES // len(folds), rng)
        posts += of_posts
        authors += of_authors
    return Examples.concatenate(posts), Examples.concatenate(authors)


def _examine_fold(
    knowledge: Knowledge, fold: Corpus, most: int, rng: np.random.Generator
) -> tuple[list[Examples], list[Examples]]:
    """Examples from at `most` so many of a fold's posts, and of its authors."""
    tokens, (_, writers) = fold.tokens, np.unique(fold.authors, return_inverse=True)
    by_author = Ragged.grouping(writers[tokens.owners], writers.max() + 1)
    single = _some_of_each(tokens.posts, writers[tokens.owners], rng)[:most]
    snipped = single[::POSTS_PER_SNIPPET]
    pooled = rng.permutation(np.flatnonzero(by_author.lengths > 1))[:most]

    def count(texts: Tokens) -> Counts:
        return count_features(texts, knowledge.lexicon, knowledge.familiar)

    counts = count(tokens)
    of_posts = Counts.concatenate([counts.take(single), count(_snippets(tokens, snipped, rng))])
    of_authors = counts.gathered(by_author.take(pooled))
    wanted = np.zeros(counts.width, np.bool_)
    wanted[of_posts.ids] = wanted[of_authors.ids] = True
    witness = Witness(knowledge.atlas, knowledge.tables(wanted, fold)[0], knowledge.lexicon)

    calibrating = rng.random(len(by_author)) < CALIBRATING
    owners = tokens.owners[np.concatenate([single, snipped])]
    is_whole = np.arange(len(owners)) < len(single)
    homes = central_points(fold.points, np.ones(len(fold)), writers, len(by_author))
    return (
        examine(witness, of_posts, fold.points[owners], calibrating[writers[owners]] & is_whole),
        examine(witness, of_authors, homes[pooled], calibrating[pooled]),
    )


def _some_of_each(posts: Ragged, authors: Ints, rng: np.random.Generator) -> Ints:
    """Posts in random order: about POSTS_PER_AUTHOR at most from one author, and none twice."""
    _, distinct = intern(span_keys(posts.ids, posts.offsets[:-1], posts.offsets[1:]) ^ authors)
    chances = POSTS_PER_AUTHOR / np.bincount(authors[distinct])[authors[distinct]]
    return rng.permutation(distinct[rng.random(len(distinct)) < chances])


def _snippets(tokens: Tokens, posts: Ints, rng: np.random.Generator) -> Tokens:
    """One to three words from each post, so that the network also knows texts shorter than any."""
    whole = tokens.of_posts(posts, np.arange(len(posts), dtype=np.int32), len(posts))
    lengths = np.minimum(rng.integers(1, 4, len(posts)), whole.posts.lengths)
    starts = whole.posts.offsets[:-1] + rng.integers(whole.posts.lengths - lengths + 1)
    cut = Ragged(offsets_of(lengths), whole.posts.ids[positions_of(starts, lengths)])
    return Tokens(whole.words, cut, whole.owners, len(posts))
