"""Fusion's features: words, phrases of two or three words, and character n-grams of words."""

from collections.abc import Callable

import numpy as np

from geolect.runtime.arrays import Bools, Floats, Ints
from geolect.text.keys import find, intern, span_keys
from geolect.text.ragged import Counts, Ragged, offsets_of, positions_of
from geolect.text.tokenizer import Tokens, Words

WORD, PHRASE, NGRAM = range(FAMILIES := 3)
PHRASE_LENGTHS = np.array([2, 3])
NGRAM_LENGTHS = np.array([4, 6])
POST = 0  # the feature that every post has, so that pooled counts say how many posts they hold
MOST_SIGHTINGS = 12

_LONGEST_WORD = 40
_FAMILY_SHIFT = 40  # middle bits: hash tables use a key's low bits, and `find` its high bits
_BOUNDARY = ord(" ")
_NO_KEYS = np.zeros(0, np.int64)
EDGES = True


def family_of(keys: Ints) -> Ints:
    return (keys >> _FAMILY_SHIFT & 3).astype(np.uint8)


def in_family(keys: Ints, family: int) -> Ints:
    tagged: Ints = keys & ~(3 << _FAMILY_SHIFT) | family << _FAMILY_SHIFT
    return tagged


def count_features(tokens: Tokens, lexicon: Ints, familiar: Ints = _NO_KEYS) -> Counts:
    """Which features of the sorted `lexicon` each post has.

    Words whose keys are in the sorted `familiar` speak for themselves, and give no n-grams.
    """
    return _presence(tokens, lambda keys: (find(lexicon, keys), len(lexicon)), familiar)


def sightings(tokens: Tokens, authors: Ints) -> Ints:
    """The key of each feature once for each author who used it, up to MOST_SIGHTINGS times."""
    keys = np.zeros(0, np.int64)

    def number(found: Ints) -> tuple[Ints, int]:
        nonlocal keys
        ids, firsts = intern(found)
        keys = found[firsts]
        return ids, len(keys)

    distinct, which = np.unique(authors, return_inverse=True)
    by_author = _presence(tokens, number, _NO_KEYS).pooled(which[tokens.owners], len(distinct))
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


def _presence(tokens: Tokens, number: Callable[[Ints], tuple[Ints, int]], familiar: Ints) -> Counts:
    """Features are listed once per distinct word and once per position, then gathered by post."""
    words, posts = tokens.words, tokens.posts
    word_keys = in_family(words.keys, WORD)
    ngram_keys, ngrams_per_word = _ngrams(words, find(familiar, word_keys) >= 0)
    phrase_keys, phrases_per_post = _phrases(words, posts)
    ids, width = number(np.concatenate([word_keys, ngram_keys, phrase_keys, [POST]]))

    lengths = np.concatenate([np.ones(len(words), np.int64), ngrams_per_word, phrases_per_post, [1]])
    lists = Ragged(offsets_of(lengths), ids).where(ids >= 0)
    members = Ragged(2 * (posts.offsets + np.arange(len(posts) + 1)), np.empty(0, np.int32))
    pairs = np.empty((members.offsets[-1] // 2, 2), np.int32)
    at = np.arange(len(posts.ids)) + posts.rows
    pairs[at, 0], pairs[at, 1] = posts.ids, posts.ids + len(words)
    last = members.offsets[1:] // 2 - 1
    pairs[last, 0], pairs[last, 1] = 2 * len(words) + np.arange(len(posts)), len(lengths) - 1

    listed = Counts(lists.offsets, lists.ids, np.ones(len(lists.ids), np.float32), width)
    counts = listed.gathered(Ragged(members.offsets, pairs.ravel()))
    counts.values[:] = 1
    return counts


def _windows(rows: Ragged, values: Ints, sizes: Ints, family: int) -> tuple[Ints, Ints]:
    """Keys of every run of each size within each row, and how many runs each row has."""
    runs = np.maximum(rows.lengths[:, None] - sizes + 1, 0)
    starts = positions_of(rows.offsets[:-1].repeat(len(sizes)), runs.ravel())
    ends = starts + np.tile(sizes, len(rows)).repeat(runs.ravel())
    return in_family(span_keys(values, starts, ends, family), family), runs.sum(axis=1)


def _phrases(words: Words, posts: Ragged) -> tuple[Ints, Ints]:
    if not EDGES:
        return _windows(posts, words.keys.take(posts.ids), PHRASE_LENGTHS, PHRASE)
    offsets = posts.offsets + 2 * np.arange(len(posts) + 1)
    padded = np.zeros(offsets[-1], np.int64)
    padded[positions_of(offsets[:-1] + 1, posts.lengths)] = words.keys.take(posts.ids)
    return _windows(Ragged(offsets, padded), padded, PHRASE_LENGTHS, PHRASE)


def _ngrams(words: Words, skipped: Bools) -> tuple[Ints, Ints]:
    """N-grams of each word between boundaries. Mentions have none, and hashtags lose the `#`."""
    codes = words.codes
    first = codes.ids[codes.offsets[:-1]]
    is_hashtag = first == ord("#")
    lengths = np.minimum(codes.lengths - is_hashtag, _LONGEST_WORD)
    lengths[(first == ord("@")) | (lengths < 2) | skipped] = 0
    offsets = offsets_of(lengths + 2)
    padded = np.full(offsets[-1], _BOUNDARY, np.int32)
    padded[positions_of(offsets[:-1] + 1, lengths)] = codes.ids[
        positions_of(codes.offsets[:-1] + is_hashtag, lengths)
    ]
    return _windows(Ragged(offsets, padded), padded, NGRAM_LENGTHS, NGRAM)
