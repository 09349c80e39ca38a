"""A generated country whose authors have homes, profiles and friends."""

import numpy as np
import polars as pl

COMMON = ["the", "a", "nice", "day", "coffee", "today", "with", "rain", "happy", "late", "work"]
TOWNS = 30


def posts(authors=900, each=5, seed=0, *, words=0.0, profiles=0.0, mentions=0.0, venues=False):
    """Each kind of evidence is there with the given chance. `venues` adds a column that gives the
    town away. Town names are made up, so that the gazetteer does not know them."""
    rng = np.random.default_rng(seed)
    towns = rng.uniform((44, 0), (49, 6), (TOWNS, 2))
    names = np.array([f"qx{first}{second}v" for first in "bcdfgh" for second in "jklmn"])
    town = rng.integers(TOWNS, size=authors)
    homes = towns[town] + rng.normal(0, 0.03, (authors, 2))
    has_profile = rng.random(authors) < profiles
    neighbours = [np.flatnonzero(town == each_town) for each_town in range(TOWNS)]

    author = rng.permutation(np.arange(authors).repeat(each))
    texts = []
    for writer in author:
        text = [*rng.choice(COMMON, 5)]
        if rng.random() < words:
            text.append(f"{names[town[writer]]}ish")
        if rng.random() < mentions:
            text.append(f"@Person{rng.choice(neighbours[town[writer]])}")
        texts.append(" ".join(text))
    lat, lon = (homes[author] + rng.normal(0, 0.001, (len(author), 2))).T
    table = pl.DataFrame(
        {"author": [f"person{n}" for n in author], "text": texts, "lat": lat, "lon": lon}
    )
    if profiles:
        table = table.with_columns(user_location=np.where(has_profile, names[town], "")[author])
    return table.with_columns(venue=names[town][author]) if venues else table


def of_every_third_author():
    return pl.col("author").str.slice(6).cast(int) % 3 == 0


def hidden(table, rows):
    """Without the points of some rows, nor any column that goes with a point."""
    return table.with_columns(
        pl.when(~rows).then(pl.selectors.by_name("lat", "lon", "venue", require_all=False))
    )
