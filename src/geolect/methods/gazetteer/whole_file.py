"""Locating a whole file at once, so that its rows can help each other."""

import functools
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from geolect.core.distribution import RADIUS_LEVEL
from geolect.core.posts import PROFILE, Posts
from geolect.core.results import Answers, Query, tabulate
from geolect.geo.clusters import central_points, distinct_points
from geolect.geo.columns import AuthorCodes, as_points, as_strings
from geolect.geo.gazetteer import find_places_in_file, index
from geolect.geo.sphere import distance_km
from geolect.geo.towns import nearest_town_rows
from geolect.methods.gazetteer.answers import LEVEL_IN_A_FILE, distribute, places_at, spelled
from geolect.methods.gazetteer.reading import places_in
from geolect.runtime.arrays import Floats, Ints
from geolect.runtime.threads import parallel_map, spans
from geolect.text.ragged import Counts

ERRORS_FILE = Path(__file__).with_name("errors.json")
EVIDENCE = ("text", "profile", "author", "file")

_ROWS_PER_TASK = 16_384
_BUSIEST = 500  # points tried as the middle of an area's posts
_CLOSE_KM = 30
_SURE = 0.6
_AREA_ODDS = 2  # a name yields to the area below these odds, times those of the middle
_LEAST_ELSEWHERE = 0.3  # of any file's posts, so that a far city's name still stands
_PULL = 0.5  # the power of the posts around a place that its probability is multiplied by
_FEWEST_POSTS = 3
# A file is about one area if this share of its places lies this near their middle.
_ONE_AREA_SHARE, _ONE_AREA_KM = 0.4, 1000
_LEAST_RADIUS_KM = 50
_FINEST_KM = 5  # a narrower place brings its posts no nearer


def locate_file(table: pl.DataFrame, by_author: bool) -> pl.DataFrame:
    """See `Gazetteer.locate_file`."""
    count = len(table)
    posts = Posts.of(table["text"], {PROFILE: table[PROFILE]} if PROFILE in table else None)
    known = np.full((count, 2), np.nan)
    if "lat" in table and "lon" in table:
        known = as_points(table["lat", "lon"], count)
    ids = as_strings(table.get_column("author", default=[None] * count), "authors", count)
    authors = AuthorCodes().encode(ids)  # an unknown author has a code of their own

    # 1. What each post names, by the vote of the whole file.
    named = places_in(posts, functools.partial(find_places_in_file, known_points=known))
    counts = named.counts
    answers, best = _answer(counts)
    is_sure, is_fine = answers["p_named"] >= _SURE, answers["spread_km"] < _CLOSE_KM
    if (is_sure & is_fine).sum() >= _FEWEST_POSTS:
        is_sure &= is_fine
    sure = _SurePoints(np.concatenate([answers["points"][is_sure], known[~np.isnan(known[:, 0])]]))
    counts = sure.reweighed(counts)
    answers, best = _answer(counts)
    sure.move_areas(answers["points"], places_at(counts, best))
    answers["named_place"] = named.words(best)
    answers["evidence"] = np.where(named.in_profile, "profile", "text").astype(object)
    answers["evidence"][best < 0] = None

    # 2. The author's known points, or else the places in all their posts.
    if (author_count := int(authors.max(initial=-1)) + 1) < count:
        pooled = counts.pooled(authors, author_count)
        homes, home = _answer(pooled)
        places = places_at(pooled, home)
        sure.move_areas(homes["points"], places)
        homes["named_place"] = spelled(places)
        _prefer_known(homes, known, authors)
        has_others = (np.bincount(authors) > 1) & ~np.isnan(homes["points"][:, 0])
        rows = has_others[authors] & (by_author | ~(answers["p_named"] >= _SURE))
        rows &= by_author | ~(homes["points"][authors] == answers["points"]).all(axis=1)
        for name, values in homes.items():
            answers[name][rows] = values[authors[rows]]
        answers["evidence"][rows] = "author"

    # 3. The file's own area, where a post is likelier to lie than at the place that it may name.
    if area := sure.area():
        middle, spread, radius, share = area
        if is_sure.any():  # the area is known no more finely than the places that show it
            spread = max(spread, np.median(answers["spread_km"][is_sure]))
            radius = max(radius, np.median(answers["radius_km"][is_sure]))
        km = distance_km(answers["points"], middle)
        odds = _AREA_ODDS * share / max(1 - share, _LEAST_ELSEWHERE)
        is_doubtful = answers["p_named"] < (1 - answers["p_named"]) * odds
        rows = np.isnan(answers["points"][:, 0]) | ((km > _CLOSE_KM) & is_doubtful)
        reaching = np.maximum(answers["radius_km"], km + _LEAST_RADIUS_KM)
        np.copyto(answers["radius_km"], reaching, where=answers["p_named"] < RADIUS_LEVEL)
        fallback = {"points": middle, "radius_km": radius, "spread_km": spread, "evidence": "file"}
        fallback["p_named"] = np.nan
        for name, values in answers.items():
            values[rows] = fallback.get(name)
    order = ("points", "radius_km", "named_place", "p_named", "spread_km", "evidence")
    return tabulate([{name: answers[name] for name in order}], Query(), [])


def _answer(counts: Counts) -> tuple[Answers, Ints]:
    """points, radius_km, p_named and spread_km; and the entry that each row's answer is, or -1."""

    def answer(span: slice) -> Answers:
        part = counts[span]
        found, best = distribute(part, LEVEL_IN_A_FILE)
        assert found.chosen is not None
        best = np.where(best < 0, -1, best + counts.offsets[span.start])
        return {"points": found.chosen, **found.columns, "best": best}

    parts = list(parallel_map(answer, spans(len(counts), _ROWS_PER_TASK)))
    answers = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    best = answers.pop("best")
    answers["spread_km"] = np.append(index().spread_km[counts.ids], np.nan)[best].round(1)
    return answers, best


def _prefer_known(homes: Answers, known: Floats, authors: Ints) -> None:
    """Put each author who has known points at the most central of them."""
    given = ~np.isnan(known[:, 0])
    if not given.any():
        return
    points, owners = known[given], authors[given]
    centres = central_points(points, np.ones(len(points)), owners, len(homes["points"]))
    farthest = np.zeros(len(centres))
    np.maximum.at(farthest, owners, distance_km(points, centres[owners]))
    rows = np.unique(owners)
    homes["points"][rows] = centres[rows]
    homes["radius_km"][rows] = farthest[rows] + _LEAST_RADIUS_KM
    homes["spread_km"][rows] = farthest[rows].round(1)
    homes["p_named"][rows], homes["named_place"][rows] = np.nan, None


class _SurePoints:
    """The points at which a file's posts surely lie."""

    def __init__(self, points: Floats) -> None:
        distinct, which = distinct_points(points)
        posts = np.bincount(which)
        busiest = np.argsort(-posts, kind="stable")[:_BUSIEST]
        self.all_points, self.points, self.posts = points, distinct[busiest], posts[busiest]
        self.towns = index().traits[nearest_town_rows(self.points)[0]]
        self.around = self._around(self.points)

    def area(self) -> tuple[Floats, float, float, float] | None:
        """If the file is about one area: its middle, its posts' median distance from that, its
        90% radius, and the share of the posts that lie close to the middle."""
        if len(self.all_points) < _FEWEST_POSTS:
            return None
        middle = self.points[self.around.argmax()]
        km = distance_km(self.all_points, middle)
        if np.mean(km <= _ONE_AREA_KM) < _ONE_AREA_SHARE:
            return None
        radius = max(float(np.quantile(km, RADIUS_LEVEL)), _LEAST_RADIUS_KM)
        return middle, round(float(np.median(km)), 1), radius, float(np.mean(km <= _CLOSE_KM))

    def reweighed(self, counts: Counts) -> Counts:
        """Of a post's places, those where the file's posts crowd gain from the others."""
        places, each = np.unique(counts.ids, return_inverse=True)
        points = index().points[places]
        around = np.concatenate([self._around(points[span]) for span in spans(len(places), 1000)])
        values = counts.values * (1 + around[each]) ** _PULL
        rows = counts.pattern.rows
        before, after = (np.bincount(rows, v, len(counts)) for v in (counts.values, values))
        return replace(counts, values=(values * before[rows] / after[rows]).astype(np.float32))

    def _around(self, points: Floats) -> Floats:
        """About how many posts lie close to each point."""
        km = distance_km(points[:, None], self.points)
        around: Floats = (1 / (1 + (km / _CLOSE_KM) ** 2)) @ self.posts
        return around

    def move_areas(self, points: Floats, places: Ints) -> None:
        """Move each answer that is a region or a country to where the file's posts in it crowd."""
        world = index()
        middles = np.full(len(world) + 1, -1)  # the last is for rows without a place
        for at in np.argsort(self.around, kind="stable"):
            if self.around[at] >= _FEWEST_POSTS:
                middles[[self.towns[at][level] for level in ("district", "region", "country")]] = at
        middles[-1] = -1
        rows = np.flatnonzero(middles[places] >= 0)
        points[rows] = self.points[middles[places[rows]]]


def error_features(located: pl.DataFrame) -> Floats:
    """What the error of each located row is foretold from."""
    columns = located.select(
        pl.col("radius_km").log(),
        pl.col("spread_km").clip(_FINEST_KM).log(),
        pl.col("p_named").fill_null(1),
        *((pl.col("evidence") == name).alias(name) for name in EVIDENCE),
    )
    return columns.cast(pl.Float64).to_numpy()


def expected_shares(placed: pl.DataFrame) -> tuple[Floats, Floats]:
    """Distances in km, and the share of these located rows that is expected within each."""
    fitted = json.loads(ERRORS_FILE.read_bytes())
    scores = error_features(placed.gather_every(len(placed) // 20_000 + 1)) @ fitted["weights"]
    shares = (1 / (1 + np.exp(-np.add.outer(scores, fitted["offsets"])))).mean(axis=0)
    return np.array(fitted["km"]), shares
