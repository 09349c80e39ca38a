"""A small generated city in which some words belong to some places."""

import numpy as np
import polars as pl

SPOTS = {
    "tower": (38.697, -9.206),
    "castle": (38.714, -9.133),
    "stadium": (38.753, -9.185),
    "aquarium": (38.763, -9.097),
    "airport": (38.774, -9.134),
}
COMMON = ["the", "a", "nice", "day", "coffee", "today", "with", "friends", "rain", "happy", "late"]
HOUSE, PRIVATE_WORDS = (38.73127, -9.05683), ["zorblax", "quuxley", "fnordwick"]
MARKUP = "<img src=x onerror=window.ran=1><script>window.ran=1</script>"


def posts(count, seed=0, shares=(0.1, 0.45, 0.2, 0.15, 0.1)):
    """Two posts an author. Half of them name their spot, and some others hint at it."""
    rng = np.random.default_rng(seed)
    spots = rng.choice(list(SPOTS), count, p=shares)
    points = np.array([SPOTS[spot] for spot in spots]) + rng.normal(0, 0.002, (count, 2))
    texts = []
    for spot, luck in zip(spots, rng.random(count), strict=True):
        words = [*rng.choice(COMMON, 4)]
        if luck < 0.5:
            words.insert(2, spot)
        elif luck < 0.6:
            words.append("old town" if spot == "castle" else "old song")
        texts.append(" ".join(words))
    authors = [f"person{seed}x{row // 2}" for row in range(count)]
    columns = {"author": authors, "text": texts, "lat": points[:, 0], "lon": points[:, 1]}
    return pl.DataFrame(columns | {"district": spots})


def house(count, noise_m=0, seed=0):
    """One person's posts from a lone house, each with one of their private words."""
    rng = np.random.default_rng(seed)
    points = HOUSE + rng.normal(0, noise_m / 100_000, (count, 2))
    texts = [" ".join([rng.choice(PRIVATE_WORDS), *rng.choice(COMMON, 5)]) for _ in range(count)]
    return pl.DataFrame(
        {"author": "hermit", "text": texts, "lat": points[:, 0], "lon": points[:, 1]}
    )


def squares(*names):
    """GeoJSON with a square, 2 km a side, around each of the named spots."""
    corners = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1], [-1, -1]]) * 0.01
    features = [
        {
            "type": "Feature",
            "properties": {"name": name},
            "geometry": {
                "type": "Polygon",
                "coordinates": [(corners + SPOTS[name][::-1]).tolist()],
            },
        }
        for name in names
    ]
    return {"type": "FeatureCollection", "features": features}
