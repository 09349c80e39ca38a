"""Fusion's own step from model format 1, in which text was the only source."""

import numpy as np

from geolect.core.distribution import RADIUS_LEVEL
from geolect.core.migrations import Tree
from geolect.methods.fusion import shortlist
from geolect.methods.fusion.sources.text.inputs import INPUTS


def from_format_1(model: Tree) -> None:
    learned = model["learned"]
    atlas, tables = learned.pop("atlas_"), learned.pop("tables_")
    learned["sites_"] = {
        "$record": "fusion.sites",
        "places": atlas["places"],
        "level_starts": atlas["level_starts"],
        "shared_with": atlas["taps"],
        "shares": atlas["tap_weights"],
        "ancestors": atlas["lineage"],
        "prior": tables.pop("prior"),
        "density": tables["background"],
        "shortlist_size": 64,
    }
    tables["level_starts"] = atlas["level_starts"]
    text = {"lexicon": learned.pop("lexicon_"), "familiar": learned.pop("familiar_")}
    text["ngram_lengths"] = np.array([3, 5], np.int64)
    learned["sources_"] = [{"$record": "fusion.text", "name": "text", "tables": tables, **text}]
    learned["input_names_"] = [*(f"text: {name}" for name in INPUTS), *shortlist.INPUTS]
    learned["networks_"] = tuple(map(_calibrated_network, learned.pop("judges_")))
    learned["area_"] = None
    model["parameters"]["place_names"] = False


def _calibrated_network(judge: Tree) -> Tree:
    network = judge["network"]
    network["modulation"] = network.pop("steering")
    calibration = {  # a post with no evidence got the prior's own radius
        "$record": "fusion.calibration",
        "patterns": np.zeros(1, np.int64),
        "levels": np.full(1, RADIUS_LEVEL),
        "level": judge["level"],
    }
    return {"$record": "fusion.calibrated_network", "network": network, "calibration": calibration}
