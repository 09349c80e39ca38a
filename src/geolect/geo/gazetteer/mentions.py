"""The runs of words that are some place's name."""

from typing import NamedTuple

import numpy as np

from geolect.geo.gazetteer.tables import (
    CONTINUES,
    GENERIC,
    HAS_CODE,
    OVERFLOW,
    PREPOSITION,
    SLOT,
    Index,
)
from geolect.geo.gazetteer.words import (
    ALL_UPPER,
    CASELESS,
    COMMA,
    DOT,
    GLUED,
    KEY_FACTOR,
    LOWER,
    SPACE,
    UNSPACED,
    UPPER,
    Words,
)
from geolect.runtime.arrays import Ints, Records
from geolect.runtime.kernels import kernel, subkernel

MENTION = np.dtype(
    [
        ("slot", np.int32),
        ("start", np.int32),  # in its text
        ("end", np.int32),
        ("letters", np.int32),
        ("zipf", np.float32),  # how common its words are, as a phrase
        ("share", np.float32),  # of the letters of its text
        ("shape", np.uint8),
        ("gap", np.uint8),
        ("language", np.uint8),  # of its text
        *(
            (flag, np.bool_)
            for flag in (
                "several_words",
                "in_hashtag",
                "cut",  # out of a longer word
                "follows_name",
                "after_preposition",
                "after_capital",
                "before_capital",
                "before_generic",
            )
        ),
    ],
    align=True,
)

# Arabic and Hebrew join "and", "in", "to" and the like to the next word.
_PREFIXES = tuple(map(ord, "وبلفבלמו"))
_ALEF, _LAM = map(ord, "ال")
_LONGEST_HASHTAG, _SHORTEST_PART = 30, 5
_PART_SIZE = 47  # only places of 50,000 people are sought inside a lower-case hashtag
_LANGUAGES = 64


class Mentions(NamedTuple):
    """Text `i` has `mentions[offsets[i]:offsets[i + 1]]`, in order and without overlap."""

    offsets: Ints
    mentions: Records


def find_mentions(split: Words, index: Index, profile: bool) -> Mentions:
    """The longest name at each word, leaving out those too common to be meant as one."""
    found = Mentions(np.zeros_like(split.offsets), np.empty(len(split.words), MENTION))
    word_slots = np.empty(len(split.words), np.int64), np.empty(len(split.words), SLOT)
    _look_up_words(split.words, index.slots, *word_slots)
    _scan(split, index.slots, *word_slots, profile, found)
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
def _look_up_words(words: Records, slots: Records, numbers: Ints, copies: Records) -> None:
    for first in range(0, len(words), 128):
        batch = range(first, min(first + 128, len(words)))
        for at in batch:  # a loop without branches lets the waits for memory overlap
            numbers[at] = slots[_home(slots, words[at]["key"])]["check"]
        for at in batch:
            numbers[at] = _find(slots, words[at]["key"])
            copies[at] = slots[numbers[at]]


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
        for before, after in ((0, cut), (cut, 0)):
            at = np.int64(
                _find(slots, _extend(np.uint64(0), letters, first + before, last - after))
            )
            if slots[at]["size"] >= max(_PART_SIZE, slots[at]["zipf"] + 10):
                return int(at), before, after
    return -1, 0, 0


@kernel
def _scan(
    split: Words, slots: Records, numbers: Ints, known: Records, profile: bool, found: Mentions
) -> None:
    offsets, words, letters = split
    mentions = found.mentions
    votes = np.zeros(_LANGUAGES, np.int32)
    count = 0
    for text in range(len(offsets) - 1):
        begin, end = offsets[text], offsets[text + 1]
        at, last_named = begin, -2
        while at < end:
            word = words[at]
            shape = word["shape"]
            best, best_zipf, last, before, after, word_end = -1, 0, at, 0, 0, at

            # 1. The longest name from here, as written or else without one or two prefixes.
            for skipped in range(3):
                key, number = word["key"], numbers[at]
                if skipped:
                    first = word["first"] + skipped
                    if word["last"] - first < 3 or letters[first - 1] not in _PREFIXES:
                        break
                    elided = letters[first - 1] == letters[first] == _LAM  # li + al is "ll"
                    key = np.uint64(_ALEF) * KEY_FACTOR if elided else np.uint64(0)
                    key = _extend(key, letters, first, word["last"])
                    number = np.int64(_find(slots, key))
                slot = slots[number] if skipped else known[at]
                zipf, through = max(slot["zipf"], known[at]["zipf"] - 10 * skipped), at
                while True:
                    if slot["count"] and _is_worth_weighing(slot, zipf, shape, profile):
                        best, best_zipf, last, before = number, zipf, through, skipped
                    elif shape == UNSPACED and slot["zipf"]:
                        word_end = through
                    through += 1
                    if (
                        not slot["role"] & CONTINUES
                        or through == end
                        or words[through]["gap"] > DOT
                    ):
                        break
                    key = _extend(key, letters, words[through]["first"], words[through]["last"])
                    number = np.int64(_find(slots, key))
                    slot = slots[number]
                    if words[through]["gap"] == GLUED:
                        zipf = slot["zipf"]
                    else:  # words meet about thirty times as often as by chance
                        zipf = max(zipf + known[through]["zipf"] - 75, 0)
                if best >= 0 or shape != CASELESS:
                    break
            if best < 0 and word["in_hashtag"] and shape <= UPPER and not known[at]["zipf"]:
                best, before, after = _part_of_hashtag(word, letters, slots)
                best_zipf = slots[best]["zipf"]
            if best < 0 or word_end > last:
                at = word_end + 1
                continue

            # 2. How it is written, and what stands beside it.
            mention, final = mentions[count], words[last]
            mention["slot"], mention["zipf"] = best, best_zipf / 10
            mention["start"], mention["end"] = word["start"] + before, final["end"] - after
            mention["letters"] = final["last"] - word["first"] - before - after
            mention["share"] = mention["letters"] / (words[end - 1]["last"] - words[begin]["first"])
            if last > at and shape == UPPER:  # "Los angeles" is lower case, and "L.A." capitals
                initials = mention["letters"] == last - at + 1
                shape = ALL_UPPER if initials else LOWER if final["shape"] == LOWER else shape
            mention["shape"], mention["gap"] = shape, word["gap"]
            mention["several_words"] = last > at and shape != UNSPACED
            mention["in_hashtag"], mention["cut"] = word["in_hashtag"], before + after > 0
            mention["follows_name"] = last_named == at - 1 and word["gap"] <= COMMA
            mention["after_preposition"] = (
                at > begin and word["gap"] <= COMMA and known[at - 1]["role"] & PREPOSITION != 0
            )
            mention["after_capital"] = (
                word["gap"] <= SPACE
                and words[at - 1]["shape"] == shape
                and shape in (UPPER, ALL_UPPER, UNSPACED)
                and not mention["after_preposition"]
            )
            joined = last + 1 < end and words[last + 1]["gap"] <= SPACE
            mention["before_generic"] = joined and known[last + 1]["role"] & GENERIC != 0
            mention["before_capital"] = (
                joined
                and words[last + 1]["shape"] == shape
                and shape in (UPPER, ALL_UPPER, UNSPACED)
            )
            count += 1
            at, last_named = last + 1, last

        # 3. The language in which most of the text's words are commonest.
        if count > found.offsets[text]:
            language = 0
            for at in range(begin, end):
                if known[at]["zipf"] >= 45:
                    votes[known[at]["language"]] += 1
                    if votes[known[at]["language"]] > max(votes[language], 1):
                        language = known[at]["language"]
            for at in range(begin, end):
                votes[known[at]["language"]] = 0
            for at in range(found.offsets[text], count):
                mentions[at]["language"] = language
        found.offsets[text + 1] = count
