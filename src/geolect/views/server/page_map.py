"""What the page's map draws, as plain data."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl

from geolect.core.posts import LANGUAGE, PROFILE
from geolect.geo.outlines import outlines
from geolect.geo.places import Spots
from geolect.insight.terms import varied_terms
from geolect.insight.typed_post import posts_from_rows
from geolect.methods.base import Geolocator
from geolect.methods.probabilistic import ProbabilisticGeolocator
from geolect.methods.registry import BUILT_IN
from geolect.runtime.arrays import Floats
from geolect.runtime.errors import GeolectError
from geolect.views.extent import Extent
from geolect.views.palette import HEAT, LAYERS, SEA
from geolect.views.surface import LEVELS, bands

_LANDMARKS = 150
_DOTS = 5000
_LABELS = {PROFILE: "Profile location", LANGUAGE: "Language code"}
_NAMING_POSTS = ["Paiporta is under water", "Snow in Banff"]


def setting(model: Geolocator) -> dict[str, Any]:
    """What the page needs once: the first view, the colours, examples, and what marks the city."""
    extent, dots = Extent.fitting(model.footprint_.sample), model.footprint_.sample
    if isinstance(model, ProbabilisticGeolocator) and model.cell_of(dots) is None:
        # Sites trace the streets, which a grid's cells do not.
        dots = np.concatenate([dots, model.places_.points])[:_DOTS]
    terms = pl.DataFrame(schema=dict.fromkeys(("term", "lat", "lon"), pl.String))
    examples: list[str] = []
    with suppress(GeolectError):  # not every method scores terms
        terms = varied_terms(model, _LANDMARKS, apart=0.06)
        examples = varied_terms(model, 3)["term"].to_list()
    if model.method == BUILT_IN:  # which has neither training posts nor terms
        dots, examples = dots[:0], _NAMING_POSTS
    columns = sorted(model.also_, key=lambda column: column != PROFILE)
    return {
        "fields": [(column, _LABELS.get(column, column)) for column in columns],
        "is_trained": model.method != BUILT_IN,
        "home": list(extent),
        "dots": _flat(extent.to_xy(dots), 5),
        "landmarks": terms.select("term", "lon", "lat").rows() if extent.is_city else [],
        "examples": examples,
        "has_surface": isinstance(model, ProbabilisticGeolocator),
        "sea": SEA,
        "layers": LAYERS,
        "bands": list(zip(LEVELS, HEAT, strict=True)),
    }


def ground(extent: Extent, pixels: int) -> dict[str, Any]:
    """The outlines and the towns of one view."""
    layers = outlines(extent, pixels)
    return {
        "layers": {
            layer: [_flat(shape[:, ::-1], _decimals(extent)) for shape in shapes]
            for layer, shapes in layers.items()
        },
        "towns": extent.towns(max(pixels // 45, 4)).head(600).rows(),
    }


def surface(
    model: ProbabilisticGeolocator, values: Mapping[str, str], extent: Extent
) -> list[list[list[float]]]:
    """The rings of each band of a post's probabilities."""
    (distribution,) = model.distributions(posts_from_rows([values]))
    places = Spots.at(model.places_.points, model.places_.spread_km)
    probabilities = distribution.dense(with_spots=False)[0]
    if distribution.spots is not None:  # named towns are drawn where they are
        _, spots, shares = distribution.at_spots()
        places = Spots.concatenate([places, distribution.spots.take(spots)])
        probabilities = np.concatenate([probabilities, shares])
    if not probabilities.any():
        return []
    found = bands(places, probabilities, extent)
    return [[_flat(ring, _decimals(extent)) for ring in rings] for rings in found]


def _decimals(extent: Extent) -> int:
    return int(np.ceil(np.log10(8000 / extent.width)))


def _flat(xy: Floats, decimals: int) -> list[float]:
    flat: list[float] = xy.astype(np.float64).round(decimals).ravel().tolist()
    return flat
