"""geoNN's speed and memory.

    python benchmarks/geonn.py [epoch] [wide] [authors]

epoch    an epoch on geotext, against the same network in plain PyTorch on dense input batches
wide     the same for the 3 x 4096 preset, over a few steps
authors  `geolect train` for one epoch on up to 450,000 generated authors, TwUS's number
"""

import sys
from itertools import pairwise

import numpy as np
import polars as pl
from harness import corpus, geolect, header, row, scratch, timed

WORDS_EACH = 100
VOCABULARY = 200_000


def dense_epoch(recipe, examples, goal):
    """The same layers, loss and optimiser, with each batch made dense as the paper's was."""
    import torch
    from torch import nn

    from geolect.methods.geonn.training import haversine_km

    classify = isinstance(goal, int)
    layers = []
    for inputs, outputs in pairwise([examples.inputs.width, *[recipe.width] * recipe.depth]):
        activation = nn.PReLU(outputs) if recipe.activation == "prelu" else nn.ReLU()
        linear = nn.Linear(inputs, outputs, bias=False)
        layers += [linear, nn.BatchNorm1d(outputs), activation, nn.Dropout(recipe.dropout)]
    network = nn.Sequential(*layers, nn.Linear(recipe.width, goal if classify else 2))
    if recipe.optimizer == "adagrad":
        optimizer = torch.optim.Adagrad(network.parameters(), recipe.learning_rate)
    else:
        optimizer = torch.optim.SGD(network.parameters(), 1e-4, recipe.momentum, nesterov=True)

    def epoch():
        order = np.random.default_rng(0).permutation(examples.rows)
        for rows in np.array_split(order, len(order) // recipe.batch_size):
            outputs = network(torch.from_numpy(examples.inputs.take(rows).to_scipy().toarray()))
            true = torch.from_numpy(examples.targets[rows])
            if classify:
                loss = nn.functional.cross_entropy(outputs, true.long())
            else:
                loss = haversine_km(outputs, true, goal).mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()

    return epoch


def epochs(cases, authors=None, repeat=3):
    from geolect import GeoNN
    from geolect.core.corpus import Corpus
    from geolect.methods.geonn.inputs import inverse_document_frequencies, weighted
    from geolect.methods.geonn.network import OutputScale
    from geolect.methods.geonn.recipe import Recipe
    from geolect.methods.geonn.training import Trainer, TrainingSet, session

    posts = pl.read_parquet(corpus("geotext", "train"))
    header("Network", "Authors", "Sparse s", "Dense s", "Times as fast")
    for preset, label in cases:
        labels = posts[label] if label else None
        data = Corpus.of(
            posts["text"], posts["lat", "lon"], posts["author"], labels, by_author=True
        )
        words_each = len(data.tokens.posts.ids) / len(data)
        recipe = Recipe.settle(
            GeoNN(preset=preset).get_params(), len(data), words_each, bool(label)
        )
        known = data.vocabulary(min_posts=recipe.min_posts, size=recipe.vocabulary_size)
        counts = data.pool(known.encode(data.tokens).counts(len(known)))
        inputs = weighted(counts, "tfidf", inverse_document_frequencies(counts))
        if label:
            goal, targets = len(data.label_names), data.labels
            rows = np.flatnonzero(data.labels >= 0)
        else:
            goal = OutputScale.around(data.points)
            targets, rows = goal.outputs(data.points), np.arange(len(data))
        examples = TrainingSet(inputs, targets, rows[:authors])

        with session("cpu", 0, recipe.width * recipe.batch_size) as device:
            trainer = Trainer(recipe, len(known), goal, None, device, 0)
            sparse = seconds_once_warm(lambda: trainer.epoch(examples), repeat)  # noqa: B023
            trainer = None
        with session("cpu", 0):
            dense = seconds_once_warm(dense_epoch(recipe, examples, goal), repeat)
        name = f"{preset or 'default'} ({recipe.depth} x {recipe.width}, {recipe.optimizer})"
        row(name, len(examples.rows), f"{sparse:.2f}", f"{dense:.2f}", f"{dense / sparse:.1f}")


def seconds_once_warm(work, repeat):
    work()
    return timed(work, repeat)[0]


def generated_authors(count):
    """Authors in 500 towns, whose words follow Zipf's law, a tenth of them their town's own."""
    path = scratch() / f"authors-{count}.parquet"
    if path.exists():
        return path
    random = np.random.default_rng(0)
    towns = random.uniform((26, -123), (48, -70), (500, 2))
    spellings = pl.Series([f"w{word:x}" for word in range(VOCABULARY)])
    parts = []
    for start in range(0, count, 25_000):
        homes = random.integers(len(towns), size=min(25_000, count - start))
        words = (VOCABULARY ** random.random((len(homes), WORDS_EACH))).astype(np.int64) - 1
        local = words[:, : WORDS_EACH // 10]
        local[:] = 1000 + 40 * homes[:, None] + local % 40
        lat, lon = (towns[homes] + random.normal(0, 0.1, (len(homes), 2))).T
        texts = spellings.gather(words.ravel()).reshape(words.shape).arr.join(" ")
        authors = [f"author{start + at}" for at in range(len(homes))]
        parts.append(pl.DataFrame({"author": authors, "text": texts, "lat": lat, "lon": lon}))
    pl.concat(parts).write_parquet(path)
    return path


def authors():
    header("Authors", "Whole command s", "Peak MB", "As a dense matrix MB")
    for count in (112_500, 450_000):
        options = "--method", "geonn", "--by-author", "--set", "max_epochs=1", "--set", "device=cpu"
        done = geolect(
            "train", generated_authors(count), "-o", scratch() / "geonn.geolect", *options
        )
        row(f"{count:,}", f"{done.seconds:.0f}", f"{done.peak_mb:.0f}", f"{count * 0.2:,.0f}")


PARTS = {
    "epoch": lambda: epochs(
        [(None, None), ("geotext-regression", None), ("geotext-regions", "region")], repeat=2
    ),
    "wide": lambda: epochs([("geotext-states", "state")], authors=256, repeat=1),
    "authors": authors,
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS.get(part, lambda: sys.exit(__doc__))()
