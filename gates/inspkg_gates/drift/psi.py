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
LEAST_LIMIT = 0.1  # Below the textbook's limit a shift may be certain, and still too small to mind.
_ENOUGH_FOR_DECILES = 500  # Below that, ten bins find a shift less often than five.
LEAST_SCORES, LEAST_WORTH = 30, 20

ShiftDirection = Literal["up", "down", "wider", "narrower"]


@dataclass(frozen=True)
class Shift:
    psi: float
    limit: float
    drifted: bool
    direction: ShiftDirection | None
    median: float
    baseline_median: float


def scores_of(values: Array, parts: Array | None = None) -> Scores:
    values = np.asarray(values, np.float32)
    worth = _worth(values, parts) if parts is not None and len(values) else None
    return Scores(tuple(np.sort(values).tolist()), len(values), worth)


def shortfall(samples: Sequence[Scores]) -> str | None:
    """Why these are too few to judge, if they are."""
    if (count := sum(sample.count for sample in samples)) < LEAST_SCORES:
        return f"{count} scores, where it takes {LEAST_SCORES}"
    if (worth := sum(sample.worth or sample.count for sample in samples)) < LEAST_WORTH:
        return f"{count} scores of so few parts that they are worth {worth:.0f}, not {LEAST_WORTH}"
    return None


class Baseline:
    def __init__(self, samples: Sequence[Scores]) -> None:
        self._points, self._weights = _pooled(samples)
        self._edges = _edges(self._points, self._weights)
        self._counts = _binned(self._points, self._weights, self._edges)
        self._worth = sum(sample.worth or sample.count for sample in samples)

    def compare(self, samples: Sequence[Scores]) -> Shift:
        points, weights = _pooled(samples)
        counts = _binned(points, weights, self._edges)
        used = (self._counts + counts) > 0
        # Half a score in each bin keeps an empty one finite.
        before, now = ((c[used] + 0.5) / (c[used] + 0.5).sum() for c in (self._counts, counts))
        psi = float(((now - before) * np.log(now / before)).sum())
        # A log that names no parts has them all the same, if the baseline has.
        share = self._worth / self._weights.sum()
        worth = sum(sample.worth or sample.count * share for sample in samples)
        chance = _chi_squared(max(1, int(used.sum()) - 1)) * (1 / self._worth + 1 / worth)
        limit = max(LEAST_LIMIT, float(chance))
        medians = (_median(points, weights), _median(self._points, self._weights))
        return Shift(
            psi, limit, psi > limit, _direction(before, now) if psi > limit else None, *medians
        )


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
    """A value that fills a whole bin, such as a detector's 0, gets one to itself."""
    bins = 10 if weights.sum() >= _ENOUGH_FOR_DECILES else 5
    cuts = _at_shares(points, weights, np.arange(1, bins) / bins)
    tied = np.array([weights[points == value].sum() > weights.sum() / bins for value in cuts])
    return np.unique([*cuts, *np.nextafter(cuts[tied], np.float32("-inf"))])


def _binned(points: Array, weights: Array, edges: Array) -> Array:
    return np.bincount(np.searchsorted(edges, points), weights, len(edges) + 1)


def _worth(values: Array, parts: Array) -> float:
    """Rao and Scott's correction: bins vary more by whole parts than by single scores."""
    _, part = np.unique(parts, return_inverse=True)
    sizes, total = np.bincount(part), len(values)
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
    """The value that chance exceeds FALSE_ALARMS of the time, by Wilson and Hilferty's cube."""
    spread = 2 / (9 * freedom)
    return float(freedom * (1 - spread + NormalDist().inv_cdf(1 - FALSE_ALARMS) * spread**0.5) ** 3)


def _direction(before: Array, now: Array) -> ShiftDirection:
    ranks = np.cumsum(before) - before / 2 - 0.5
    moved, widened = (now - before) @ ranks, (now - before) @ np.abs(ranks)
    if abs(moved) >= abs(widened):
        return "up" if moved > 0 else "down"
    return "wider" if widened > 0 else "narrower"
