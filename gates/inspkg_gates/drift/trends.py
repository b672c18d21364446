"""Calculates the numbers for two quality charts: a p-chart and a Pareto list."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import sqrt
from statistics import median

from inspkg_packager.protocol.summary import Summary

_MEDIAN_RANGE = 0.954  # between two draws of a standard normal
_LEAST_PERIODS = 5  # needed to estimate how much periods differ


@dataclass(frozen=True)
class Plotted:
    """One point of a p-chart, with its center line and control limits."""

    rate: float
    center: float
    lower: float
    upper: float

    @property
    def is_out(self) -> bool:
        """Return whether the point is outside its control limits."""
        return not self.lower <= self.rate <= self.upper


def p_chart(periods: Sequence[tuple[int, int]]) -> list[Plotted]:
    """Return a p-chart from the count and the total of each period.

    The limits are three sigma, widened by Laney's method. At a line's volume, plain binomial limits
    are so narrow that most days would be outside them.
    """
    center = sum(count for count, _ in periods) / sum(total for _, total in periods)
    sigmas = [sqrt(center * (1 - center) / total) for _, total in periods]
    rates = [count / total for count, total in periods]
    widening = 1.0
    if len(periods) >= _LEAST_PERIODS and 0 < center < 1:
        z = [(rate - center) / sigma for rate, sigma in zip(rates, sigmas, strict=True)]
        widening = max(1, median(abs(a - b) for a, b in pairwise(z)) / _MEDIAN_RANGE)
    margins = (3 * widening * sigma for sigma in sigmas)
    return [
        Plotted(
            rate=rate, center=center, lower=max(0, center - margin), upper=min(1, center + margin)
        )
        for rate, margin in zip(rates, margins, strict=True)
    ]


def pareto(summaries: Iterable[Summary]) -> list[tuple[str, int]]:
    """Return each defect with its count, the most frequent first."""
    defects: Counter[str] = Counter()
    for summary in summaries:
        defects.update(summary.defects)
    return sorted(defects.items(), key=lambda item: (-item[1], item[0]))
