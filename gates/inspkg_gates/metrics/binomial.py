"""Exact statements about counts. Approximations fail at the few escapes that matter most."""

from bisect import bisect_left
from collections.abc import Callable
from functools import lru_cache
from math import exp, log, log1p

import numpy as np

from inspkg_packager.package.figures import Rate

ALPHA = 0.05
_MOST_DEFECTS = 10**9


def rate(count: int, of: int) -> Rate:
    return Rate(count, of, count / of, upper_limit(count, of)) if of else Rate(0, 0, None, None)


@lru_cache(maxsize=4096)
def upper_limit(count: int, of: int) -> float:
    """Clopper and Pearson's: the rate at which so low a count has a chance of 5 %."""
    if count == of:
        return 1.0
    chance, low, high = _at_most(count, of), count / of, 1.0
    while high - low > 1e-12 * high:
        middle = (low + high) / 2
        low, high = (middle, high) if chance(middle) > ALPHA else (low, middle)
    return high


def samples_needed(target: float, misses: int = 0) -> int | None:
    """How many it takes, with this many misses, for the upper limit to reach `target`."""
    if not 0 < target < 1:
        return None
    sizes = range(misses + 1, _MOST_DEFECTS)
    index = bisect_left(sizes, True, key=lambda size: _at_most(misses, size)(target) <= ALPHA)
    return sizes[index] if index < len(sizes) else None


def paired_p_value(only_a: int, only_b: int) -> float:
    """McNemar's exact two-sided test, from the items that only one of two systems got wrong."""
    return min(1.0, 2 * _at_most(min(only_a, only_b), only_a + only_b)(0.5))


def chance_of_at_least(count: int, of: int, true_rate: float) -> float:
    """The chance of seeing `count` or more."""
    return _at_most(of - count, of)(1 - true_rate)


def _at_most(count: int, of: int) -> Callable[[float], float]:
    """From a true rate to the chance of seeing `count` or fewer. In logarithms, for large sets."""
    k = np.arange(count + 1)
    ways = np.concatenate([[0], np.cumsum(np.log(of - k[:-1]) - np.log(k[1:]))])
    return lambda p: exp(np.logaddexp.reduce(ways + k * log(p) + (of - k) * log1p(-p)))
