"""Everything counted in the training posts, from which tables are built."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from geolect.core.corpus import Corpus
from geolect.geo.privacy import PEOPLE_TO_KEEP, PEOPLE_TO_SHOW
from geolect.methods.fusion.atlas import Atlas
from geolect.methods.fusion.features import POST, WORD, count_features, family_of
from geolect.methods.fusion.shards import Shards
from geolect.methods.fusion.survey import Survey
from geolect.methods.fusion.tables import Tables, build_tables
from geolect.methods.fusion.tally import Tally
from geolect.runtime.arrays import Bools, Floats, Ints
from geolect.text.ragged import Counts

FAMILIAR_AUTHORS = 30


@dataclass(frozen=True, eq=False)
class Knowledge:
    """uses: features × sites. The other counts are those of `Tally`.

    may_keep, may_spell: which features the privacy rule lets a model hold, and spell out.
    """

    atlas: Atlas
    lexicon: Ints
    uses: Counts
    authors: Ints
    posts: Floats
    may_keep: Bools
    may_spell: Bools

    @classmethod
    def count(cls, shards: Shards, survey: Survey) -> "Knowledge":
        """The second pass over the posts."""
        atlas, lexicon = survey.atlas(), survey.lexicon()
        total = shards.reduce("Counting", partial(_tally, atlas, lexicon), Tally.total)
        prior = (total.posts / total.posts.sum()).astype(np.float32)
        atlas = replace(atlas, places=replace(atlas.places, prior=prior))
        allowed = total.people.reaches(PEOPLE_TO_KEEP), total.people.reaches(PEOPLE_TO_SHOW)
        return cls(atlas, lexicon, total.uses.transposed(), total.authors, total.posts, *allowed)

    @cached_property
    def familiar(self) -> Ints:
        """The keys of words that enough authors used for their n-grams to add nothing."""
        is_familiar = (family_of(self.lexicon) == WORD) & (self.authors >= FAMILIAR_AUTHORS)
        return self.lexicon.compress(is_familiar & self.may_keep)

    def tables(self, wanted: Bools, without: Corpus | None = None) -> tuple[Tables, Floats]:
        """Tables of the `wanted` features as if some authors had not posted, and their locality."""
        site_uses, posts, less = self._site_uses, self.posts, Counts.empty(len(self.lexicon))
        if without is not None:
            theirs = _tally(self.atlas, self.lexicon, without)
            less = theirs.uses.transposed()
            posts = np.where(posts - theirs.posts > 1e-6, posts - theirs.posts, 0)
            site_uses = np.maximum(site_uses - _column_sums(less), 0) * (posts > 0)
        wanted = wanted & self.may_keep & (self.lexicon != POST)
        return build_tables(self.atlas, self.uses, less, self.lexicon, wanted, site_uses, posts)

    @cached_property
    def _site_uses(self) -> Floats:
        return _column_sums(self.uses)


def _tally(atlas: Atlas, lexicon: Ints, corpus: Corpus) -> Tally:
    counts = corpus.pool(count_features(corpus.tokens, lexicon))
    return Tally.of(counts, atlas.site_of(corpus.points), corpus, len(atlas.places))


def _column_sums(counts: Counts) -> Floats:
    sums = np.zeros(counts.width)
    np.add.at(sums, counts.ids, counts.values.astype(np.float64))
    return sums
