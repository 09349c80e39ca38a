"""A trained network as plain arrays, which predicts without PyTorch."""

from dataclasses import dataclass

import numpy as np

from geolect.geo.sphere import KM_PER_DEGREE, distance_km, to_points, to_vectors, wrap_longitude
from geolect.runtime.arrays import Floats
from geolect.runtime.records import check_array, check_points, stored
from geolect.runtime.threads import spans
from geolect.text.ragged import Counts

_ROWS_AT_A_TIME = 1024
_SMALLEST_SPREAD_KM = 0.1


@stored("geonn.layer")
@dataclass(frozen=True, eq=False)
class TrainedLayer:
    """`activation(inputs @ weights * scale + shift)`. Scale and shift hold bias and batch norm.

    slopes: each unit's slope below zero (0 is ReLU, 1 is no activation), or None for a sigmoid.
    """

    weights: Floats
    scale: Floats
    shift: Floats
    slopes: Floats | None

    def check(self) -> None:
        check_array("a layer's weights", self.weights, np.float32, (None, None))
        for each in (self.scale, self.shift, *([] if self.slopes is None else [self.slopes])):
            check_array("a layer's units", each, np.float32, self.weights.shape[1:])


def forward(layers: list[TrainedLayer], inputs: Counts) -> Floats:
    """The last layer's outputs, of shape (rows, outputs)."""
    parts = []
    for span in spans(len(inputs), _ROWS_AT_A_TIME):
        values = inputs[span].to_scipy()
        for layer in layers:
            # In double precision, the rows that share a batch cannot sway each other's rounding.
            sums = (values @ layer.weights).astype(np.float64) * layer.scale + layer.shift
            if layer.slopes is None:
                values = (1 + np.tanh(sums / 2)) / 2
            else:
                values = np.maximum(sums, 0) + np.minimum(sums, 0) * layer.slopes
        parts.append(values)
    return np.concatenate(parts)


@stored("geonn.output_scale")
@dataclass(frozen=True, eq=False)
class OutputScale:
    """The two outputs count from the data's centre in units of its spread, so that one learning
    rate serves a city and the world. `degrees` is a unit's size in latitude and in longitude."""

    centre: Floats
    degrees: Floats

    def check(self) -> None:
        check_points("the outputs' centre", self.centre[None], 1)
        check_array("the outputs' unit", self.degrees, np.floating, (2,), 1e-9, 360)

    @classmethod
    def around(cls, points: Floats) -> "OutputScale":
        centre = to_points(to_vectors(points).mean(axis=0))
        spread = max(distance_km(points, centre).mean(), _SMALLEST_SPREAD_KM) / KM_PER_DEGREE
        spread = float(f"{spread:.1g}")
        return cls(centre, np.array([spread, min(spread / np.cos(np.radians(centre[0])), 90)]))

    def outputs(self, points: Floats) -> Floats:
        """What the network should say for each point."""
        offsets = points - self.centre
        offsets[:, 1] = wrap_longitude(offsets[:, 1])
        return (offsets / self.degrees).astype(np.float32)

    def points(self, outputs: Floats) -> Floats:
        """Valid points, even for outputs that run over a pole or the 180th meridian."""
        return to_points(to_vectors(self.centre + outputs * self.degrees)).round(6)
