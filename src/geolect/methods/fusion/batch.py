"""The arrays that sources fill in for a batch of posts, as kernels take them."""

from typing import NamedTuple

from geolect.runtime.arrays import Bools, Floats, Ints

IMPOSSIBLE = -60  # as a log probability


class Evidence(NamedTuple):
    """A post's candidates are the spots and the shortlist, which are "listed", then the areas.

    informed: (posts, sources + 1), which sources have anything to say. The last is any of them.
    scores: (posts, nodes + 1), quick log odds that choose the shortlist.
    candidates, log_prior: (posts, candidates).
    spot_geometry: (posts, spots, 4), each one's unit vector and squared spread.
    nodes: (posts, levels, listed). A spot has those of its nearest site.
    inputs: (posts, inputs, candidates).
    context: (posts, context).
    """

    informed: Bools
    scores: Floats
    candidates: Ints
    spot_geometry: Floats
    nodes: Ints
    log_prior: Floats
    inputs: Floats
    context: Floats


class Offsets(NamedTuple):
    """A source's number, and where its inputs, context and spots begin."""

    source: int
    input: int
    context: int
    spot: int
