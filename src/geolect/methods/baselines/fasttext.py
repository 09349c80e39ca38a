"""fastText's classifier over the cells of the grid, after Miura et al. (2016).

The library trains on our own features, written as numbers. What it learns is two matrices, so a
saved model predicts without it.
"""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from multiprocessing.pool import ThreadPool
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any, ClassVar, Literal

import numpy as np

from geolect.core.corpus import Corpus
from geolect.core.settings import Count, limits
from geolect.geo.privacy import PEOPLE_TO_KEEP
from geolect.methods.gridded import GridGeolocator
from geolect.runtime.arrays import Floats, Ints
from geolect.runtime.errors import GeolectError, import_extra
from geolect.runtime.feedback import log
from geolect.runtime.records import check_array, check_keys
from geolect.runtime.threads import spans, thread_count
from geolect.text.keys import KeyFinder, run_keys
from geolect.text.ragged import Counts, Ragged, offsets_of
from geolect.text.tokenizer import Tokens
from geolect.text.vocabulary import posts_with_each_word

_LABEL = "<cell>"  # no token starts so
_END_OF_LINE = "</s>"  # the word that fastText adds to every line
_SHORTEST_CHAR_NGRAM = 3
_PRETRAINING = {"epoch": 5, "minCount": 5, "bucket": 200_000}
_LINES_AT_A_TIME = 4096


@dataclass(kw_only=True, eq=False, repr=False)
class FastText(GridGeolocator):
    """A softmax over the occupied cells, on the average of a text's word and n-gram vectors.

    dim: the length of the vectors.
    word_ngrams: the longest run of words that has a vector of its own.
    char_ngrams: also use runs of 3 up to so many characters within each word; 0 for none.
    buckets: n-grams are hashed into at most so many vectors.
    min_posts: a rarer word has no vector of its own.
    pretrain: start the words from skip-gram vectors, learned from the training posts.
    window, negatives: the skip-gram's context on each side, and its negative samples.
    """

    method = "fasttext"
    search_space: ClassVar[dict[str, tuple[Any, ...] | list[Any]]] = {
        "learning_rate": (0.05, 1.0, "log"),
        "epochs": (5, 50, "log"),
        "dim": [50, 100, 200, 300],
        "word_ngrams": (1, 3),
        "char_ngrams": [0, 5],
        "pretrain": [False, True],
        "window": (3, 10),
        "negatives": (3, 10),
    }

    dim: Annotated[int, limits(1, 2000)] = 100
    epochs: Annotated[int, limits(1, 10_000)] = 25
    learning_rate: Annotated[float, limits(1e-6, 100)] = 0.5
    word_ngrams: Annotated[int, limits(1, 10)] = 2
    char_ngrams: Literal[0] | Annotated[int, limits(_SHORTEST_CHAR_NGRAM, 10)] = 0
    buckets: Annotated[int, limits(1, 20_000_000)] = 2_000_000
    min_posts: Count = 1
    pretrain: bool = False
    window: Annotated[int, limits(1, 100)] = 5
    negatives: Annotated[int, limits(1, 100)] = 5

    word_keys_: Ints = field(init=False)
    buckets_: Ints = field(init=False)
    vectors_: Floats = field(init=False)
    end_vector_: Floats = field(init=False)
    cells_: Ints = field(init=False)
    cell_vectors_: Floats = field(init=False)

    def _check_learned(self) -> None:
        super()._check_learned()
        check_keys("the words' keys", self.word_keys_)
        check_keys("the buckets", self.buckets_, np.int32)
        check_array("the buckets", self.buckets_, np.int32, (None,), 0, self.buckets - 1)
        check_array("the cells", self.cells_, np.int32, (None,))
        self._check_occupied(self.cells_)
        features, cells = len(self.word_keys_) + len(self.buckets_), len(self.cells_)
        check_array("the end of line's vector", self.end_vector_, np.float32, (None,))
        dim = len(self.end_vector_)
        check_array("the features' vectors", self.vectors_, np.float32, (features, dim))
        check_array("the cells' vectors", self.cell_vectors_, np.float32, (cells, dim))

    def _fit_cells(self, corpus: Corpus, cells: Ints) -> None:
        library = import_extra("fasttext", "fasttext")
        tokens = corpus.tokens
        is_kept = corpus.headcount_by_post(tokens.posts, len(tokens.words)).reaches(PEOPLE_TO_KEEP)
        is_kept &= posts_with_each_word(tokens) >= self.min_posts
        self.word_keys_ = np.sort(tokens.words.keys[is_kept])
        ngrams = self._ngram_buckets(tokens)
        used = np.unique(ngrams.ids)
        users = corpus.headcount_by_post(ngrams, self.buckets)
        self.buckets_ = used[users.reaches(PEOPLE_TO_KEEP)[used]]
        counts = corpus.pool(self._count(tokens))
        log.info("fastText scores %d cells for each text in each epoch.", len(np.unique(cells)))
        # fastText reads its file in order, and files are often sorted by place or author.
        random = np.random.default_rng(self.seed)

        with tempfile.TemporaryDirectory() as folder:
            start = self._pretrain(library, tokens, Path(folder), random) if self.pretrain else ""
            lines = _labelled_lines(counts, cells, random.permutation(len(corpus)))
            trained = self._train(
                library.train_supervised,
                _written(Path(folder, "labelled"), lines),
                lr=self.learning_rate,
                epoch=self.epochs,
                pretrainedVectors=start,
                seed=self.seed % 2**30,
            )
        rows = {word: row for row, word in enumerate(trained.words)}
        vectors = np.asarray(trained.f.getInputMatrix())  # `get_input_matrix` would copy it
        self.end_vector_ = vectors[rows[_END_OF_LINE]].copy()
        self.vectors_ = vectors[[rows[str(feature)] for feature in range(counts.width)]]
        self.cells_ = np.array([label.removeprefix(_LABEL) for label in trained.labels], np.int32)
        self.cell_vectors_ = trained.get_output_matrix()

    def _pretrain(
        self, library: ModuleType, tokens: Tokens, folder: Path, random: np.random.Generator
    ) -> str:
        """Learn skip-gram vectors from the words' spellings. Returns the file that holds them."""
        posts = tokens.to_lists()
        lines = (" ".join(posts[post]) for post in random.permutation(len(posts)))
        skipgram = self._train(
            library.train_unsupervised,
            _written(folder / "posts", lines),
            model="skipgram",
            ws=self.window,
            neg=self.negatives,
            **_PRETRAINING | {"minCount": min(_PRETRAINING["minCount"], len(posts))},
        )
        features = zip(tokens.words.strings(), self._word_finder(tokens.words.keys), strict=True)
        learned = set(skipgram.words)
        rows = [
            " ".join(map(str, [feature, *skipgram.get_word_vector(word)]))
            for word, feature in features
            if feature >= 0 and word in learned
        ]
        return _written(folder / "vectors", [f"{len(rows)} {self.dim}", *rows])

    def _train(self, train: Callable[..., Any], path: str, **options: Any) -> Any:
        options |= {"dim": self.dim, "label": _LABEL, "thread": thread_count(), "verbose": 0}
        try:
            with ThreadPool(1) as pool:  # on the main thread, the library would ignore Ctrl-C
                return pool.apply(train, [path], options)
        except RuntimeError as error:
            raise GeolectError(
                f"fastText stopped ({error}): set a learning_rate below {self.learning_rate:g}"
            ) from error

    def _ngram_buckets(self, tokens: Tokens) -> Ragged:
        """The bucket of each n-gram of each post."""
        posts, words = tokens.posts, tokens.words
        word_keys = Ragged(posts.offsets, words.keys[posts.ids])
        phrases = run_keys(word_keys, np.arange(2, self.word_ngrams + 1))
        keys, owners = phrases.ids, phrases.rows
        if self.char_ngrams:
            lengths = np.arange(_SHORTEST_CHAR_NGRAM, self.char_ngrams + 1)
            used = run_keys(words.codes.between(0), lengths).take(posts.ids)
            keys = np.concatenate([keys, used.ids])
            owners = np.concatenate([owners, posts.rows[used.rows]])
        members = Ragged.grouping(owners, len(posts))
        return Ragged(members.offsets, (keys[members.ids] % self.buckets).astype(np.int32))

    @cached_property
    def _word_finder(self) -> KeyFinder:
        return KeyFinder(self.word_keys_)

    def _count(self, tokens: Tokens) -> Counts:
        words = tokens.posts.translated(self._word_finder(tokens.words.keys))
        buckets = self._ngram_buckets(tokens)
        at = np.searchsorted(self.buckets_, buckets.ids)
        known = at < np.searchsorted(self.buckets_, buckets.ids, side="right")
        ngrams = Ragged(buckets.offsets, (at + len(self.word_keys_)).astype(np.int32)).where(known)
        both = Ragged.concatenate([words, ngrams]).counts(len(self.word_keys_) + len(self.buckets_))
        return both.pooled(np.tile(np.arange(len(words)), 2), len(words))

    def _scores(self, counts: Counts) -> Floats:
        sparse = counts.to_scipy()
        hidden = (sparse @ self.vectors_ + self.end_vector_) / (sparse.sum(axis=1)[:, None] + 1)
        # In double precision, the rows that share a batch cannot sway each other's rounding.
        scores: Floats = hidden.astype(np.float64) @ self.cell_vectors_.T
        return scores

    def _likeliest(self, counts: Counts) -> Ints:
        pieces = spans(len(counts), 256)
        best: Ints = np.concatenate([self._scores(counts[span]).argmax(axis=1) for span in pieces])
        return self.cells_[best]

    def _probabilities(self, counts: Counts) -> Floats:
        scores = self._scores(counts)
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        dense = np.zeros((len(counts), len(self.places_)), np.float32)
        dense[:, self.cells_] = odds / odds.sum(axis=1, keepdims=True)
        return dense


def _labelled_lines(counts: Counts, cells: Ints, order: Ints) -> Iterator[str]:
    for span in spans(len(order), _LINES_AT_A_TIME):
        part = counts.take(order[span])
        repeats = part.values.astype(np.int64)
        features, ends = part.ids.repeat(repeats), offsets_of(repeats)[part.offsets]
        for cell, (start, end) in zip(cells[order[span]], pairwise(ends), strict=True):
            yield " ".join([f"{_LABEL}{cell}", *map(str, features[start:end].tolist())])


def _written(path: Path, lines: Iterable[str]) -> str:
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(f"{line}\n" for line in lines)
    return str(path)
