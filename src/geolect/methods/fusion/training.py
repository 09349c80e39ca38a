"""Training: counting, then drawing the networks' examples fold by fold, then fitting them.

A fold's examples are described by sources that have forgotten its authors, so the networks learn
how far the sources can be trusted about new people.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from geolect.core.corpus import Corpus, homes_and_labels
from geolect.core.features import Features
from geolect.core.posts import TEXT, Posts
from geolect.methods.fusion.evidence import Gatherer, Learner, Source, encode
from geolect.methods.fusion.examples import Examples, Truth, examine
from geolect.methods.fusion.inference import Networks
from geolect.methods.fusion.point_counts import PointCounts, author_weights
from geolect.methods.fusion.shards import Shards
from geolect.methods.fusion.sites import Sites
from geolect.methods.fusion.validation import Validation, fit_and_validate
from geolect.runtime.arrays import Floats, Ints
from geolect.runtime.errors import GeolectError
from geolect.runtime.feedback import log, progress
from geolect.runtime.threads import parallel_map
from geolect.text.keys import intern, span_keys
from geolect.text.ragged import Ragged, offsets_of, positions_of
from geolect.text.tokenizer import Tokens

FOLDS = 6
EXAMPLES = 40_000  # of posts, and of authors. More add nothing
_EXAMPLE_AUTHORS = 12_000  # to draw them from: many authors matter more than many posts
POSTS_PER_AUTHOR = 20
POSTS_PER_SNIPPET = 8
FEWEST_AUTHORS = 50  # with fewer, the network for posts also serves for authors
_ENOUGH_AUTHORS = 100
LEFT_BLANK = 0.15  # the chance that an example loses another column, as posts may

Learn = Callable[[Shards, Sites, list[str]], Sequence[Learner]]


@dataclass(frozen=True, eq=False)
class Training:
    """Everything counted in the training posts, and a sample of their authors."""

    counts: PointCounts
    sites: Sites
    site_weights: Floats
    learners: list[Learner]
    sample: Corpus

    @classmethod
    def count(cls, shards: Shards, kinds: Sequence[Learn], seed: int) -> "Training":
        counts = shards.reduce("Finding sites", PointCounts.of, PointCounts.total)
        if counts.authors < 2:
            raise GeolectError(
                "fusion learns only what two authors or more have in common, and these posts "
                "have one. Add other authors' posts, or use --method lockde-scop"
            )
        if counts.authors < _ENOUGH_AUTHORS:
            log.warning("%d authors are too few for radius_km to be relied on.", counts.authors)
        sites, columns = counts.sites(), [TEXT, *counts.columns]
        learners = [learner for learn in kinds for learner in learn(shards, sites, columns)]
        return cls(counts, sites, counts.weight_by_site(sites), learners, shards.sample(seed))

    def gatherer(
        self, without: Corpus | None, needed: Features | None = None, more: Sequence[Source] = ()
    ) -> Gatherer:
        """The sources as if some authors had not posted. They may know only `needed` features."""
        sites = self.sites
        if without is not None:
            owners = sites.site_of(without.points)
            left = self.site_weights - np.bincount(
                owners, author_weights(without.authors), len(sites.places)
            )
            sites = sites.with_weights(np.where(left > 1e-6, left, 0))
        sources = [
            learner.source(sites, None if needed is None else needed.parts[learner.name], without)
            for learner in self.learners
        ]
        return Gatherer(sites, [*sources, *more])

    def fit_networks(self, objective: str | float, seed: int) -> tuple[Networks, list[Validation]]:
        """Those for posts and for authors, and how each did on held-out examples."""
        rng, sample = np.random.default_rng(seed), self.sample
        share = len(sample) / self.counts.documents
        folds = sample.parts(sample.folds(math.ceil(FOLDS * share), int(rng.integers(2**32))))
        wanted = max(EXAMPLES / len(sample), _EXAMPLE_AUTHORS / len(np.unique(sample.authors)))
        folds = folds[: math.ceil(len(folds) * wanted)]
        posts: list[Examples] = []
        authors: list[Examples] = []
        for make_fold in progress(folds, "Weighing evidence"):
            of_posts, of_authors = self._examine(make_fold(), EXAMPLES // len(folds), rng)
            posts += of_posts
            authors += of_authors
        return fit_networks(self.gatherer(None), posts, authors, objective, seed)

    def _examine(
        self, fold: Corpus, most: int, rng: np.random.Generator
    ) -> tuple[list[Examples], list[Examples]]:
        """Examples from at `most` so many of a fold's posts, and of its authors."""
        tokens = fold.tokens
        # People who were made up for posts of unknown authors are not pooled.
        writers, firsts = intern(np.where(fold.sources >= 0, fold.authors, ~np.arange(len(fold))))
        by_author = Ragged.grouping(writers[tokens.owners], len(firsts))
        single = _some_of_each(tokens.posts, fold.authors[tokens.owners], rng)[:most]
        snipped = single[::POSTS_PER_SNIPPET]
        pooled = rng.permutation(np.flatnonzero(by_author.lengths > 1))[:most]

        used = np.union1d(single, by_author.take(pooled).ids)
        features = encode_all(self.learners, fold.posts_at(used))
        theirs = by_author.take(pooled)
        theirs = Ragged(theirs.offsets, np.searchsorted(used, theirs.ids).astype(np.int32))
        of_authors = features.map(lambda counts: counts.gathered(theirs))
        of_posts = Features.concatenate(
            [
                features.map(lambda counts: counts.take(np.searchsorted(used, single))),
                encode_all(self.learners, _snippets(tokens, snipped, rng)),
            ]
        )
        gatherer = self.gatherer(fold, Features.concatenate([of_posts, of_authors]))

        owners = tokens.owners[np.concatenate([single, snipped])]
        is_real = np.arange(len(owners)) < len(single)
        posts = Truth(fold.points[owners], fold.people[owners], np.ones(len(owners)), is_real)
        homes, _ = homes_and_labels(fold.points, fold.labels, writers, len(firsts))
        everyone = np.ones(len(pooled), np.bool_)
        authors = Truth(homes[pooled], fold.authors[firsts[pooled]], np.ones(len(pooled)), everyone)
        return (
            examine(gatherer, _with_blanks(gatherer, of_posts, rng), posts),
            examine(gatherer, _with_blanks(gatherer, of_authors, rng), authors),
        )


def fit_networks(
    gatherer: Gatherer,
    posts: list[Examples],
    authors: list[Examples],
    objective: str | float,
    seed: int,
) -> tuple[Networks, list[Validation]]:
    """The networks for posts and for authors, each with its validation."""
    of_posts, validation = fit_and_validate(
        gatherer, Examples.concatenate(posts), None, objective, seed
    )
    if sum(map(len, authors)) < FEWEST_AUTHORS:
        return (of_posts, of_posts), [validation, validation]
    of_authors, pooled = fit_and_validate(
        gatherer, Examples.concatenate(authors), of_posts.network, objective, seed
    )
    return (of_posts, of_authors), [validation, pooled]


def encode_all(sources: Sequence[Source | Learner], posts: Posts) -> Features:
    """`encode`, on all cores."""
    return Features.concatenate(
        list(parallel_map(lambda span: encode(sources, posts[span]), posts.spans()))
    )


def _with_blanks(gatherer: Gatherer, features: Features, rng: np.random.Generator) -> Features:
    """The features, with each column but the text missing from some rows."""
    columns = dict.fromkeys(source.column for source in gatherer.sources if source.column != TEXT)
    is_kept = {column: rng.random(len(features)) > LEFT_BLANK for column in columns}
    return features.only(
        {s.name: is_kept[s.column] for s in gatherer.sources if s.column in columns}
    )


def _some_of_each(posts: Ragged, authors: Ints, rng: np.random.Generator) -> Ints:
    """Posts in random order: about POSTS_PER_AUTHOR at most from one author, and none twice."""
    _, distinct = intern(span_keys(posts.ids, posts.offsets[:-1], posts.offsets[1:]) ^ authors)
    chances = POSTS_PER_AUTHOR / np.bincount(authors[distinct])[authors[distinct]]
    return rng.permutation(distinct[rng.random(len(distinct)) < chances])


def _snippets(tokens: Tokens, posts: Ints, rng: np.random.Generator) -> Posts:
    """One to three words from each post, so that the network also knows texts shorter than any."""
    whole = tokens.of_posts(posts, np.arange(len(posts), dtype=np.int32), len(posts))
    lengths = np.minimum(rng.integers(1, 4, len(posts)), whole.posts.lengths)
    starts = whole.posts.offsets[:-1] + rng.integers(whole.posts.lengths - lengths + 1)
    cut = Ragged(offsets_of(lengths), whole.posts.ids[positions_of(starts, lengths)])
    words = Tokens(whole.words, cut, whole.owners, len(posts)).to_lists()
    return Posts([" ".join(snippet) for snippet in words])
