"""Exact binomial statistics. Approximations are wrong for the small counts of escapes."""

from bisect import bisect_left
from collections.abc import Callable
from functools import lru_cache
from math import exp, log, log1p

import numpy as np

from inspkg_packager.package.figures import Rate

ALPHA = 0.05
_MOST_DEFECTS = 10**9


def rate(count: int, of: int) -> Rate:
    """Return `count` out of `of` as a rate, with its exact upper limit."""
    if not of:
        return Rate(count=0, of=0, rate=None, upper=None)
    return Rate(count=count, of=of, rate=count / of, upper=upper_limit(count, of))


@lru_cache(maxsize=4096)
def upper_limit(count: int, of: int) -> float:
    """Return the Clopper-Pearson limit: the rate at which so low a count has a chance of 5 %."""
    if count == of:
        return 1.0
    chance = _at_most(count, of)
    low = count / of
    high = 1.0
    while high - low > 1e-12 * high:
        middle = (low + high) / 2
        if chance(middle) > ALPHA:
            low = middle
        else:
            high = middle
    return high


def samples_needed(target: float, misses: int = 0) -> int | None:
    """Return how many samples bring the upper limit down to `target`, with this many misses."""
    if not 0 < target < 1:
        return None
    sizes = range(misses + 1, _MOST_DEFECTS)
    index = bisect_left(sizes, True, key=lambda size: _at_most(misses, size)(target) <= ALPHA)
    return sizes[index] if index < len(sizes) else None


def paired_p_value(only_a: int, only_b: int) -> float:
    """Return McNemar's exact two-sided p-value, from the items that only one system got wrong."""
    return min(1.0, 2 * _at_most(min(only_a, only_b), only_a + only_b)(0.5))


def chance_of_at_least(count: int, of: int, true_rate: float) -> float:
    """Return the chance of seeing `count` or more."""
    return _at_most(of - count, of)(1 - true_rate)


def _at_most(count: int, of: int) -> Callable[[float], float]:
    """Return a function from a true rate to the chance of seeing `count` or fewer.

    It calculates with logarithms, so that large sets do not overflow.
    """
    k = np.arange(count + 1)
    ways = np.concatenate([[0], np.cumsum(np.log(of - k[:-1]) - np.log(k[1:]))])
    return lambda p: exp(np.logaddexp.reduce(ways + k * log(p) + (of - k) * log1p(-p)))
