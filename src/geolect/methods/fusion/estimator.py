"""Fusion as an estimator: its sources of evidence, and its steps in order."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Literal, Self

import polars as pl

from geolect.core.corpus import Corpus
from geolect.core.distribution import Distribution
from geolect.core.features import Features
from geolect.core.footprint import stand_ins_among
from geolect.core.held_out import HeldOut
from geolect.core.migrations import Migration
from geolect.core.posts import TEXT, Posts
from geolect.core.settings import Positive
from geolect.methods.fusion.evidence import Gatherer, encode
from geolect.methods.fusion.inference import Networks, infer
from geolect.methods.fusion.migration import from_format_1
from geolect.methods.fusion.outside.area import Area
from geolect.methods.fusion.shards import LocalShards, Shards
from geolect.methods.fusion.sites import Sites
from geolect.methods.fusion.sources.place_names import learn_place_names
from geolect.methods.fusion.sources.text.glossary import Glossary
from geolect.methods.fusion.sources.text.source import TextLearner, TextSource, learn_text
from geolect.methods.fusion.training import Learn, Training
from geolect.methods.probabilistic import ProbabilisticGeolocator
from geolect.runtime.records import require

# Each learns a source for every column that suits it. Text comes first.
SOURCES: tuple[Learn, ...] = (
    learn_text,
    learn_place_names,
)


@dataclass(kw_only=True, eq=False, repr=False)
class Fusion(ProbabilisticGeolocator):
    """The default method: several sources of evidence, fused by a small calibrated network.

    objective: what the predicted point minimises. "balanced" is the log of the error, "mean" is
        the error itself, and a number is the chance of missing by more than so many km.
    place_names: whether the gazetteer is one of the sources.
    """

    method: ClassVar[str] = "fusion"
    repeats_a_paper: ClassVar[bool] = False
    search_space: ClassVar[dict[str, list[str]]] = {"objective": ["balanced", "mean"]}
    migrations: ClassVar[Mapping[int, Migration]] = {1: from_format_1}

    objective: Literal["balanced", "mean"] | Positive = "balanced"
    place_names: bool = True

    sites_: Sites = field(init=False)
    sources_: list[Any] = field(init=False)
    input_names_: list[str] = field(init=False)
    networks_: Networks = field(init=False)
    glossary_: Glossary = field(init=False)
    area_: Area | None = field(init=False)

    @property
    def also_(self) -> list[str]:
        return [name for name in dict.fromkeys(s.column for s in self.sources_) if name != TEXT]

    def count_shards(self, shards: Shards) -> Training:
        """The first half of `fit`, for posts that lie in parts, such as those of a cluster."""
        self.check_parameters()
        kinds = [kind for kind in SOURCES if self.place_names or kind is not learn_place_names]
        return Training.count(shards, kinds, self.seed)

    def fit_counted(self, training: Training, label_column: str | None = None) -> Self:
        """The second half, on a new model."""
        counts = training.counts
        at_points = counts.whereabouts.points, counts.documents_at, counts.whereabouts.is_exact()
        with self._fitting(
            training.sample, counts.documents, stand_ins_among(*at_points), label_column
        ):
            self._weigh(training)
        return self

    def encode(self, posts: Posts) -> Features:
        self._check_fitted()
        features = encode(self.sources_, posts)
        return features if self.area_ is None else self.area_.encode(posts, features)

    def distribute(self, features: Features) -> Distribution:
        inside = infer(self._gatherer, self.networks_, features, self.objective)
        return inside if self.area_ is None else self.area_.with_p_inside(features, inside)

    def term_table(self) -> pl.DataFrame:
        self._check_fitted()
        return self.glossary_.table()

    def _fit(self, corpus: Corpus) -> None:
        self._weigh(self.count_shards(LocalShards(corpus)))

    def _weigh(self, training: Training) -> None:
        self.networks_, validations = training.fit_networks(self.objective, self.seed)
        checked, calibration = (
            validations[self.by_author],
            self.networks_[self.by_author].calibration,
        )
        if len(checked.rows):
            self.held_out_ = HeldOut.of(checked.errors_km, checked.radii_km(calibration))
        self.sites_, self.places_ = training.sites, training.sites.places
        self.sources_ = [learner.finished() for learner in training.learners]
        self.input_names_ = list(self._gatherer.inputs)
        self.area_ = Area.of(self.places_, training.sample, self.sources_)
        text = training.learners[0]
        assert isinstance(text, TextLearner)
        self.glossary_ = Glossary.of(training.sample.tokens, training.counts.private_keys, text)

    def _infer(self, features: Features, in_full: bool) -> Iterator[Distribution]:
        return map(self.distribute, self._pieces(features))

    def _check_learned(self) -> None:
        super()._check_learned()
        gatherer, sites = self._gatherer, self.sites_
        require(self.sources_[0].name == TEXT, "the text's source is missing")
        require(len(self.places_) == len(sites.places), "the sites are not the places")
        require(self.input_names_ == list(gatherer.inputs), "the network's inputs are unknown")
        shapes = len(gatherer.inputs), len(gatherer.context)
        for each in self.networks_:
            network = each.network
            fits = (network.weights.shape[1], network.context_range.shape[1]) == shapes
            require(fits and len(self.networks_) == 2, "a network does not fit the sources")
        if self.area_ is not None:
            self.area_.check_sources(self.sources_)
        for source in self.sources_:
            if isinstance(source, TextSource):
                source.tables.check_nodes(sites)

    @cached_property
    def _gatherer(self) -> Gatherer:
        return Gatherer(self.sites_, self.sources_)
