"""The runs of words that are some place's name."""

from typing import NamedTuple

import numpy as np

from geolect.geo.gazetteer.tables import (
    ALSO_ENGLISH,
    CONTINUES,
    ENGLISH,
    HAS_CODE,
    OVERFLOW,
    PHRASE,
    Index,
)
from geolect.geo.gazetteer.words import (
    ALL_UPPER,
    CASELESS,
    DOT,
    GLUED,
    KEY_FACTOR,
    LOWER,
    UNSPACED,
    UPPER,
    Words,
)
from geolect.runtime.arrays import Ints, Records
from geolect.runtime.kernels import kernel, subkernel

MENTION = np.dtype(
    [
        ("slot", np.int32),
        ("first", np.int32),  # its first and last word
        ("last", np.int32),
        ("prefix", np.uint8),  # letters of those words that are no part of the name
        ("suffix", np.uint8),
        ("zipf", np.uint8),  # ten times how common its words are, as a phrase
        ("language", np.uint8),  # of its text
    ]
)

# Arabic and Hebrew join "and", "in", "to" and the like to the next word.
_PREFIXES = tuple(map(ord, "وبلفבלמו"))
_ALEF, _LAM = map(ord, "ال")
_LONGEST_HASHTAG, _SHORTEST_PART = 30, 5
_PART_SIZE = 47  # only places of 50,000 people are sought inside a lower-case hashtag
_INFLECTED_SIZE = 43  # and of 20,000 under an ending
_LATIN_A, _CYRILLIC_A, _CYRILLIC = ord("a"), ord("а"), 0x400
_LANGUAGES = 64
_TELLING_ZIPF = 45  # rarer words say little about a text's language


class Mentions(NamedTuple):
    """Text `i` has `mentions[offsets[i]:offsets[i + 1]]`, in order and without overlap."""

    offsets: Ints
    mentions: Records
    word_slots: Ints  # each word's slot, which is an empty one for an unknown word


def find_mentions(split: Words, index: Index, profile: bool) -> Mentions:
    """The longest name at each word, leaving out those too common to be meant as one."""
    word_slots = np.empty(len(split.words), np.int32)
    _look_up_words(split.words, index.slots, word_slots)
    found = Mentions(np.zeros_like(split.offsets), np.empty(len(split.words), MENTION), word_slots)
    _match(split, index.slots, profile, found)
    _tell_languages(split.offsets, index.slots, found)
    return found._replace(mentions=found.mentions[: found.offsets[-1]])


@subkernel
def _home(slots: Records, key: np.uint64) -> np.uint64:
    return (key >> np.uint64(32)) * np.uint64(len(slots) - OVERFLOW) >> np.uint64(32)


@subkernel
def _find(slots: Records, key: np.uint64) -> np.uint64:
    """The key's slot, or an empty one."""
    at, check = _home(slots, key), np.uint32(key ^ key >> np.uint64(32)) | np.uint32(1)
    while slots[at]["check"] != check and slots[at]["check"] != 0:
        at += np.uint64(1)
    return at


@subkernel
def _extend(key: np.uint64, letters: Ints, first: int, last: int) -> np.uint64:
    for at in range(first, last):
        key = (key + np.uint64(letters[np.uint64(at)])) * KEY_FACTOR
    return key


@kernel
def _look_up_words(words: Records, slots: Records, word_slots: Ints) -> None:
    for first in range(0, len(words), 128):
        batch = range(first, min(first + 128, len(words)))
        for at in batch:  # a loop without branches lets the waits for memory overlap
            word_slots[at] = slots[_home(slots, words[at]["key"])]["check"]
        for at in batch:
            word_slots[at] = _find(slots, words[at]["key"])


@subkernel
def _is_worth_weighing(slot: np.void, zipf: int, shape: int, profile: bool) -> bool:
    """Whether a name's largest place is large enough for so common a word."""
    if slot["role"] & HAS_CODE and (shape == ALL_UPPER or profile):
        return True
    allowance = 20 if profile else -5 if shape == LOWER else 10 if shape == UPPER else 3
    return bool(slot["size"] > 0 and max(zipf, 30) - int(slot["size"]) <= allowance)


@subkernel
def _part_of_hashtag(word: np.void, letters: Ints, slots: Records) -> tuple[int, int, int]:
    """The longest name that begins or ends #houstonflood: its slot, and the letters around it."""
    first, last = word["first"], word["last"]
    for cut in range(2, min(last - first, _LONGEST_HASHTAG) - _SHORTEST_PART + 1):
        for prefix, suffix in ((0, cut), (cut, 0)):
            at = _find(slots, _extend(np.uint64(0), letters, first + prefix, last - suffix))
            if slots[at]["size"] >= max(_PART_SIZE, slots[at]["zipf"] + 10):
                return int(np.int64(at)), prefix, suffix
    return -1, 0, 0


@subkernel
def _without_ending(word: np.void, letters: Ints, slots: Records) -> tuple[int, int, int]:
    """The name in "Beogradu", "Haitian" or "Москве": its slot, 0, and the ending's length."""
    first, last = word["first"], word["last"]
    nominative = np.uint64(_CYRILLIC_A if letters[first] >= _CYRILLIC else _LATIN_A)
    for suffix in range(1, min(2, last - first - _SHORTEST_PART) + 1):
        stem = _extend(np.uint64(0), letters, first, last - suffix)
        for key in (stem, (stem + nominative) * KEY_FACTOR):
            at = _find(slots, key)
            if slots[at]["size"] >= max(_INFLECTED_SIZE, slots[at]["zipf"] + 10):
                return int(np.int64(at)), 0, suffix
    return -1, 0, 0


@kernel
def _match(split: Words, slots: Records, profile: bool, found: Mentions) -> None:
    offsets, words, letters = split
    mention_offsets, mentions, word_slots = found
    count = 0
    for text in range(len(offsets) - 1):
        at, end = offsets[text], offsets[text + 1]
        while at < end:
            word, whole = words[at], slots[word_slots[at]]
            shape = word["shape"]
            if shape == LOWER and not (whole["count"] or whole["role"] or word["in_hashtag"]):
                at += 1
                continue
            best, best_zipf, last, prefix, suffix = -1, 0, at, 0, 0
            common_until = at  # the end of a common word in a script without spaces

            # 1. The longest name from here, as written or else without one or two prefixes.
            for skipped in range(3):
                key, number = word["key"], np.int64(word_slots[at])
                if skipped:
                    first = word["first"] + skipped
                    if word["last"] - first < 3 or letters[first - 1] not in _PREFIXES:
                        break
                    elided = letters[first - 1] == letters[first] == _LAM  # li + al is "ll"
                    key = np.uint64(_ALEF) * KEY_FACTOR if elided else np.uint64(0)
                    key = _extend(key, letters, first, word["last"])
                    number = np.int64(_find(slots, key))
                slot, through, spaced = slots[number], at, False
                zipf = max(slot["zipf"], whole["zipf"])
                while True:
                    is_name = slot["count"] and (slot["role"] & PHRASE or not spaced)
                    if is_name and _is_worth_weighing(slot, zipf, shape, profile):
                        best, best_zipf, last, prefix = int(number), zipf, through, skipped
                    elif shape == UNSPACED and slot["zipf"]:
                        common_until = through
                    through += 1
                    if not slot["role"] & CONTINUES or through == end:
                        break
                    following = words[through]
                    if following["gap"] > DOT:
                        break
                    key = _extend(key, letters, following["first"], following["last"])
                    number = np.int64(_find(slots, key))
                    slot = slots[number]
                    if following["gap"] == GLUED:
                        zipf = slot["zipf"]
                    else:  # words meet about thirty times as often as by chance
                        spaced = True
                        zipf = max(zipf + slots[word_slots[through]]["zipf"] - 75, 0)
                if best >= 0 or shape != CASELESS:
                    break

            # 2. Failing that, a large place's name within an uncommon word.
            if best < 0 and shape <= UPPER:
                if shape == UPPER and (not whole["zipf"] or letters[word["first"]] >= _CYRILLIC):
                    best, prefix, suffix = _without_ending(word, letters, slots)
                if best < 0 and word["in_hashtag"] and not whole["zipf"]:
                    best, prefix, suffix = _part_of_hashtag(word, letters, slots)
                best_zipf = slots[best]["zipf"]

            if best >= 0 and last >= common_until:
                mention = mentions[count]
                mention["slot"], mention["zipf"] = best, best_zipf
                mention["first"], mention["last"] = at, last
                mention["prefix"], mention["suffix"] = prefix, suffix
                count += 1
            at = max(last, common_until) + 1
        mention_offsets[text + 1] = count


@kernel
def _tell_languages(word_offsets: Ints, slots: Records, found: Mentions) -> None:
    """A text's language is the one in which most of its words, two at least, are commonest."""
    offsets, mentions, word_slots = found
    votes = np.zeros(_LANGUAGES, np.int32)
    for text in range(len(offsets) - 1):
        if offsets[text] == offsets[text + 1]:
            continue
        language = 0
        votes[:] = 0
        for at in range(word_offsets[text], word_offsets[text + 1]):
            slot = slots[word_slots[at]]
            if slot["zipf"] >= _TELLING_ZIPF:
                vote = ENGLISH if slot["role"] & ALSO_ENGLISH else slot["language"]
                votes[vote] += 1
                if votes[vote] > max(votes[language], 1):
                    language = vote
        for at in range(offsets[text], offsets[text + 1]):
            mentions[at]["language"] = language
