"""A network for one file, trained on its geotagged rows as if they were the rows to fill."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np

from geolect.core.decision import best_points
from geolect.core.distribution import Distribution, Reach
from geolect.core.features import Features
from geolect.core.posts import TEXT
from geolect.geo.sphere import distance_km
from geolect.methods.fusion.evidence import Gatherer, Source
from geolect.methods.fusion.examples import Examples, Truth, examine
from geolect.methods.fusion.filling.evidence import kind_of_evidence
from geolect.methods.fusion.filling.folded import FoldedFile, first_rows
from geolect.methods.fusion.filling.likeness import likeness
from geolect.methods.fusion.inference import CalibratedNetwork, infer
from geolect.methods.fusion.network import Network
from geolect.methods.fusion.outside.area import Area
from geolect.methods.fusion.sources.text.features import posts_in
from geolect.methods.fusion.training import LEFT_BLANK, POSTS_PER_AUTHOR
from geolect.methods.fusion.validation import Validation, fit_and_validate
from geolect.runtime.arrays import Bools, Floats, Ints
from geolect.runtime.feedback import progress
from geolect.text.ragged import Ragged

R = TypeVar("R")

EXAMPLES = 24_000  # fewer than a model has, since each has several times the inputs
_TARGETS_SAMPLED = 10_000
_TIMES_EACH_AUTHOR = 3  # at most, with other sources missing each time


@dataclass(frozen=True, eq=False)
class Filler:
    """Rows come in groups: single posts, or all of an author's.

    examples: those groups of the geotagged rows, in the order of the validation's examples.
    kept: for each source that may be missing, the examples that kept it.
    weights: how much each example is like the groups to fill.
    """

    folded: FoldedFile
    network: CalibratedNetwork
    objective: str | float
    validation: Validation
    examples: Ragged
    kept: dict[str, Bools]
    weights: Floats

    @classmethod
    def fit(
        cls,
        folded: FoldedFile,
        more: Sequence[Source],
        targets: Ragged,
        by_author: bool,
        objective: str | float,
        seed: int,
    ) -> "Filler":
        rng, file = np.random.default_rng(seed), folded.file
        folded = folded.with_sources(lambda own: [*own, *more])
        sampled = targets.take(np.sort(rng.permutation(len(targets))[:_TARGETS_SAMPLED]))
        theirs = _amounts(folded, sampled)
        # A source that no row to fill has is of no use, however much it says of the others.
        used = {s.column for s in folded.sources if theirs[s.name].any()} | {TEXT}
        folded = folded.with_sources(lambda own: [s for s in own if s.column in used])

        groups, points, is_real = _draw(folded, by_author, rng)
        ours = _amounts(folded, groups)
        kept = _blanks(folded.sources, ours, theirs, is_real, rng)
        firsts = np.concatenate([first_rows(groups), first_rows(sampled)])
        ours |= {name: np.where(is_kept, ours[name], 0) for name, is_kept in kept.items()}
        traits = [np.concatenate([ours[name], theirs[name]]) for name in ours]
        traits.append(file.by_author.lengths[file.authors[firsts]])
        texts = [file.texts[row] for row in firsts.tolist()]
        weights = likeness(texts, np.column_stack(traits), file.authors[firsts], len(groups))
        people = folded.people[file.authors[firsts[: len(groups)]]]

        def examine_batch(
            gatherer: Gatherer, features: Features, which: Ints
        ) -> tuple[Ints, list[Examples]]:
            truth = Truth(points[which], people[which], np.sqrt(weights[which]), is_real[which])
            blanked = features.only({name: is_kept[which] for name, is_kept in kept.items()})
            return which, examine(gatherer, blanked, truth)

        batches = list(progress(folded.map(groups, examine_batch), "Weighing the file's evidence"))
        order = np.concatenate([which for which, _ in batches])
        examples = Examples.concatenate([part for _, parts in batches for part in parts])
        del batches
        fitted, validation = fit_and_validate(folded.gatherers[-1], examples, None, objective, seed)
        weights = weights[order][validation.rows]
        network = CalibratedNetwork(fitted.network, validation.calibration(weights))
        kept = {name: is_kept[order] for name, is_kept in kept.items()}
        return cls(folded, network, objective, validation, groups.take(order), kept, weights)

    def map(
        self, groups: Ragged, area: Area | None, work: Callable[[Distribution, Ints], R]
    ) -> Iterator[R]:
        """`work` on the distributions of batches of groups, with which groups they are.

        A group that looks foreign to the `area` gets a wide radius, unless it has known points.
        """
        has_home = self.folded.file.has_home[first_rows(groups)]
        if area is not None:
            columns = {source.column for source in self.folded.sources}
            read = {name: weights for name, weights in area.name_weights.items() if name in columns}
            area = replace(area, name_weights=read)

        def work_on(gatherer: Gatherer, features: Features, which: Ints) -> R:
            distribution = infer(gatherer, (self.network, self.network), features, self.objective)
            if area is not None:
                distribution = area.with_p_inside(features, distribution)
            if (reach := distribution.reach) is not None:
                is_kept = ~has_home[which[reach.rows]]
                reach = Reach(reach.rows[is_kept], reach.centres[is_kept], reach.radii_km[is_kept])
            return work(replace(distribution, reach=reach), which)

        return self.folded.map(groups, work_on, area)

    @cached_property
    def held_out_radii_km(self) -> Floats:
        return self.validation.radii_km(self.network.calibration)

    @property
    def kinds(self) -> list[str]:
        """Those of evidence, in order."""
        return list(dict.fromkeys(map(kind_of_evidence, self.folded.sources)))

    def share_with(self, kind: str) -> float:
        """Of the held-out examples, as weighted, those that have this kind of evidence."""
        is_its = [kind_of_evidence(source) == kind for source in self.folded.sources]
        informed = self.validation.examples.informed[self.validation.rows, :-1]
        return float(np.average(informed[:, is_its].any(axis=1), weights=self.weights))

    def errors_with(self, kinds: Sequence[str]) -> Floats:
        """The held-out examples' errors in km, had they only these kinds of evidence."""
        absent = [s.name for s in self.folded.sources if kind_of_evidence(s) not in kinds]
        return np.concatenate([self._errors(*part, absent) for part in self.validation.parts])

    def _errors(self, network: Network, rows: Ints, absent: list[str]) -> Floats:
        errors, fitted = np.empty(len(rows)), replace(self.network, network=network)

        def score(gatherer: Gatherer, features: Features, which: Ints) -> None:
            kept = {name: is_kept[rows[which]] for name, is_kept in self.kept.items()}
            features = features.only(kept | dict.fromkeys(absent, np.zeros(len(which), np.bool_)))
            points = best_points(infer(gatherer, (fitted, fitted), features, self.objective))
            errors[which] = distance_km(points, self.validation.examples.points[rows[which]])

        list(self.folded.map(self.examples.take(rows), score))
        return errors


def _draw(
    folded: FoldedFile, by_author: bool, rng: np.random.Generator
) -> tuple[Ragged, Floats, Bools]:
    """Geotagged groups of rows to learn from, their points, and which are not repeats."""
    file, is_learned = folded.file, folded.is_learned
    if by_author:
        authors = rng.permutation(np.flatnonzero(is_learned))[:EXAMPLES]
        drawn = np.tile(authors, _TIMES_EACH_AUTHOR)[:EXAMPLES]
        return folded.pooled(drawn), file.homes[drawn], np.arange(len(drawn)) < len(authors)
    rows = np.flatnonzero(is_learned[file.authors] & file.has_point)
    people = np.unique(folded.people[file.authors[rows]], return_inverse=True)[1]
    # The more an author has posted, the less often each post is drawn.
    chances = np.minimum(POSTS_PER_AUTHOR / np.bincount(people)[people], 1) ** 0.5
    rows = rows[np.argsort(rng.exponential(size=len(rows)) / chances)[:EXAMPLES]]
    return Ragged.singly(rows), file.points[rows], np.ones(len(rows), np.bool_)


def _amounts(folded: FoldedFile, groups: Ragged) -> dict[str, Floats]:
    """How much each source finds in each group."""
    amounts: dict[str, Floats] = {source.name: np.zeros(len(groups)) for source in folded.sources}

    def measure(gatherer: Gatherer, features: Features, which: Ints) -> None:
        for source in gatherer.sources:
            counts = features.parts[source.name]
            total = np.bincount(counts.pattern.rows, counts.values, len(counts))
            amounts[source.name][which] = total if source.spot_widths else total - posts_in(counts)

    list(folded.map(groups, measure))
    return amounts


def _blanks(
    sources: Sequence[Source],
    ours: dict[str, Floats],
    theirs: dict[str, Floats],
    is_real: Bools,
    rng: np.random.Generator,
) -> dict[str, Bools]:
    """Which examples keep each source: no greater share than the rows to fill have."""
    kept: dict[str, Bools] = {}
    for column in dict.fromkeys(s.column for s in sources if s.column != TEXT):
        names = [source.name for source in sources if source.column == column]
        our_share, their_share = (
            np.any([amounts[name] > 0 for name in names], axis=0).mean()
            for amounts in (ours, theirs)
        )
        chance = min(their_share / max(our_share, 1e-9), 1 - LEFT_BLANK / 2)
        chances = np.where(is_real, chance, min(chance, 1 - 2 * LEFT_BLANK))
        kept |= dict.fromkeys(names, rng.random(len(is_real)) < chances)
    return kept
