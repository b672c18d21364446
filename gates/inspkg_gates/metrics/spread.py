"""A measurement with its tail, since an average hides the case that stops a line."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Spread:
    count: int
    median: float
    p95: float
    worst: float


def percentile(values: Sequence[float], percent: float) -> float:
    """By nearest rank, so that it is a value which really occurred."""
    return float(np.percentile(values, percent, method="inverted_cdf"))


def spread_of(values: Sequence[float]) -> Spread | None:
    if not values:
        return None
    return Spread(len(values), float(np.median(values)), percentile(values, 95), max(values))
