"""Chooses a threshold by a stated policy, or says why the data cannot support one."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil
from typing import Literal

import numpy as np

from inspkg_gates.errors import CannotTune, NoDefectiveItems, NoGoodItemPasses
from inspkg_gates.images.pixels import Array
from inspkg_gates.metrics.binomial import rate
from inspkg_gates.metrics.curves import Sweep
from inspkg_gates.metrics.items import Item
from inspkg_packager.base.text import counted, listing
from inspkg_packager.package.figures import Rate

Policy = Literal["f1", "no-escapes", "cap", "cost", "zone"]


@dataclass(frozen=True)
class Targets:
    """The escape rate, the cap on false rejects and the cost of an escape that policies use."""

    escape_rate: float = 0.0
    cap: float = 0.05
    cost: float = 10.0

    def goal(self, policy: Policy) -> str:
        """Describe in words what a policy tries to reach."""
        escapes = f"at most {100 * self.escape_rate:g} %" if self.escape_rate else "no"
        capped = f"at most {100 * self.cap:g} % false rejects"
        return {
            "f1": "best F1",
            "no-escapes": f"{escapes} escapes",
            "cap": capped,
            "cost": f"lowest cost, if an escape costs as much as {self.cost:g} false rejects",
            "zone": f"{escapes} escapes and {capped}, with REVIEW between the two thresholds",
        }[policy]


@dataclass(frozen=True)
class Proposal:
    """The thresholds that a policy proposes, and their results on the data."""

    policy: Policy
    goal: str
    threshold: float  # reject
    review: float | None
    escapes: Rate
    false_rejects: Rate
    reviews: Rate
    recall: float | None
    precision: float | None


def propose(items: Sequence[Item], policy: Policy, targets: Targets, lowest: float) -> Proposal:
    """Propose thresholds by a policy. `lowest` is the lowest threshold that the recipe allows."""
    sweep = _checked_sweep(items, policy)
    reject = _point(sweep, "cap" if policy == "zone" else policy, targets)
    review = reject
    if policy == "zone":
        review = _point(sweep, "no-escapes", targets)
        # One threshold that meets both targets needs no zone.
        review = max(review, reject)
    threshold = _threshold(sweep, reject, lowest)
    rejected = sweep.caught + sweep.false_rejects
    return Proposal(
        policy=policy,
        goal=targets.goal(policy),
        threshold=threshold,
        review=_threshold(sweep, review, lowest) if review != reject else None,
        escapes=rate(int(sweep.escapes[review]), sweep.defective),
        false_rejects=rate(int(sweep.false_rejects[reject]), sweep.good),
        reviews=rate(int(rejected[review] - rejected[reject]), len(items)),
        recall=float(sweep.caught[reject] / sweep.defective) if sweep.defective else None,
        precision=float(sweep.caught[reject] / rejected[reject]) if sweep.defective else None,
    )


def _checked_sweep(items: Sequence[Item], policy: Policy) -> Sweep:
    if unscored := [item.name for item in items if item.score is None]:
        raise CannotTune(
            f"Tuning needs valid scores, and these items have none: {listing(unscored)}."
        )
    sweep = Sweep.of(items)
    if not sweep.good:
        raise CannotTune("There are no good items, so false rejects cannot be measured.")
    if not sweep.defective and policy != "cap":
        raise NoDefectiveItems()
    return sweep


def _point(sweep: Sweep, policy: Policy, targets: Targets) -> int:
    """Return the policy's best point. In a tie, fewer escapes win, then fewer false rejects."""
    escapes = sweep.escapes
    false_rejects = sweep.false_rejects
    loss: Array
    if policy == "f1":
        loss = -sweep.f1
    elif policy == "cost":
        loss = (targets.cost * escapes + false_rejects).round(9)
    elif policy == "no-escapes":
        loss = np.where(escapes / sweep.defective <= targets.escape_rate, false_rejects, np.inf)
    else:
        # With good items alone, the strictest threshold under the cap is the best guess.
        missed = escapes if sweep.defective else -false_rejects
        loss = np.where(false_rejects / sweep.good <= targets.cap, missed, np.inf)
    point = int(np.lexsort((false_rejects, escapes, loss))[0])
    if false_rejects[point] == sweep.good:
        raise NoGoodItemPasses(policy)
    if point == 0 and not sweep.defective and 0 < targets.cap < 1 / sweep.good:
        needed = counted(ceil(1 / targets.cap), "good item")
        raise CannotTune(f"This cap needs at least {needed}, but the data has only {sweep.good}.")
    if point == 0:
        raise CannotTune(
            "With these scores, the best threshold for this policy would reject nothing."
        )
    return point


def _threshold(sweep: Sweep, point: int, lowest: float) -> float:
    """Return a value midway between two scores, so that rounding cannot change a decision."""
    above = float(sweep.scores[point - 1])
    below = float(sweep.scores[point])
    floor = max(below, min(lowest, above))
    middle = floor / 2 + above / 2
    short = (float(f"{middle:.{digits}g}") for digits in range(6, 18))
    value = next(value for value in short if abs(value - middle) <= (above - floor) / 100)
    return value if value > below else above
