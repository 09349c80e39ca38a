"""Choosing words and word pairs as features: the first step of LocKDE and of its baselines."""

from abc import abstractmethod
from dataclasses import dataclass, field, replace
from typing import Annotated, ClassVar, Literal

import numpy as np
import polars as pl

from geolect.core.corpus import Corpus
from geolect.core.settings import Count, limits
from geolect.geo.privacy import PEOPLE_TO_SHOW
from geolect.methods.gridded import GridGeolocator
from geolect.methods.lockde import scop
from geolect.methods.lockde.igr import gain_ratios, top_share
from geolect.methods.lockde.terms import PairList, Terms
from geolect.runtime.arrays import Ints
from geolect.runtime.errors import GeolectError
from geolect.runtime.feedback import log
from geolect.runtime.records import check_array
from geolect.text.keys import KeyFinder
from geolect.text.pairs import Pairs, map_pairs
from geolect.text.ragged import Counts, Ragged
from geolect.text.tokenizer import Tokens

PairChoice = Literal["none", "scop", "all", "igr"]
PairMode = Literal["replace", "insert"]


@dataclass(kw_only=True, eq=False, repr=False)
class TermGeolocator(GridGeolocator):
    """A grid method whose features are frequent words, and perhaps pairs of them.

    min_posts: a word or pair needs this many training posts, or authors when trained by author.
    pairs: which pairs become features: none, those that SCoP selects, all, or the top by IGR.
    pair_share: the share of pairs that `pairs="igr"` keeps.
    pair_kind: adjacent words in order, or any two words of a post.
    pair_mode: whether a pair replaces its words in a post, or is inserted beside them.
    delta_km: the distance within which SCoP counts two posts as neighbours.
    simulations: how many random samples make SCoP's envelope.
    """

    counts_repeats: ClassVar[bool] = False
    search_space = GridGeolocator.search_space | {"min_posts": (2, 20, "log")}

    min_posts: Count = 5
    pairs: PairChoice = "none"
    pair_share: Annotated[float, limits(0, 1)] = 0.5
    pair_kind: Literal["bigram", "cooccurrence"] = "bigram"
    pair_mode: PairMode = "replace"
    delta_km: Annotated[float, limits(0.001, 20_000)] = 0.5
    simulations: Annotated[int, limits(20, 100_000)] = 500

    terms_: Terms = field(init=False)
    documents_: Ints = field(init=False)

    def igr_table(self) -> pl.DataFrame:
        """Each word, and each pair in use: `term`, `igr` (0 to 1) and `count` (of posts)."""
        self._check_fitted()
        terms = self.terms_
        shown = terms.used | (np.arange(len(terms.used)) < len(terms.vocabulary))
        columns = {"term": terms.spellings(), "igr": terms.igr, "count": terms.documents}
        table = pl.DataFrame(columns).filter(shown)
        return table.sort("igr", "count", "term", descending=[True, True, False])

    def scop_table(self) -> pl.DataFrame:
        """SCoP's verdicts: `term`, `bigram`, and `pattern` (attraction, repulsion or none)."""
        self._check_fitted()
        pairs, spellings = self.terms_.pairs, self.terms_.spellings()
        if pairs.patterns is None:
            raise GeolectError("this model was trained without SCoP: train it with pairs=scop")
        columns = {
            "term": spellings.gather(pairs.words.ravel()),
            "bigram": spellings.tail(len(pairs.keys)).gather(np.arange(pairs.words.size) // 2),
            "pattern": pl.Series(scop.PATTERNS).gather(pairs.patterns.ravel()),
        }
        return pl.DataFrame(columns).sort("term", "bigram", maintain_order=True)

    def term_table(self) -> pl.DataFrame:
        """The features: `term`, `locality` (the IGR) and `count`. A word that pairs have replaced
        nearly everywhere is left out, since its ratio no longer says where it points."""
        self._check_fitted()
        terms = self.terms_
        columns = {"term": terms.spellings(), "locality": terms.igr}
        table = pl.DataFrame(columns).filter(terms.used).with_columns(count=self.documents_)
        table = table.filter(pl.col("count") >= self.min_posts)
        return table.sort("locality", "count", "term", descending=[True, True, False])

    def _count(self, tokens: Tokens) -> Counts:
        return self.terms_.count(tokens, binary=not self.counts_repeats)

    def _check_learned(self) -> None:
        super()._check_learned()
        features = (int(self.terms_.used.sum()),)
        check_array("the features' frequencies", self.documents_, np.integer, features, 0)

    def _word_share(self, corpus: Corpus, cells: Ints, words: Terms) -> float:
        """The share of `words`, from the highest IGR down, to keep."""
        return 1.0

    @abstractmethod
    def _fit_counts(self, corpus: Corpus, cells: Ints, counts: Counts) -> None:
        """Learn from each document's counts of the chosen features."""

    def _fit_cells(self, corpus: Corpus, cells: Ints) -> None:
        self.terms_ = self._choose_terms(corpus, cells)
        counts = corpus.pool(self._count(corpus.tokens))
        self.documents_ = np.bincount(counts.ids, minlength=counts.width)
        self._fit_counts(corpus, cells, counts)

    def _choose_terms(self, corpus: Corpus, cells: Ints) -> Terms:
        tokens = corpus.tokens
        frequencies = _frequency(corpus, tokens.posts, len(tokens.words))
        vocabulary = corpus.vocabulary(min_posts=self.min_posts, frequencies=frequencies)
        if not len(vocabulary):
            log.warning(
                "No word is in %d training posts, of two people or more, so every text gets the "
                "busiest cell. Lower min_posts, or train on more.",
                self.min_posts,
            )
        posts = vocabulary.encode(tokens)
        holders = corpus.pool(posts.counts(len(vocabulary))).presence()
        igr, documents = gain_ratios(holders, cells), np.bincount(holders.ids, None, holders.width)
        words = Terms(vocabulary, PairList.empty(), igr, documents, np.ones(len(igr), np.bool_))
        words = replace(words, used=top_share(igr, self._word_share(corpus, cells, words)))
        if self.pairs == "none":
            return words
        return self._with_pairs(words, corpus, cells, posts, holders)

    def _with_pairs(
        self, words: Terms, corpus: Corpus, cells: Ints, posts: Ragged, word_holders: Counts
    ) -> Terms:
        ordered = self.pair_kind == "bigram"
        keys, pair_words, holders = _frequent_pairs(corpus, posts, ordered, self.min_posts)
        igr, patterns = gain_ratios(holders, cells), None
        if self.pairs == "scop":
            patterns = scop.spatial_patterns(
                word_holders.transposed().pattern,
                holders.transposed().pattern,
                pair_words,
                scop.vectors_with_corrections(corpus.points, self.grid_, self.delta_km),
                delta_km=self.delta_km,
                simulations=self.simulations,
                seed=self.seed,
            )
            stands_for = (patterns != scop.NONE) & words.used[pair_words]
        else:
            is_chosen = top_share(igr, self.pair_share if self.pairs == "igr" else 1)
            stands_for = np.column_stack([is_chosen, is_chosen])
        replaces = stands_for if self.pair_mode == "replace" else np.zeros_like(stands_for)
        return Terms(
            words.vocabulary,
            PairList(keys, pair_words, patterns, replaces, ordered),
            np.concatenate([words.igr, igr]),
            np.concatenate([words.documents, np.bincount(holders.ids, minlength=len(keys))]),
            np.concatenate([words.used, stands_for.any(axis=1)]),
        )


def _frequency(corpus: Corpus, posts: Ragged, width: int) -> Ints:
    """How many documents hold each id."""
    return np.bincount(corpus.pool(posts.counts(width)).ids, minlength=width)


def _frequent_pairs(
    corpus: Corpus, posts: Ragged, ordered: bool, min_posts: int
) -> tuple[Ints, Ints, Counts]:
    """The pairs' sorted keys, their words, and which documents hold them."""
    # Most pairs occur once. Sorting their keys weeds those out with the least memory.
    keys = np.concatenate(map_pairs(lambda found: found.keys, posts, ordered=ordered))
    keys.sort()
    later = keys[min_posts - 1 :]
    keys = later[later == keys[: len(later)]]
    keys = keys[np.diff(keys, prepend=-1) > 0]
    words, find = np.empty((len(keys), 2), np.int32), KeyFinder(keys)

    def occurrences_in(found: Pairs) -> Ragged:
        ids = find(found.keys)
        is_known = ids >= 0
        words[ids[is_known]] = found.posts.ids.take(found.positions[is_known])
        return Ragged(found.offsets, ids).where(is_known)

    occurrences = Ragged.concatenate(map_pairs(occurrences_in, posts, ordered=ordered))
    is_frequent = _frequency(corpus, occurrences, len(keys)) >= min_posts
    # A model holds a pair as its two words, which spells it out.
    is_frequent &= corpus.headcount_by_post(occurrences, len(keys)).reaches(PEOPLE_TO_SHOW)
    occurrences = occurrences.translated(np.where(is_frequent, is_frequent.cumsum() - 1, -1))
    holders = corpus.pool(occurrences.counts(int(is_frequent.sum()))).presence()
    return keys[is_frequent], words[is_frequent], holders
