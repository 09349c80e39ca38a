"""Probabilities of places as a smooth surface, cut into bands that any map can fill."""

import numpy as np
from contourpy import contour_generator

from geolect.geo.places import Places, Spots
from geolect.geo.sphere import KM_PER_DEGREE
from geolect.runtime.arrays import Floats
from geolect.views.extent import Extent

# Each band is the smallest area that holds this share of the probability.
LEVELS = (0.9, 0.75, 0.5, 0.25)
_COLUMNS = 320
_BLUR = 1 / 85  # of the extent's side, so that a single venue is still seen


def bands(places: Places | Spots, probabilities: Floats, extent: Extent) -> list[list[Floats]]:
    """For each of `LEVELS`, its rings as x and y. Holes wind backwards.

    Each place is a round Gaussian as wide as its posts were scattered, and a little blurred.
    """
    blur = extent.across_km * extent.aspect**0.5 * _BLUR / KM_PER_DEGREE
    likely = np.flatnonzero(probabilities > 0.002 / len(places))
    points, mass = places.points[likely], probabilities[likely]
    # The full spread on each axis, not half of its square, lets neighbouring places merge.
    sigmas = np.hypot(places.spread_km[likely] / KM_PER_DEGREE, blur)

    rows = int(np.clip(_COLUMNS * extent.aspect, 2, 3 * _COLUMNS))
    lons = np.linspace(extent.west, extent.east, _COLUMNS)
    lats = np.linspace(extent.south, extent.north, rows)
    x, y = extent.to_xy(points).T
    north = _bell((lats - y[:, None]) / sigmas[:, None])
    east = _bell((lons - x[:, None]) * extent.squeeze / sigmas[:, None])
    peaks = mass / (2 * np.pi * (sigmas / blur) ** 2)
    density = (north.T * peaks.astype(np.float32)) @ east
    pixel_area = (lons[1] - lons[0]) * extent.squeeze * (lats[1] - lats[0]) / blur**2

    # What lies off the map has its say in the levels, so that zooming in does not redefine them.
    off = ~extent.contains(points)
    patches = np.floor(np.column_stack([x * extent.squeeze, y])[off] / (3.5 * blur)) @ (1, 2.0**26)
    patch = np.unique(patches, return_inverse=True)[1]
    heights = np.concatenate([density.ravel(), np.bincount(patch, peaks[off] / 2)])
    masses = np.concatenate([density.ravel() * pixel_area, np.bincount(patch, mass[off])])
    order = np.argsort(-heights)
    held = masses[order].cumsum()
    floors = heights[order[np.searchsorted(held, np.multiply(LEVELS, held[-1]))]]

    contours = contour_generator(lons, lats, density, fill_type="OuterOffset")
    return [
        [
            ring
            for corners, offsets in zip(*contours.filled(floor, np.inf), strict=True)
            for ring in np.split(corners, offsets[1:-1])
        ]
        for floor in floors
    ]


def _bell(deviations: Floats) -> Floats:
    # The cap keeps the products clear of subnormal numbers, which are slow.
    heights: Floats = np.exp(-np.minimum(deviations.astype(np.float32) ** 2, 50) / 2)
    return heights
