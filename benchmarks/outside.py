"""How well p_inside tells a model's own posts from outsiders, and what it costs.

    python benchmarks/outside.py [CORPUS]...

Each model is trained on a corpus's text, and judges its test split and two others': stream's and
hefei's posts from over 200 km outside its area. The default is barcelona alone.
"""

import sys
import time

import numpy as np
import polars as pl
from harness import RADIUS_KM, corpus, header, row
from scipy.stats import mannwhitneyu

import geolect
from geolect.core.distribution import LEAST_INSIDE
from geolect.core.posts import Posts
from geolect.core.results import widened
from geolect.geo.clusters import nearest
from geolect.geo.sphere import chord_to_km, distance_km, to_vectors

OUTSIDE_KM = 200


def read(name, split):
    return pl.read_parquet(corpus(name, split))


def points(posts):
    return posts["lat", "lon"].to_numpy()


def outsiders(model, name):
    posts = read(name, "test")
    chords = nearest(model.places_.vectors, to_vectors(points(posts)))[0][:, 0]
    return posts.filter(chord_to_km(chords) > OUTSIDE_KM)["text"]


def microseconds(model, texts):
    """Of one core for each post, that p_inside and the wider radii take."""
    area, everything = model.area_, Posts(texts.to_list())
    batches = [everything[span] for span in everything.spans()]
    features = [model.encode(posts) for posts in batches]
    distributions = [model.distribute(each) for each in features]
    started = time.process_time()
    for posts, found, inside in zip(batches, features, distributions, strict=True):
        reach = area.with_p_inside(area.encode(posts, found), inside).reach
        widened(np.zeros((len(posts), 2)), np.zeros(len(posts)), reach)
    return (time.process_time() - started) / len(texts) * 1e6


def measure(name):
    train, test, by_author = read(name, "train"), read(name, "test"), name == "geotext"
    model = geolect.Fusion(by_author=by_author)
    model.fit(train["text"], points(train), authors=train.get_column("author", default=None))
    own = model.locate(test["text"], authors=test["author"] if by_author else None)
    truth = points(test.unique("author", keep="first", maintain_order=True) if by_author else test)
    errors = distance_km(own["pred_lat", "pred_lon"], truth)
    cells = [
        f"{model.area_.base_rate:.3f}",
        f"{(own['p_inside'] < LEAST_INSIDE).mean():.1%}",
        f"{np.mean(errors <= own['radius_km'].to_numpy()):.1%}",
    ]
    single = model.locate(test["text"])["p_inside"]
    for other in ("stream", "hefei"):
        texts = outsiders(model, other)
        if len(texts) < 1000:
            cells += ["", "", ""]
            continue
        theirs = model.locate(texts)
        cells += [
            f"{mannwhitneyu(single, theirs['p_inside']).statistic / len(single) / len(theirs):.3f}",
            f"{(theirs['p_inside'] < LEAST_INSIDE).mean():.0%}",
            f"{(theirs['radius_km'] <= RADIUS_KM[name]).mean():.2%}",
        ]
    row(name, *cells, f"{microseconds(model, read('stream', 'train')['text']):.2f}")


if __name__ == "__main__":
    against = [
        f"{other}: {figure}"
        for other in ("stream", "hefei")
        for figure in ("AUC", "under 0.5", "small radius")
    ]
    header("Model", "Base rate", "Own under 0.5", "Coverage", *against, "µs a post")
    for name in sys.argv[1:] or ["barcelona"]:
        measure(name)
