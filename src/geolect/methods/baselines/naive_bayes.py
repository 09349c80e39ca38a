"""Multinomial naive Bayes over cells, with and without selected features."""

from dataclasses import dataclass

from geolect.methods.baselines.likelihood import LikelihoodGeolocator, WordShare
from geolect.methods.lockde.selection import PairChoice, PairMode


@dataclass(kw_only=True, eq=False, repr=False)
class NaiveBayes(LikelihoodGeolocator):
    """The cell with the highest prior times likelihood of a text's distinct words."""

    method = "nb"
    uses_prior = True


@dataclass(kw_only=True, eq=False, repr=False)
class NaiveBayesIGR(NaiveBayes):
    """Naive Bayes on the words with the highest IGR, their share chosen by cross-validation."""

    method = "nb-igr"
    search_space = NaiveBayes.search_space | {"share": (0.05, 1.0)}

    share: WordShare | None = None


@dataclass(kw_only=True, eq=False, repr=False)
class NaiveBayesIGRSCoP(NaiveBayesIGR):
    """`NaiveBayesIGR` with the bigrams that change a kept word's spatial pattern added."""

    method = "nb-igr-scop"

    pairs: PairChoice = "scop"
    pair_mode: PairMode = "insert"  # as in sections 4.2.2 and 5.1.2 of the paper
