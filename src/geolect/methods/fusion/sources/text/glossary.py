"""The spellings of fusion's most local words and pairs of words, kept only for display."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from geolect.methods.fusion.sources.text.features import WORD, in_family, phrase_keys
from geolect.methods.fusion.sources.text.source import TextLearner
from geolect.runtime.arrays import Floats, Ints
from geolect.runtime.records import check_array, stored
from geolect.text.keys import find
from geolect.text.tokenizer import Tokens
from geolect.text.vocabulary import Vocabulary

_MOST_TERMS = 100_000


@stored("fusion.glossary")
@dataclass(frozen=True, eq=False)
class Glossary:
    """words: (terms, 2), ids into `vocabulary`, the second of which is -1 for a single word.
    locality: what knowing the term adds to the log likelihood of a place, in nats.
    authors: how many used the term.
    """

    vocabulary: Vocabulary
    words: Ints
    locality: Floats
    authors: Ints

    def check(self) -> None:
        check_array("the terms", self.words, np.int32, (None, 2), -1, len(self.vocabulary) - 1)
        check_array("the terms' locality", self.locality, np.floating, (len(self.words),), 0)
        check_array("the terms' authors", self.authors, np.integer, (len(self.words),), 1)

    @classmethod
    def of(cls, tokens: Tokens, private_keys: Ints, learner: TextLearner) -> "Glossary":
        """Those that occur in `tokens` and that three people used, naming nobody."""
        lexicon, is_shared = learner.lexicon, np.append(learner.may_spell, False)
        locality = learner.locality
        features = find(lexicon, in_family(tokens.words.keys, WORD))
        chosen = np.flatnonzero(is_shared[features] & ~tokens.words.minor)
        vocabulary = Vocabulary.of(tokens.words, chosen, private_keys)
        spelled = np.flatnonzero(vocabulary.words.codes.lengths > 0)
        vocabulary = Vocabulary(vocabulary.words.take(spelled))
        keys = vocabulary.words.keys

        ids = find(keys, tokens.words.keys)[tokens.posts.ids]
        starts = np.flatnonzero(
            (ids[:-1] >= 0) & (ids[1:] >= 0) & (np.diff(tokens.posts.rows) == 0)
        )
        singles = np.column_stack([np.arange(len(keys)), np.full(len(keys), -1)])
        words = np.vstack([singles, np.column_stack([ids[starts], ids[starts + 1]])])
        term_keys = in_family(keys, WORD), phrase_keys(tokens, starts, starts + 2)
        features, firsts = np.unique(find(lexicon, np.concatenate(term_keys)), return_index=True)

        kept = np.flatnonzero(is_shared[features] & (locality[features] > 0))
        interest = locality[features[kept]] * np.log(learner.authors[features[kept]])
        kept = kept[np.argsort(-interest, kind="stable")[:_MOST_TERMS]]
        authors = learner.authors[features[kept]].astype(np.int32)
        return cls(
            vocabulary, words[firsts[kept]].astype(np.int32), locality[features[kept]], authors
        )

    def table(self) -> pl.DataFrame:
        spellings = pl.Series([*self.vocabulary.strings(), None], dtype=pl.String)
        first, second = (pl.lit(spellings.gather(ids)) for ids in self.words.T)
        return pl.select(
            term=pl.concat_str(first, second, separator=" ", ignore_nulls=True),
            locality=pl.Series(self.locality, dtype=pl.Float64).round(4),
            count=pl.Series(self.authors, dtype=pl.Int64),
        )
