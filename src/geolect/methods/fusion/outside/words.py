"""How much likelier a post's words are in the training posts than in the world's posts.

A word's weight is a fitted sum of its traits, each of which compares the two. The weights are
worked out in training, so that locating only looks them up.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from geolect.core.corpus import Corpus
from geolect.geo.gazetteer import index
from geolect.geo.privacy import PEOPLE_TO_KEEP, Headcount
from geolect.methods.fusion.point_counts import author_weights
from geolect.runtime.arrays import Floats, Ints, Records
from geolect.runtime.kernels import lean_kernel
from geolect.runtime.records import check_array, check_keys, require, stored
from geolect.text.keys import KeyFinder
from geolect.text.tokenizer import Tokens, Words

# A word's script is that of the last of these code points at or before its first character. Their
# order is file format.
_SIGN, _MENTION, _HASHTAG = "sign", "mention", "hashtag"
_SCRIPT_FROM = {
    0: _SIGN, 0x23: _HASHTAG, 0x24: _SIGN, 0x40: _MENTION, 0x41: "Latin", 0x5B: _SIGN,
    0x61: "Latin", 0x7B: _SIGN, 0xC0: "Latin", 0x2B0: _SIGN, 0x370: "Greek", 0x400: "Cyrillic",
    0x530: "Armenian", 0x590: "Hebrew", 0x600: "Arabic", 0x780: "other", 0x900: "Devanagari",
    0x980: "Bengali", 0xA00: "Gurmukhi", 0xA80: "Gujarati", 0xB00: "Odia", 0xB80: "Tamil",
    0xC00: "Telugu", 0xC80: "Kannada", 0xD00: "Malayalam", 0xD80: "Sinhala", 0xE00: "Thai",
    0xE80: "Lao", 0xF00: "Tibetan", 0x1000: "Myanmar", 0x10A0: "Georgian", 0x1100: "Hangul",
    0x1200: "Ethiopic", 0x13A0: "other", 0x1780: "Khmer", 0x1800: "other", 0x1E00: "Latin",
    0x1F00: "Greek", 0x2000: _SIGN, 0x3040: "kana", 0x3100: _SIGN, 0x3400: "Han", 0xA000: "other",
    0xAC00: "Hangul", 0xD800: _SIGN,
}  # fmt: skip
SCRIPTS = list(dict.fromkeys(_SCRIPT_FROM.values()))
_NOT_WORDS = 3  # the first scripts, which no list of words has
_SCRIPT_OF_CODE = np.array([*map(SCRIPTS.index, _SCRIPT_FROM.values())], np.uint8).repeat(
    np.diff([*_SCRIPT_FROM, max(_SCRIPT_FROM) + 1])
)

POSTS, WORDS, SUMS = range(3)  # the first columns of `WordWeights.sums`
_ZIPFS = 91
_USUAL_WORDS = 12  # in a post
_STEP = 1 / 256  # sums of its multiples are exact, so an author's do not depend on the batches
LEAST_WORLD_SHARE = 0.003
LARGEST_WEIGHT = 1000


@dataclass(frozen=True, eq=False)
class Usage:
    """How often some posts use each word, script and language, an author's n posts counting as √n.

    Whatever fewer than two people used counts as unused.
    """

    words: Words
    scripts: Ints
    frequencies: Records
    of_words: Floats
    of_scripts: Floats
    of_languages: Floats
    total: float

    @classmethod
    def of(cls, sample: Corpus) -> "Usage":
        words, posts = sample.tokens.words, sample.tokens.posts
        weights = author_weights(sample.authors[sample.tokens.owners])
        # A post counts alike however finely its script is cut into words.
        weights *= _USUAL_WORDS / (posts.lengths + 1)
        uses = np.bincount(posts.ids, weights.repeat(posts.lengths), len(words))
        scripts = _scripts(words)
        frequencies = index().frequencies(np.where(scripts < _NOT_WORDS, 0, words.keys))
        users = sample.headcount_by_post(posts, len(words))

        def shared(counts: Floats | Ints, people: Headcount) -> Floats:
            return np.where(people.reaches(PEOPLE_TO_KEEP), counts, 0)

        def grouped(groups: Ints, count: int) -> Floats:
            return shared(np.bincount(groups, uses, count), users.grouped(groups, count))

        of_languages = grouped(frequencies["language"], len(index().languages))
        counts = shared(uses, users), grouped(scripts, len(SCRIPTS)), of_languages
        return cls(words, scripts, frequencies, *counts, float(uses.sum()) + 1)

    def script_traits(self, world: Mapping[str, float]) -> dict[str, Floats]:
        ratio = self._log_ratios(self.of_scripts, SCRIPTS, world)
        return {
            "any": np.ones(len(SCRIPTS)),
            "sign": np.array(SCRIPTS) == _SIGN,
            "script usual here": np.maximum(ratio, 0),
            "script rare here": np.clip(-ratio, 0, 1),
            "script very rare here": np.maximum(-ratio - 1, 0),
        }

    def word_traits(
        self, world: Mapping[str, float], uses: Floats, languages: Ints, zipfs: Ints
    ) -> dict[str, Floats]:
        """For words that were used so often, and have these places in the world's lists."""
        is_listed, is_known = languages > 0, uses > 0
        language = self._log_ratios(self.of_languages, index().languages.tolist(), world)
        language = np.where(is_listed, language[languages], 0)
        expected = self.of_languages[languages] * 10 ** (zipfs / 10 - 9)
        excess = np.where(is_listed, np.log((uses + 0.5) / (expected + 0.5)), 0)
        known = np.bincount(self.frequencies["language"], self.of_words, len(self.of_languages))
        any_unknown = 1 - self.of_words.sum() / self.total
        share_unknown = (1 - known / (np.maximum(self.of_languages, known) + 1))[languages]
        return {
            "Zipf": zipfs / 10,
            "unknown, by how seldom its language's are": np.where(
                is_known, 0, np.log(share_unknown)
            ),
            "unknown, by how seldom any word is": np.where(is_known, 0, np.log(any_unknown)),
            "language usual here": np.maximum(language, 0),
            "language rare here": np.clip(-language, 0, 2),
            "commoner than in its language": np.maximum(excess, 0),
            "rarer than in its language": np.maximum(-excess, 0),
            "unlisted, by its uses": np.where(is_listed, 0, np.log1p(1e4 * uses / self.total)),
        }

    def _log_ratios(self, uses: Floats, names: list[str], world: Mapping[str, float]) -> Floats:
        usual = np.array([world.get(name, LEAST_WORLD_SHARE) for name in names])
        # Smoothed towards the world's, and with a floor, since visitors write anything.
        ratios: Floats = np.log((uses + 3 * usual) / (self.total + 3) / usual + 0.003)
        return ratios


@stored("fusion.word_weights")
@dataclass(frozen=True, eq=False)
class WordWeights:
    """A word's weights are its script's, plus its own if it is among the sorted `keys`, and else
    those of unknown words of its language and frequency. The last axis holds several weights."""

    of_scripts: Floats
    keys: Ints
    of_known: Floats
    languages: list[str]
    of_unknown: Floats

    def check(self) -> None:
        check_keys("the area's words", self.keys)
        require(self.languages[:1] == [""], "the area's languages are cut")
        for array, rows in (
            (self.of_scripts, len(SCRIPTS)),
            (self.of_known, len(self.keys)),
            (self.of_unknown, len(self.languages) * _ZIPFS),
        ):
            shape = rows, self.of_scripts.shape[-1]
            check_array("words' weights", array, np.float32, shape, -LARGEST_WEIGHT, LARGEST_WEIGHT)

    @classmethod
    def of(
        cls, usage: Usage, world: Mapping[str, float], fitted: Mapping[str, list[float]]
    ) -> "WordWeights":
        """world: each script's and language's share of words. fitted: each trait's weights."""

        def weighed(traits: dict[str, Floats]) -> Floats:
            sums = np.column_stack([*traits.values()]) @ np.array([fitted[n] for n in traits])
            rounded: Floats = (np.round(sums / _STEP) * _STEP).astype(np.float32)
            return rounded

        known = np.flatnonzero(usage.of_words)
        known = known[usage.words.keys[known].argsort()]
        listed, languages = usage.frequencies[known], index().languages.tolist()
        of_known = usage.of_words[known], listed["language"], listed["zipf"]
        every = np.arange(len(languages) * _ZIPFS)
        of_unknown = np.zeros(len(every)), every // _ZIPFS, every % _ZIPFS
        return cls(
            weighed(usage.script_traits(world)),
            usage.words.keys[known],
            weighed(usage.word_traits(world, *of_known)),
            languages,
            weighed(usage.word_traits(world, *of_unknown)),
        )

    def sums(self, tokens: Tokens) -> Floats:
        """For each document, how many posts and words it has, then the sums of its weights."""
        words = tokens.words
        scripts, rows = _scripts(words), self._finder(words.keys)
        unknown = np.flatnonzero(rows < 0)
        rows[unknown] = len(self.keys)  # as if unlisted
        sought = unknown.compress(scripts.take(unknown) >= _NOT_WORDS)
        listed = index().frequencies(words.keys.take(sought))
        rows[sought] = self._first_rows.take(listed["language"]) + listed["zipf"]
        weights = self._table.take(rows, axis=0) + self.of_scripts.take(scripts, axis=0)
        sums = np.zeros((tokens.documents, SUMS + weights.shape[1]), np.float32)
        _sum_words(tokens.posts.offsets, tokens.posts.ids, tokens.owners, weights, sums)
        return sums

    @cached_property
    def _finder(self) -> KeyFinder:
        return KeyFinder(self.keys)

    @cached_property
    def _table(self) -> Floats:
        return np.concatenate([self.of_known, self.of_unknown])

    @cached_property
    def _first_rows(self) -> Ints:
        """In `_table`, for each language of the installed lists, which may be other than ours."""
        ours = {language: number for number, language in enumerate(self.languages)}
        numbers = np.array([ours.get(language, 0) for language in index().languages.tolist()])
        rows: Ints = len(self.keys) + _ZIPFS * numbers
        return rows


def _scripts(words: Words) -> Ints:
    codes = words.codes
    scripts = _SCRIPT_OF_CODE.take(codes.ids.take(codes.offsets[:-1]), mode="clip")
    scripts[words.minor & (scripts < _NOT_WORDS)] = SCRIPTS.index(_SIGN)  # a lone @ or #
    return scripts


@lean_kernel
def _sum_words(offsets: Ints, words: Ints, owners: Ints, weights: Floats, sums: Floats) -> None:
    for post in range(len(owners)):
        own = words[offsets[post] : offsets[post + 1]]
        sums[owners[post], POSTS] += 1
        sums[owners[post], WORDS] += len(own)
        for column in range(weights.shape[1]):
            total = np.float32(0)
            for word in own:
                total += weights[np.uint32(word), column]
            sums[owners[post], SUMS + column] += total
