"""Fusion's features: words, phrases of two or three words, and character n-grams of words.

Saved models hold the keys that are made here, so how they are made is part of the file format.
"""

from collections.abc import Callable

import numpy as np

from geolect.runtime.arrays import Bools, Floats, Ints
from geolect.text.keys import find, intern, span_keys
from geolect.text.ragged import Counts, Ragged, offsets_of, positions_of
from geolect.text.runs import between, run_keys
from geolect.text.tokenizer import Tokens, Words

FAMILY_NAMES = ("words", "phrases", "n-grams")
WORD, PHRASE, NGRAM = range(FAMILIES := len(FAMILY_NAMES))
PHRASE_LENGTHS = np.array([2, 3])
NGRAM_LENGTHS = np.array([4])  # as good as both 3 and 5, which take twice as long
POST = 0  # the feature that every post has, so that pooled counts say how many posts they hold
MOST_SIGHTINGS = 12

_LONGEST_WORD = 40
_FAMILY_SHIFT = 40  # middle bits: hash tables use a key's low bits, and `find` its high bits
_NO_KEYS = np.zeros(0, np.int64)


def family_of(keys: Ints) -> Ints:
    return (keys >> _FAMILY_SHIFT & 3).astype(np.uint8)


def in_family(keys: Ints, family: int) -> Ints:
    tagged: Ints = keys & ~(3 << _FAMILY_SHIFT) | family << _FAMILY_SHIFT
    return tagged


def count_features(
    tokens: Tokens, lexicon: Ints, ngram_lengths: Ints, familiar: Ints = _NO_KEYS
) -> Counts:
    """Which features of the sorted `lexicon` each post has.

    Words whose keys are in the sorted `familiar` speak for themselves, and give no n-grams.
    """
    return _presence(
        tokens, lambda keys: (find(lexicon, keys), len(lexicon)), ngram_lengths, familiar
    )


def sightings(tokens: Tokens, authors: Ints) -> Ints:
    """The key of each feature once for each author who used it, up to MOST_SIGHTINGS times."""
    keys: Ints = _NO_KEYS

    def number(found: Ints) -> tuple[Ints, int]:
        nonlocal keys
        ids, firsts = intern(found)
        keys = found[firsts]
        return ids, len(keys)

    distinct, which = np.unique(authors, return_inverse=True)
    by_author = _presence(tokens, number, NGRAM_LENGTHS, _NO_KEYS).pooled(
        which[tokens.owners], len(distinct)
    )
    return keys.repeat(np.bincount(by_author.ids, minlength=len(keys)).clip(0, MOST_SIGHTINGS))


def posts_in(counts: Counts) -> Floats:
    """How many posts each row of feature counts holds."""
    at = np.flatnonzero(counts.ids == POST)
    posts = np.zeros(len(counts))
    posts[np.searchsorted(counts.offsets, at, side="right") - 1] = counts.values[at]
    return posts


def phrase_keys(tokens: Tokens, starts: Ints, ends: Ints) -> Ints:
    """The keys of the phrases between the given positions of `tokens.posts.ids`."""
    keys = tokens.words.keys.take(tokens.posts.ids)
    return in_family(span_keys(keys, starts, ends, PHRASE), PHRASE)


def _presence(
    tokens: Tokens, number: Callable[[Ints], tuple[Ints, int]], ngram_lengths: Ints, familiar: Ints
) -> Counts:
    """Each post's features, which `number` turns from keys to ids, or to -1 to leave them out."""
    words, posts = tokens.words, tokens.posts
    word_keys = in_family(words.keys, WORD)
    ngram_keys, ngrams_per_word = _ngrams(words, ngram_lengths, find(familiar, word_keys) >= 0)
    phrase_keys, phrases_per_post = _phrases(words, posts)
    ids, width = number(np.concatenate([[POST], word_keys, ngram_keys, phrase_keys]))

    # Short lists, so that a word is cut up once however often it occurs: POST, each word, each
    # word's n-grams, and each post's phrases. A post then sums the lists that it draws on.
    lengths = np.concatenate([np.ones(1 + len(words), np.int64), ngrams_per_word, phrases_per_post])
    lists = Ragged(offsets_of(lengths), ids).where(ids >= 0)
    two_a_word = (posts.ids[:, None] + np.array([1, 1 + len(words)], np.int32)).ravel()
    drawn_on = between(0, Ragged(2 * posts.offsets, two_a_word))
    drawn_on.ids[drawn_on.offsets[1:] - 1] = 1 + 2 * len(words) + np.arange(len(posts))

    listed = Counts(lists.offsets, lists.ids, np.ones(len(lists.ids), np.float32), width)
    counts = listed.gathered(drawn_on)
    counts.values[:] = 1
    return counts


def _phrases(words: Words, posts: Ragged) -> tuple[Ints, Ints]:
    """A post's start and end count as words: "in Paris" at the end is not "in Paris Road"."""
    keys = Ragged(posts.offsets, words.keys.take(posts.ids))
    return _runs(between(0, keys), PHRASE_LENGTHS, PHRASE)


def _ngrams(words: Words, sizes: Ints, skipped: Bools) -> tuple[Ints, Ints]:
    """N-grams of each word between spaces. Mentions have none, and hashtags lose the `#`."""
    codes = words.codes
    first = codes.ids[codes.offsets[:-1]]
    is_hashtag = first == ord("#")
    lengths = np.minimum(codes.lengths - is_hashtag, _LONGEST_WORD)
    lengths[(first == ord("@")) | (lengths < 2) | skipped] = 0
    letters = codes.ids[positions_of(codes.offsets[:-1] + is_hashtag, lengths)]
    return _runs(between(ord(" "), Ragged(offsets_of(lengths), letters)), sizes, NGRAM)


def _runs(rows: Ragged, sizes: Ints, family: int) -> tuple[Ints, Ints]:
    keys, runs_per_row = run_keys(rows, sizes, family)
    return in_family(keys, family), runs_per_row
