"""The places that a text or a profile names, so that a town can be the answer though no training
post lay there."""

from dataclasses import dataclass

from geolect.core.posts import LANGUAGE, TEXT, Posts
from geolect.geo.gazetteer import find_places, index
from geolect.geo.places import Spots
from geolect.methods.fusion.shards import Shards
from geolect.methods.fusion.sites import Sites
from geolect.methods.fusion.sources.points import NARROW, PointSource
from geolect.runtime.arrays import Floats
from geolect.runtime.records import stored
from geolect.text.ragged import Counts


@stored("fusion.place_names")
@dataclass(frozen=True, eq=False)
class PlaceNames(PointSource):
    """A model holds only the column's name. The places are the installed gazetteer's."""

    column: str

    proposals = ((0, 0), (0, NARROW), (1, 0), (2, 0))

    @property
    def name(self) -> str:
        return f"places in {self.column}"

    @property
    def points(self) -> Spots:
        return Spots(index().points, index().spread_km, index().kind)

    @property
    def geometry(self) -> Floats:
        return index().geometry

    def encode(self, posts: Posts) -> Counts:
        named = find_places(posts.column(self.column), profile=self.column != TEXT)
        return Counts(named.offsets, named.places, named.probabilities, len(index().points))


def learn_place_names(shards: Shards, sites: Sites, columns: list[str]) -> list[PlaceNames]:
    return [PlaceNames(column) for column in columns if column != LANGUAGE]
