"""Fit the constants behind p_inside on training splits: fit_outside.py CORPORA

Each task is an area: a corpus, or a country or city within stream or world. Some of its authors
are learned from. A logistic regression, shared by all tasks, then tells its other authors' posts
from posts that lie outside it. Both sides weigh alike, so it yields a likelihood ratio.
"""

import json
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit
from scipy.stats import mannwhitneyu

from geolect.core.corpus import Corpus
from geolect.core.posts import PROFILE, TEXT, Posts
from geolect.geo.clusters import distinct_points, nearest, typical_distance_km
from geolect.geo.gazetteer import index
from geolect.geo.places import Places
from geolect.geo.sphere import chord_to_km, distance_km, to_vectors
from geolect.geo.towns import nearest_towns
from geolect.methods.fusion.outside import area
from geolect.methods.fusion.outside.names import REACH, Surroundings
from geolect.methods.fusion.outside.words import (
    LEAST_WORLD_SHARE,
    SCRIPTS,
    SUMS,
    WORDS,
    Usage,
    WordWeights,
)
from geolect.methods.fusion.sources.place_names import PlaceNames

LOCAL, GLOBAL = ("barcelona", "london", "hefei", "bcms", "geotext"), ("stream", "world")
FEW, MOST, JUDGED = 500, 40_000, 1500  # rows to learn from, and rows to judge on each side
COUNTRIES, CITIES, CITY_KM = 14, 3, 50  # of each global corpus, those with most posts
TIMELINE = 15
SIGNS = {"rare": -1, "usual": 1, "commoner": 1, "seldom": 1, "by its uses": 1}  # by a trait's name
PENALTY = 1e-5
NAMES = {TEXT: "names in a text", PROFILE: "names in a profile"}


@dataclass
class Task:
    """Rows to judge. `far_share` is how surely each names a far place."""

    name: str
    traits: dict
    far_share: np.ndarray
    is_inside: np.ndarray
    weights: np.ndarray


def read(folder, name):
    """A row for each post, with authors in random order and a quarter of them held out."""
    posts = pl.read_parquet(folder / f"{name}.train.parquet")
    posts = posts.with_columns(
        pl.lit(None, pl.String).alias(column)
        for column in ("author", PROFILE)
        if column not in posts.columns
    )
    author = pl.col("author").cast(pl.String).fill_null(pl.int_range(pl.len()).cast(pl.String))
    posts = posts.select(
        pl.col("text").str.split("|||"),
        pl.col("lat", "lon").cast(pl.Float64),
        PROFILE,
        author=name + author,
    ).explode("text")
    authors = posts["author"].rank("dense").to_numpy()
    draws = np.random.default_rng(0).random((2, authors.max() + 1))[:, authors]
    posts = posts.with_columns(order=draws[0], held_out=draws[1] < 0.25)
    return posts.sort("order", maintain_order=True)


def points(posts):
    return posts["lat", "lon"].to_numpy()


def corpus_of(posts):
    return Corpus.of(posts["text"], points(posts), posts["author"], also=posts[[PROFILE]])


def world_shares(corpora):
    """Of each script and language among the words of the global corpora."""
    usage = Usage.of(corpus_of(pl.concat(corpora[name].head(MOST) for name in GLOBAL)))
    uses = [*usage.of_scripts, *usage.of_languages[1:]]
    shares = zip([*SCRIPTS, *index().languages[1:].tolist()], uses, strict=True)
    shares = {name: float(f"{count / usage.total:.2g}") for name, count in shares}
    return {name: share for name, share in shares.items() if share > LEAST_WORLD_SHARE}


def areas(corpora):
    """Each area's name, its posts, and the posts among which its outsiders are sought."""
    # Rare scripts and long timelines are scarce, so some posts of each country pass for an author.
    world = corpora["world"].tail(MOST)
    world = world.with_columns(author=nearest_towns(points(world))["nearest_country"])
    varied = world.drop_nulls("author").filter(pl.int_range(pl.len()).over("author") < TIMELINE)
    for name in LOCAL:
        others = [posts.head(JUDGED // 8) for other, posts in corpora.items() if other != name]
        yield (
            name,
            corpora[name],
            pl.concat([varied, *others, *(corpora[g].tail(JUDGED) for g in GLOBAL)]),
        )
    for name in GLOBAL:
        posts = corpora[name]
        # Mostly the same corpus, so that the area alone sets the two sides apart.
        others = pl.concat([posts.tail(2 * JUDGED), varied, *(corpora[n].head(60) for n in LOCAL)])
        named = nearest_towns(points(posts))
        for country in commonest(named["nearest_country"], COUNTRIES):
            yield f"{name}: {country}", posts.filter(named["nearest_country"] == country), others
        for city in commonest(named["nearest_town"], CITIES):
            centre = points(posts.filter(named["nearest_town"] == city))[0]
            around = posts.filter(distance_km(points(posts), centre) < CITY_KM)
            yield f"{name}: {city}", around, others
        yield f"{name}: the Americas", posts.filter(pl.col("lon") < -30), others


def commonest(values, count):
    counts = values.drop_nulls().value_counts().sort("count", values.name, descending=True)
    return counts[values.name].head(count)


def places_of(posts):
    """Quicker to find than Fusion's sites, and they outline the same area."""
    sample = points(posts.sample(min(len(posts), 2000), seed=0))
    distinct, which = distinct_points(sample)
    zeros, prior = np.zeros(len(distinct), np.int32), np.bincount(which) / len(which)
    return Places(distinct, zeros.astype(np.float32), prior, zeros, typical_distance_km(sample))


def tasks_of(name, posts, others, size, world):
    """The task of judging single posts, and that of judging authors if there are enough."""
    training = posts.filter(~pl.col("held_out")).head(size)
    sample, places = corpus_of(training), places_of(training)
    columns = [TEXT, PROFILE] if training[PROFILE].count() else [TEXT]
    surroundings = Surroundings.of(places, sample, [PlaceNames(column) for column in columns])
    usage, nothing = Usage.of(sample), np.zeros(0, np.int64)
    names = [*usage.script_traits(world), *usage.word_traits(world, *[nothing] * 3)]
    # With one weight for each trait, a post's sums are those of the traits themselves.
    words = WordWeights.of(usage, world, dict(zip(names, np.eye(len(names)), strict=True)))

    gaps = chord_to_km(nearest(places.vectors, to_vectors(points(others)))[0][:, 0])
    outsiders = others.filter(gaps > REACH * places.scale_km + CITY_KM)
    insiders = posts.filter("held_out").head(4 * JUDGED)
    judged = pl.concat([insiders, outsiders])
    is_inside = np.arange(len(judged)) < len(insiders)
    # Half lose their profile, as many files have none.
    profiles = judged.select(pl.when(pl.col("order") * 1e6 % 2 < 1).then(PROFILE))
    given = Posts.of(judged["text"], profiles)
    sums = words.sums(given.tokens)
    named = {column: PlaceNames(column).encode(given) for column in columns}

    def task(title, groups, least):
        count, traits = np.bincount(groups), {}
        total = np.column_stack([np.bincount(groups, column) for column in sums.T])
        for at, damping in enumerate(area.DAMPING):
            means = total[:, SUMS:] / (total[:, [WORDS]] + damping)
            traits |= {("words", name, at): means[:, n] for n, name in enumerate(names)}
        pooled = {
            c: surroundings.named(found.pooled(groups, len(count))) for c, found in named.items()
        }
        for column in columns:
            amounts = area.name_amounts(pooled[column], column, count)
            for trait, factors in area.name_traits(surroundings, column).items():
                traits[NAMES[column], trait, 0] = factors @ amounts
        kept = count >= least
        side = np.bincount(groups, is_inside)[kept] > 0
        sizes = np.array([np.sum(~side), np.sum(side)])
        weights = min(1, sizes.min() / 300) / sizes.clip(1)[side.astype(int)]
        rest = 1 - surroundings.world_share
        traits = {key: rest * values[kept] for key, values in traits.items()}
        far_share = pooled[TEXT].far / count
        return Task(title, traits, far_share[kept], side, weights)

    yield task(f"{name}, {len(training)}", np.arange(len(judged)), 1)
    authors = np.unique(
        2 * judged["author"].rank("dense").to_numpy() + is_inside, return_inverse=True
    )
    pooled = task(f"{name}, {len(training)}, by author", authors[1], 2)
    if pooled.weights.sum() > 0.2:
        yield pooled


def regress_with_signs(keys, traits, is_inside, weights):
    """Traits whose weights come out against their meaning are left out. Such weights fit these
    tasks a little better, and go badly wrong on a script or a length that is rare among them."""
    signs = np.array([sum(s for word, s in SIGNS.items() if word in name) for _, name, _ in keys])
    fitted, is_used = np.zeros(len(keys)), np.ones(len(keys), np.bool_)
    while True:
        fitted[is_used] = regress(traits[:, is_used], is_inside, weights)
        is_wrong = fitted * signs < 0
        if not is_wrong.any():
            return fitted
        fitted[is_wrong], is_used[is_wrong] = 0, False


def regress(traits, is_inside, weights):
    """Logistic regression by Newton's method."""
    fitted, penalty = np.zeros(traits.shape[1]), PENALTY * np.eye(traits.shape[1])
    for _ in range(10):
        p = expit(traits @ fitted)
        curvature = (traits.T * (weights * p * (1 - p))) @ traits + penalty
        fitted -= np.linalg.solve(
            curvature, (weights * (p - is_inside)) @ traits + penalty @ fitted
        )
    return fitted


def fit(tasks):
    keys = list(dict.fromkeys(key for task in tasks for key in task.traits))
    traits = np.vstack(
        [
            np.column_stack([task.traits.get(key, np.zeros(len(task.weights))) for key in keys])
            for task in tasks
        ]
    )
    far_share, is_inside, weights = (
        np.hstack([getattr(task, name) for task in tasks])
        for name in ("far_share", "is_inside", "weights")
    )
    weights /= weights.sum()
    # How far words are trusted depends on what they say, so a first fit finds that out.
    fitted = regress(traits, is_inside, weights)
    of_words = [title == "words" for title, _, _ in keys]
    trust = area.trust_in_words(traits[:, of_words] @ fitted[of_words], far_share)
    traits[:, of_words] *= trust[:, None]
    fitted = regress_with_signs(keys, traits, is_inside, weights)

    ends = np.cumsum([len(task.weights) for task in tasks])
    for task, scores in zip(tasks, np.split(traits @ fitted, ends[:-1]), strict=True):
        inside, outside = scores[task.is_inside], scores[~task.is_inside]
        auc = mannwhitneyu(inside, outside).statistic / len(inside) / len(outside)
        print(f"{task.name}: AUC {auc:.3f}")
    return dict(zip(keys, fitted.round(3).tolist(), strict=True))


def main(folder):
    corpora = {name: read(folder, name) for name in (*LOCAL, *GLOBAL)}
    world = world_shares(corpora)
    tasks = [
        task
        for name, posts, others in areas(corpora)
        for size in ((FEW, MOST) if name in LOCAL else (MOST,))
        for task in tasks_of(name, posts, others, size, world)
    ]
    constants = {"world": world, "words": {}, **{title: {} for title in NAMES.values()}}
    for (title, trait, _), weight in fit(tasks).items():
        if title == "words":
            constants[title].setdefault(trait, []).append(weight)
        else:
            constants[title][trait] = weight
    area.CONSTANTS_FILE.write_text(json.dumps(constants, indent=1) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
