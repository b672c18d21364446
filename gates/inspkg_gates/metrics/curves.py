"""Calculates what every possible reject threshold would do."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from inspkg_gates.images.pixels import Array
from inspkg_gates.metrics.items import Item


@dataclass(frozen=True)
class Sweep:
    """The counts at each possible threshold.

    Point 0 rejects nothing. Point i rejects every score from `scores[i - 1]` up.
    """

    scores: Array  # each once, highest first
    caught: Array
    false_rejects: Array

    @classmethod
    def of(cls, items: Sequence[Item]) -> Self:
        """Count at each threshold, for the items that have a score."""
        scored = [item for item in items if item.score is not None]
        scores, rank = np.unique(
            np.array([item.score for item in scored], float), return_inverse=True
        )
        defective = np.array([item.label == "defective" for item in scored], bool)
        caught, rejected = (
            np.concatenate([[0], np.bincount(rank[among], minlength=len(scores))[::-1].cumsum()])
            for among in (defective, ~defective)
        )
        return cls(scores=scores[::-1], caught=caught, false_rejects=rejected)

    @property
    def defective(self) -> int:
        """Return the number of defective items."""
        return int(self.caught[-1])

    @property
    def good(self) -> int:
        """Return the number of good items."""
        return int(self.false_rejects[-1])

    @property
    def escapes(self) -> Array:
        """Return the number of escapes at each point."""
        return self.defective - self.caught

    @property
    def f1(self) -> Array:
        """Return the F1 score at each point."""
        return np.asarray(2 * self.caught / (self.caught + self.false_rejects + self.defective))

    @property
    def auroc(self) -> float | None:
        """Return the chance that a defective item scores above a good one. A tie counts half."""
        if not (self.good and self.defective):
            return None
        return float(np.trapezoid(self.caught, self.false_rejects)) / (self.good * self.defective)
