"""The geoNN estimator."""

from dataclasses import dataclass, field, replace
from typing import Annotated, Any, ClassVar

import numpy as np

from geolect.core.corpus import Corpus
from geolect.core.held_out import HeldOut
from geolect.core.results import Guess
from geolect.core.settings import Count, Fraction, NotNegative, Positive, limits
from geolect.geo.clusters import central_points
from geolect.geo.sphere import distance_km
from geolect.methods.base import Geolocator
from geolect.methods.geonn.inputs import (
    TrainingSet,
    inverse_document_frequencies,
    read_embeddings,
    weighted,
)
from geolect.methods.geonn.network import OutputScale, TrainedLayer, forward
from geolect.methods.geonn.recipe import (
    Activation,
    Initialisation,
    InputKind,
    Optimizer,
    Preset,
    Recipe,
    Width,
)
from geolect.runtime.arrays import Floats, Ints
from geolect.runtime.errors import GeolectError, import_extra
from geolect.runtime.feedback import log, progress
from geolect.runtime.records import check_array, check_points, require
from geolect.text.ragged import Counts
from geolect.text.tokenizer import Tokens
from geolect.text.vocabulary import Vocabulary

MAX_WEIGHTS = 10**9  # training holds three copies, of four bytes a weight
_FEWEST_TO_SPLIT = 50
_MOST_HELD_OUT = 10_000


@dataclass(kw_only=True, eq=False, repr=False)
class GeoNN(Geolocator):
    """A feed-forward network on a bag of words (Lourentzou, Morales and Zhai 2017).

    It regresses on coordinates with the haversine loss. Given labels it classifies instead, and
    its point is the middle of the predicted label's posts. A parameter left at None comes from
    the preset, or else suits the data's size; `recipe_` holds what was used.

    preset: a row of the paper's Table IV, with the paper's way of training.
    input: tfidf (the default), counts, binary, or averaged word embeddings.
    embeddings: a word2vec, GloVe or fastText text file of fixed vectors. Without one,
        `input="embeddings"` learns vectors of `embedding_size` numbers.
    vocabulary_size, min_posts: the most frequent words that are in so many posts.
    depth, width: the number of hidden layers, and of units in each.
    dropout, word_dropout: the share of hidden units, and of a text's words, hidden in each step.
    learning_rate, decay: step t has the rate `learning_rate / (1 + decay * t)`.
    momentum: for the nesterov optimizer.
    held_out: the share of authors that early stopping watches, unless `fit` is given `dev`.
        With 0 it watches the training error.
    patience: stop after this many epochs with no gain, and go back to the best.
    refit: then train afresh for the best number of epochs, with the held-out authors included.
    device: auto (a CUDA GPU if there is one), or any device that PyTorch names.
    """

    method = "geonn"
    search_space: ClassVar[dict[str, tuple[Any, ...] | list[Any]]] = {
        "depth": (1, 4),
        "width": [128, 256, 512, 1024],
        "activation": ["relu", "prelu", "sigmoid"],
        "dropout": [0.0, 0.25, 0.5],
        "word_dropout": [0.0, 0.25, 0.5, 0.75],
        "optimizer": ["adagrad", "nesterov"],
        "learning_rate": (1e-4, 0.1, "log"),
    }

    preset: Preset | None = None
    input: InputKind | None = None
    embeddings: str | None = None
    embedding_size: Width = 100
    vocabulary_size: Count = 50_000
    min_posts: Count | None = None
    depth: Annotated[int, limits(1, 64)] | None = None
    width: Width | None = None
    activation: Activation | None = None
    init: Initialisation = "he"
    batch_norm: bool = True
    dropout: Fraction | None = None
    word_dropout: Fraction | None = None
    optimizer: Optimizer | None = None
    learning_rate: Positive | None = None
    decay: NotNegative | None = None
    momentum: Fraction = 0.9
    batch_size: Annotated[int, limits(2, 10**6)] | None = None
    max_epochs: Count | None = None
    patience: Count | None = None
    held_out: Fraction = 0.1
    refit: bool | None = None
    device: str = "auto"

    recipe_: Recipe = field(init=False)
    vocabulary_: Vocabulary = field(init=False)
    idf_: Floats = field(init=False)
    layers_: list[TrainedLayer] = field(init=False)
    frame_: OutputScale = field(init=False)
    label_points_: Floats | None = field(init=False)
    errors_: list[float] = field(init=False)
    best_epoch_: int = field(init=False)

    @property
    def unsearched(self) -> tuple[str, ...]:
        """What `tune` leaves alone, because a search over it would undo the preset."""
        return ("depth", "width", "activation", "dropout", "optimizer") if self.preset else ()

    def _check_learned(self) -> None:
        super()._check_learned()
        check_array("the words' weights", self.idf_, np.float32, (len(self.vocabulary_),), 1, 50)
        outputs = len(self.label_names_) or 2
        given = [len(self.vocabulary_), *(layer.weights.shape[1] for layer in self.layers_)]
        taken = [*(len(layer.weights) for layer in self.layers_), outputs]
        require(self.layers_ and given == taken, "the layers do not fit each other")
        if self.label_points_ is None:
            require(not self.label_names_, "the labels have no points")
        else:
            has_point = ~np.isnan(self.label_points_[:, 0])
            require(len(has_point) == len(self.label_names_), "the labels' points are not theirs")
            require(has_point.any(), "no label has a point")
            check_points("the labels' points", self.label_points_[has_point])

    def _fit(self, corpus: Corpus) -> None:
        corpus = replace(corpus, points=corpus.public_points)
        classify = bool(corpus.label_names)
        usable = np.flatnonzero(corpus.labels >= 0) if classify else np.arange(len(corpus))
        if not len(usable):
            raise GeolectError("no post has both a label and a point")
        words_each = len(corpus.tokens.posts.ids) / len(corpus)
        self.recipe_ = recipe = Recipe.settle(self.get_params(), len(usable), words_each, classify)
        import_extra("torch", "geonn")
        from geolect.methods.geonn.training import Trainer, session, train_until_best

        vectors = self._fit_vocabulary(corpus)
        self._check_size(len(corpus.label_names))
        counts = corpus.pool(self._count(corpus.tokens))
        self.idf_ = inverse_document_frequencies(counts)
        self.frame_ = OutputScale.around(corpus.points)
        self.label_points_ = _label_points(corpus, usable) if classify else None
        everyone = self._examples(corpus, counts)
        del counts

        if corpus.dev is not None:
            watched = self._examples(corpus.dev, corpus.dev.pool(self._count(corpus.dev.tokens)))
            if not len(watched.rows):
                raise GeolectError("no post of the development split has a label that training has")
            taught = everyone
        else:
            halves = _hold_out(usable, corpus.authors[usable], recipe.held_out, self.seed)
            taught, watched = (replace(everyone, rows=half) for half in halves)

        goal = len(corpus.label_names) or self.frame_
        with session(self.device, self.seed, recipe.width * recipe.batch_size) as device:
            arguments = recipe, len(self.vocabulary_), goal, vectors, device, self.seed
            fitted = train_until_best(Trainer(*arguments), taught, watched)
            self.layers_, self.errors_, self.best_epoch_ = fitted
            log.info("Epoch %d of %d was the best.", self.best_epoch_, len(self.errors_))
            self.held_out_ = self._held_out(corpus, taught, watched)
            if recipe.refit and len(taught.rows) < len(usable):
                self.layers_.clear()
                trainer = Trainer(*arguments)
                for _ in progress(range(self.best_epoch_), "Training on all authors"):
                    trainer.epoch(everyone)
                trainer.error(watched)  # refuses a network that diverged
                self.layers_ = trainer.export()

    def _held_out(
        self, corpus: Corpus, taught: TrainingSet, watched: TrainingSet
    ) -> HeldOut | None:
        """The error on the rows that early stopping watched, if their authors are not taught."""
        rows, authors = watched.rows, corpus.authors
        if corpus.dev is not None or np.isin(authors[rows], authors[taught.rows]).any():
            return None
        held = corpus.take(rows)
        predicted = self._predict(held.pool(self._count(held.tokens)))
        return HeldOut.of(distance_km(predicted, held.points))

    def _fit_vocabulary(self, corpus: Corpus) -> Floats | None:
        """Returns the words' vectors, if a file gives them."""
        recipe = self.recipe_
        self.vocabulary_ = corpus.vocabulary(
            min_posts=recipe.min_posts, size=recipe.vocabulary_size
        )
        if not len(self.vocabulary_):
            raise GeolectError(
                f"no word is in {recipe.min_posts} posts or more, of two people or more: "
                "add other authors' posts, or lower min_posts"
            )
        if self.embeddings is None:
            return None
        words = self.vocabulary_.words
        found, vectors = read_embeddings(self.embeddings, words.strings())
        log.info("%d of %d words have a vector.", len(found), len(words))
        self.vocabulary_ = Vocabulary(words.take(found))
        return vectors

    def _check_size(self, classes: int) -> None:
        recipe, words = self.recipe_, len(self.vocabulary_)
        first = recipe.embedding_size if recipe.input == "embeddings" else recipe.width
        weights = words * first + recipe.width * ((recipe.depth - 1) * recipe.width + classes)
        if weights > MAX_WEIGHTS:
            raise GeolectError(
                f"the network would have {weights:,} weights, and the limit is {MAX_WEIGHTS:,}: "
                "lower width, depth or vocabulary_size"
            )

    def _examples(self, corpus: Corpus, counts: Counts) -> TrainingSet:
        inputs = weighted(counts, self.recipe_.input, self.idf_)
        if self.label_points_ is None:
            return TrainingSet(inputs, self.frame_.outputs(corpus.points), np.arange(len(corpus)))
        return TrainingSet(inputs, corpus.labels, np.flatnonzero(corpus.labels >= 0))

    def _count(self, tokens: Tokens) -> Counts:
        return self.vocabulary_.encode(tokens).counts(len(self.vocabulary_))

    def _predict(self, counts: Counts) -> Floats:
        return self._guess(counts).points

    def _fit_label_map(self, corpus: Corpus) -> None:
        return None  # the network gives the label itself

    def _guess(self, counts: Counts) -> Guess:
        outputs = forward(self.layers_, weighted(counts, self.recipe_.input, self.idf_))
        if self.label_points_ is None:
            return Guess(self.frame_.points(outputs))
        outputs[:, np.isnan(self.label_points_[:, 0])] = -np.inf  # labels that no point came with
        labels = outputs.argmax(axis=1)
        return Guess(self.label_points_[labels], labels)


def _label_points(corpus: Corpus, labelled: Ints) -> Floats:
    points, labels = corpus.points[labelled], corpus.labels[labelled]
    return central_points(points, np.ones(len(points)), labels, len(corpus.label_names))


def _hold_out(rows: Ints, authors: Ints, share: float, seed: int) -> tuple[Ints, Ints]:
    """The rows to learn from, and those to watch. Too few to part serve as both."""
    if not share or len(rows) < _FEWEST_TO_SPLIT:
        return rows, rows[:: 1 + len(rows) // _MOST_HELD_OUT]
    groups = np.unique(authors, return_inverse=True)[1]
    if groups.max() + 1 < _FEWEST_TO_SPLIT:
        groups = np.arange(len(rows))
    ranks = np.random.default_rng(seed).permutation(groups.max() + 1)
    held = ranks[groups] < max(1, int(len(ranks) * min(share, _MOST_HELD_OUT / len(rows))))
    return rows[~held], rows[held]
