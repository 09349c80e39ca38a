"""Which of a file's columns plays which role."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import polars as pl

from geolect.io.guessing import Choice, Contents, Sample, is_geojson_pair, is_prose, is_value
from geolect.io.options import ReadOptions
from geolect.io.report import listed
from geolect.io.source import NotPostsError
from geolect.io.values import split_points
from geolect.runtime.errors import GeolectError

POST_COLUMNS = ("id", "author", "time", "text", "lat", "lon")
POINT_ROLES = ("lat", "lon", "point")
BOX_ROLES = ("box_west", "box_south", "box_east", "box_north")
# What else a post tells of its place. Posts have these columns only where their input does.
CONTEXT_COLUMNS = ("profile_location", "lang", "author_handle", "mentions", "reply_to")
CLEANING_ROLES = ("friends", "followers", "app")
# Roles that count only beside a text column of this name. Only Reddit's titles are part of a post.
_BESIDE_TEXT = {"full_text": "text", "title": "selftext"}


def _within_place(names: str) -> str:
    holders = ("geo", "location", "coordinates", "coords", "position", "point", "gps", "geometry")
    return " ".join([names, *(holder + name for holder in holders for name in names.split())])


def _of_author(names: str) -> str:
    owners = ("profile", "user", "author", "account", "userprofile", "authorprofile")
    return " ".join(owner + name for name in names.split() for owner in owners)


# The usual names for each role, best first, as `plain` leaves them.
USUAL_NAMES = {
    role: names.split()
    for role, names in {
        "id": "idstr tweetid statusid postid id messageid commentid docid photoid listingid uri",
        "author": "authorid author useridstr userid hostid accountid ownerid authordid uid user "
        "username screenname userscreenname authorusername authorhandle authorname handle did "
        "fromuseridstr fromuser",
        "time": "createdat timestamp datetime date time created createdutc postedat publishedat "
        "datetaken datum fecha recordcreatedat",
        "text": "text fulltext tweettext posttext tweet rawcontent content body message post "
        "caption comment selftext tweetcontent messagetext commenttext texte texto testo tekst",
        "title": "title",
        "full_text": "fulltext extendedtweetfulltext notetweettext",
        "lat": _within_place("lat latitude")
        + " latdeg decimallatitude latitud breitengrad y northing",
        "lon": _within_place("lon longitude lng long")
        + " londeg decimallongitude longitud längengrad x easting",
        "point": "geometrycoordinates coordinatescoordinates geocoordinatescoordinates "
        "locationcoordinates geometry wkt geom thegeom point coordinates coords latlon latlng "
        "latlong lonlat lnglat latitudelongitude geopoint geocoordinates inputgeometry",
        "friends": "friendscount userfriendscount followingcount "
        "authorpublicmetricsfollowingcount friends following",
        "followers": "followerscount userfollowerscount authorpublicmetricsfollowerscount "
        "followers",
        "app": "source app",
        "profile_location": _of_author("location"),
        "lang": "lang language tweetlang tweetlanguage postlang postlanguage languagecode langs",
        "author_handle": _of_author("handle screenname username") + " screenname username handle",
        "mentions": "mentions usermentions mentionedusers mentionsuserid mentionsscreenname "
        "entitiesusermentions entitiesmentions",
        "replied_author": "inreplytouseridstr inreplytouserid replytouserid inreplytoaccountid "
        "inreplytoscreenname replytoscreenname",
        "reply_to": "inreplytostatusidstr inreplytostatusid inreplytotweetid inreplytoid "
        "replytostatusid replytoid replyto inreplyto referencedtweetsrepliedtoid parentid",
    }.items()
}


def plain(name: str) -> str:
    """A name without case, spaces, punctuation or a unit in brackets: `Lat (°N)` is `lat`."""
    return re.sub(r"(?<=\w)\s*[(\[].*[)\]]\s*$|[\W_]", "", name[:200].casefold())


def find_column(wanted: str, names: Collection[str]) -> str | None:
    """The column that a user means: of that very name, or else spelled more loosely."""
    if wanted in names:
        return wanted
    loosely = plain(wanted)
    return next((name for name in names if loosely and plain(name) == loosely), None)


class Layout:
    """Settles which columns of one file are read, and as what.

    A reader calls `choose` with the names that it sees, and loads those that it gets back.
    """

    def __init__(
        self,
        file: str,
        options: ReadOptions,
        roles: Collection[str],
        carried: Sequence[str],
        optional: Collection[str] = (),
        *,
        keeps_cells: bool = False,
        guesses_text: bool = True,
    ) -> None:
        """`carried` names further columns. `optional` roles and columns may be absent.

        With `keeps_cells`, the reader of a table adds all its columns, untouched, under `CELLS`.
        """
        self.keeps_cells, self._guesses_text, self.options = keeps_cells, guesses_text, options
        self.crs: Any = None  # of the coordinates, where the file declares one beside them
        self.remarks: list[str] = []  # on the columns that were guessed
        self._has_guessed = False
        self.file, self._wanted, self._optional = file, roles, optional
        self._given: dict[str, str] = {
            role: name for role in roles if (name := getattr(options, f"{role}_column", None))
        }
        self._carried = carried
        self._own_names: Mapping[str, str] = {}
        self._predicted: str | None = None
        self.point_order = ""  # "lat" or "lon", where the format says which comes first
        self.names: list[str] = []
        self.roles: dict[str, str] = {}
        self.carried: dict[str, str] = {}

    def prefer(self, names: Mapping[str, str]) -> None:
        """Take a format's own columns for roles, unless the user has named others."""
        self._own_names = names

    def prefer_shapes(
        self, name: str | None, names: Collection[str], sample: Sample | None = None
    ) -> None:
        """Take points from a GIS table's main shapes, unless those are predictions or areas."""
        if "pred_lat" in names:
            self._predicted = name
        elif name is not None and name in names:
            shapes = sample(name) if sample else pl.Series()
            are_areas = shapes.count() and not split_points(shapes, "")[0].count()
            is_ours = sample and set(POST_COLUMNS) <= set(names)  # its lat and lon are quicker
            if not (are_areas or is_ours):
                self.prefer({"point": name})

    def order_hint(self) -> str:
        """A name for the point column that says which coordinate comes first, if any does."""
        name = plain(self.roles["point"])
        is_geojson = is_geojson_pair(self.roles["point"], self.names)
        if name == "geocoordinates" and (not is_geojson or "idstr" in map(plain, self.names)):
            return "lat"  # Twitter's `geo`
        if is_geojson:
            return "lon"
        return ("" if "point" in self._given else self.point_order) or name

    def named_by_user(self) -> list[str]:
        """The columns that the options name."""
        return [*self._given.values(), *self.expanded(self._carried)]

    def expanded(self, names: Iterable[str]) -> list[str]:
        """Names with those of `--keep` spelled out: `*` is all columns, and `a,b` is two."""
        found: list[str] = []
        for name in names:
            if name in self.names or name not in self.options.keep:
                found.append(name)
            elif name == "*":
                others = (self._predicted, *BOX_ROLES)
                found += [each for each in self.names if each not in others] or [name]
            else:
                found += filter(None, map(str.strip, name.split(",")))
        return list(dict.fromkeys(found))

    def header_score(self, cells: Iterable[str]) -> int:
        """How much a row looks like this file's header: the names in it that mean something."""
        found = set(map(plain, cells))
        usual = sum(not found.isdisjoint(USUAL_NAMES[role]) for role in (*POST_COLUMNS, "point"))
        return usual + len(found.intersection(map(plain, self.named_by_user())))

    def names_its_text(self, cells: Iterable[str]) -> bool:
        """Whether one of a row's cells is a name for the text column."""
        names = [plain(self._given["text"])] if self.names_text else USUAL_NAMES["text"]
        return any(plain(cell) in names for cell in cells)

    def choose(
        self, names: Iterable[str], *, complete: bool = True, sample: Sample | None = None
    ) -> list[str]:
        """The columns to load. Unless the names are `complete`, more may turn up later.

        With a `sample`, a text, time or point that has no usual name is found by its contents.
        """
        self.names = list(dict.fromkeys([*self.names, *names]))
        for role in self._wanted:
            if role not in self.roles and (name := self._find(role)) is not None:
                self.roles[role] = name
        if sample and self.names and not self._has_guessed:
            self._has_guessed = True
            self._guess(sample)
        known = set(self.names)
        for wanted in self.expanded(self._carried):
            if (name := wanted if wanted in known else find_column(wanted, self.names)) is not None:
                self.carried.setdefault(wanted, name)
        if self.names and "text" in self._wanted and "text" not in self.roles:
            named = f" {self._given['text']!r}" if "text" in self._given else ""
            advice = "Name it with --text-column, or give --format text if each line is a post"
            raise NotPostsError(self.lacks(f"text column{named}", advice))
        if complete and self.names:
            self._require_named()
        return list(dict.fromkeys([*self.roles.values(), *self.carried.values()]))

    def lacks(self, what: str, advice: str) -> str:
        """A message that lists the columns."""
        return f"{self.file} has no {what}. Its columns are: {listed(self.names)}. {advice}"

    @property
    def names_text(self) -> bool:
        """Whether the user has named the text column, and so expects a header."""
        return "text" in self._given

    @property
    def has_points(self) -> bool:
        """Whether the file has columns for coordinates."""
        return "point" in self.roles or {"lat", "lon"} <= self.roles.keys()

    def _find(self, role: str) -> str | None:
        if role in self._given:
            return find_column(self._given[role], self.names)
        if role in _BESIDE_TEXT and (
            self.names_text or plain(self.roles.get("text", "")) != _BESIDE_TEXT[role]
        ):
            return None
        if role in POINT_ROLES:
            # One way of giving a point shuts out the other.
            rivals = {"lat", "lon"} if role == "point" else {"point"}
            if rivals & self._given.keys() or rivals <= self.roles.keys():
                return None
            if rivals <= self._own_names.keys() and not self._given.keys() & set(POINT_ROLES):
                return None
        if role in self._own_names:
            return self._own_names[role] if self._own_names[role] in self.names else None
        taken = {find_column(name, self.names) for name in self._given.values()}
        taken.add(self._predicted)
        if role == "author_handle":
            taken.add(self.roles.get("author"))
        free = {plain(name): name for name in reversed(self.names) if name not in taken}
        usual = USUAL_NAMES.get(role, [])
        if role == "text" and "hostid" in free:  # Inside Airbnb keeps a listing's title in `name`
            usual = [*usual, "name"]
        return next((free[name] for name in usual if name in free), None)

    def _guess(self, sample: Sample) -> None:
        settled = {*self.roles, *self._given, *self._own_names}
        lacks_text = "text" in self._wanted and "text" not in settled and self._guesses_text
        lacks_time = "time" in self._wanted and "time" not in settled
        lacks_point = "point" in self._wanted and not (
            self.has_points
            or {*self._given, *self._own_names} & {*POINT_ROLES}
            or "pred_lat" in self.names
        )
        if lacks_text and (values := list(filter(is_value, self.names))) and len(self.roles) < 2:
            raise NotPostsError(
                f"{self.file} has no header: its first row holds {values[0][:40]!r}. Add a row "
                "that names the columns, such as text, lat and lon, or give --text-column"
            )
        if not (lacks_text or lacks_time or lacks_point):
            return
        taken = {name for role, name in self.roles.items() if role not in ("lat", "lon")}
        contents = Contents((name for name in self.names if name not in taken), sample)
        if lacks_text:
            self._settle("text", [each for each in contents.texts() if self._is_heading(each[0])])
        if lacks_time:
            self._settle("time", contents.times())
        if lacks_point:
            self._settle("point", *contents.points())

    def _is_heading(self, name: str) -> bool:
        """Whether this is a column's name, and not the first post of a table that has no header."""
        is_wordy = is_prose(name) or (len(self.names) == 1 and " " in name)
        return bool(self.roles) or "?" in name or not is_wordy

    def _settle(self, role: str, choices: Sequence[Choice], point_order: str = "") -> None:
        """Take the one choice that fits, and say so. Where several fit, ask."""
        if not choices:
            return
        first, are_two = choices[0], len(choices[0]) == 2
        option = "--lat-column and --lon-column" if are_two else f"--{role}-column"
        shown = " or ".join(", ".join(map(repr, choice)) for choice in choices[:8])
        if len(choices) > 1:
            question = f"could have its {role} in {shown}. Choose with {option}"
            if role == "text":
                raise NotPostsError(f"{self.file} {question}")
            self.remarks.append(f"Read no {role}s: {self.file} {question}")
        elif point_order == "either" and not self.options.swap_coordinates:
            self.remarks.append(
                f"Read no points: those in {shown} could be [lon, lat] or [lat, lon]. Give "
                f"{option} for the first, and --swap-coordinates too for the second"
            )
        else:
            self.roles.update(zip(("lat", "lon") if are_two else (role,), first, strict=True))
            if role == "point" and not self.options.swap_coordinates:
                self.point_order = point_order
            order = f", {self.point_order} first" if role == "point" and self.point_order else ""
            self.remarks.append(f"Took the {role} from {shown}{order}. To choose, give {option}")

    def _require_named(self) -> None:
        for role, name in self._given.items():
            if role not in self.roles and role not in self._optional:
                raise GeolectError(self.lacks(f"column {name!r}", f"Check --{role}-column"))
        known = {*self.carried, *self.roles, *self.expanded(self._optional), *POST_COLUMNS}
        for name in self.expanded(self._carried):
            if name not in known:
                raise GeolectError(self.lacks(f"column {name!r}", "Name one of those"))
