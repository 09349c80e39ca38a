"""The sources that a file gives besides its texts and columns, and which kind each source is."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from geolect.core.decision import best_points, radii_km
from geolect.core.features import Features
from geolect.core.posts import LANGUAGE, PROFILE, TEXT, FilePosts
from geolect.geo.places import Spots
from geolect.methods.fusion.estimator import Fusion
from geolect.methods.fusion.evidence import Gatherer, Source
from geolect.methods.fusion.filling.folded import FoldedFile
from geolect.methods.fusion.inference import infer
from geolect.methods.fusion.sources import links
from geolect.methods.fusion.sources.by_author import LIKELIEST, AuthorPoints, likeliest_places
from geolect.methods.fusion.sources.known_points import KnownPoints, known_point_sources
from geolect.runtime.arrays import Ints
from geolect.runtime.feedback import progress
from geolect.text.ragged import Counts

_OTHER_TEXTS = "<author's texts>"
NAMES, OWN_POINTS = "place names", "the author's known points"
_KINDS = {
    PROFILE: "profile location",
    LANGUAGE: "language",
    _OTHER_TEXTS: "the author's other texts",
    KnownPoints.column: OWN_POINTS,
    links.COLUMN: "mentions and replies",
}


def kind_of_evidence(source: Source) -> str:
    """In words. Sources of one kind are present or absent together, as a rule."""
    if source.column == TEXT:
        return TEXT if source.name == TEXT else NAMES
    return _KINDS.get(source.column, f"the column {source.column}")


def file_sources(
    folded: FoldedFile, table: pl.DataFrame, model: Fusion, by_author: bool, *, own_points: bool
) -> Sequence[Source]:
    """Authors are first placed by their texts alone, for their own posts and for their friends.

    own_points: whether the points of an author's other posts are a source.
    """
    file = folded.file
    network = links.Links.of(table, file.authors, file.author_count)
    has_several = (file.by_author.lengths > 1) & (not by_author)
    is_placed = has_several | (network.is_linked & np.isnan(file.homes[:, 0]))
    placed = np.flatnonzero(is_placed)

    likely = Spots.at(np.zeros((len(placed) * LIKELIEST, 2)))
    shares = np.zeros((file.author_count, LIKELIEST), np.float32)
    guesses, sureness = Spots.at(np.zeros((file.author_count, 2))), np.zeros(file.author_count)
    tagged = _go_with_points(file)
    blanked = [s.name for s in folded.sources if s.column in tagged]

    def place(gatherer: Gatherer, features: Features, which: Ints) -> None:
        features = features.only(dict.fromkeys(blanked, np.zeros(len(which), np.bool_)))
        distribution = infer(gatherer, model.networks_, features, model.objective)
        at = (which[:, None] * LIKELIEST + np.arange(LIKELIEST)).ravel()
        spots, shares[placed[which]] = likeliest_places(distribution)
        likely.points[at], likely.spread_km[at] = spots.points, spots.spread_km
        guesses.points[placed[which]] = points = best_points(distribution)
        guesses.spread_km[placed[which]] = half_km = radii_km(distribution, points, 0.5)
        sureness[placed[which]] = 1 / (1 + 20 * half_km / model.places_.scale_km)

    list(progress(folded.map(folded.pooled(placed), place), "Placing authors"))
    sources: list[Source] = []
    if not by_author:
        ids = (is_placed.cumsum() - 1)[:, None] * LIKELIEST + np.arange(LIKELIEST)
        offsets = np.arange(file.author_count + 1) * LIKELIEST
        weights = Counts(offsets, ids.ravel().astype(np.int32), shares.ravel(), len(likely))
        weights = weights.where((shares > 1e-3).ravel() & has_several.repeat(LIKELIEST))
        sources.append(AuthorPoints(_OTHER_TEXTS, _OTHER_TEXTS, likely, weights))
        sources += known_point_sources(file) if own_points else ()
    return [*sources, *network.sources(file.homes, guesses, sureness)]


def _go_with_points(file: FilePosts) -> list[str]:
    """Columns that the rows to fill mostly lack, such as a venue's name. Through its author's
    place, one would give a held-out row's point away."""
    columns = []
    for name, values in file.also.items():
        is_filled = np.fromiter(map(bool, values), np.bool_, len(values))
        if is_filled[~file.has_point].mean() < is_filled[file.has_point].mean() / 2:
            columns.append(name)
    return columns
