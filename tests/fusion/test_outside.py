import io

import lisbon
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import mannwhitneyu

import geolect
from geolect.core.pooling import AuthorPool
from geolect.core.results import Query
from geolect.geo.gazetteer import TOWN, index
from geolect.geo.sphere import distance_km
from geolect.methods.fusion.outside import words
from geolect.text.tokenizer import tokenize

PRAGUE, PORTO, HONOLULU = (50.088, 14.421), (41.15, -8.61), (21.31, -157.86)
FOREIGN = [
    "今日はとても暑いですね、アイスが食べたい",
    "Сегодня очень холодно, но мы всё равно гуляем",
    "วันนี้อากาศร้อนมากเลยนะครับ",
    "Selamat pagi semuanya, apa kabar hari ini",
]
TEXTS = st.lists(
    st.sampled_from([*lisbon.COMMON, *FOREIGN, "in Prague", "Lisbon", "@", "#a", "|||"])
    | st.text(),
    max_size=5,
).map(" ".join)


def fit(posts, **parameters):
    return geolect.Fusion(**parameters).fit(
        posts["text"],
        posts["lat", "lon"],
        authors=posts["author"],
        also=posts.select(pl.selectors.matches("profile_location")),
    )


@pytest.fixture(scope="module")
def model():
    """One post in twenty is at a bar named Camden, and most profiles say Lisbon."""
    row = pl.int_range(pl.len())
    posts = lisbon.posts(2000).with_columns(
        text=pl.when(row % 20 == 0).then(pl.lit("drinks in Camden")).otherwise("text"),
        profile_location=pl.when(row % 6 < 4).then(pl.lit("Lisbon")),
    )
    return fit(pl.concat([posts, lisbon.house(30)], how="diagonal"))


def test_own_posts_are_inside_and_foreign_ones_get_no_small_radius(model):
    assert model.locate(lisbon.posts(500, seed=1)["text"])["p_inside"].min() > 0.8
    foreign = model.locate(FOREIGN)
    assert foreign["p_inside"].max() < 0.5
    assert foreign["radius_km"].min() > 5000


def test_an_empty_text_has_the_base_rate(model):
    assert model.area_.base_rate == pytest.approx(0.9, abs=0.001)
    assert model.locate([""])["p_inside"][0] == round(model.area_.base_rate, 4)


@pytest.mark.parametrize(("name", "point"), [("Prague", PRAGUE), ("Porto, Portugal", PORTO)])
def test_the_radius_reaches_a_far_place_that_is_named(model, name, point):
    texts = [f"nice tower day in {name}", "nice tower day in Lisbon"]
    located = model.locate(texts)
    away = distance_km(located["pred_lat", "pred_lon"], point)[0]
    assert away <= located["radius_km"][0] < away + 100
    assert located["radius_km"][1] < 10
    assert located["p_inside"][0] < located["p_inside"][1]
    assert (model.predict(texts) == located["pred_lat", "pred_lon"].to_numpy()).all()
    assert model.locate(texts, max_radius_km=50)["pred_lat"].is_null().to_list() == [True, False]


def test_a_name_that_the_area_uses_for_itself_is_not_far(model):
    assert model.locate(["drinks in Camden", "nice day in Portugal"])["radius_km"].max() < 500


def test_an_area_is_part_of_its_country_however_far_its_middle_lies():
    posts = lisbon.posts(400).with_columns(
        pl.col("lat") - 38.72 + HONOLULU[0], pl.col("lon") + 9.15 + HONOLULU[1]
    )
    located = fit(posts).locate(["nice day in the United States", "nice day in Japan"])
    assert located["radius_km"][0] < 100 < 5000 < located["radius_km"][1]


def test_a_study_area_is_taken_at_its_word(model):
    located = model.locate([*FOREIGN, "nice tower day in Prague"], within="38.6,-9.3,38.8,-9")
    assert located["radius_km"].max() < 20


def test_a_far_profile_lowers_the_chance_but_is_not_where_the_post_is(model):
    located = model.locate(
        ["nice tower day"] * 3, also={"profile_location": ["Lisbon", "", "Prague"]}
    )
    assert (np.diff(located["p_inside"]) <= 0).all()
    assert located["p_inside"][2] < located["p_inside"][0]
    assert located["radius_km"][2] < 20


def test_an_author_is_judged_by_all_their_posts(model):
    own = lisbon.posts(30, seed=2)["text"].to_list()
    texts = [*own, "happy day in Prague", FOREIGN[0], *FOREIGN * 8, own[0]]
    located = model.locate(texts, authors=["local"] * 32 + ["stranger"] * 33)
    assert located["p_inside"][0] > 0.9 > 0.1 > located["p_inside"][1]
    assert located["radius_km"][0] < 20 < 5000 < located["radius_km"][1]


@given(st.lists(TEXTS, min_size=1, max_size=6))
def test_the_same_answer_in_any_batch(model, texts):
    columns = "p_inside", "radius_km"
    together = model.locate(texts).select(columns)
    assert together.equals(pl.concat(model.locate([text]).select(columns) for text in texts))
    assert together["p_inside"].is_between(0, 1).all()

    pool = AuthorPool(model.encode)
    for text in reversed(texts):
        pool.add(model.posts_of([text]), ["one"])
    at_once = model.locate(texts, authors=["one"] * len(texts))["p_inside"][0]
    assert model.locate_pool(pool, Query())["p_inside"][0] == pytest.approx(at_once, abs=1e-4)


@given(TEXTS)
def test_the_sums_of_weights_match_a_plain_loop(model, text):
    weights, tokens = model.area_.words, tokenize([text])
    known, total = dict(zip(weights.keys.tolist(), weights.of_known, strict=True)), np.zeros(2)
    for word in tokens.posts.ids:
        key, script = tokens.words.keys[word], words._scripts(tokens.words)[word]
        language, zipf = index().frequencies(np.array([key]))[0].tolist()
        if words.SCRIPTS[script] in ("sign", "mention", "hashtag"):
            language = zipf = 0
        unknown = weights.of_unknown.reshape(len(weights.languages), -1, 2)[language, zipf]
        total += weights.of_scripts[script] + known.get(key, unknown)
    assert weights.sums(tokens).tolist() == [[len(tokens.posts), len(tokens.posts.ids), *total]]


def test_scripts():
    found = words._scripts(tokenize(["Olá @ @ana #sol 7 ! 🙂 да 海 です 한국 سلام"]).words)
    assert [words.SCRIPTS[script] for script in found] == [
        *("Latin", "sign", "mention", "hashtag", "sign", "sign", "sign"),
        *("Cyrillic", "Han", "kana", "Hangul", "Arabic"),
    ]


def test_one_persons_words_and_script_leave_no_trace(model):
    assert not np.isin(tokenize(lisbon.PRIVATE_WORDS).words.keys, model.area_.words.keys).any()
    posts = lisbon.posts(400)
    own = pl.col("author") == posts["author"][0]
    areas = [
        fit(posts.with_columns(text=pl.when(own).then(pl.lit(text)).otherwise("text"))).area_.words
        for text in ("привет", "مرحبا")
    ]
    for name in ("of_scripts", "keys", "of_known", "of_unknown"):
        assert np.array_equal(*(getattr(area, name) for area in areas))


def test_nearly_everything_is_inside_the_whole_world():
    world, rng = index(), np.random.default_rng(0)
    people = world.population * (world.kind == TOWN)
    points = world.points[rng.choice(len(world), 1000, p=people / people.sum())]
    model = geolect.Fusion().fit(lisbon.posts(1000)["text"], points)
    assert model.locate([*FOREIGN, "Flooding in Houston"])["p_inside"].min() > 0.99


def test_without_place_names_words_alone_are_read():
    located = fit(lisbon.posts(400), place_names=False).locate(["nice tower day", FOREIGN[0]])
    assert located["p_inside"][0] > 0.9 > 0.5 > located["p_inside"][1]


def test_locate_says_once_when_much_is_foreign(model, cli, tmp_path):
    model.save(saved := tmp_path / "model.geolect")
    own = lisbon.posts(12, seed=3)["text"].to_list()
    for texts, options, said in [
        ([*own, *FOREIGN], [], 1),
        ([*own, FOREIGN[0]], [], 0),
        (FOREIGN, ["--within", "38.6,-9.3,38.8,-9"], 0),
    ]:
        pl.DataFrame({"text": texts}).write_csv(tmp_path / "posts.csv")
        status, output, messages = cli("locate", saved, tmp_path / "posts.csv", *options)
        assert status == 0
        assert " ".join(messages.split()).count("posts seem to come from outside") == said
        written = pl.read_csv(io.StringIO(output))["p_inside"]
        assert written.to_list() == model.locate(texts)["p_inside"].to_list()


def test_a_real_city_against_the_world(shared):
    city, world = (
        pl.read_parquet(shared / f"corpora/{name}.train.parquet")
        for name in ("barcelona", "stream")
    )
    is_held_out = pl.col("author").rank("dense") % 5 == 0
    model = fit(city.filter(~is_held_out).head(4000))
    inside = model.locate(city.filter(is_held_out)["text"].tail(1000))
    outside = model.locate(world["text"].head(4000))
    wins = mannwhitneyu(inside["p_inside"], outside["p_inside"]).statistic
    assert wins / len(inside) / len(outside) > 0.9
    assert (inside["p_inside"] < 0.5).mean() < 0.04
    assert (outside["radius_km"] <= 1).mean() < 0.003
