"""Settling geoNN's parameters: the user's, then a preset's, then those that suit the data."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Annotated, Any, Literal

from geolect.core.settings import check_value, limits
from geolect.runtime.errors import GeolectError
from geolect.runtime.records import stored

Preset = Literal["geotext-states", "geotext-regions", "geotext-regression", "twus", "twworld"]
InputKind = Literal["tfidf", "counts", "binary", "embeddings"]
Activation = Literal["relu", "prelu", "sigmoid"]
Initialisation = Literal["he", "xavier"]
Optimizer = Literal["adagrad", "nesterov"]
Width = Annotated[int, limits(1, 2**14)]

# The paper's Table IV, with the batch sizes of its section V.C.
_COLUMNS = ("dropout", "width", "activation", "depth", "batch_size")
_TABLE_IV = {
    "geotext-states": (0.5, 4096, "prelu", 3, 64),
    "geotext-regions": (0.5, 512, "relu", 3, 64),
    "geotext-regression": (0.5, 128, "relu", 3, 64),
    "twus": (0.0, 4096, "prelu", 5, 512),
    "twworld": (0.0, 4096, "sigmoid", 3, 512),
}
_PAPER = {
    "min_posts": 1,
    "word_dropout": 0.0,
    "learning_rate": 0.01,
    "max_epochs": 1000,
    "patience": 20,
    "refit": False,
}
PRESETS = {name: _PAPER | dict(zip(_COLUMNS, row, strict=True)) for name, row in _TABLE_IV.items()}
# The paper lists the rates that it tried, not those that it chose. Held-out authors chose this one.
PRESETS["geotext-regression"]["learning_rate"] = 0.1

_DECAYS = {"adagrad": 1e-8, "nesterov": 1e-6}
_WORDS_OF_A_TIMELINE = 100


@stored("geonn.recipe")
@dataclass(frozen=True)
class Recipe:
    """Every choice that training made. `GeoNN` explains the fields."""

    input: InputKind
    vocabulary_size: int
    min_posts: int
    embedding_size: int
    depth: int
    width: int
    activation: Activation
    init: Initialisation
    batch_norm: bool
    dropout: float
    word_dropout: float
    optimizer: Optimizer
    learning_rate: float
    decay: float
    momentum: float
    batch_size: int
    max_epochs: int
    patience: int
    held_out: float
    refit: bool

    def check(self) -> None:
        check_value("input", self.input, InputKind)  # the one choice that predicting reads

    @classmethod
    def settle(
        cls, parameters: Mapping[str, Any], documents: int, words_each: float, classify: bool
    ) -> "Recipe":
        """Fill in the parameters left at None."""
        preset = parameters["preset"]
        chosen = _suited_to(documents, words_each, classify)
        if preset is not None:
            chosen |= PRESETS[preset] | {"optimizer": "adagrad" if classify else "nesterov"}
        chosen["input"] = "tfidf" if parameters["embeddings"] is None else "embeddings"
        for field in fields(cls):
            if (value := parameters[field.name]) is not None:
                chosen[field.name] = value
        if parameters["embeddings"] is not None and chosen["input"] != "embeddings":
            raise GeolectError(f"a file of embeddings cannot go with input={chosen['input']}")
        chosen.setdefault("decay", _DECAYS[chosen["optimizer"]])
        return cls(**chosen)


def _suited_to(documents: int, words_each: float, classify: bool) -> dict[str, Any]:
    """More documents get longer steps and fewer passes, so that training stays within minutes."""
    small = documents < 10_000
    # A whole timeline can spare most of its words, and a single post cannot.
    thinned = small and words_each >= _WORDS_OF_A_TIMELINE
    return {
        "min_posts": 2 if documents >= 50 else 1,
        "depth": 1 if classify else 3,
        "width": 512 if classify else 128 if documents < 100_000 else 256,
        "activation": "relu",
        "dropout": 0.5 if small else 0.2,
        "word_dropout": (0.7 if classify else 0.5) if thinned else 0.2,
        "optimizer": "adagrad",
        "learning_rate": 0.03,
        "batch_size": min(max(documents // 40, 8), 64) if small else 256,
        "max_epochs": min(max(10_000_000 // documents, 10), 200),
        "patience": min(max(200_000 // documents, 3), 30),
        "refit": small,
    }
