"""The cell whose words diverge least from a text's, by Kullback and Leibler's measure.

A text's own entropy is the same for every cell, so the least divergence is the highest likelihood
of all its words, repeats included, with no prior.
"""

from dataclasses import dataclass

from geolect.methods.baselines.likelihood import LikelihoodGeolocator, WordShare


@dataclass(kw_only=True, eq=False, repr=False)
class KL(LikelihoodGeolocator):
    """The cell with the least KL divergence from a text's distribution of words."""

    method = "kl"
    uses_prior = False
    counts_repeats = True


@dataclass(kw_only=True, eq=False, repr=False)
class KLIGR(KL):
    """`KL` on the words with the highest IGR, their share chosen by cross-validation."""

    method = "kl-igr"
    search_space = KL.search_space | {"share": (0.05, 1.0)}

    share: WordShare | None = None
