"""A file's authors in folds, so that no row is read by sources that learned from its author."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from geolect.core.corpus import Corpus
from geolect.core.features import Features
from geolect.core.posts import FilePosts
from geolect.methods.fusion.evidence import Gatherer, Source, encode
from geolect.methods.fusion.outside.area import Area
from geolect.methods.fusion.training import FOLDS, Training
from geolect.runtime.arrays import Bools, Ints
from geolect.runtime.feedback import progress
from geolect.runtime.threads import parallel_map
from geolect.text.ragged import Ragged

R = TypeVar("R")

_POSTS_PER_TASK = 1000
_POSTS_POOLED = 500  # of an author's. More would change nothing


def first_rows(groups: Ragged) -> Ints:
    """One row of each group, which tells its author."""
    return groups.ids[groups.offsets[:-1]]


@dataclass(frozen=True, eq=False)
class FoldedFile:
    """gatherers: one for each fold, and last one for the authors that nothing was learned from.
    fold_of: each author's.
    people: each author's person in the corpus, if they are in it.
    """

    file: FilePosts
    gatherers: list[Gatherer]
    fold_of: Ints
    people: Ints

    @classmethod
    def of(
        cls, file: FilePosts, corpus: Corpus, rows: Ints, training: Training, seed: int
    ) -> "FoldedFile":
        """`rows` are those of the file that the corpus was given."""
        authors = file.authors[rows[corpus.rows]]
        folds = np.unique(corpus.folds(FOLDS, seed), return_inverse=True)[1]
        parts = progress(corpus.parts(folds), "Setting authors aside")
        gatherers = [*(training.gatherer(make()) for make in parts), training.gatherer(None)]
        fold_of = np.full(file.author_count, len(gatherers) - 1)
        people = np.zeros(file.author_count, np.int64)
        fold_of[authors], people[authors] = folds, corpus.people
        return cls(file, gatherers, fold_of, people)

    @property
    def sources(self) -> Sequence[Source]:
        """Those that learned from all the authors. Each fold's have the same names and order."""
        return self.gatherers[-1].sources

    def with_sources(self, chosen: Callable[[Sequence[Source]], list[Source]]) -> "FoldedFile":
        gatherers = [Gatherer(each.sites, chosen(each.sources)) for each in self.gatherers]
        return replace(self, gatherers=gatherers)

    @property
    def is_learned(self) -> Bools:
        """Which authors the sources learned from."""
        return self.fold_of < len(self.gatherers) - 1

    def pooled(self, authors: Ints) -> Ragged:
        """Groups of each author's rows, or of an even sample of many."""
        groups = self.file.by_author.take(authors)
        ranks = np.arange(len(groups.ids)) - groups.offsets[:-1].repeat(groups.lengths)
        steps = -(-groups.lengths // _POSTS_POOLED)
        return groups.where(ranks % steps.repeat(groups.lengths) == 0)

    def map(
        self,
        groups: Ragged,
        work: Callable[[Gatherer, Features, Ints], R],
        area: Area | None = None,
    ) -> Iterator[R]:
        """`work` on batches of groups of rows, on all cores. It is given the fold's gatherer, the
        groups' summed features, with any `area`'s, and which groups they are."""
        folds = self.fold_of[self.file.authors[first_rows(groups)]]
        order = np.argsort(folds, kind="stable")
        tasks = np.cumsum(groups.lengths[order]) // _POSTS_PER_TASK + folds[order] * len(groups.ids)

        def work_on(which: Ints) -> R:
            gatherer, own = self.gatherers[folds[which[0]]], groups.take(which)
            posts = self.file.take(own.ids)
            features = encode(gatherer.sources, posts)
            if area is not None:
                features = area.encode(posts, features)
            return work(gatherer, features.pooled(own.rows, len(own)), which)

        batches = np.split(order, np.flatnonzero(np.diff(tasks)) + 1) if len(order) else []
        return parallel_map(work_on, batches)
