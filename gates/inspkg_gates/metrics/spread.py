"""Describes measurements with their worst cases, which an average would hide."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Spread:
    """The median, the 95th percentile and the worst of some measurements."""

    count: int
    median: float
    p95: float
    worst: float


def percentile(values: Sequence[float], percent: float) -> float:
    """Return a percentile by nearest rank, so that it is a value that really occurred."""
    return float(np.percentile(values, percent, method="inverted_cdf"))


def spread_of(values: Sequence[float]) -> Spread | None:
    """Return the spread of the values, or None if there are none."""
    if not values:
        return None
    return Spread(
        count=len(values),
        median=float(np.median(values)),
        p95=percentile(values, 95),
        worst=max(values),
    )
