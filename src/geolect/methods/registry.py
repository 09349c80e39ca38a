"""Methods by name: making one from text settings, and opening a saved one."""

import importlib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from geolect.runtime.errors import GeolectError

if TYPE_CHECKING:
    from geolect.methods.base import Geolocator

DEFAULT_METHOD = "fusion"
BUILT_IN = "gazetteer"  # a model that needs no training, and so is no method

# Only the chosen method's module is imported.
METHODS = {
    "fusion": "fusion.estimator:Fusion",
    "lockde-scop": "lockde.estimator:LocKDESCoP",
    "lockde": "lockde.estimator:LocKDE",
    "geonn": "geonn.estimator:GeoNN",
    "nb": "baselines.likelihood:NaiveBayes",
    "nb-igr": "baselines.likelihood:NaiveBayesIGR",
    "nb-igr-scop": "baselines.likelihood:NaiveBayesIGRSCoP",
    "kl": "baselines.likelihood:KL",
    "kl-igr": "baselines.likelihood:KLIGR",
    "fasttext": "baselines.fasttext:FastText",
    "prior": "baselines.prior:Prior",
}


def method_class(name: str) -> "type[Geolocator]":
    """The estimator class of a method."""
    if name.lower() == BUILT_IN:
        raise GeolectError(f"{BUILT_IN} needs no training: give it in place of a model file")
    if name.lower() not in METHODS:
        raise GeolectError(f"there is no method {name!r}. The methods are: {', '.join(METHODS)}")
    module, _, attribute = METHODS[name.lower()].partition(":")
    found: type[Geolocator] = getattr(
        importlib.import_module(f"geolect.methods.{module}"), attribute
    )
    return found


def create(name: str, settings: Iterable[str] = (), **parameters: Any) -> "Geolocator":
    """An unfitted estimator, from `KEY=VALUE` settings as `--set` takes them."""
    estimator = method_class(name)
    model, typed = estimator().set_params(**parameters), estimator.parse_settings(settings)
    for key, value in model.changed_params().items():
        if key in typed and typed[key] != value:
            raise GeolectError(f"{key} is given twice, as {value} and as {typed[key]}")
    return model.set_params(**typed)


def load(source: str | os.PathLike[str] | bytes) -> "Geolocator":
    """Open a model that `save` or `geolect train` wrote, from its path or its bytes.

    "gazetteer" gives the built-in model, unless there is a file of that name.
    """
    from geolect.core.model_file import ModelFile

    is_built_in = isinstance(source, str | os.PathLike) and os.fspath(source) == BUILT_IN
    file = None if is_built_in and not Path(BUILT_IN).is_file() else ModelFile(source)
    if file is None or file.method == BUILT_IN:
        from geolect.methods.gazetteer.estimator import Gazetteer

        return Gazetteer()
    if file.method not in METHODS:
        raise GeolectError(
            f"the model's method, {file.method!r}, is unknown to this release. Upgrade geolect."
        )
    return file.restore(method_class(file.method))
