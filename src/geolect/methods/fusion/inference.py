"""From features to a distribution, by way of the sources and a network."""

from dataclasses import dataclass

import numpy as np

from geolect.core.distribution import Distribution
from geolect.core.features import Features
from geolect.methods.fusion.batch import POSTS_PER_BATCH
from geolect.methods.fusion.calibration import Calibration, patterns_of
from geolect.methods.fusion.evidence import Gatherer
from geolect.methods.fusion.network import Inputs, Network, softmax
from geolect.methods.fusion.sources.text.features import posts_in
from geolect.runtime.records import stored
from geolect.runtime.steps import run


@stored("fusion.calibrated_network")
@dataclass(frozen=True, eq=False)
class CalibratedNetwork:
    network: Network
    calibration: Calibration


Networks = tuple[CalibratedNetwork, CalibratedNetwork]  # for single posts, and for pooled ones


def infer(
    gatherer: Gatherer, networks: Networks, features: Features, objective: str | float
) -> Distribution:
    is_pooled = posts_in(features.text) > 1
    evidence, steps = gatherer.plan(gatherer.averaged(features), POSTS_PER_BATCH)
    informed, scores = evidence.informed, np.empty_like(evidence.log_prior)
    about = evidence.inputs, evidence.context, evidence.log_prior
    given = Inputs(informed, *about, gatherer.source_of_input)
    for each, is_its in zip(networks, (~is_pooled, is_pooled), strict=True):
        if is_its.any():
            through = each.network.activations(1, gatherer.width)
            steps.append(each.network.step(given, is_its, scores, through))
    run(steps, len(features), POSTS_PER_BATCH)

    of_posts, of_authors = (each.calibration.levels_of(patterns_of(informed)) for each in networks)
    levels = np.where(is_pooled, of_authors, of_posts)
    spots, renumbered = gatherer.proposed_spots(evidence.candidates)
    places = gatherer.sites.places
    return Distribution(
        places, renumbered, softmax(scores), spots, objective=objective, levels=levels
    )
