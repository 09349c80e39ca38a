"""Pooling by author: an author's feature counts are summed, a batch of posts at a time."""

from collections.abc import Callable
from typing import Any

import numpy as np

from geolect.core.columns import AuthorCodes, as_strings, as_texts
from geolect.runtime.arrays import Ints
from geolect.runtime.threads import parallel_map
from geolect.text.ragged import Counts
from geolect.text.tokenizer import text_spans


class AuthorPool:
    """Authors' counts so far. Memory follows the authors and their distinct features."""

    def __init__(self, count: Callable[[list[str]], Counts]) -> None:
        self._count = count
        self._authors = AuthorCodes()
        self._posts = np.zeros(0, np.int64)
        self._parts: list[tuple[Counts, Ints]] = [(count([]), np.zeros(0, np.int32))]
        self._unmerged_entries = 0

    def add(self, texts: Any, authors: Any) -> Ints:
        """Take in more posts. Returns each post's row among the authors."""
        texts = as_texts(texts)
        codes = self._authors.encode(as_strings(authors, "authors", len(texts)))
        earlier, self._posts = self._posts, np.bincount(codes, minlength=len(self.names))
        self._posts[: len(earlier)] += earlier

        def pool_span(span: slice) -> tuple[Counts, Ints]:
            present, groups = np.unique(codes[span], return_inverse=True)
            return self._count(texts[span]).pooled(groups, len(present)), present

        for part in parallel_map(pool_span, text_spans(texts)):
            self._parts.append(part)
            self._unmerged_entries += len(part[0].ids)
            # Merging only when the backlog has doubled the size keeps the total work linear.
            if self._unmerged_entries > max(len(self._parts[0][0].ids), 2**22):
                self._merge()
        return codes

    @property
    def names(self) -> list[str | None]:
        """The authors in order of appearance; None for each post that had no author."""
        return self._authors.names

    @property
    def posts(self) -> Ints:
        """How many posts each author has."""
        return self._posts

    def counts(self) -> Counts:
        """A row for each author."""
        self._merge()
        return self._parts[0][0]

    def _merge(self) -> None:
        counts = Counts.concatenate([counts for counts, _ in self._parts])
        codes = np.concatenate([codes for _, codes in self._parts])
        self._parts.clear()
        everyone = np.arange(len(self.names), dtype=np.int32)
        self._parts.append((counts.pooled(codes, len(everyone)), everyone))
        self._unmerged_entries = 0
