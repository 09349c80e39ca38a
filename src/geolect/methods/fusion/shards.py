"""Training data in parts that share no author, so that whatever is counted in them adds up."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

import numpy as np

from geolect.core.corpus import Corpus
from geolect.runtime.arrays import Ints
from geolect.runtime.feedback import progress
from geolect.runtime.threads import parallel_map

R = TypeVar("R")

SHARD_TOKENS = 150_000
SAMPLE_TOKENS = 3_000_000
LARGEST_AUTHOR_TOKENS = SAMPLE_TOKENS // 8  # of those sampled


class Shards(Protocol):
    """A corpus in memory, or on a cluster."""

    def reduce(
        self, task: str, work: Callable[[Corpus], R], merge: Callable[[Sequence[R]], R]
    ) -> R:
        """Do `work` on each shard, and `merge` the results, in any grouping."""

    def sample(self, seed: int) -> Corpus:
        """All the documents of some random authors: about SAMPLE_TOKENS tokens at most."""


@dataclass(frozen=True)
class LocalShards:
    """A corpus in memory, worked on by all cores."""

    corpus: Corpus

    def reduce(
        self, task: str, work: Callable[[Corpus], R], merge: Callable[[Sequence[R]], R]
    ) -> R:
        corpus = self.corpus
        shard_of = (np.cumsum(self._sizes()) // SHARD_TOKENS)[corpus.authors]
        shards = corpus.parts(shard_of)
        results = parallel_map(lambda make: work(make()), shards)
        return merged(progress(results, task, len(shards)), merge)

    def sample(self, seed: int) -> Corpus:
        sizes = self._sizes()
        order = np.random.default_rng(seed).permutation(len(sizes))
        order = order[sizes[order] <= max(LARGEST_AUTHOR_TOKENS, np.median(sizes))]
        is_drawn = np.zeros(len(sizes), np.bool_)
        is_drawn[order[np.cumsum(sizes[order]) - sizes[order] < SAMPLE_TOKENS]] = True
        return self.corpus.take(np.flatnonzero(is_drawn[self.corpus.authors]))

    def _sizes(self) -> Ints:
        """How many tokens each author wrote, and one more for each post."""
        tokens = self.corpus.tokens
        writers = self.corpus.authors[tokens.owners]
        return np.bincount(writers, tokens.posts.lengths + 1).astype(np.int64)


def merged(results: Iterable[R], merge: Callable[[Sequence[R]], R]) -> R:
    """Merge eight like-sized results at a time, so that few wait and none is merged often."""
    tiers: list[list[R]] = [[]]
    for result in results:
        tiers[0].append(result)
        for tier, waiting in enumerate(tiers):
            if len(waiting) == 8:
                if tier + 1 == len(tiers):
                    tiers.append([])
                tiers[tier + 1].append(merge(waiting))
                waiting.clear()
    return merge([result for waiting in tiers for result in waiting])
