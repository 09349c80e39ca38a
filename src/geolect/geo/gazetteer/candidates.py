"""The places that each mention may stand for, and what speaks for each.

A candidate's score is a weighted sum of features: of how the name is written, of the place, and of
its ties to the text's other names. It is the log of its odds against the text's naming no place.
"""

import math
from typing import NamedTuple

import numpy as np

from geolect.geo.gazetteer import tables
from geolect.geo.gazetteer.mentions import Mentions, find_mentions
from geolect.geo.gazetteer.tables import CODE, COUNTRY, ENGLISH, INITIALS, REGION, TOWN, Index
from geolect.geo.gazetteer.words import (
    ALL_UPPER,
    CASELESS,
    COMMA,
    DOT,
    FLAG,
    LOWER,
    SPACE,
    STOP,
    UNSPACED,
    UPPER,
    SplitTexts,
)
from geolect.geo.sphere import km_to_chord
from geolect.runtime.arrays import Floats, Ints, Records
from geolect.runtime.kernels import kernel, lean_kernel, subkernel
from geolect.runtime.prefetch import prefetch


def _features(names: str) -> np.dtype[np.void]:
    return np.dtype([(name, np.float32) for name in names.split()])


# Each group is defined by the kernel that fills it in.
_OF_WRITING = _features(
    "bias zipf cued_zipf lower_case lower_case_zipf capitals opening_zipf caseless unspaced flag "
    "hashtag cut several_words length share_of_text after_preposition after_capital "
    "before_capital before_generic"
)
_OF_PLACE = _features(
    "size common widespread fame coverage below_largest region country shortened akin alias code "
    "lower_case_code local_word foreign_text english_text_abroad "
    "cued_city unmarked_word caseless_abroad caseless_at_home"
)
_OF_TIES = _features(
    "beside_its_region beside_its_country with_its_region with_its_country near_another "
    "passed_over doubt_lifted holds_another contradicted"
)
FEATURES = [name for group in (_OF_WRITING, _OF_PLACE, _OF_TIES) for name in group.names or ()]
_FIRST_OF_PLACE, _FIRST_OF_TIES = FEATURES.index("size"), FEATURES.index("beside_its_region")

CANDIDATE = np.dtype(
    [
        ("place", np.int32),
        ("name", np.int32),  # its slot
        ("start", np.int32),  # in its text
        ("end", np.int32),
        ("score", np.float32),
    ]
)

_LARGEST = 10
_NEIGHBOURS = 3  # names on either side that can support one
_SUPPORTERS = 6  # of each of those names' places, the largest; four times as many if it is next
_NEAR = km_to_chord(80) ** 2


class Candidates(NamedTuple):
    """Text `i` has `candidates[offsets[i]:offsets[i + 1]]`."""

    offsets: Ints
    candidates: Records


class MatchFeatures(NamedTuple):
    """Mention `i` has the candidates from `firsts[i]` to `firsts[i + 1]`."""

    firsts: Ints
    of_writing: Records  # for each mention
    of_place: Records  # for each candidate
    of_ties: Records

    def matrix(self) -> Floats:
        """Candidates by `FEATURES`."""
        groups = self.of_writing.repeat(np.diff(self.firsts)), self.of_place, self.of_ties
        return np.hstack([_as_matrix(group) for group in groups])


def list_candidates(
    split: SplitTexts, index: Index, weights: Floats, profile: bool, *, every: bool
) -> tuple[Candidates, MatchFeatures]:
    """The places of the names in the texts, with their scores and features. Unless `every` place
    is wanted, a name that stands beside no other has only its largest few."""
    found = find_mentions(split, index, profile)
    firsts = np.zeros(len(found.mentions) + 1, np.int64)
    _count_places(found, index.slots, index.entries, every, firsts)
    counts = np.diff(firsts)
    candidates = np.empty(firsts[-1], CANDIDATE)
    features = MatchFeatures(
        firsts,
        np.empty(len(counts), _OF_WRITING),
        np.empty(len(candidates), _OF_PLACE),
        np.zeros(len(candidates), _OF_TIES),
    )
    _describe_writing(split, found, index.slots, features.of_writing)
    _describe_places(split, found, index.slots, index.entries, index.traits, features, candidates)
    scores = _weighted(_as_matrix(features.of_writing), weights).repeat(counts)
    scores += _weighted(_as_matrix(features.of_place), weights[_FIRST_OF_PLACE:])
    _describe_ties(split, found, index.traits, features, candidates, _beliefs(firsts, scores))
    candidates["score"] = scores + _weighted(_as_matrix(features.of_ties), weights[_FIRST_OF_TIES:])
    return Candidates(firsts[found.offsets], candidates), features


def _as_matrix(features: Records) -> Floats:
    return features.view(np.float32).reshape(len(features), features.itemsize // 4)


@lean_kernel
def _count_places(
    found: Mentions, slots: Records, entries: Records, every: bool, firsts: Ints
) -> None:
    offsets, mentions, _ = found
    for text in range(len(offsets) - 1):
        begin, end = offsets[text], offsets[text + 1]
        for at in range(begin, end):
            mention, slot = mentions[at], slots[mentions[at]["slot"]]
            prefetch(entries, slot["first"])
            is_beside = (at > begin and mentions[at - 1]["last"] + 1 == mention["first"]) or (
                at + 1 < end and mention["last"] + 1 == mentions[at + 1]["first"]
            )
            count = slot["count"] if every or is_beside else min(slot["count"], _LARGEST)
            firsts[at + 1] = firsts[at] + count


@kernel
def _weighted(matrix: Floats, weights: Floats) -> Floats:
    """`matrix @ weights`, whose rounding in BLAS would depend on a row's place in the batch."""
    sums = np.empty(len(matrix), np.float32)
    for row in range(len(matrix)):
        total = np.float32(0)
        for column in range(matrix.shape[1]):
            total += matrix[row, column] * weights[column]
        sums[row] = total
    return sums


@kernel
def _beliefs(firsts: Ints, scores: Floats) -> Floats:
    """The chance that a mention means each of its places, going by that mention alone."""
    beliefs = np.empty_like(scores)
    for mention in range(len(firsts) - 1):
        total = 1.0
        for at in range(firsts[mention], firsts[mention + 1]):
            beliefs[at] = math.exp(scores[at])
            total += beliefs[at]
        for at in range(firsts[mention], firsts[mention + 1]):
            beliefs[at] /= total
    return beliefs


@subkernel
def _shape(first: np.void, last: np.void, words: int) -> int:
    """The shape of a run of words: "Los angeles" is lower case, and "L.A." capitals."""
    if first["shape"] == UPPER and words > 1:
        if last["last"] - first["first"] == words:
            return ALL_UPPER
        if last["shape"] == LOWER:
            return LOWER
    return int(first["shape"])


@lean_kernel
def _describe_writing(
    split: SplitTexts, found: Mentions, slots: Records, features: Records
) -> None:
    word_offsets, words, _ = split
    offsets, mentions, word_slots = found
    for text in range(len(offsets) - 1):
        begin, end = word_offsets[text], word_offsets[text + 1]
        for number in range(offsets[text], offsets[text + 1]):
            mention, row = mentions[number], features[number]
            before, after = mention["first"] - 1, mention["last"] + 1
            first, last = words[mention["first"]], words[mention["last"]]
            shape, gap = _shape(first, last, after - before - 1), first["gap"]
            letters = last["last"] - first["first"] - mention["prefix"] - mention["suffix"]
            zipf = max(mention["zipf"] / 10 - 2.5, 0)

            row["bias"] = 1
            row["zipf"] = zipf
            row["lower_case"] = shape == LOWER
            row["lower_case_zipf"] = zipf if shape == LOWER else 0
            row["capitals"] = shape == ALL_UPPER
            row["opening_zipf"] = zipf if shape == UPPER and gap in (DOT, STOP) else 0
            row["caseless"] = CASELESS <= shape < UNSPACED
            row["unspaced"] = shape == UNSPACED
            row["flag"] = shape == FLAG
            row["hashtag"] = first["in_hashtag"]
            row["cut"] = mention["prefix"] + mention["suffix"] > 0
            row["several_words"] = after - before > 2 and shape != UNSPACED
            row["length"] = min(letters * (2 if shape == UNSPACED else 1), 8) / 4 - 2
            row["share_of_text"] = letters / (words[end - 1]["last"] - words[begin]["first"])

            # A capital next door makes it part of a longer name: "Hurricane Harvey".
            stands_out = shape in (UPPER, ALL_UPPER, UNSPACED)
            cued = gap <= COMMA and slots[word_slots[before]]["role"] & tables.PREPOSITION != 0
            row["after_preposition"] = cued
            row["cued_zipf"] = zipf if cued and shape == UPPER else 0
            is_particle = cued or (first["in_hashtag"] and slots[word_slots[before]]["zipf"] > 65)
            row["after_capital"] = (
                stands_out and gap <= SPACE and words[before]["shape"] == shape and not is_particle
            )
            joined = after < end and words[after]["gap"] <= SPACE
            row["before_capital"] = stands_out and joined and words[after]["shape"] == shape
            row["before_generic"] = joined and slots[word_slots[after]]["role"] & tables.GENERIC > 0


@lean_kernel
def _describe_places(
    split: SplitTexts,
    found: Mentions,
    slots: Records,
    entries: Records,
    traits: Records,
    features: MatchFeatures,
    candidates: Records,
) -> None:
    words, mentions = split.words, found.mentions
    firsts, of_writing, of_place, _ = features
    for number in range(len(mentions)):
        coming = min(number + 4, len(mentions) - 1)
        for at in range(firsts[coming + 1] - firsts[coming]):
            prefetch(traits, entries[slots[mentions[coming]["slot"]]["first"] + at]["place"])
        mention, written = mentions[number], of_writing[number]
        slot, language = slots[mention["slot"]], mention["language"]
        for at in range(firsts[number], firsts[number + 1]):
            entry, candidate = entries[slot["first"] + at - firsts[number]], candidates[at]
            candidate["place"], candidate["name"] = entry["place"], mention["slot"]
            candidate["start"] = words[mention["first"]]["start"] + mention["prefix"]
            candidate["end"] = words[mention["last"]]["end"]
            if written["hashtag"]:  # elsewhere a suffix is the name's own ending
                candidate["end"] -= mention["suffix"]

            place, row, form = traits[entry["place"]], of_place[at], entry["form"]
            row["size"] = place["size"] - 5
            # How much commoner the word is than a place of its standing explains.
            standing = place["size"] + place["fame"] / 2
            row["common"] = max(written["zipf"] + 4.3 - standing, 0)
            row["widespread"] = max(max(slot["usual_zipf"] / 10, 2.5) + 1.5 - standing, 0)
            is_cued = written["cued_zipf"] > 0 and place["size"] > 5 and form == tables.MAIN
            row["cued_city"] = row["common"] if is_cued else 0  # "in Nice"
            # "turkey" and "Reading a book": an English word, with no capital to show otherwise.
            is_unmarked = written["lower_case"] or written["opening_zipf"] > 0
            excess = max(written["zipf"] + 2.5 - slot["usual_zipf"] / 10, 0)
            row["unmarked_word"] = excess if is_unmarked and slot["language"] == ENGLISH else 0
            row["fame"] = place["fame"]
            row["coverage"] = place["coverage"]
            row["below_largest"] = max(slot["size"] / 10 - place["size"], 0)
            row["region"] = place["kind"] == REGION and place["region"] < 0
            row["country"] = place["kind"] == COUNTRY and form != CODE
            row["shortened"] = form == tables.SHORTENED
            row["akin"] = form == tables.AKIN
            row["alias"] = form == tables.ALIAS
            row["code"] = form >= INITIALS
            row["lower_case_code"] = form >= INITIALS and not written["capitals"]

            spoken = np.int64(place["languages"])
            abroad = not spoken >> language & 1
            row["local_word"] = spoken >> slot["language"] & 1
            # With no capitals to go by, a common word is a name at home and seldom abroad.
            is_caseless = written["caseless"] or written["unspaced"]
            at_home = row["local_word"] or not abroad
            row["caseless_at_home"] = row["common"] if is_caseless and at_home else 0
            row["caseless_abroad"] = written["zipf"] if is_caseless and not at_home else 0
            row["foreign_text"] = abroad and language > ENGLISH
            row["english_text_abroad"] = abroad and language == ENGLISH


@lean_kernel
def _describe_ties(
    split: SplitTexts,
    found: Mentions,
    traits: Records,
    features: MatchFeatures,
    candidates: Records,
    beliefs: Floats,
) -> None:
    offsets, mentions, _ = found
    words, firsts, of_ties = split.words, features.firsts, features.of_ties
    capitals, aliases = features.of_writing["capitals"], features.of_place["alias"]
    for text in range(len(offsets) - 1):
        begin, end = offsets[text], offsets[text + 1]
        for own in range(begin, end):
            for other in range(max(own - _NEIGHBOURS, begin), min(own + _NEIGHBOURS + 1, end)):
                earlier, later = mentions[min(own, other)], mentions[max(own, other)]
                gap = words[later["first"]]["gap"]
                beside = later["first"] == earlier["last"] + 1 and gap <= COMMA
                same_name = earlier["slot"] == later["slot"]
                if same_name and not beside:
                    continue
                qualifies = beside and other > own and (gap == COMMA or capitals[other] > 0)
                most = firsts[other] + (4 * _SUPPORTERS if beside else _SUPPORTERS)
                settled = False
                for at in range(firsts[own], firsts[own + 1]):
                    place, row = candidates[at]["place"], of_ties[at]
                    here, near, held, elsewhere, agrees = traits[place], 0.0, 0.0, 0.0, False
                    for supporter in range(firsts[other], min(firsts[other + 1], most)):
                        area, belief = candidates[supporter]["place"], beliefs[supporter]
                        there = traits[area]
                        if there["kind"] != TOWN:
                            elsewhere += belief
                        if area == here["country"]:
                            row["beside_its_country"] = max(row["beside_its_country"], beside)
                            row["with_its_country"] = max(row["with_its_country"], belief)
                        elif area == here["region"] or area == here["district"]:
                            row["beside_its_region"] = max(row["beside_its_region"], beside)
                            row["with_its_region"] = max(row["with_its_region"], belief)
                            if qualifies and not aliases[at]:
                                # "Paris, TX" is no less likely for there being a larger Paris.
                                settled = True
                                row["doubt_lifted"] = min(-math.log(beliefs[at] + 1e-9), 9)
                        elif place in (there["district"], there["region"], there["country"]):
                            held += belief
                        elif not same_name and _are_near(here, there):
                            near += belief
                        else:
                            continue
                        agrees = True
                    row["near_another"] = max(row["near_another"], near)
                    row["holds_another"] = max(row["holds_another"], held)
                    if qualifies and not agrees and here["kind"] == TOWN:
                        row["contradicted"] = elsewhere
                for at in range(firsts[own], firsts[own + 1] if settled else 0):
                    of_ties[at]["passed_over"] = not of_ties[at]["beside_its_region"]


@subkernel
def _are_near(a: np.void, b: np.void) -> bool:
    square = (a["x"] - b["x"]) ** 2 + (a["y"] - b["y"]) ** 2 + (a["z"] - b["z"]) ** 2
    return bool(square < _NEAR and a["kind"] != COUNTRY and b["kind"] != COUNTRY)
