"""Finding the names of towns, regions and countries in texts. See docs/place-names.md.

A text passes through `words`, `mentions`, `candidates` and `matching`; a whole file also through
`voting`. `places` and `building` make the index, once.
"""

from geolect.geo.gazetteer.matching import NamedPlaces, find_places, index
from geolect.geo.gazetteer.tables import COUNTRY, REGION, TOWN, Index
from geolect.geo.gazetteer.voting import find_places_in_file

__all__ = [
    "COUNTRY",
    "REGION",
    "TOWN",
    "Index",
    "NamedPlaces",
    "find_places",
    "find_places_in_file",
    "index",
]
