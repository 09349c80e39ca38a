"""From features to a distribution, by way of the sources and a network."""

from dataclasses import dataclass

import numpy as np

from geolect.core.distribution import Distribution
from geolect.core.features import Features
from geolect.methods.fusion.calibration import Calibration, patterns_of
from geolect.methods.fusion.evidence import Gatherer
from geolect.methods.fusion.network import Inputs, Network, softmax
from geolect.methods.fusion.sources.text.features import posts_in
from geolect.runtime.records import stored
from geolect.runtime.threads import spans

_POSTS_PER_BATCH = 64  # so that their evidence stays in the processor's cache


@stored("fusion.calibrated_network")
@dataclass(frozen=True, eq=False)
class CalibratedNetwork:
    network: Network
    calibration: Calibration


Networks = tuple[CalibratedNetwork, CalibratedNetwork]  # for single posts, and for pooled ones


def infer(
    gatherer: Gatherer, networks: Networks, features: Features, objective: str | float
) -> Distribution:
    count, width = len(features), gatherer.width
    is_pooled = posts_in(features.text) > 1
    features = gatherer.averaged(features)
    candidates, scores = np.empty((count, width), np.int32), np.empty((count, width), np.float32)
    informed = np.empty((count, len(gatherer.sources) + 1), np.bool_)
    used = [
        (each.network, is_its, each.network.activations(1, width))
        for each, is_its in zip(networks, (~is_pooled, is_pooled), strict=True)
        if is_its.any()
    ]
    for span in spans(count, _POSTS_PER_BATCH):
        evidence = gatherer.gather(features[span])
        candidates[span], informed[span] = evidence.candidates, evidence.informed
        about = evidence.inputs, evidence.context, evidence.log_prior
        given = Inputs(evidence.informed, *about, gatherer.source_of_input)
        for network, is_its, through in used:
            network.score(given, is_its[span].nonzero()[0], scores[span], through)

    of_posts, of_authors = (each.calibration.levels_of(patterns_of(informed)) for each in networks)
    levels = np.where(is_pooled, of_authors, of_posts)
    spots, renumbered = gatherer.proposed_spots(candidates)
    places = gatherer.sites.places
    return Distribution(
        places, renumbered, softmax(scores), spots, objective=objective, levels=levels
    )
