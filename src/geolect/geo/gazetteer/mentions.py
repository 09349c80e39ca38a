"""The runs of words that are some place's name."""

from typing import NamedTuple

import numpy as np

from geolect.geo.gazetteer.tables import (
    ALSO_ENGLISH,
    ENGLISH,
    HAS_CODE,
    OVERFLOW,
    PHRASE,
    SIEVE_BITS,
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
    SplitTexts,
)
from geolect.runtime.arrays import Ints, Records
from geolect.runtime.kernels import kernel, lean_kernel, subkernel
from geolect.runtime.prefetch import prefetch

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
_AHEAD = 16  # words, whose slots are fetched while earlier ones are looked up
_LANGUAGES = 64
_TELLING_ZIPF = 45  # rarer words say little about a text's language


class Mentions(NamedTuple):
    """Text `i` has `mentions[offsets[i]:offsets[i + 1]]`, in order and without overlap."""

    offsets: Ints
    mentions: Records
    word_slots: Ints  # each word's slot, which is an empty one for an unknown word


class _Table(NamedTuple):
    slots: Records
    sieve: Ints


def find_mentions(split: SplitTexts, index: Index, profile: bool) -> Mentions:
    """The longest name at each word, leaving out those too common to be meant as one."""
    word_slots = np.empty(len(split.words), np.int32)
    _look_up_words(split.words, index.slots, word_slots)
    found = Mentions(np.zeros_like(split.offsets), np.empty(len(split.words), MENTION), word_slots)
    _match(split, _Table(index.slots, index.sieve), profile, found)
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
def _try(table: _Table, key: np.uint64) -> int:
    """As `_find`, for a key that is likely to be absent: the small sieve spares most such keys a
    wait for memory."""
    bit = key >> np.uint64(64 - SIEVE_BITS)
    if table.sieve[bit >> np.uint64(3)] >> (bit & np.uint64(7)) & np.uint64(1):
        return int(np.int64(_find(table.slots, key)))
    return len(table.slots) - 1


@subkernel
def _extend(key: np.uint64, letters: Ints, first: int, last: int) -> np.uint64:
    for at in range(first, last):
        key = (key + np.uint64(letters[np.uint64(at)])) * KEY_FACTOR
    return key


@lean_kernel
def _look_up_words(words: Records, slots: Records, word_slots: Ints) -> None:
    for at in range(len(words)):
        prefetch(slots, _home(slots, words[min(at + _AHEAD, len(words) - 1)]["key"]))
        word_slots[at] = _find(slots, words[at]["key"])


@subkernel
def _is_worth_weighing(slot: np.void, zipf: int, shape: int, profile: bool) -> bool:
    """Whether a name's largest place is large enough for so common a word."""
    is_code = (slot["role"] & HAS_CODE > 0) & ((shape == ALL_UPPER) | profile)
    allowance = 20 if profile else -5 if shape == LOWER else 10 if shape == UPPER else 3
    return bool(is_code | (slot["size"] > 0) & (max(zipf, 30) - int(slot["size"]) <= allowance))


@subkernel
def _goes_on(slot: np.void, words: Records, letters: Ints, at: int, end: int) -> bool:
    """Whether a name that begins with the slot's words may go on with word `at`."""
    word = words[np.uint64(min(at, end - 1))]
    fits = slot["next_letters"] >> (letters[np.uint64(word["first"])] & 31) & 1
    return bool((at < end) & (word["gap"] <= DOT) & (fits > 0))


@subkernel
def _part_of_hashtag(word: np.void, letters: Ints, table: _Table) -> tuple[int, int, int]:
    """The longest name that begins or ends #houstonflood: its slot, and the letters around it."""
    first, last, slots = word["first"], word["last"], table.slots
    for cut in range(2, min(last - first, _LONGEST_HASHTAG) - _SHORTEST_PART + 1):
        for prefix, suffix in ((0, cut), (cut, 0)):
            at = _try(table, _extend(np.uint64(0), letters, first + prefix, last - suffix))
            if slots[at]["size"] >= max(_PART_SIZE, slots[at]["zipf"] + 10):
                return at, prefix, suffix
    return -1, 0, 0


@subkernel
def _without_ending(word: np.void, letters: Ints, table: _Table) -> tuple[int, int, int]:
    """The name in "Beogradu", "Haitian" or "Москве": its slot, 0, and the ending's length."""
    first, last, slots = word["first"], word["last"], table.slots
    nominative = np.uint64(_CYRILLIC_A if letters[first] >= _CYRILLIC else _LATIN_A)
    for suffix in range(1, min(2, last - first - _SHORTEST_PART) + 1):
        stem = _extend(np.uint64(0), letters, first, last - suffix)
        for key in (stem, (stem + nominative) * KEY_FACTOR):
            at = _try(table, key)
            if slots[at]["size"] >= max(_INFLECTED_SIZE, slots[at]["zipf"] + 10):
                return at, 0, suffix
    return -1, 0, 0


@lean_kernel
def _match(split: SplitTexts, table: _Table, profile: bool, found: Mentions) -> None:
    offsets, words, letters = split
    mention_offsets, mentions, word_slots = found
    slots = table.slots
    count = 0
    for text in range(len(offsets) - 1):
        at, end = offsets[text], offsets[text + 1]
        while at < end:
            word, whole = words[at], slots[word_slots[at]]
            shape = word["shape"]
            # Most words are plain ones. One branch for all their tests is quicker than several.
            if not (
                (shape != LOWER)
                | word["in_hashtag"]
                | _is_worth_weighing(whole, whole["zipf"], shape, profile)
                | _goes_on(whole, words, letters, at + 1, end)
            ):
                at += 1
                continue
            best, best_zipf, last, prefix, suffix = -1, 0, at, 0, 0
            common_until = at  # the end of a common word in a script without spaces

            # 1. The longest name from here, as written or else without one or two prefixes.
            for skipped in range(3):
                key, number = word["key"], int(word_slots[at])
                if skipped:
                    first = word["first"] + skipped
                    if word["last"] - first < 3 or letters[first - 1] not in _PREFIXES:
                        break
                    elided = letters[first - 1] == letters[first] == _LAM  # li + al is "ll"
                    key = np.uint64(_ALEF) * KEY_FACTOR if elided else np.uint64(0)
                    key = _extend(key, letters, first, word["last"])
                    number = _try(table, key)
                slot, through, spaced = slots[number], at, False
                zipf = max(slot["zipf"], whole["zipf"])
                while True:
                    is_name = slot["count"] and (slot["role"] & PHRASE or not spaced)
                    if is_name and _is_worth_weighing(slot, zipf, shape, profile):
                        best, best_zipf, last, prefix = number, zipf, through, skipped
                    elif shape == UNSPACED and slot["zipf"]:
                        common_until = through
                    through += 1
                    if not _goes_on(slot, words, letters, through, end):
                        break
                    following = words[through]
                    key = _extend(key, letters, following["first"], following["last"])
                    number = _try(table, key)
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
                    best, prefix, suffix = _without_ending(word, letters, table)
                if best < 0 and word["in_hashtag"] and not whole["zipf"]:
                    best, prefix, suffix = _part_of_hashtag(word, letters, table)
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
