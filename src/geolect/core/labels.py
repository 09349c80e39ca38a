"""Labels for any method: which labels the training posts at each place had."""

from dataclasses import dataclass

import numpy as np

from geolect.core.corpus import Corpus
from geolect.geo.clusters import distinct_points, nearest
from geolect.geo.sphere import to_vectors
from geolect.runtime.arrays import Floats, Ints
from geolect.runtime.records import check_points, require, stored
from geolect.text.ragged import Counts, Ragged


@stored("label_map")
@dataclass(frozen=True, eq=False)
class LabelMap:
    """`shares` has a row for each of `points`: the share of each label among the posts there."""

    points: Floats
    shares: Counts

    def check(self) -> None:
        shares = self.shares
        check_points("the labels' places", self.points, len(shares))
        totals = np.bincount(shares.pattern.rows, shares.values, len(shares))
        require(len(totals) and np.allclose(totals, 1, atol=1e-3), "labels' shares do not sum to 1")

    @classmethod
    def fit(cls, corpus: Corpus, points: Floats) -> "LabelMap":
        """Give each post to its nearest point, and each point left empty its nearest post."""
        labelled = np.flatnonzero(corpus.labels >= 0)
        distinct, which = distinct_points(corpus.public_points[labelled])
        places, posts = to_vectors(points), to_vectors(distinct)
        owners = nearest(places, posts)[1][which, 0]
        empty = np.flatnonzero(np.bincount(owners, minlength=len(points)) == 0)
        a_post_at = np.empty(len(distinct), np.int64)
        a_post_at[which] = labelled
        borrowed = a_post_at[nearest(posts, places[empty])[1][:, 0]]

        members = Ragged.grouping(np.concatenate([owners, empty]), len(points))
        labels = corpus.labels[np.concatenate([labelled, borrowed])][members.ids]
        shares = Ragged(members.offsets, labels).counts(len(corpus.label_names))
        shares.values[:] /= members.lengths[shares.pattern.rows]
        return cls(points, shares)

    def likeliest(self, dense: Floats) -> Ints:
        """The likeliest label under each row of probabilities over `points`."""
        best: Ints = (dense @ self.shares.to_scipy()).argmax(axis=1)
        return best

    def at(self, points: Floats) -> Ints:
        """The commonest label at the place nearest to each point."""
        places = nearest(to_vectors(self.points), to_vectors(points))[1][:, 0]
        best: Ints = self.shares.take(places).to_scipy().toarray().argmax(axis=1)
        return best
