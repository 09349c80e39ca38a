"""Training data as every method receives it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from geolect.core.columns import AuthorCodes, as_points, as_strings, as_texts
from geolect.geo.clusters import best_of_each, central_points
from geolect.runtime.arrays import Floats, Ints
from geolect.runtime.errors import GeolectError
from geolect.runtime.feedback import log
from geolect.text.ragged import Counts, Ragged
from geolect.text.tokenizer import Tokens, tokenize
from geolect.text.vocabulary import Vocabulary


@dataclass(frozen=True, eq=False)
class Corpus:
    """Documents that each have a point. A document is a post, or all of an author's posts.

    points: (documents, 2).
    authors: each document's author as an int32 code; its own code where the author is unknown.
    labels: each document's position in `label_names`, or -1.
    private_keys: the sorted keys of words that spell an author's id.
    dev: a development split, for methods that stop early or choose settings.
    """

    tokens: Tokens
    points: Floats
    authors: Ints
    labels: Ints
    label_names: list[str]
    private_keys: Ints
    dev: "Corpus | None" = None

    def __len__(self) -> int:
        return len(self.points)

    @classmethod
    def of(
        cls,
        texts: Any,
        points: Any,
        authors: Any = None,
        labels: Any = None,
        *,
        by_author: bool = False,
        label_names: Sequence[str] | None = None,
    ) -> "Corpus":
        """Check and tokenise the columns of `fit`, leaving out documents that have no point."""
        texts = as_texts(texts)
        points = as_points(points, len(texts))
        named = AuthorCodes()
        if authors is not None:
            codes = named.encode(as_strings(authors, "authors", len(texts)))
        else:
            codes = np.arange(len(texts), dtype=np.int32)
        ids = [name for name in named.names if name]
        if by_author and not ids:
            raise GeolectError("training by author needs each post's author, and none is given")

        given = [None] * len(texts) if labels is None else as_strings(labels, "labels", len(texts))
        names = sorted(set(filter(None, given))) if label_names is None else list(label_names)
        if labels is not None and not names:
            raise GeolectError("no post has a label")
        if names and label_names is None:
            writers = [named.names[code] for code in codes] if ids else None
            if given in (texts, writers) or len(names) > max(100, len(texts) / 2):
                raise GeolectError(
                    "labels must be classes that many posts share, such as districts. These are "
                    "texts, authors or ids, which a model may not hold"
                )
        positions: dict[str | None, int] = {name: code for code, name in enumerate(names)}
        label_codes = np.array([positions.get(label, -1) for label in given], np.int32)

        corpus = cls(tokenize(texts), points, codes, label_codes, names, keys_of_ids(ids))
        return (corpus._pooled_by_author() if by_author else corpus)._located(by_author)

    def with_dev(self, columns: Sequence[Any], by_author: bool) -> "Corpus":
        """This corpus with a development split, whose labels are numbered as its own are."""
        names = self.label_names
        columns = columns if names else columns[:3]
        return replace(self, dev=Corpus.of(*columns, by_author=by_author, label_names=names))

    def pool(self, counts: Counts) -> Counts:
        """From a row for each post to a row for each document."""
        return counts.pooled(self.tokens.owners, len(self))

    def vocabulary(self, *, min_posts: int, size: int | None = None) -> Vocabulary:
        """The words of `min_posts` posts or more; the most frequent `size` of them if given."""
        return Vocabulary.frequent(
            self.tokens, self.unspelled_keys(), min_posts=min_posts, size=size
        )

    def unspelled_keys(self) -> Ints:
        """The sorted keys of words that point to a person: ids, and one author's own words."""
        words, ids = self.tokens.words, self.tokens.posts.ids
        writers = self.authors[self.tokens.owners].repeat(self.tokens.posts.lengths)
        a_writer = np.zeros(len(words), np.int32)
        a_writer[ids] = writers
        is_shared = np.bincount(ids[a_writer[ids] != writers], minlength=len(words)) > 0
        is_own = ~is_shared & (np.bincount(ids, minlength=len(words)) > 1)
        return np.union1d(self.private_keys, words.keys[is_own])

    def take(self, documents: Ints) -> "Corpus":
        """The given distinct documents."""
        return self._narrowed(documents, self.tokens.take(documents))

    def parts(self, groups: Ints) -> list[Callable[[], "Corpus"]]:
        """For each group of documents, a function that makes it a corpus with words of its own."""
        distinct, which = np.unique(groups, return_inverse=True)
        documents = Ragged.grouping(which, len(distinct))
        posts = Ragged.grouping(which[self.tokens.owners], len(distinct))

        def make(group: int) -> Corpus:
            own, their_posts = (rows.take(np.array([group])).ids for rows in (documents, posts))
            owners = np.searchsorted(own, self.tokens.owners[their_posts]).astype(np.int32)
            return self._narrowed(own, self.tokens.of_posts(their_posts, owners, len(own)))

        return [partial(make, group) for group in range(len(distinct))]

    def folds(self, count: int, seed: int) -> Ints:
        """Each document's fold, from 0 to `count - 1`, with every author in one fold."""
        distinct, which = np.unique(self.authors, return_inverse=True)
        return (np.random.default_rng(seed).permutation(len(distinct)) % count)[which]

    def _narrowed(self, documents: Ints, tokens: Tokens) -> "Corpus":
        points, authors, labels = self.points, self.authors, self.labels
        return replace(
            self,
            tokens=tokens,
            points=points[documents],
            authors=authors[documents],
            labels=labels[documents],
        )

    def _pooled_by_author(self) -> "Corpus":
        count = int(self.authors.max()) + 1
        located = ~np.isnan(self.points[:, 0])
        homes = central_points(
            self.points[located], np.ones(located.sum()), self.authors[located], count
        )
        return replace(
            self,
            tokens=replace(self.tokens, owners=self.authors[self.tokens.owners], documents=count),
            points=homes,
            authors=np.arange(count, dtype=np.int32),
            labels=commonest(self.labels, self.authors, count),
        )

    def _located(self, by_author: bool) -> "Corpus":
        located = np.flatnonzero(~np.isnan(self.points[:, 0]))
        if not len(located):
            raise GeolectError("there is no post with a point to learn from")
        if len(located) == len(self):
            return self
        kind = "authors" if by_author else "posts"
        log.warning("Left out %d %s with no point.", len(self) - len(located), kind)
        return self.take(located)


def keys_of_ids(ids: Sequence[str]) -> Ints:
    """The sorted keys of the words that authors' ids consist of, and of their hashtags."""
    return np.unique(tokenize([f"{name} #{name}" for name in ids]).words.keys)


def commonest(labels: Ints, groups: Ints, count: int, weights: Floats | None = None) -> Ints:
    """Each group's most frequent label, or -1 where all of its labels are -1."""
    known = labels >= 0
    pairs, which = np.unique(
        groups[known].astype(np.int64) << 32 | labels[known], return_inverse=True
    )
    votes = np.bincount(which, None if weights is None else weights[known]).astype(np.float64)
    winners = pairs[best_of_each(votes, pairs >> 32)]
    result = np.full(count, -1, np.int32)
    result[winners >> 32] = winners & 0xFFFFFFFF
    return result
