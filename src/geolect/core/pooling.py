"""Pooling by author: an author's features are summed, a batch of posts at a time."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np

from geolect.core.features import Features
from geolect.core.posts import Posts
from geolect.geo.columns import AuthorCodes, as_strings
from geolect.runtime.arrays import Ints
from geolect.runtime.threads import parallel_map, spans
from geolect.text.ragged import Counts

R = TypeVar("R")

_AUTHORS_PER_TASK = 256


class AuthorPool:
    """Authors' features so far. Memory follows the authors and their distinct features."""

    def __init__(self, encode: Callable[[Posts], Features]) -> None:
        self._encode = encode
        self._authors = AuthorCodes()
        self.posts: Ints = np.zeros(0, np.int64)  # how many each author has
        self._parts: list[tuple[Features, Ints]] = [(encode(Posts([])), np.zeros(0, np.int32))]
        self._unmerged_entries = 0

    def add(self, posts: Posts, authors: Any) -> Ints:
        """Take in more posts. Returns each post's row among the authors."""
        codes = self._authors.encode(as_strings(authors, "authors", len(posts)))
        earlier, self.posts = self.posts, np.bincount(codes, minlength=len(self.names))
        self.posts[: len(earlier)] += earlier

        def pool_span(span: slice) -> tuple[Features, Ints]:
            present, groups = np.unique(codes[span], return_inverse=True)
            return self._encode(posts[span]).pooled(groups, len(present)), present

        for part in parallel_map(pool_span, posts.spans()):
            self._parts.append(part)
            self._unmerged_entries += part[0].entries
            # Merging only when the backlog has doubled the size keeps the total work linear.
            if self._unmerged_entries > max(self._parts[0][0].entries, 2**22):
                self._merge()
        return codes

    @property
    def names(self) -> list[str | None]:
        """The authors in order of appearance; None for each post that had no author."""
        return self._authors.names

    def map(self, work: Callable[[Features], R]) -> Iterator[R]:
        """`work` on the features of each batch of authors, in order, on all cores."""
        self._merge()
        pooled = self._parts[0][0]
        batches = spans(len(pooled), _AUTHORS_PER_TASK)
        return parallel_map(lambda span: work(pooled[span].map(Counts.in_order)), batches)

    def _merge(self) -> None:
        features = Features.concatenate([features for features, _ in self._parts])
        codes = np.concatenate([codes for _, codes in self._parts])
        self._parts.clear()
        everyone = np.arange(len(self.names), dtype=np.int32)
        self._parts.append((features.pooled(codes, len(everyone)), everyone))
        self._unmerged_entries = 0
