"""The arrays that sources fill in for some posts, as kernels take them."""

from typing import NamedTuple

from geolect.runtime.arrays import Bools, Floats, Ints
from geolect.runtime.steps import Step

POSTS_PER_BATCH = 8  # so that what the steps hand on stays in the processor's cache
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

    `scores` have rows for one batch, which each batch uses in turn. So may `inputs`.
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


class Steps(NamedTuple):
    """A source's work, before and after the shortlist is chosen.

    propose: mark the posts that it is `informed` about, add to the `scores`, and write its spots.
    describe: write its inputs and context for those posts.
    """

    propose: Step
    describe: Step
