"""Fusion's features: words, phrases of two or three words, and character n-grams of words.

Saved models hold the keys that are made here, so how they are made is part of the file format.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from geolect.runtime.arrays import Bools, Floats, Ints
from geolect.runtime.kernels import lean_kernel, subkernel
from geolect.text.keys import KeyFinder, intern, run_keys, span_keys
from geolect.text.ragged import Counts, Ragged, offsets_of, positions_of
from geolect.text.tokenizer import Tokens, Words

FAMILY_NAMES = ("words", "phrases", "n-grams")
WORD, PHRASE, NGRAM = range(FAMILIES := len(FAMILY_NAMES))
PHRASE_LENGTHS = np.array([2, 3])
NGRAM_LENGTHS = np.array([4])  # as good as both 3 and 5, which take twice as long
POST = 0  # the feature that every post has, so that pooled counts say how many posts they hold
MOST_SIGHTINGS = 12

_LONGEST_WORD = 40
_FAMILY_SHIFT = 40  # middle bits: hash tables use a key's low bits, and a `KeyFinder` its high bits


def family_of(keys: Ints) -> Ints:
    return (keys >> _FAMILY_SHIFT & 3).astype(np.uint8)


def in_family(keys: Ints, family: int) -> Ints:
    tagged: Ints = keys & ~(3 << _FAMILY_SHIFT) | family << _FAMILY_SHIFT
    return tagged


def count_features(
    tokens: Tokens, lexicon: KeyFinder, ngram_lengths: Ints, familiar: KeyFinder | None = None
) -> Counts:
    """Which features of the `lexicon` each post has.

    Words whose keys are `familiar` speak for themselves, and give no n-grams.
    """
    return _presence(tokens, lambda keys: (lexicon(keys), len(lexicon)), ngram_lengths, familiar)


def sightings(tokens: Tokens, authors: Ints) -> Ints:
    """The key of each feature once for each author who used it, up to MOST_SIGHTINGS times."""
    keys: Ints = np.zeros(0, np.int64)

    def number(found: Ints) -> tuple[Ints, int]:
        nonlocal keys
        ids, firsts = intern(found)
        keys = found[firsts]
        return ids, len(keys)

    distinct, which = np.unique(authors, return_inverse=True)
    by_author = _presence(tokens, number, NGRAM_LENGTHS, None).pooled(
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


class _Found(NamedTuple):
    """The ids of POST, of each word, of each word's n-grams and of each post's phrases. So a word
    is cut up once, however often it occurs."""

    ids: Ints
    ngram_offsets: Ints
    phrase_offsets: Ints


def _presence(
    tokens: Tokens,
    number: Callable[[Ints], tuple[Ints, int]],
    ngram_lengths: Ints,
    familiar: KeyFinder | None,
) -> Counts:
    """Each post's features, which `number` turns from keys to ids, or to -1 to leave them out."""
    words, posts = tokens.words, tokens.posts
    word_keys = in_family(words.keys, WORD)
    ngrams = _ngrams(words, ngram_lengths, familiar is not None and familiar(word_keys) >= 0)
    # A post's start and end count as words: "in Paris" at the end is not "in Paris Road".
    edged = Ragged(posts.offsets, words.keys.take(posts.ids)).between(0)
    phrases = run_keys(edged, PHRASE_LENGTHS, PHRASE)
    keys = [POST], word_keys, in_family(ngrams.ids, NGRAM), in_family(phrases.ids, PHRASE)
    ids, width = number(np.concatenate(keys))

    ngram_offsets = 1 + len(words) + ngrams.offsets
    found = _Found(ids, ngram_offsets, ngram_offsets[-1] + phrases.offsets)
    room = len(posts) + len(posts.ids) + ngrams.lengths.take(posts.ids).sum() + len(phrases.ids)
    offsets, present = np.zeros(len(posts) + 1, np.int64), np.empty(room, np.int32)
    _collect(posts.offsets, posts.ids, found, np.zeros(width + 1, np.bool_), offsets, present)
    return Counts(offsets, present[: offsets[-1]], np.ones(offsets[-1], np.float32), width)


@lean_kernel
def _collect(
    word_offsets: Ints, words: Ints, found: _Found, is_taken: Bools, offsets: Ints, present: Ints
) -> None:
    """List each post's ids once. The last of `is_taken` stands for -1."""
    ids, ngram_offsets, phrase_offsets = found
    is_taken[-1] = True
    for post in range(len(offsets) - 1):
        count = _add(ids[0], is_taken, present, offsets[post])
        for word in words[word_offsets[post] : word_offsets[post + 1]]:
            count = _add(ids[1 + word], is_taken, present, count)
            for ngram in ids[ngram_offsets[word] : ngram_offsets[word + 1]]:
                count = _add(ngram, is_taken, present, count)
        for phrase in ids[phrase_offsets[post] : phrase_offsets[post + 1]]:
            count = _add(phrase, is_taken, present, count)
        offsets[post + 1] = count
        for feature in present[offsets[post] : count]:
            is_taken[feature] = False


@subkernel
def _add(feature: np.int32, is_taken: Bools, present: Ints, count: int) -> int:
    present[np.uint64(count)], is_new = feature, not is_taken[feature]
    is_taken[feature] = True
    return count + is_new


def _ngrams(words: Words, sizes: Ints, skipped: Bools | bool) -> Ragged:
    """N-grams of each word between spaces. Mentions have none, and hashtags lose the `#`."""
    codes = words.codes
    first = codes.ids[codes.offsets[:-1]]
    is_hashtag = first == ord("#")
    lengths = np.minimum(codes.lengths - is_hashtag, _LONGEST_WORD)
    lengths[(first == ord("@")) | (lengths < 2) | skipped] = 0
    letters = codes.ids[positions_of(codes.offsets[:-1] + is_hashtag, lengths)]
    return run_keys(Ragged(offsets_of(lengths), letters).between(ord(" ")), sizes, NGRAM)
