"""Finding place names in texts."""

import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from geolect.geo import towns
from geolect.geo.gazetteer import COUNTRY, REGION, TOWN, find_places, find_places_in_file, index
from geolect.geo.gazetteer.words import split_words
from geolect.geo.sphere import distance_km
from geolect.text.tokenizer import tokenize

HOUSTON, RIYADH, TOKYO = (29.76, -95.36), (24.69, 46.72), (35.69, 139.69)
SPRINGFIELD_OREGON = (44.05, -123.02)


def likeliest(found, row=0):
    return found.places[found.offsets[row]] if found.lengths[row] else None


def rows_of(found):
    entries = zip(found.places, found.probabilities, found.starts, found.ends, strict=True)
    flat = list(entries)
    return [flat[start:end] for start, end in zip(found.offsets, found.offsets[1:], strict=False)]


@pytest.mark.parametrize(
    ("text", "words", "point"),
    [
        ("Paiporta is under water", "Paiporta", (39.43, -0.42)),
        ("😱 Asheville is cut off", "Asheville", (35.6, -82.55)),
        ("Floods in Nice", "Nice", (43.7, 7.27)),
        ("Storm over Paris, TX", "Paris", (33.66, -95.56)),
        ("Cholera confirmed in Beira, Mozambique", "Beira", (-19.84, 34.84)),
        ("Texas floods: no power in Houston", "Houston", HOUSTON),
        ("#PrayForHouston", "Houston", HOUSTON),
        ("#houstonflood", "houston", HOUSTON),
        ("#PortArthur needs boats", "PortArthur", (29.89, -93.94)),
        ("no water in sao paulo", "sao paulo", (-23.55, -46.64)),
        ("Hochwasser in Ko\u0308ln", "Ko\u0308ln", (50.93, 6.95)),
        ("Пожар в Москве", "Москве", (55.75, 37.62)),
        ("أمطار غزيرة بالرياض", "الرياض", RIYADH),
        ("السفر للرياض", "لرياض", RIYADH),
        ("#حفرالباطن", "حفرالباطن", (28.43, 45.97)),
        ("今朝東京で地震がありました", "東京", TOKYO),
        ("我们在武汉等你", "武汉", (30.58, 114.27)),
        ("서울에서 만나요", "서울", (37.57, 126.98)),
        ("น้ำท่วมเชียงใหม่", "เชียงใหม่", (18.79, 98.98)),
    ],
)
def test_a_post_names_its_town(text, words, point):
    found = find_places([text])
    assert text[found.starts[0] : found.ends[0]] == words and found.probabilities[0] > 0.2
    assert distance_km(index().points[found.places[0]], point) < 15


@pytest.mark.parametrize(
    "text",
    [
        "",
        "what a nice day",
        "Nice weather today",
        "Good morning everyone",
        "@Houston see https://example.org/Houston",
        "so much to do in the morning",
    ],
)
def test_other_words_name_nothing(text):
    assert find_places([text]).totals[0] < 0.1


@pytest.mark.parametrize(
    ("text", "name", "kind"),
    [
        ("🇧🇷", "Brazil", COUNTRY),
        ("Deutschland", "Germany", COUNTRY),
        ("UK", "United Kingdom", COUNTRY),
        ("TX", "Texas", REGION),
        ("Bayern", "Bavaria", REGION),
        ("dayton, ohio", "Dayton", TOWN),
        ("NYC", "New York City", TOWN),
        ("Saint Louis, MO", "St. Louis", TOWN),
    ],
)
def test_a_profile_names_its_place(text, name, kind):
    place = find_places([text], profile=True).places[:1]
    assert (index().names(place), index().kind[place]) == ([name], kind)


@pytest.mark.parametrize("spell", [str, str.lower, str.upper, lambda name: name.replace(" ", "")])
def test_every_large_city_of_several_words_is_found_however_it_is_typed(spell):
    cities = towns.towns().with_row_index().head(400)
    cities = cities.filter(cities["name"].str.contains(r"^\w+( \w+)+$"))
    found = find_places([f"rain in {spell(name)} today" for name in cities["name"]])
    pairs = set(zip(found.rows, found.places, strict=True))
    missed = [name for row, (at, name, *_) in enumerate(cities.rows()) if (row, at) not in pairs]
    assert len(cities) > 30 and missed == []


def test_a_place_is_as_wide_as_its_people_lie():
    known = towns.towns().filter(country_code="FR")
    france = likeliest(find_places(["France"], profile=True))
    km = distance_km(known["lat", "lon"].to_numpy(), index().points[france])
    expected = np.average(km**2, weights=known["population"]) ** 0.5
    assert index().spread_km[france] == pytest.approx(expected, rel=0.02)


def test_a_town_has_one_number_in_both_tables():
    assert (towns.towns()["lat", "lon"].to_numpy() == index().points[index().kind == TOWN]).all()


def test_how_common_words_are():
    zipf = index().frequencies(tokenize(["the obrigado xqzzyv"]).words.keys)["zipf"] / 10
    assert zipf[0] > 7 and 5 < zipf[1] < 6.5 and zipf[2] == 0


@given(st.text("abXY ,.!", max_size=30))
def test_words_end_at_signs_and_before_capitals(text):
    words = split_words([text], index().folding).words
    assert [text[w["start"] : w["end"]] for w in words] == re.findall("[XY]+[ab]*|[ab]+", text)


PIECES = ["Paris", "TX", "in", "San", "José", "#", "@", "://", "東", "京", "ب", "🇺", "🇸", ", ", " "]
TEXTS = st.lists(st.sampled_from([*PIECES, "\0", "\ud800"]) | st.text(max_size=3)).map("".join)


@given(st.lists(TEXTS, max_size=6), st.booleans())
def test_any_text_gets_the_same_sound_answer_in_any_batch(texts, profile):
    together = rows_of(find_places(texts, profile=profile))
    assert together == [rows_of(find_places([text], profile=profile))[0] for text in texts]
    in_file = rows_of(find_places_in_file(texts, profile=profile))
    for text, row in zip(texts * 2, together + in_file, strict=True):
        chances = [chance for _, chance, _, _ in row]
        assert len(row) == len({place for place, *_ in row}) <= 4
        assert chances == sorted(chances, reverse=True) and sum(chances) <= 1
        assert all(0 <= start < end <= len(text) for *_, start, end in row)


def test_threads_and_long_texts():
    texts = ["Rain in Lisbon and Porto. " * 20_000, *["Springfield, IL"] * 20_000]
    with ThreadPoolExecutor(3) as pool:
        first, *others = pool.map(find_places, [texts] * 3)
    assert set(index().names(first.places[: first.offsets[1]])) >= {"Lisbon", "Porto"}
    assert all(np.array_equal(other.probabilities, first.probabilities) for other in others)


@pytest.mark.parametrize(
    ("others", "known_points"),
    [
        (["Fire near Eugene", "Smoke over Corvallis", "Roseburg is closed", "Oregon burns"], None),
        ([], [(44.0, -123.1), (44.1, -123.2), (44.5, -123.3), (np.nan, np.nan)]),
    ],
)
def test_the_file_tells_which_springfield(others, known_points):
    texts = ["Evacuations in Springfield", *others]
    alone, together = find_places(texts), find_places_in_file(texts, known_points=known_points)
    assert distance_km(index().points[likeliest(alone)], SPRINGFIELD_OREGON) > 1000
    assert distance_km(index().points[likeliest(together)], SPRINGFIELD_OREGON) < 10


def test_a_name_does_not_vote_for_itself():
    texts = ["Thinking of Harvey"] * 500 + ["Boats needed in Osaka", "Kyoto, Japan is wet"]
    assert find_places_in_file(texts).totals[0] < find_places(texts).totals[0]
