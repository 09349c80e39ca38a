"""The text source: learning its tables, and reading posts with them."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from geolect.core.corpus import Corpus
from geolect.core.posts import Posts
from geolect.geo.places import Spots
from geolect.geo.privacy import PEOPLE_TO_KEEP, PEOPLE_TO_SHOW
from geolect.methods.fusion.batch import Evidence, Offsets, Steps
from geolect.methods.fusion.shards import Shards
from geolect.methods.fusion.sites import Sites
from geolect.methods.fusion.sources.text import inputs as kernels
from geolect.methods.fusion.sources.text.features import (
    NGRAM_LENGTHS,
    POST,
    WORD,
    count_features,
    family_of,
)
from geolect.methods.fusion.sources.text.lookup import Lookup
from geolect.methods.fusion.sources.text.tables import Tables, build_tables
from geolect.methods.fusion.sources.text.uses import Uses, find_lexicon
from geolect.runtime.arrays import Bools, Floats, Ints
from geolect.runtime.records import check_array, check_keys, require, stored
from geolect.text.keys import KeyFinder
from geolect.text.ragged import Counts

FAMILIAR_AUTHORS = 30


@stored("fusion.text")
@dataclass(frozen=True, eq=False)
class TextSource:
    """name: the column that it reads.
    lexicon: its features' sorted keys. familiar: those of words whose n-grams are not read.
    """

    name: str
    lexicon: Ints
    familiar: Ints
    ngram_lengths: Ints
    tables: Tables

    inputs = dict.fromkeys(kernels.INPUTS, 0.0)
    context = kernels.CONTEXT
    spot_widths = ()

    @property
    def column(self) -> str:
        return self.name

    def check(self) -> None:
        check_keys("the lexicon", self.lexicon)
        check_keys("the familiar words", self.familiar)
        require(len(self.lexicon) == len(self.tables.entries), "a feature has no table")
        require(self.ngram_lengths.tolist() in ([4], [3, 5]), "the n-grams are unknown")
        check_array("the n-grams' lengths", self.ngram_lengths, np.int64, (None,))
        require(self.lexicon[0] == POST, "the lexicon is cut")
        check_array("the features' families", family_of(self.lexicon), np.uint8, (None,), 0, 2)

    def spots(self, ids: Ints) -> Spots:
        raise NotImplementedError("text proposes no spots")

    def encode(self, posts: Posts) -> Counts:
        return _encode(posts, self.name, self.ngram_lengths, *self._finders)

    def steps(self, counts: Counts, sites: Sites, evidence: Evidence, at: Offsets) -> Steps:
        return kernels.steps(counts.arrays, self._lookup, sites.arrays, evidence, at)

    def without_silent_features(self) -> "TextSource":
        tables, telling = self.tables.without_silent_features()
        return replace(self, lexicon=self.lexicon[telling], tables=tables)

    @cached_property
    def _finders(self) -> tuple[KeyFinder, KeyFinder]:
        return KeyFinder(self.lexicon), KeyFinder(self.familiar)

    @cached_property
    def _lookup(self) -> Lookup:
        return Lookup.of(self.lexicon, self.tables)


@dataclass(frozen=True, eq=False)
class TextLearner:
    """uses: features × sites. authors: how many used each feature.
    may_keep, may_spell: which features the privacy rule lets a model hold, and spell out.
    """

    name: str
    sites: Sites
    lexicon: Ints
    finder: KeyFinder
    uses: Counts
    authors: Ints
    may_keep: Bools
    may_spell: Bools

    @property
    def column(self) -> str:
        return self.name

    @classmethod
    def count(cls, shards: Shards, sites: Sites, column: str) -> "TextLearner":
        """Two passes over the posts: for the features that authors share, and for their places."""
        lexicon = find_lexicon(shards, column)
        finder = KeyFinder(lexicon)
        total = shards.reduce("Counting", partial(Uses.of, sites, finder, column), Uses.total)
        allowed = total.people.reaches(PEOPLE_TO_KEEP), total.people.reaches(PEOPLE_TO_SHOW)
        return cls(
            column, sites, lexicon, finder, total.by_site.transposed(), total.authors, *allowed
        )

    def encode(self, posts: Posts) -> Counts:
        return _encode(posts, self.name, NGRAM_LENGTHS, self.finder, self._familiar_finder)

    def source(self, sites: Sites, needed: Counts | None, without: Corpus | None) -> TextSource:
        if without is None:
            return self._whole[0]
        wanted = np.full(len(self.lexicon), needed is None)
        if needed is not None:
            wanted[needed.ids] = True
        less = Uses.of(self.sites, self.finder, self.name, without).by_site.transposed()
        site_uses = np.maximum(self._site_uses - _column_sums(less), 0)
        site_uses[sites.prior == 0] = 0
        return self._build(wanted, less, site_uses)[0]

    def finished(self) -> TextSource:
        return self._whole[0].without_silent_features()

    @property
    def locality(self) -> Floats:
        """What each feature adds to the log likelihood of a left-out author's place."""
        return self._whole[1]

    @cached_property
    def _whole(self) -> tuple[TextSource, Floats]:
        everything = np.ones(len(self.lexicon), np.bool_)
        return self._build(everything, Counts.empty(len(self.lexicon)), self._site_uses)

    def _build(self, wanted: Bools, less: Counts, site_uses: Floats) -> tuple[TextSource, Floats]:
        wanted = wanted & self.may_keep & (self.lexicon != POST)
        background = self.sites.node_shares(site_uses)
        tables, locality = build_tables(
            self.sites, self.uses, less, self.lexicon, wanted, background
        )
        return TextSource(self.name, self.lexicon, self._familiar, NGRAM_LENGTHS, tables), locality

    @cached_property
    def _familiar(self) -> Ints:
        """The keys of words that enough authors used for their n-grams to add nothing."""
        is_familiar = (family_of(self.lexicon) == WORD) & (self.authors >= FAMILIAR_AUTHORS)
        return self.lexicon.compress(is_familiar & self.may_keep)

    @cached_property
    def _familiar_finder(self) -> KeyFinder:
        return KeyFinder(self._familiar)

    @cached_property
    def _site_uses(self) -> Floats:
        return _column_sums(self.uses)


def learn_text(shards: Shards, sites: Sites, columns: list[str]) -> list[TextLearner]:
    return [TextLearner.count(shards, sites, column) for column in columns]


def _encode(
    posts: Posts, column: str, ngram_lengths: Ints, lexicon: KeyFinder, familiar: KeyFinder
) -> Counts:
    tokens = posts.tokens_of(column)
    return count_features(tokens, lexicon, ngram_lengths, familiar).pooled(
        tokens.owners, tokens.documents
    )


def _column_sums(counts: Counts) -> Floats:
    sums = np.zeros(counts.width)
    np.add.at(sums, counts.ids, counts.values.astype(np.float64))
    return sums
