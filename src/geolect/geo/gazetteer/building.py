"""Building the index from the packages' data."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from geolect.geo.gazetteer import tables
from geolect.geo.gazetteer.places import GENERIC_AFTER, LEVELS, list_names, read_places
from geolect.geo.gazetteer.words import UNSPACED, folding_table, running_keys, split_words
from geolect.geo.places import Spots
from geolect.runtime.arrays import Ints, Records
from geolect.runtime.cache import Arrays
from geolect.runtime.feedback import log, progress
from geolect.runtime.threads import spans
from geolect.text.keys import span_keys
from geolect.text.ragged import offsets_of

# Words for "in", "at", "near", "to" and "from".
_PREPOSITIONS = (
    "in at near to from of across around outside en em desde di ke dari sa à au aus bei nach "
    "naar u w в во из у στην στο في إلى من قرب شمال جنوب شرق غرب مدينة محافظة منطقة ولاية در "
    "ở tại kota"
)
_COMMON_ZIPF = 40  # commoner words get a slot, to tell a text's language and to part Chinese words
_PLACES_PER_NAME = 100
_AS_COMMON = 5  # "in" and "over" are commoner in Dutch than in English, but not by this much
_USUAL_RANK = 8
_SLOTS_PER_KEY = 1.7
_WIDELY_WRITTEN = {"en": 10, "es": 7, "pt": 7}  # added to their Zipf, to say whose a word is
_SAME_LANGUAGE = {"bs": "sh", "hr": "sh", "sr": "sh", "no": "nb", "nn": "nb", "ms": "id"}


def build_index() -> Arrays:
    """The fields of an `Index`."""
    log.info("Indexing the world's place names. Only the first run does this.")
    steps = progress(range(5), "Indexing place names")
    next(steps)
    places = read_places()
    next(steps)
    folding = folding_table()
    languages, frequencies = _read_frequencies()
    next(steps)
    entries, name_keys = _list_entries(places, folding)
    next(steps)
    keys = _list_keys(entries, name_keys, frequencies, folding)
    next(steps)
    names, points = places["name"], places["lat", "lon"].to_numpy()
    spots = Spots.at(points, places["spread_km"].to_numpy())
    arrays = {
        "points": points,
        "spread_km": spots.spread_km,
        "geometry": spots.geometry,
        "population": places["population"].to_numpy(),
        "traits": _traits(places, languages),
        "name_offsets": offsets_of(names.str.len_bytes().to_numpy()),
        "name_bytes": np.frombuffer("".join(names).encode(), np.uint8),
        "folding": folding,
        "slots": _hash_table(keys),
        "sieve": _sieve(keys["key"].to_numpy()),
        "entries": _records(entries, tables.ENTRY),
        "languages": np.array(languages),
        **_by_tokeniser_key(frequencies, languages),
    }
    next(steps, None)
    return arrays


def _read_frequencies() -> tuple[list[str], pl.DataFrame]:
    """wordfreq's languages, and its words of Zipf 3 or more: word, language and zipf (times 10)."""
    import wordfreq

    files = wordfreq.available_languages("small")
    languages = ["", "en", *sorted(set(files) - {"en"})]
    parts = []
    for language, file in sorted(files.items()):
        bands = wordfreq.read_cBpack(file)  # band i holds the words of Zipf 9 - i / 100
        zipfs = np.repeat(90 - np.arange(len(bands)) // 10, [len(band) for band in bands])
        words = pl.DataFrame({"word": [word for band in bands for word in band], "zipf": zipfs})
        number = languages.index(_SAME_LANGUAGE.get(language, language))
        parts.append(words.with_columns(language=number))
    return languages, pl.concat(parts).filter(~pl.col("word").str.contains(r"\d"))


def _keys(names: pl.Series, folding: Ints) -> pl.DataFrame:
    """A row for each word of each name: the name's `row`, the `key` up to that word, whether that
    is the `whole` name, whether its script is `unspaced`, the name's `opening` letters, and a bit
    for the letter after that word."""
    parts = []
    for span in spans(len(names), 100_000):
        split = split_words(names[span].to_list(), folding)
        keys = np.empty(len(split.words), np.uint64)
        running_keys(split, keys)
        rows = np.arange(len(split.offsets) - 1).repeat(np.diff(split.offsets))
        first = split.words["first"][split.offsets[rows]]
        opening = split.letters[first] << 8 ^ split.letters.take(first + 1, mode="clip")
        part = {
            "row": rows + span.start,
            "key": keys,
            "whole": np.arange(len(rows)) + 1 == split.offsets[rows + 1],
            "unspaced": split.words["shape"] == UNSPACED,
            "opening": opening,
            "next_letters": np.uint32(1)
            << split.letters.take(split.words["last"], mode="clip") % 32,
        }
        parts.append(pl.DataFrame(part))
    return pl.concat(parts)


def _list_entries(places: pl.DataFrame, folding: Ints) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The entries, by key and with each key's largest place first; and the names' `_keys`."""
    names = list_names(places)
    keys = _keys(names["name"], folding)
    whole = keys.filter("whole")
    entries = names[whole["row"]].drop("name").hstack(whole["key", "opening"])
    entries = entries.hstack(places.select("population", "kind")[entries["place"]])

    form, opening = pl.col("form"), pl.col("opening")
    akin = (opening == opening.first().over("place")) | (pl.col("kind") != tables.TOWN)
    entries = (
        entries.with_columns(
            form=pl.when(form == tables.ALIAS, akin).then(tables.AKIN).otherwise(form)
        )
        .sort("key", pl.col("population").neg(), "place", "form")
        .filter(pl.struct("key", "place").is_first_distinct())
        .filter(pl.int_range(pl.len()).over("key") < _PLACES_PER_NAME)
    )
    return entries, keys


def _list_keys(
    entries: pl.DataFrame, name_keys: pl.DataFrame, frequencies: pl.DataFrame, folding: Ints
) -> pl.DataFrame:
    """A row for each key of the hash table, with the fields of its slot."""
    is_code = pl.col("form") >= tables.INITIALS
    names = (
        entries.with_row_index()
        .group_by("key")
        .agg(
            first=pl.col("index").min(),
            count=pl.len(),
            size=(
                10 * pl.when(is_code).then(0).otherwise("population").max().clip(1).log10()
            ).round(),
            has_code=is_code.any(),
        )
    )
    keys = _keys(frequencies["word"], folding)
    whole = keys.filter("whole")
    zipf = pl.col("zipf")
    words = (
        frequencies[whole["row"]]
        .select("zipf", "language", key=whole["key"])
        .sort(zipf.neg(), "language")
        .group_by("key")
        .agg(
            pl.col("zipf", "language").first(),
            english=(
                (pl.col("language") == tables.ENGLISH) & (zipf + _AS_COMMON >= zipf.first())
            ).any(),
            usual_zipf=zipf.get(_USUAL_RANK - 1, null_on_oob=True),
        )
    )
    common = keys.filter(frequencies["zipf"].gather(keys["row"]) >= _COMMON_ZIPF)
    beginnings = pl.concat([name_keys, common.filter("unspaced")]).filter(~pl.col("whole"))
    beginnings = beginnings.group_by("key").agg(pl.col("next_letters").bitwise_or())
    phrases = name_keys.filter("whole", pl.col("row").is_duplicated())["key"]

    def among(listed: pl.Series) -> pl.Expr:
        return pl.col("key").is_in(listed.implode()).cast(pl.UInt8)

    prepositions = _keys(pl.Series(_PREPOSITIONS.split()), folding)["key"]
    generic = _keys(pl.Series(GENERIC_AFTER.split("|")), folding)["key"]
    every = pl.concat([names["key"], beginnings["key"], common.filter("whole")["key"], generic])
    return (
        every.unique()
        .to_frame()
        .join(names, on="key", how="left")
        .join(words, on="key", how="left")
        .join(beginnings, on="key", how="left")
        .with_columns(
            role=among(prepositions) * tables.PREPOSITION
            + among(phrases) * tables.PHRASE
            + pl.col("english").fill_null(False).cast(pl.UInt8) * tables.ALSO_ENGLISH
            + among(generic) * tables.GENERIC
            + pl.col("has_code").fill_null(False).cast(pl.UInt8) * tables.HAS_CODE
        )
    )


def _hash_table(keys: pl.DataFrame) -> Records:
    """Open addressing: a key lies in the first free slot from where its high half points."""
    keys = keys.sort("key")
    whole = keys["key"].to_numpy()
    size = int(len(keys) * _SLOTS_PER_KEY)
    wanted = ((whole >> 32) * size >> 32).astype(np.int64)
    order = np.arange(len(keys))
    taken = np.maximum.accumulate(wanted - order) + order
    checks = (whole ^ whole >> 32).astype(np.uint32) | 1
    slots = np.zeros(size + tables.OVERFLOW, tables.SLOT)
    slots[taken] = _records(keys.with_columns(check=checks), tables.SLOT)
    return slots


def _sieve(keys: Ints) -> Ints:
    is_taken = np.zeros(2**tables.SIEVE_BITS, np.bool_)
    is_taken[keys >> 64 - tables.SIEVE_BITS] = True
    return np.packbits(is_taken, bitorder="little")


def _traits(places: pl.DataFrame, languages: list[str]) -> Records:
    from babel.languages import get_official_languages

    def language_bits(country: str) -> int:
        official = get_official_languages(country, regional=True, de_facto=True)
        codes = (code.partition("_")[0] for code in official)
        spoken = {_SAME_LANGUAGE.get(code, code) for code in codes}
        return sum(1 << number for number, code in enumerate(languages) if code in spoken)

    bits = {country: language_bits(country) for country in places["country_code"].unique()}
    is_town, people = pl.col("kind") == tables.TOWN, pl.col("population")
    traits = places.with_columns(
        pl.col(LEVELS).fill_null(-1),
        languages=pl.col("country_code").replace_strict(bits),
        size=people.log10(),
        fame=pl.when(is_town).then(pl.col("aliases").list.len().clip(1).log10()).otherwise(0),
        coverage=(1e4 * is_town.sum() / people.filter(is_town).sum()).log10().over("country_code"),
    )
    return _records(traits, tables.TRAITS)


def _by_tokeniser_key(frequencies: pl.DataFrame, languages: list[str]) -> Arrays:
    leads = {languages.index(language): lead for language, lead in _WIDELY_WRITTEN.items()}
    lead = pl.col("language").replace_strict(leads, default=0)
    words = frequencies.sort(pl.col("zipf") + lead, "language", descending=[True, False]).unique(
        "word", keep="first"
    )
    codes = np.frombuffer("".join(words["word"].to_list()).encode("utf-32-le"), np.int32)
    offsets = offsets_of(words["word"].str.len_chars().to_numpy())
    keys = span_keys(codes.copy(), offsets[:-1], offsets[1:])
    order = keys.argsort()
    return {
        "word_keys": keys[order],
        "word_frequencies": _records(words, tables.FREQUENCY)[order],
    }


def _records(table: pl.DataFrame, dtype: np.dtype[Any]) -> NDArray[Any]:
    records = np.zeros(len(table), dtype)
    for field in dtype.names or ():
        records[field] = table[field].fill_null(strategy="zero").to_numpy()
    return records
