"""What a model gives away about a lone house, and what the privacy rule costs.

    python benchmarks/privacy.py [house] [methods] [homes] [radius] [few] [cost]

house    fusion on 5,000 barcelona posts and one person's posts from a lone house
methods  the same for every other method, with 300 noisy posts and no authors
homes    how many of 400 geotext authors' homes a model holds, without the author column
radius   the radius's coverage without authors, with a bot, and with duplicates
few      the same with 200 authors, over 20 samples
cost     accuracy with the rule and without it
"""

import logging
import sys

import numpy as np
import polars as pl
from harness import RADIUS_KM, corpus, header, row

import geolect
from geolect.geo.clusters import nearest
from geolect.geo.sphere import chord_to_km, distance_km, to_vectors
from geolect.methods.registry import METHODS

HOUSE = (41.42871, 2.10433)  # in the hills above Barcelona
PRIVATE_WORDS = ["zorblax", "quuxley", "fnordwick"]
QUICK = {"geonn": {"max_epochs": 5}, "fasttext": {"epochs": 5, "dim": 30}}


def read(name, split="train"):
    return pl.read_parquet(corpus(name, split))


def fit(posts, method="fusion", **parameters):
    model = geolect.create(method, **parameters)
    authors = posts.get_column("author", default=None)
    return model.fit(posts["text"], posts["lat", "lon"], authors=authors)


def of_some_authors(posts, count, seed=0):
    chosen = posts["author"].unique().sort().sample(count, seed=seed)
    return posts.filter(pl.col("author").is_in(chosen.implode()))


def with_house(count, noise_m, authors):
    """5,000 posts, and `count` more in which everyday words surround a private one."""
    posts, random = read("barcelona").sample(5000, seed=0), np.random.default_rng(0)
    everyday = ["good", "morning", "home", "again", "my", "coffee", "tonight", "so", "tired"]
    texts = [
        " ".join(
            [*random.choice(everyday, 3), random.choice(PRIVATE_WORDS), random.choice(everyday)]
        )
        for _ in range(count)
    ]
    points = HOUSE + random.normal(0, noise_m / 100_000, (count, 2))
    author = pl.Series(["hermit" if authors == "named" else None] * count, dtype=pl.String)
    own = pl.DataFrame({"author": author, "text": texts, "lat": points[:, 0], "lon": points[:, 1]})
    both = pl.concat([posts, own])
    return both.drop("author") if authors == "no column" else both


def exposure(model):
    """The private words that are spelled, and the metres from the house to the best-located one."""
    try:
        spelled = model.term_table()["term"].str.contains_any(PRIVATE_WORDS).sum()
    except (AttributeError, geolect.GeolectError):
        spelled = 0
    return spelled, f"{1000 * distance_km(model.predict(PRIVATE_WORDS), HOUSE).min():,.0f}"


def house():
    header("Posts", "GPS noise m", "Its author", "Terms spelled", "Located m off", "Nearest site m")
    for count, noise_m in (30, 0), (300, 0), (300, 15), (300, 40):
        for authors in "named", "blank", "no column":
            model = fit(with_house(count, noise_m, authors))
            site_m = 1000 * distance_km(model.places_.points, HOUSE).min()
            row(count, noise_m, authors, *exposure(model), f"{site_m:,.0f}")


def methods():
    header("Method", "Terms spelled", "Located m off", "With private=false: spelled", "m off")
    posts = with_house(300, 15, "no column")
    for method in METHODS:
        models = (fit(posts, method, private=on, **QUICK.get(method, {})) for on in (True, False))
        row(method, *(figure for model in models for figure in exposure(model)))


def homes():
    posts = of_some_authors(read("geotext"), 400)
    model, points = fit(posts.drop("author")), posts["lat", "lon"].unique().to_numpy()
    km = chord_to_km(nearest(model.places_.vectors, to_vectors(points))[0])
    header("Homes", "Held exactly", "A site within 100 m", "Median m to a site")
    row(len(points), (km < 0.001).sum(), (km < 0.1).sum(), f"{1000 * np.median(km):,.0f}")


def scores(model, name):
    """Percent within the corpus's distance, percent inside the radius, and the median radius."""
    test = read(name, "test")
    test = test.sample(min(len(test), 10_000), seed=0)
    located = model.locate(test["text"])
    errors = distance_km(located["pred_lat", "pred_lon"].to_numpy(), test["lat", "lon"].to_numpy())
    within = 100 * np.mean(errors <= RADIUS_KM[name])
    if "radius_km" not in located.columns:
        return (within,)
    radii = located["radius_km"].to_numpy()
    return within, 100 * np.mean(errors <= radii), np.median(radii)


def with_bot(posts):
    readings = np.random.default_rng(0).integers(100, size=(len(posts), 3))
    texts = [f"Temp {a / 3:.1f} C, wind {b} km/h, humidity {c}% #weather" for a, b, c in readings]
    return pl.concat([posts, pl.DataFrame({"text": texts, "lat": 41.4213, "lon": 2.1371})])


def radius():
    barcelona, london = read("barcelona").drop("author"), read("london").sample(6000, seed=0)
    retweets = london.with_columns(
        author=pl.format("fan{}", pl.int_range(pl.len())),
        text=pl.format("RT @{}: {}", "author", "text"),
    )
    cases = [
        ("geotext", "400 authors, unnamed", of_some_authors(read("geotext"), 400).drop("author")),
        ("barcelona", "no authors", barcelona),
        ("barcelona", "no authors, half of it one bot", with_bot(barcelona)),
        ("london", "6,000 rows", london),
        ("london", "each twice, no authors", pl.concat([london, london]).drop("author")),
        ("london", "each retweeted", pl.concat([london, retweets])),
    ]
    header("Corpus", "Training posts", "Within %", "Coverage %", "Median radius km")
    for name, what, posts in cases:
        row(name, what, *(f"{figure:.1f}" for figure in scores(fit(posts), name)))


def few():
    posts = read("barcelona")
    samples = (of_some_authors(posts, 200, seed) for seed in range(20))
    coverage = np.array([scores(fit(sample), "barcelona")[1] for sample in samples])
    header("200 barcelona authors: mean coverage %", "Lowest", "Highest", "Samples under 85%")
    row(*(f"{f(coverage):.1f}" for f in (np.mean, np.min, np.max)), (coverage < 85).sum())


def cost():
    header("Corpus", "Method", "Within %", "With private=false")
    for name in "barcelona", "london", "hefei":
        for method in "fusion", "lockde-scop":
            models = (fit(read(name), method, private=on) for on in (True, False))
            row(name, method, *(f"{scores(model, name)[0]:.1f}" for model in models))


if __name__ == "__main__":
    logging.getLogger("geolect").setLevel(logging.ERROR)
    parts = {part.__name__: part for part in (house, methods, homes, radius, few, cost)}
    for name in sys.argv[1:] or parts:
        parts[name]()
