"""A model's own error, measured in training on authors that it did not learn from."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from geolect.runtime.arrays import Floats
from geolect.runtime.records import require, stored

RADII_KM = (0.5, 1.0, 5.0, 30.0, 161.0)


@stored("held_out")
@dataclass(frozen=True)
class HeldOut:
    """The fields are those of `geolect evaluate --json`. `n` counts posts, or authors for a model
    trained by author. Shares run from 0 to 1."""

    n: int
    mean_km: float
    median_km: float
    within_km: dict[str, float]
    radius_coverage: float | None = None

    @classmethod
    def of(cls, errors_km: Floats, radii_km: Floats | None = None) -> "HeldOut":
        """From each held-out row's error, and its predicted radius if the method gives one."""
        return cls(
            n=len(errors_km),
            mean_km=float(errors_km.mean(dtype=np.float64)),
            median_km=float(np.median(errors_km)),
            within_km={f"{km:g}": float((errors_km <= km).mean()) for km in RADII_KM},
            radius_coverage=None if radii_km is None else float((errors_km <= radii_km).mean()),
        )

    def figures(self) -> dict[str, Any]:
        """The fields that have a value."""
        return {name: value for name, value in asdict(self).items() if value is not None}

    def in_words(self) -> str:
        """The median, and the share within the first radius from 1 km that is above it."""
        radii = sorted(self.within_km, key=float)
        km = next((km for km in radii if float(km) >= max(self.median_km, 1)), radii[-1])
        median = f"{self.median_km:,.{0 if self.median_km >= 100 else 3}f}"
        parts = [
            f"the median error was {median} km",
            f"{self.within_km[km]:.1%} lay within {km} km",
        ]
        if self.radius_coverage is not None:
            parts.append(f"{self.radius_coverage:.1%} inside the 90% radius")
        return f"{', '.join(parts[:-1])} and {parts[-1]}"

    def check(self) -> None:
        shares = [*self.within_km.values(), self.radius_coverage or 0]
        require(
            self.n > 0 and min(self.mean_km, self.median_km) >= 0, "a held-out error is negative"
        )
        require(all(0 <= share <= 1 for share in shares), "a held-out share is not from 0 to 1")
