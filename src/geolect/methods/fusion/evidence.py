"""Gathering what every source says about a batch of posts.

1. Each source scores the sites and clusters, and may propose spots of its own.
2. The best sites form a shortlist. With the spots and the rest of each area, they are the
   candidates.
3. Each source describes every candidate by its named inputs.

A network expects exactly the inputs that it was trained on, so their scales are file format.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np

from geolect.core.corpus import Corpus
from geolect.core.features import Features
from geolect.core.posts import TEXT, Posts
from geolect.geo.places import Spots
from geolect.methods.fusion import shortlist
from geolect.methods.fusion.batch import IMPOSSIBLE, POSTS_PER_BATCH, Evidence, Offsets, Steps
from geolect.methods.fusion.sites import LEVELS, Sites
from geolect.methods.fusion.sources.text.features import posts_in
from geolect.runtime.arrays import Floats, Ints
from geolect.runtime.simd.rows import aligned, padded, zeros
from geolect.runtime.steps import Step, run
from geolect.text.ragged import Counts


class Source(Protocol):
    """One kind of evidence."""

    @property
    def name(self) -> str: ...

    @property
    def column(self) -> str:
        """The column that it reads. Any but the text's is the same for all of an author's posts,
        so its features are averaged over them, not summed."""

    @property
    def inputs(self) -> dict[str, float]:
        """What it says of each candidate, with the weight that an untrained network gives it."""

    @property
    def context(self) -> Sequence[str]:
        """What it says of a post as a whole."""

    @property
    def spot_widths(self) -> Sequence[float]:
        """For each spot that it may propose, how much it is widened, relative to the scale."""

    def spots(self, ids: Ints) -> Spots:
        """The spots that it proposed by these ids."""

    def encode(self, posts: Posts) -> Counts:
        """What it finds in each post, such that rows can be summed."""

    def steps(self, counts: Counts, sites: Sites, evidence: Evidence, at: Offsets) -> Steps:
        """How it fills in the evidence about the posts that have these counts."""


class Learner(Protocol):
    """What a source has learned from the training posts."""

    @property
    def name(self) -> str: ...

    @property
    def column(self) -> str: ...

    def encode(self, posts: Posts) -> Counts: ...

    def source(self, sites: Sites, needed: Counts | None, without: Corpus | None) -> Source:
        """The source as if some authors had not posted. It may know only `needed` features."""

    def finished(self) -> Source:
        """The source that a model holds."""


def encode(sources: Sequence[Source | Learner], posts: Posts) -> Features:
    """What each source finds in the posts."""
    features = Features({source.name: source.encode(posts) for source in sources})
    return _scaled(sources, features, posts_in(features.text))  # a text may be several posts


def _scaled(sources: Sequence[Source | Learner], features: Features, factors: Floats) -> Features:
    """With the rows of every column but the text multiplied by `factors`."""
    names = [source.name for source in sources if source.column != TEXT]
    if not names or (factors == 1).all():
        return features
    return Features(features.parts | {name: features.parts[name].scaled(factors) for name in names})


class ProposedSpots(NamedTuple):
    """The spots among some posts' candidates, and the candidates renumbered to match."""

    spots: Spots | None
    candidates: Ints


class Gatherer:
    """Lays the sources' inputs side by side, followed by those of the shortlist."""

    def __init__(self, sites: Sites, sources: Sequence[Source]) -> None:
        self.sites, self.sources = sites, sources
        self.offsets: list[Offsets] = []
        self.inputs: dict[str, float] = {}
        self.context: list[str] = []
        self.spot_count = 0
        for number, source in enumerate(sources):
            at = Offsets(number, len(self.inputs), len(self.context), self.spot_count)
            self.offsets.append(at)
            self.inputs |= {f"{source.name}: {n}": weight for n, weight in source.inputs.items()}
            self.context += [f"{source.name}: {name}" for name in source.context]
            self.spot_count += len(source.spot_widths)
        self._own = Offsets(len(sources), len(self.inputs), len(self.context), self.spot_count)
        self.inputs |= shortlist.INPUTS
        sizes = [*(len(source.inputs) for source in sources), len(shortlist.INPUTS)]
        self.source_of_input = np.arange(len(sizes)).repeat(sizes)
        self.listed = self.spot_count + min(sites.shortlist_size, len(sites.places))
        self.width = self.listed + sites.places.area_count

    def averaged(self, features: Features) -> Features:
        """Features that may be sums over authors' posts, as `gather` takes them."""
        return _scaled(self.sources, features, 1 / posts_in(features.text))

    def gather(self, features: Features) -> Evidence:
        """The inputs of a source that is not informed about a post are left unwritten."""
        evidence, steps = self.plan(features, len(features))
        run(steps, len(features), POSTS_PER_BATCH)
        return evidence

    def plan(self, features: Features, input_rows: int) -> tuple[Evidence, list[Step]]:
        """Blank evidence, and the steps that fill it in."""
        sites, count = self.sites, len(features)
        evidence = Evidence(
            informed=np.zeros((count, len(self.sources) + 1), np.bool_),
            scores=zeros(POSTS_PER_BATCH, padded(sites.node_count + 1)),
            candidates=np.full((count, self.width), -1, np.int32),
            spot_geometry=np.zeros((count, self.spot_count, 4), np.float32),
            nodes=np.zeros((count, LEVELS, self.listed), np.int32),
            log_prior=np.full((count, self.width), IMPOSSIBLE, np.float32),
            inputs=aligned(input_rows, len(self.inputs), self.width),
            context=np.zeros((count, len(self.context)), np.float32),
        )
        steps = [
            source.steps(features.parts[source.name], sites, evidence, at)
            for source, at in zip(self.sources, self.offsets, strict=True)
        ]
        choose = shortlist.step(sites, evidence, self._own)
        return evidence, [*(s.propose for s in steps), choose, *(s.describe for s in steps)]

    def proposed_spots(self, candidates: Ints) -> ProposedSpots:
        """From the candidates of `gather`, in which a spot is its source's id, or -1 for none."""
        if not self.spot_count:
            return ProposedSpots(None, candidates)
        places, parts, renumbered = self.sites.places, [], candidates.copy()
        first = len(places.all_points)
        for source, at in zip(self.sources, self.offsets, strict=True):
            for column, width in enumerate(source.spot_widths, start=at.spot):
                rows = np.flatnonzero(candidates[:, column] >= 0)
                ids, which = np.unique(candidates[rows, column], return_inverse=True)
                found = source.spots(ids)
                spread_km = np.hypot(found.spread_km, width * places.scale_km)
                parts.append(replace(found, spread_km=spread_km))
                renumbered[:, column] = len(places)  # an area, with no probability
                renumbered[rows, column] = first + which
                first += len(ids)
        return ProposedSpots(Spots.concatenate(parts), renumbered)
