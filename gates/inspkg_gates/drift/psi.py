"""The Population Stability Index, with a limit that allows for the size of both samples.

Bins are the baseline's deciles, or quintiles if it is small, and are open at both ends. With no
change, PSI is about chi-squared times (1/n + 1/m), where n and m count independent scores.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal

import numpy as np

from inspkg_gates.images.pixels import Array
from inspkg_packager.protocol.summary import Scores

FALSE_ALARMS = 0.01
LEAST_LIMIT = 0.1  # Below this usual limit, a shift may be certain but is too small to matter.
_ENOUGH_FOR_DECILES = 500  # Below that, ten bins find a shift less often than five.
LEAST_SCORES = 30
LEAST_WORTH = 20  # independent scores. The views of one part are worth less than their number.

ShiftDirection = Literal["up", "down", "wider", "narrower"]


@dataclass(frozen=True)
class Shift:
    """Says how far the scores of a period have moved from the baseline."""

    psi: float
    limit: float
    drifted: bool
    direction: ShiftDirection | None
    median: float
    baseline_median: float


def scores_of(values: Array, parts: Array | None = None) -> Scores:
    """Return scores in sorted order. `parts` says which part each score belongs to."""
    values = np.asarray(values, np.float32)
    worth = _worth(values, parts) if parts is not None and len(values) else None
    return Scores(tuple(np.sort(values).tolist()), len(values), worth)


def shortfall(samples: Sequence[Scores]) -> str | None:
    """Return why there are too few scores to judge, or None if there are enough."""
    if (count := sum(sample.count for sample in samples)) < LEAST_SCORES:
        return f"{count} scores, but {LEAST_SCORES} are needed"
    if (worth := sum(sample.worth or sample.count for sample in samples)) < LEAST_WORTH:
        return (
            f"{count} scores from so few parts that they count as {worth:.0f} independent scores, "
            f"but {LEAST_WORTH} are needed"
        )
    return None


class Baseline:
    """The scores that later periods are compared with."""

    def __init__(self, samples: Sequence[Scores]) -> None:
        self._points, self._weights = _pooled(samples)
        self._edges = _edges(self._points, self._weights)
        self._counts = _binned(self._points, self._weights, self._edges)
        self._worth = sum(sample.worth or sample.count for sample in samples)

    def compare(self, samples: Sequence[Scores]) -> Shift:
        """Return the PSI of a period's scores, with its limit and direction."""
        points, weights = _pooled(samples)
        counts = _binned(points, weights, self._edges)
        used = (self._counts + counts) > 0
        before = _shares(self._counts[used])
        now = _shares(counts[used])
        psi = float(((now - before) * np.log(now / before)).sum())
        # If the baseline has parts, the line has parts too, even if its log does not name them.
        share = self._worth / self._weights.sum()
        worth = sum(sample.worth or sample.count * share for sample in samples)
        chance = _chi_squared(max(1, int(used.sum()) - 1)) * (1 / self._worth + 1 / worth)
        limit = max(LEAST_LIMIT, float(chance))
        drifted = psi > limit
        return Shift(
            psi=psi,
            limit=limit,
            drifted=drifted,
            direction=_direction(before, now) if drifted else None,
            median=_median(points, weights),
            baseline_median=_median(self._points, self._weights),
        )


def _shares(counts: Array) -> Array:
    padded = counts + 0.5  # Half a score in each bin keeps the logarithm of an empty bin finite.
    return np.asarray(padded / padded.sum())


def _pooled(samples: Sequence[Scores]) -> tuple[Array, Array]:
    kept = [sample for sample in samples if sample.points]
    points = np.concatenate(
        [np.clip(sample.points, -1e38, 1e38).astype(np.float32) for sample in kept]
    )
    weights = np.concatenate([np.full(len(s.points), s.count / len(s.points)) for s in kept])
    order = np.argsort(points, kind="stable")
    return points[order], weights[order]


def _at_shares(points: Array, weights: Array, shares: Array) -> Array:
    reached = np.cumsum(weights)
    found: Array = points[np.searchsorted(reached, shares * reached[-1] * (1 - 1e-12))]
    return found


def _median(points: Array, weights: Array) -> float:
    return float(_at_shares(points, weights, np.array([0.5]))[0])


def _edges(points: Array, weights: Array) -> Array:
    """Return the edges of the bins. A very frequent value, such as 0, gets its own bin."""
    bins = 10 if weights.sum() >= _ENOUGH_FOR_DECILES else 5
    cuts = _at_shares(points, weights, np.arange(1, bins) / bins)
    tied = np.array([weights[points == value].sum() > weights.sum() / bins for value in cuts])
    return np.unique([*cuts, *np.nextafter(cuts[tied], np.float32("-inf"))])


def _binned(points: Array, weights: Array, edges: Array) -> Array:
    return np.bincount(np.searchsorted(edges, points), weights, len(edges) + 1)


def _worth(values: Array, parts: Array) -> float:
    """Return how many independent scores these scores are worth.

    This is Rao and Scott's correction: bins vary more with whole parts than with single scores.
    """
    _, part = np.unique(parts, return_inverse=True)
    sizes = np.bincount(part)
    total = len(values)
    bins = np.searchsorted(_edges(np.sort(values), np.ones(total)), values)
    shares = np.bincount(bins) / total
    used = np.flatnonzero(shares)
    if len(sizes) in (1, total) or len(used) < 2:
        return float(len(sizes))
    misses = (np.bincount(part, bins == b) - sizes * shares[b] for b in used)
    spread = sum((miss**2).sum() / shares[b] for b, miss in zip(used, misses, strict=True))
    effect = spread * len(sizes) / (len(sizes) - 1) / total / (len(used) - 1)
    return float(np.clip(total / max(effect, 1), len(sizes), total))


def _chi_squared(freedom: int) -> float:
    """Return the value that chance exceeds FALSE_ALARMS of the time (Wilson and Hilferty)."""
    spread = 2 / (9 * freedom)
    return float(freedom * (1 - spread + NormalDist().inv_cdf(1 - FALSE_ALARMS) * spread**0.5) ** 3)


def _direction(before: Array, now: Array) -> ShiftDirection:
    ranks = np.cumsum(before) - before / 2 - 0.5
    moved = (now - before) @ ranks
    widened = (now - before) @ np.abs(ranks)
    if abs(moved) >= abs(widened):
        return "up" if moved > 0 else "down"
    return "wider" if widened > 0 else "narrower"
