"""One table of all places, with the point and the spread of each, and one of all their names."""

import numpy as np
import polars as pl

from geolect.geo import geonames
from geolect.geo.gazetteer.tables import (
    ALIAS,
    CODE,
    COUNTRY,
    INITIALS,
    MAIN,
    OTHER_SCRIPT,
    REGION,
    SHORTENED,
    TOWN,
)
from geolect.geo.sphere import EARTH_RADIUS_KM, to_vectors

LEVELS = ("district", "region", "country")
# Words that say what kind of place a name is, and that people often leave out.
GENERIC_BEFORE = (
    "city of|province of|state of|greater|county|kota|kabupaten|provinsi|ciudad de|provincia de|"
    "estado de|región de|região de|departamento de|município de|"
    "محافظة|منطقة|ولاية|مدينة|จังหวัด|อำเภอ"
)
GENERIC_AFTER = (
    "city|county|parish|district|province|region|state|prefecture|governorate|department|"
    "municipality|division|oblast|shi|ku|sheng|область"
)
_GENERIC = (
    rf"(?i)^({GENERIC_BEFORE}) |[ -]({GENERIC_AFTER})$|^(จังหวัด|อำเภอ)|"
    r"(特别行政区|自治区|특별시|광역시|[市县縣県区區省州町村郡府都镇시군구])$"
)
_PROFILE_LENGTH = 30  # where Twitter cuts off a profile's location
_MISSING_INITIALS = {"US": {"US", "USA"}, "SA": {"KSA"}}
_UNCOUNTED = 300  # people, in a town for which GeoNames has no figure
_COUNTRYSIDE_KM = 10
_CENTRES_TRIED = 12
_CAPITAL = 1.6  # a capital stands for its area unless another town has this many times its crowd
_CROWD_KM = 100


def read_places() -> pl.DataFrame:
    """A row for each town, then each district, region and country that holds one.

    The columns are name, aliases, codes, kind, lat, lon, x, y, z, population, spread_km,
    country_code, and for each of `LEVELS` the row of the place that holds it.
    """
    towns = geonames.read_towns()
    x, y, z = to_vectors(towns["lat", "lon"].to_numpy()).T
    people = pl.col("population").clip(_UNCOUNTED)
    towns = towns.with_columns(
        x=x,
        y=y,
        z=z,
        population=people,
        spread_km=(0.03 * people**0.4).clip(1),  # 1 km for 10,000 people, 8 km for a million
        kind=TOWN,
        country="country_code",
    )
    regions = geonames.read_regions(towns).with_columns(codes=pl.concat_list("code")).drop("code")
    named = {"district": regions, "region": regions, "country": _countries()}

    parts: list[pl.DataFrame] = []
    count = len(towns)
    for depth, level in enumerate(LEVELS):
        areas = (
            _areas(towns, level)
            .join(named[level], left_on=level, right_on="id", maintain_order="left")
            .with_columns(kind=COUNTRY if level == "country" else REGION)
        )
        rows = pl.col(level).replace_strict(
            areas[level], np.arange(count, count + len(areas)), default=None
        )
        towns, parts = towns.with_columns(rows), [part.with_columns(rows) for part in parts]
        parts.append(areas.drop(LEVELS[: depth + 1]))
        count += len(areas)
    return pl.concat([towns, *parts], how="diagonal_relaxed")


def _areas(towns: pl.DataFrame, level: str) -> pl.DataFrame:
    """Each area at the town, among its largest, that has most of its people in and near it.
    A district, which is small, lies in the middle of its towns."""
    is_capital = pl.col("name") == pl.col("country_code").replace(geonames.capitals())
    towns = towns.with_columns(favour=pl.when(is_capital).then(_CAPITAL).otherwise(1))
    members = towns.drop("name", "aliases").drop_nulls(level)
    centres = members.group_by(level, maintain_order=True).head(_CENTRES_TRIED).with_row_index()
    if level == "district":
        x, y, z = (pl.col(axis) for axis in "xyz")
        sums = members.with_columns(
            (pl.col(*"xyz") * pl.col("population").sqrt()).sum().over(level)
        )
        centres = (
            sums.unique(level, keep="first", maintain_order=True)
            .with_columns((pl.col(*"xyz") / (x**2 + y**2 + z**2).sqrt()).round(9))
            .with_columns(
                lat=z.arcsin().degrees().round(5), lon=pl.arctan2(y, x).degrees().round(5)
            )
            .with_row_index()
        )
    chord = sum((pl.col(axis) - pl.col(f"{axis}_member")) ** 2 for axis in "xyz") ** 0.5
    km = pl.col("km")
    people = pl.col("population_member")
    square = km**2 + pl.col("spread_km_member") ** 2
    around = (
        centres.lazy()
        .select("index", level, *"xyz")
        .join(
            members.lazy().select(
                level, pl.col(*"xyz", "population", "spread_km").name.suffix("_member")
            ),
            on=level,
        )
        .with_columns(km=2 * EARTH_RADIUS_KM * (chord / 2).clip(0, 1).arcsin())
        .group_by("index")
        .agg(
            population=people.sum(),
            # Whole numbers add up alike in any order, so that every build gives one index.
            crowd=(people * (-km / _CROWD_KM).exp()).cast(pl.Int64).sum(),
            spread_km=(
                (people * square).cast(pl.Int64).sum() / people.sum() + _COUNTRYSIDE_KM**2
            ).sqrt(),
        )
        .collect()
    )
    return (
        centres.rename({"population": "own"})
        .drop("spread_km")
        .join(around, on="index")
        .sort(
            (pl.col("crowd") + pl.col("own") / 2) * pl.col("favour"),
            "index",
            descending=[True, False],
        )
        .unique(level, keep="first", maintain_order=True)
        .drop("index", "crowd", "own", "favour")
    )


def _countries() -> pl.DataFrame:
    """id, name, aliases in every language of the CLDR, and codes."""
    import localis
    from babel import Locale, localedata

    languages = [name for name in localedata.locale_identifiers() if "_" not in name]
    translations = [
        dict(Locale.parse(name).territories) for name in [*sorted(languages), "zh_Hant"]
    ]
    listed = {country.alpha2: country for country in localis.countries}  # type: ignore[attr-defined]
    rows = []
    for code, name in geonames.country_names().items():
        if country := listed.get(code):
            flag = "".join(chr(ord(letter) - ord("A") + ord("🇦")) for letter in code)
            aliases = {names[code] for names in translations if code in names}
            aliases |= {flag, country.name, country.official_name or name, *country.aliases}
            aliases |= _MISSING_INITIALS.get(code, set())
            rows.append((code, name, sorted(aliases), [code, country.alpha3]))
    return pl.DataFrame(rows, ["id", "name", "aliases", "codes"], orient="row")


def list_names(places: pl.DataFrame) -> pl.DataFrame:
    """A row for each name of each place: place, name and form."""
    places = places.with_row_index("place")
    name = pl.col("name")
    main = places.select("place", "name", form=MAIN)
    aliases = (
        places.select("place", "kind", name="aliases")
        .explode("name")
        # Lower-case ones are machine transliterations, which nobody writes.
        .filter(~name.str.contains(r"^[a-z]"))
        .with_columns(
            form=pl.when(name.str.contains(r"^([A-Z]\.? ?){2,4}$"))
            .then(pl.when(pl.col("kind") == COUNTRY).then(INITIALS).otherwise(CODE))
            .when(name.str.contains(r"\p{Latin}"))
            .then(ALIAS)
            .otherwise(OTHER_SCRIPT)
        )
        .drop("kind")
    )
    codes = places.select("place", name="codes", form=CODE).explode("name")
    initials = places.filter(
        pl.col("kind") == TOWN, pl.col("population") > 500_000, name.str.contains(" ")
    ).select("place", name.str.replace_all(r"[^A-Z]", ""), form=CODE)
    spelled = pl.concat([main, aliases]).with_columns(name.str.replace(r" *[(\[,/].*", ""))
    is_nickname = (pl.col("form") == ALIAS) & (pl.col("place") < (places["kind"] == TOWN).sum())
    shortened = spelled.filter(name.str.contains(_GENERIC), ~is_nickname).with_columns(
        name.str.replace(_GENERIC, ""), form=SHORTENED
    )
    saints = main.filter(name.str.contains(r"^(Saint|St\.|Fort|Mount)[ -]")).with_columns(
        name.str.replace_many(["Saint", "St.", "Fort", "Mount"], ["St", "Saint", "Ft", "Mt"])
    )
    cut_off = spelled.filter(name.str.len_chars() > _PROFILE_LENGTH).with_columns(
        name.str.head(_PROFILE_LENGTH)
    )
    names = pl.concat([spelled, codes, initials, shortened, saints, cut_off])
    return names.filter(name.str.len_chars() >= 2, ~name.str.contains(r"\d"))
