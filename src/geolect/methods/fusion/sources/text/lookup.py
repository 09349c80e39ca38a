"""The tables, laid out so that kernels find a feature's entries with few waits for memory."""

from typing import NamedTuple

import numpy as np

from geolect.methods.fusion.sites import AREA_LEVEL
from geolect.methods.fusion.sources.text.features import family_of
from geolect.methods.fusion.sources.text.tables import Tables
from geolect.runtime.arrays import Floats, Ints, Records
from geolect.runtime.kernels import lean_kernel

_SUMMARY = np.dtype(
    [
        ("first", np.int64),  # of its entries
        ("coarse", np.uint16),  # how many of them are at the areas and above, which come first
        ("length", np.uint16),
        ("family", np.uint32),
        ("at_sites", np.float32),  # its mixture's mass at the sites, and at the level above them
        ("above", np.float32),
    ]
)


class Lookup(NamedTuple):
    """summaries, fine_lengths: for each feature."""

    summaries: Records
    fine_lengths: Ints
    entries: Ints
    background: Floats

    @classmethod
    def of(cls, keys: Ints, tables: Tables) -> "Lookup":
        entries, starts = tables.entries, tables.level_starts
        summaries = np.zeros(len(keys), _SUMMARY)
        summaries["first"], summaries["length"] = entries.offsets[:-1], entries.lengths
        summaries["family"] = family_of(keys)
        _summarise(summaries, entries.ids, starts[1], starts[AREA_LEVEL])
        fine_lengths = summaries["length"] - summaries["coarse"]
        return cls(summaries, fine_lengths, entries.ids, tables.background)


@lean_kernel
def _summarise(summaries: Records, entries: Ints, site_count: int, fine_nodes: int) -> None:
    for summary in summaries:
        coarse, at_sites, above = 0, np.float32(0), np.float32(0)
        for at in range(summary["first"], summary["first"] + summary["length"]):
            entry = entries[np.uint64(at)]
            node, code = entry >> 16, np.float32(entry & 255) / np.float32(255)
            share = code * code * code
            coarse += node >= fine_nodes
            at_sites += share if node < site_count else np.float32(0)
            above += share if site_count <= node < fine_nodes else np.float32(0)
        summary["coarse"], summary["at_sites"], summary["above"] = coarse, at_sites, above
