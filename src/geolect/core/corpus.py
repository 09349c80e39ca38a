"""Training data as every method receives it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from geolect.core import people
from geolect.core.posts import TEXT, Posts
from geolect.geo.clusters import best_of_each, central_points, distinct_points
from geolect.geo.columns import as_points, as_strings
from geolect.geo.privacy import PEOPLE_TO_KEEP, PEOPLE_TO_SHOW, Headcount, Squares, Whereabouts
from geolect.geo.squares import squares_of
from geolect.runtime.arrays import Floats, Ints
from geolect.runtime.errors import GeolectError
from geolect.runtime.feedback import log
from geolect.text.keys import intern
from geolect.text.ragged import Counts, Ragged
from geolect.text.tokenizer import Tokens, tokenize
from geolect.text.vocabulary import Vocabulary, frequent_words, posts_with_each_word


@dataclass(frozen=True, eq=False)
class Corpus:
    """Documents that each have a point. A document is a post, or all of an author's posts.

    points: (documents, 2).
    authors: each document's person as an int32 code, for learning, folds and calibration. Posts of
        unknown authors are grouped into people by where they lie.
    posts: the input, whole. post_rows: the row of it that each post of `tokens` came from.
    rows: the input row that each document came from; of an author's posts, the first.
    sources, squares: who may have written each document, as `geo.privacy` counts people.
    private: whether the privacy rule applies.
    labels: each document's position in `label_names`, or -1.
    private_keys: the sorted keys of words that spell an author's id.
    dev: a development split, for methods that stop early or choose settings.
    """

    tokens: Tokens
    points: Floats
    authors: Ints
    posts: Posts
    post_rows: Ints
    rows: Ints
    sources: Ints
    squares: Squares
    private: bool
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
        also: Any = None,
        by_author: bool = False,
        private: bool = True,
        keep_duplicates: bool = False,
        label_names: Sequence[str] | None = None,
        squares: Squares | None = None,
    ) -> "Corpus":
        """Check and tokenise the columns of `fit`, without duplicates or documents with no point.

        texts: a column, or `Posts`, which bring their other columns along.
        squares: those of all posts of unknown authors, if these are only some of them.
        """
        posts = texts if isinstance(texts, Posts) else Posts.of(texts, also)
        texts = posts.texts
        points = as_points(points, len(texts))
        ids = [None] * len(texts) if authors is None else as_strings(authors, "authors", len(texts))
        writers, names = people.number_authors(ids)
        is_named, is_located = writers >= 0, ~np.isnan(points[:, 0])
        if by_author and not is_named.any():
            raise GeolectError("training by author needs each post's author, and none is given")
        label_codes, label_names = _number_labels(labels, label_names, texts, ids)

        tokens = tokenize(texts)
        wording, is_retweet = people.wordings(tokens)
        is_kept = is_located | is_named if by_author else is_located.copy()
        if not is_kept.all() and is_located.any():
            log.warning("Left out %d posts with no point.", np.count_nonzero(~is_kept))
        if not keep_duplicates:
            is_duplicate = people.find_duplicates(wording, is_retweet, points, writers)
            people.report_duplicates(int(is_duplicate.sum()))
            is_kept &= ~is_duplicate
        if not is_located.any():
            raise GeolectError("there is no post with a point to learn from")

        rows = np.flatnonzero(is_kept)
        if squares is None:
            unnamed = squares_of(points[is_kept & ~is_named])
            squares = Squares.of(*np.unique(unnamed, return_counts=True))
        codes, sources = people.identify(writers[rows], names, points[rows], wording[rows], squares)
        corpus = cls(
            tokens=tokens if is_kept.all() else tokens.take(rows),
            points=points[rows],
            authors=codes,
            posts=posts,
            post_rows=tokens.owners[is_kept[tokens.owners]],
            rows=rows,
            sources=sources,
            squares=squares,
            private=private,
            labels=label_codes[rows],
            label_names=label_names,
            private_keys=_keys_of_ids([name.decode() for name in names]),
        )
        return corpus._pooled_by_author() if by_author else corpus

    def with_dev(self, columns: Sequence[Any], by_author: bool) -> "Corpus":
        """This corpus with a development split, whose labels are numbered as its own are."""
        names = self.label_names
        columns = columns if names else columns[:3]
        dev = Corpus.of(*columns, by_author=by_author, keep_duplicates=True, label_names=names)
        return replace(self, dev=dev)

    def headcount(self, held: Ragged, width: int) -> Headcount:
        """The people who used each of `width` items, given those that each document holds."""
        sources = self.sources.repeat(held.lengths)
        return Headcount.of(held.ids, sources, width, self.squares, self.private)

    def headcount_by_post(self, held: Ragged, width: int) -> Headcount:
        """`headcount`, given the items of each post of `tokens`."""
        sources = self.sources[self.tokens.owners].repeat(held.lengths)
        return Headcount.of(held.ids, sources, width, self.squares, self.private)

    def whereabouts(self) -> tuple[Whereabouts, Ints]:
        """The distinct points with their people, and which of them each document lies at."""
        points, which = distinct_points(self.points)
        users = self.headcount(Ragged(np.arange(len(self) + 1), which), len(points))
        return Whereabouts(points, users), which

    @cached_property
    def public_points(self) -> Floats:
        """Each document's point as a model may hold it."""
        whereabouts, which = self.whereabouts()
        return whereabouts.public()[0][which]

    @property
    def people(self) -> Ints:
        """`authors`, but negative for those who were made up for posts of unknown authors."""
        return np.where(self.sources >= 0, self.authors, ~self.authors)

    def tokens_of(self, column: str) -> Tokens:
        """Those of the texts, or of the values that the documents have in another column."""
        if column == TEXT:
            return self.tokens
        rows, firsts = np.unique(self.post_rows, return_index=True)
        values = self.posts.column(column)
        tokens = tokenize([values[row] for row in rows.tolist()])
        filled = np.flatnonzero(tokens.posts.lengths)
        owners = self.tokens.owners[firsts][tokens.owners[filled]]
        return Tokens(tokens.words, tokens.posts.take(filled), owners, len(self))

    def posts_at(self, positions: Ints) -> Posts:
        """Some posts of `tokens` as they were given, each with the other columns of its row."""
        rows = self.post_rows[positions]
        ranks = positions - np.searchsorted(self.post_rows, rows)
        parts = {row: self.posts.texts[row].split("|||") for row in np.unique(rows).tolist()}
        pairs = zip(rows.tolist(), ranks.tolist(), strict=True)
        texts = [parts[row][min(rank, len(parts[row]) - 1)] for row, rank in pairs]
        return replace(self.posts[rows], texts=texts)

    def pool(self, counts: Counts) -> Counts:
        """From a row for each post to a row for each document."""
        return counts.pooled(self.tokens.owners, len(self))

    def vocabulary(
        self, *, min_posts: int, size: int | None = None, frequencies: Ints | None = None
    ) -> Vocabulary:
        """The frequent words that a model may keep, spelled only where it may show them.

        A word needs `min_posts`, and the most frequent `size` stay.
        frequencies: of each of `tokens.words`, to count something other than posts.
        """
        if frequencies is None:
            frequencies = posts_with_each_word(self.tokens)
        words = self.tokens.words
        users = self.headcount_by_post(self.tokens.posts, len(words))
        allowed = np.where(users.reaches(PEOPLE_TO_KEEP), frequencies, 0)
        chosen = frequent_words(words, allowed, min_posts, size)
        unspelled = np.union1d(self.private_keys, words.keys[~users.reaches(PEOPLE_TO_SHOW)])
        return Vocabulary.of(words, chosen, unspelled)

    def take(self, documents: Ints) -> "Corpus":
        """The given distinct documents."""
        posts = np.flatnonzero(np.isin(self.tokens.owners, documents))
        return self._narrowed(documents, self.tokens.take(documents), posts)

    def parts(self, groups: Ints) -> list[Callable[[], "Corpus"]]:
        """For each group of documents, a function that makes it a corpus with words of its own."""
        distinct, which = np.unique(groups, return_inverse=True)
        documents = Ragged.grouping(which, len(distinct))
        posts = Ragged.grouping(which[self.tokens.owners], len(distinct))

        def make(group: int) -> Corpus:
            own, their_posts = (rows.take(np.array([group])).ids for rows in (documents, posts))
            owners = np.searchsorted(own, self.tokens.owners[their_posts]).astype(np.int32)
            tokens = self.tokens.of_posts(their_posts, owners, len(own))
            return self._narrowed(own, tokens, their_posts)

        return [partial(make, group) for group in range(len(distinct))]

    def folds(self, count: int, seed: int) -> Ints:
        """Each document's fold, from 0 to `count - 1`, with every author in one fold."""
        distinct, which = np.unique(self.authors, return_inverse=True)
        return (np.random.default_rng(seed).permutation(len(distinct)) % count)[which]

    def _narrowed(self, documents: Ints, tokens: Tokens, posts: Ints | slice) -> "Corpus":
        return replace(
            self,
            post_rows=self.post_rows[posts],
            tokens=tokens,
            points=self.points[documents],
            authors=self.authors[documents],
            rows=self.rows[documents],
            sources=self.sources[documents],
            labels=self.labels[documents],
        )

    def _pooled_by_author(self) -> "Corpus":
        _, firsts = intern(self.authors)
        count = len(firsts)
        homes, labels = homes_and_labels(self.points, self.labels, self.authors, count)
        tokens = replace(self.tokens, owners=self.authors[self.tokens.owners], documents=count)
        pooled = replace(self._narrowed(firsts, tokens, slice(None)), points=homes, labels=labels)
        located = np.flatnonzero(~np.isnan(homes[:, 0]))
        if len(located) == count:
            return pooled
        log.warning("Left out %d authors with no point.", count - len(located))
        return pooled.take(located)


def _number_labels(
    labels: Any, names: Sequence[str] | None, texts: list[str], authors: Sequence[str | None]
) -> tuple[Ints, list[str]]:
    """Each post's position among the labels' `names` or -1, and the names, found if not given."""
    if labels is None:
        return np.full(len(texts), -1, np.int32), list(names or [])
    given = as_strings(labels, "labels", len(texts))
    if names is None:
        names = sorted(set(filter(None, given)))
        if names and (given in (texts, authors) or len(names) > max(100, len(texts) / 2)):
            raise GeolectError(
                "labels must be classes that many posts share, such as districts. These are "
                "texts, authors or ids, which a model may not hold"
            )
    if not names:
        raise GeolectError("no post has a label")
    positions: dict[str | None, int] = {name: code for code, name in enumerate(names)}
    return np.array([positions.get(label, -1) for label in given], np.int32), list(names)


def homes_and_labels(
    points: Floats, labels: Ints, authors: Ints, count: int, weights: Floats | None = None
) -> tuple[Floats, Ints]:
    """Each author's most central point, or NaN, and most frequent label, or -1.

    weights: how many posts each row stands for.
    """
    located = ~np.isnan(points[:, 0])
    weights = np.ones(len(points)) if weights is None else weights
    homes = central_points(points[located], weights[located], authors[located], count)
    return homes, _commonest(labels, authors, count, weights)


def _keys_of_ids(ids: Sequence[str]) -> Ints:
    """The sorted keys of the words that authors' ids consist of, and of their hashtags."""
    return np.unique(tokenize([f"{name} #{name}" for name in ids]).words.keys)


def _commonest(labels: Ints, groups: Ints, count: int, weights: Floats) -> Ints:
    """Each group's most frequent label, or -1 where all of its labels are -1."""
    known = labels >= 0
    pairs, which = np.unique(
        groups[known].astype(np.int64) << 32 | labels[known], return_inverse=True
    )
    votes = np.bincount(which, weights[known]).astype(np.float64)
    winners = pairs[best_of_each(votes, pairs >> 32)]
    result = np.full(count, -1, np.int32)
    result[winners >> 32] = winners & 0xFFFFFFFF
    return result
