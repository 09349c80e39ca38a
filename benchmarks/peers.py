"""Other tools on the same job, each used as its own documentation suggests.

As a command that locates: peers.py CLASS MODEL POSTS.csv OUTPUT.csv
"""

import pickle
import re
import sys
import tempfile
from pathlib import Path

import numpy as np

_WORD = re.compile(r"[\u4e00-\u9fff]|[#@]?\w+|[^\w\s]")  # a Chinese character is a word


def _cells(points, side):
    """Each point's class, one per occupied cell of a grid, and the classes' mean points."""
    low, size = points.min(axis=0), np.ptp(points, axis=0) + 1e-9
    _, classes = np.unique(((points - low) / size * side).astype(int), axis=0, return_inverse=True)
    sums = np.column_stack([np.bincount(classes, axis) for axis in points.T])
    return classes, sums / np.bincount(classes)[:, None]


def _spaced(text):
    return " ".join(_WORD.findall(text.lower()))


class FastText:
    """The fastText library: 100 dimensions, word bigrams, 25 epochs, learning rate 0.5."""

    def __init__(self, side=100, epochs=25):
        self.side, self.epochs = side, epochs

    def fit(self, texts, points):
        import fasttext

        classes, self.centres = _cells(np.asarray(points), self.side)
        order = np.random.default_rng(0).permutation(len(classes)).tolist()
        with tempfile.TemporaryDirectory() as folder:
            lines = (f"__label__{classes[row]} {_spaced(texts[row])}\n" for row in order)
            (path := Path(folder, "train")).write_text("".join(lines), encoding="utf-8")
            settings = {"dim": 100, "wordNgrams": 2, "epoch": self.epochs, "lr": 0.5, "verbose": 0}
            self.model = fasttext.train_supervised(str(path), thread=2, **settings)
        return self

    def save(self, path):
        self.model.save_model(f"{path}.bin")
        np.save(f"{path}.npy", self.centres)

    def load(self, path):
        import fasttext

        self.model, self.centres = fasttext.load_model(f"{path}.bin"), np.load(f"{path}.npy")
        return self

    def predict(self, texts):
        labels, _ = self.model.predict([_spaced(text) for text in texts])
        return self.centres[[int(best[0].removeprefix("__label__")) for best in labels]]


class LogisticRegression:
    """scikit-learn's TF-IDF of words and bigrams, then logistic regression."""

    def __init__(self, side=100):
        self.side = side

    def fit(self, texts, points):
        from sklearn import linear_model
        from sklearn.feature_extraction.text import TfidfVectorizer
        from sklearn.pipeline import make_pipeline

        classes, self.centres = _cells(np.asarray(points), self.side)
        features = TfidfVectorizer(
            token_pattern=_WORD.pattern, ngram_range=(1, 2), min_df=2, sublinear_tf=True
        )
        self.model = make_pipeline(features, linear_model.LogisticRegression(C=10))
        self.model.fit(texts, classes)
        return self

    def save(self, path):
        Path(f"{path}.pickle").write_bytes(pickle.dumps((self.model, self.centres)))

    def load(self, path):
        self.model, self.centres = pickle.loads(Path(f"{path}.pickle").read_bytes())
        return self

    def predict(self, texts):
        return self.centres[self.model.predict(texts)]


if __name__ == "__main__":
    import polars as pl

    peer, model, posts, output = sys.argv[1:]
    points = (
        globals()[peer]().load(model).predict(pl.read_csv(posts)["text"].fill_null("").to_list())
    )
    pl.DataFrame(points, ["pred_lat", "pred_lon"]).write_csv(output)
