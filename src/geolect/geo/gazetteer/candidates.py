"""The places that each mention may stand for, and what speaks for each.

A candidate's score is the sum of its features, each times a weight. It is the log of its odds
against the text's naming no place at all.
"""

from typing import NamedTuple

import numpy as np

from geolect.geo.gazetteer import tables
from geolect.geo.gazetteer.mentions import Mentions
from geolect.geo.gazetteer.tables import COUNTRY, ENGLISH, REGION, TOWN, Index
from geolect.geo.gazetteer.words import (
    ALL_UPPER,
    CASELESS,
    COMMA,
    DOT,
    FLAG,
    LOWER,
    STOP,
    UNSPACED,
    UPPER,
)
from geolect.geo.sphere import km_to_chord
from geolect.runtime.arrays import Floats, Ints, Records
from geolect.runtime.kernels import kernel, subkernel

# The features that need no other name, then those that do. `_describe` and `_relate` define them.
_OWN = [
    "bias",
    "zipf",
    "common",
    "usual_zipf",
    "lower_case",
    "lower_case_zipf",
    "capitals",
    "opening_zipf",
    "caseless",
    "unspaced",
    "flag",
    "hashtag",
    "cut",
    "several_words",
    "length",
    "share_of_text",
    "after_preposition",
    "after_capital",
    "before_capital",
    "before_generic",
    "first_name",
    "size",
    "fame",
    "coverage",
    "below_largest",
    "district",
    "region",
    "country",
    "namesake",
    "shortened",
    "akin",
    "alias",
    "code",
    "lower_case_code",
    "local_word",
    "foreign_text",
    "english_text_abroad",
]
_RELATED = [
    "beside_its_region",
    "beside_its_country",
    "with_its_region",
    "with_its_country",
    "near_another",
    "holds_another",
    "contradicted",
]
FEATURES = (*_OWN, *_RELATED)
_FEATURES = np.dtype([(name, np.float32) for name in FEATURES])
_OWN_COUNT = len(_OWN)

CANDIDATE = np.dtype(
    [
        ("place", np.int32),
        ("name", np.int32),  # its slot
        ("start", np.int32),
        ("end", np.int32),
        ("score", np.float32),
    ]
)

_NEIGHBOURS = 3  # names on either side that can support one
_SUPPORTERS = 8  # of each of those names' places, the largest
_NEAR = km_to_chord(80) ** 2


class Candidates(NamedTuple):
    """Text `i` has `candidates[offsets[i]:offsets[i + 1]]`."""

    offsets: Ints
    candidates: Records


class _Work(NamedTuple):
    firsts: Ints  # each mention's first candidate
    candidates: Records
    features: Records
    matrix: Floats  # the same memory as `features`
    beliefs: Floats  # the chance that the mention means this place, going by itself alone


def list_candidates(found: Mentions, index: Index, weights: Floats) -> tuple[Candidates, Floats]:
    """Every place of every mention, scored; and their features (candidates, `FEATURES`)."""
    firsts = np.zeros(len(found.mentions) + 1, np.int64)
    index.slots["count"][found.mentions["slot"]].cumsum(out=firsts[1:])
    features = np.zeros(firsts[-1], _FEATURES)
    matrix = features.view(np.float32).reshape(-1, len(FEATURES))
    candidates, beliefs = np.empty(len(features), CANDIDATE), np.empty(len(features), np.float32)
    work = _Work(firsts, candidates, features, matrix, beliefs)
    _describe(found, index.slots, index.entries, index.traits, weights, work)
    _relate(found, index.traits, weights, work)
    return Candidates(firsts[found.offsets], candidates), matrix


@kernel
def _describe(
    found: Mentions, slots: Records, entries: Records, traits: Records, weights: Floats, work: _Work
) -> None:
    offsets, mentions = found
    firsts, candidates, features, matrix, beliefs = work
    for text in range(len(offsets) - 1):
        for number in range(offsets[text], offsets[text + 1]):
            mention = mentions[number]
            slot, shape, zipf = (
                slots[mention["slot"]],
                mention["shape"],
                max(mention["zipf"] - 2.5, 0),
            )
            total = 1.0
            for at in range(firsts[number], firsts[number + 1]):
                entry = entries[slot["first"] + at - firsts[number]]
                place, row, form = traits[entry["place"]], features[at], entry["form"]
                row["bias"] = 1
                row["zipf"] = zipf
                row["common"] = max(zipf + 4 - place["size"], 0)
                row["usual_zipf"] = max(slot["usual_zipf"] / 10 - 2.5, 0)
                row["lower_case"] = shape == LOWER
                row["lower_case_zipf"] = zipf if shape == LOWER else 0
                row["capitals"] = shape == ALL_UPPER and form != tables.CODE
                row["opening_zipf"] = (
                    zipf if shape == UPPER and mention["gap"] in (DOT, STOP) else 0
                )
                row["caseless"] = CASELESS <= shape < UNSPACED
                row["unspaced"] = shape == UNSPACED
                row["flag"] = shape == FLAG
                row["hashtag"] = mention["in_hashtag"]
                row["cut"] = mention["cut"]
                row["several_words"] = mention["several_words"]
                row["length"] = min(mention["letters"] * (2 if shape == UNSPACED else 1), 8) / 4 - 2
                row["share_of_text"] = mention["share"]
                row["after_preposition"] = mention["after_preposition"]
                row["after_capital"] = mention["after_capital"]
                row["before_capital"] = mention["before_capital"]
                row["before_generic"] = mention["before_generic"]
                row["first_name"] = number == offsets[text]

                row["size"] = place["size"] - 5
                row["fame"] = place["fame"]
                row["coverage"] = place["coverage"]
                row["below_largest"] = max(slot["size"] / 10 - place["size"], 0)
                row["district"] = place["kind"] == REGION and place["region"] >= 0
                row["region"] = place["kind"] == REGION and place["region"] < 0
                row["country"] = place["kind"] == COUNTRY
                row["namesake"] = entry["namesake"]
                row["shortened"] = form == tables.SHORTENED
                row["akin"] = form == tables.AKIN
                row["alias"] = form == tables.ALIAS
                row["code"] = form == tables.CODE
                row["lower_case_code"] = form == tables.CODE and shape != ALL_UPPER

                spoken, language = np.int64(place["languages"]), mention["language"]
                row["local_word"] = spoken >> slot["language"] & 1
                abroad = not spoken >> language & 1
                row["foreign_text"] = abroad and language > ENGLISH
                row["english_text_abroad"] = abroad and language == ENGLISH

                score = np.float32(0)
                for feature in range(_OWN_COUNT):
                    score += matrix[at, feature] * weights[feature]
                candidate = candidates[at]
                candidate["place"], candidate["name"] = entry["place"], mention["slot"]
                candidate["start"], candidate["end"] = mention["start"], mention["end"]
                candidate["score"] = score
                beliefs[at] = np.exp(score)
                total += beliefs[at]
            for at in range(firsts[number], firsts[number + 1]):
                beliefs[at] /= total


@subkernel
def _holds(area: int, place: np.void) -> bool:
    return bool(area == place["district"] or area == place["region"] or area == place["country"])


@kernel
def _relate(found: Mentions, traits: Records, weights: Floats, work: _Work) -> None:
    offsets, mentions = found
    firsts, candidates, features, matrix, beliefs = work
    for text in range(len(offsets) - 1):
        begin, end = offsets[text], offsets[text + 1]
        for number in range(begin, end if end - begin > 1 else begin):
            for other in range(
                max(number - _NEIGHBOURS, begin), min(number + _NEIGHBOURS + 1, end)
            ):
                beside = abs(other - number) == 1 and mentions[max(number, other)]["follows_name"]
                same_name = mentions[other]["slot"] == mentions[number]["slot"]
                if other == number or (same_name and not beside):
                    continue
                qualifies = beside and other > number and mentions[other]["gap"] == COMMA
                supporters = min(
                    firsts[other + 1] - firsts[other], _SUPPORTERS * (3 if beside else 1)
                )
                for at in range(firsts[number], firsts[number + 1]):
                    place, row = traits[candidates[at]["place"]], features[at]
                    near = held = elsewhere = 0.0
                    agrees = False
                    for supporter in range(firsts[other], firsts[other] + supporters):
                        area, belief = candidates[supporter]["place"], beliefs[supporter]
                        there = traits[area]
                        if _holds(area, place):
                            agrees = True
                            if there["kind"] == COUNTRY:
                                row["beside_its_country"] = max(row["beside_its_country"], beside)
                                row["with_its_country"] = max(row["with_its_country"], belief)
                            else:
                                row["beside_its_region"] = max(row["beside_its_region"], beside)
                                row["with_its_region"] = max(row["with_its_region"], belief)
                        elif _holds(candidates[at]["place"], there):
                            agrees = True
                            held += belief
                        elif not same_name and place["kind"] != COUNTRY != there["kind"]:
                            x, y, z = (
                                place["x"] - there["x"],
                                place["y"] - there["y"],
                                place["z"] - there["z"],
                            )
                            if x * x + y * y + z * z < _NEAR:
                                near += belief
                                continue
                        if there["kind"] != TOWN:
                            elsewhere += belief
                    row["near_another"] = max(row["near_another"], near)
                    row["holds_another"] = max(row["holds_another"], held)
                    if qualifies and not agrees:
                        row["contradicted"] = elsewhere
            for at in range(firsts[number], firsts[number + 1]):
                for feature in range(_OWN_COUNT, len(weights)):
                    candidates[at]["score"] += matrix[at, feature] * weights[feature]
