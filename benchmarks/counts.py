"""Counts per grid cell against the true counts, then their speed and memory: counts.py [CORPUS...]

Models are trained once, into the scratch folder. Give `elsewhere`, `filled` or `speed` as a corpus
to run only that part. `barcelona` alone takes under a minute, and everything about ten.
"""

import sys

import numpy as np
import polars as pl
from harness import SHARED, corpus, geolect, header, row, run, scratch

from geolect import load, read
from geolect.geo.sphere import distance_km
from geolect.insight.areas import ELSEWHERE, PLACELESS
from geolect.insight.counts import Counting, count_per_area
from geolect.insight.parts import Parts
from geolect.text.tokenizer import tokenize
from geolect.workflows.fill import fill_posts

CORPORA = ["barcelona", "london", "bcms", "geotext", "world"]
WORDS = 12


def model_file(name):
    path = scratch() / f"{name}.geolect"
    if not path.exists():
        geolect(
            "train",
            corpus(name, "train"),
            "-o",
            path,
            *(["--by-author"] if name == "geotext" else []),
        )
    return path


def subsets(posts):
    """Kinds of subsets, each a list of masks. Places are ranked from each side, in and out."""
    rng, points = np.random.default_rng(0), posts["lat", "lon"].to_numpy()
    outward = distance_km(points, np.median(points, axis=0))
    ranks = [sign * along for along in (*points.T, outward) for sign in (1, -1)]
    tokens = tokenize(posts["text"].to_list())
    holders = tokens.posts.counts(len(tokens.words)).pooled(tokens.owners, len(posts)).to_scipy()
    users = np.bincount(holders.indices, minlength=len(tokens.words))
    common = (users >= max(80, len(posts) / 100)) & (users < 0.3 * len(posts)) & ~tokens.words.minor
    words = rng.choice(np.flatnonzero(common), WORDS, replace=False)
    return {
        "all": [np.ones(len(posts), bool)],
        "with one word": [holders[:, [word]].toarray()[:, 0] > 0 for word in words],
        "half thinned": [(r > np.median(r)) | (rng.random(len(r)) < 0.25) for r in ranks],
        "one quarter": [r > np.quantile(r, 0.75) for r in ranks],
    }


def in_cells(cells, points):
    """How many of the points lie in each cell."""
    lat, lon = points.T
    edges = cells["south", "west", "north", "east"].to_numpy()
    return np.array(
        [((lat >= s) & (lat < n) & (lon >= w) & (lon < e)).sum() for s, w, n, e in edges]
    )


def misplaced(counts, truth, posts):
    return 1 - np.minimum(np.asarray(counts), truth).sum() / posts


def scores(cells, plain, points):
    """The share misplaced by no text, plain sums and the estimate, then the intervals' coverage."""
    cells = cells.join(plain.select("area", plain="count"), "area", "left").fill_null(0)
    cells = cells.filter(~pl.col("area").is_in(PLACELESS))
    truth = in_cells(cells, points)
    ways = [misplaced(way, truth, len(points)) for way in cells["count_no_text", "plain", "count"]]
    low, high, count = cells["count_low", "count_high", "count"].to_numpy().T
    return [*ways, ((low <= truth) & (truth <= high))[count >= 3].mean()]


def scores_of_subset(model, posts):
    """The share that best guesses misplace, then `scores`."""
    texts, points = posts["text", "author"], posts["lat", "lon"].to_numpy()
    cells, plain = (count_per_area(model, texts, training_prior=prior) for prior in (False, True))
    guesses = in_cells(cells, model.predict(posts["text"]))
    return [misplaced(guesses, in_cells(cells, points), len(posts)), *scores(cells, plain, points)]


def read_test(name):
    posts = pl.read_parquet(corpus(name, "test"))
    if name == "geotext":
        joined = pl.col("text").str.join(" ||| "), pl.first("lat", "lon")
        return posts.group_by("author", maintain_order=True).agg(*joined)
    return posts if "author" in posts.columns else posts.with_columns(author=pl.lit(None, str))


def accuracy(names):
    header(
        "Corpus", "Posts", "Best guesses", "No text", "Plain sums", "Estimated prior", "Coverage"
    )
    for name in names:
        model, posts = load(model_file(name)), read_test(name)
        for kind, masks in subsets(posts).items():
            means = np.nanmean(
                [scores_of_subset(model, posts.filter(mask)) for mask in masks], axis=0
            )
            row(f"`{name}`", kind, *(f"{mean:.0%}" for mean in means))


def by_period(names):
    """Deal the posts into four days, each of which leans to one side, and count every day."""
    header("Corpus", "No text", "Plain sums", "Estimated prior", "Coverage")
    for name in names:
        model, posts = load(model_file(name)), read_test(name)
        rng, points = np.random.default_rng(0), posts["lat", "lon"].to_numpy()
        quadrant = (points > np.median(points, axis=0)) @ (1, 2)
        day = np.where(rng.random(len(posts)) < 0.5, quadrant, rng.integers(4, size=len(posts)))
        timed = posts["text", "author"].with_columns(time=np.datetime64("2024-01-01") + day)
        days, plain = (
            count_per_area(model, timed, every="day", training_prior=prior).partition_by("period")
            for prior in (False, True)
        )
        found = [scores(days[at], plain[at], points[day == at]) for at in range(4)]
        row(f"`{name}`", *(f"{mean:.0%}" for mean in np.mean(found, axis=0)))


def elsewhere():
    """Mix posts from around the world into a city's, and count them."""
    header("Corpus", "Outsiders in 3,000 posts", "Counted elsewhere")
    outsiders = pl.read_parquet(corpus("stream", "test"), columns=["text"])
    for name in ("barcelona", "london"):
        model, local = load(model_file(name)), read_test(name).select("text").sample(3000, seed=0)
        for count in (0, 300, 1500):
            counts = count_per_area(model, pl.concat([local[count:], outsiders[:count]]))
            row(f"`{name}`", count, f"{counts.filter(area=ELSEWHERE)['count'].sum():.0f}")


def filled():
    """Count the rows that the tasks of hide.py leave without a point."""
    header("Task", "Best guesses", "No text", "Plain sums", "Estimated prior", "Coverage")
    for name in ("barcelona", "london", "stream"):
        file, answers = scratch() / f"{name}.hidden.parquet", scratch() / f"{name}.answers.parquet"
        run(sys.executable, SHARED / "corpora" / "hide.py", name, file, answers)
        posts = read(file).with_columns(hidden=pl.col("lat").is_null())
        filling = fill_posts(posts)
        counting = Counting(filling.model, "grid", Parts(group="hidden"))
        counting.add_file(posts, filling.distributions(), by_author=False)
        cells, plain = (counting.table(prior).filter(hidden="true") for prior in (False, True))
        points = pl.read_parquet(answers).filter(posts["hidden"])["lat", "lon"].to_numpy()
        guesses = filling.located.filter(posts["hidden"])["pred_lat", "pred_lon"].to_numpy()
        best = misplaced(in_cells(cells, guesses), in_cells(cells, points), len(points))
        row(f"`{name}`", *(f"{share:.0%}" for share in (best, *scores(cells, plain, points))))


def speed():
    header("Posts counted per cell", "Seconds", "Peak MB")
    posts = pl.read_parquet(corpus("london", "test"), columns=["text"])
    for size in (100_000, 1_000_000):
        path = scratch() / f"london-{size}.csv"
        posts.sample(size, with_replacement=True, seed=0).write_csv(path)
        took = geolect("locate", model_file("london"), path, "--aggregate")
        row(f"{size:,}", f"{took.seconds:.1f}", f"{took.peak_mb:.0f}")


if __name__ == "__main__":
    others = {"elsewhere": elsewhere, "filled": filled, "speed": speed}
    chosen = sys.argv[1:] or [*CORPORA, *others]
    if names := [name for name in chosen if name not in others]:
        accuracy(names)
        by_period(names)
    for name in filter(others.__contains__, chosen):
        others[name]()
