"""A small generated town, in which some words belong to a spot and the rest to nowhere."""

import numpy as np

BOUNDS = (51.40, -0.30, 51.60, 0.10)
SPOTS = {"harbour": (51.45, -0.2), "castle": (51.55, 0.0), "market": (51.5, -0.1)}
COMMON = ["the", "lovely", "day", "at", "with", "friends", "today", "again"]


def town(count=600, seed=0):
    """Texts, points and authors. "big ben" is said at the castle, and "with ben" anywhere."""
    random = np.random.default_rng(seed)
    texts, points = [], []
    for post in range(count):
        words = list(random.choice(COMMON, 4))
        point = random.uniform(BOUNDS[:2], BOUNDS[2:])
        if post % 2:
            spot = random.choice(list(SPOTS))
            point = random.normal(SPOTS[spot], 0.001)
            words.append("big ben" if spot == "castle" and post % 4 == 1 else spot)
        elif post % 6 == 0:
            words.append("with ben")
        texts.append(" ".join(words))
        points.append(point)
    return texts, np.array(points), [f"user{post // 3}" for post in range(count)]
