"""Finds shares of ERROR, NG and REVIEW that are far above those of a baseline.

This needs no scores, so it works where there are too few for a PSI. A limit lies a wide margin
above the baseline's share, because a line has real defects and the good golden images have none.
A share is an alarm only if its exact binomial lower bound is above that limit.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from inspkg_gates.metrics.binomial import chance_of_at_least
from inspkg_packager.protocol.summary import Summary
from inspkg_packager.recipe.thresholds import Decision

FALSE_ALARMS = 0.001  # for a line whose true share is exactly at the limit

ShareKind = Literal["ERROR", "NG", "NG or REVIEW"]

# The margin is a part of the way from the baseline's share to 100 %.
_MARGINS: dict[ShareKind, float] = {"ERROR": 0.05, "NG": 0.2, "NG or REVIEW": 0.2}
# A baseline from a time when the line was broken must not make a broken line look normal.
_HIGHEST_LIMITS: dict[ShareKind, float] = {"ERROR": 0.5, "NG": 0.8, "NG or REVIEW": 0.8}


@dataclass(frozen=True)
class HighShare:
    """`count` of `of` items had this kind of decision, which is far more than in the baseline."""

    kind: ShareKind
    count: int
    of: int
    baseline: float
    limit: float


def item_count(summary: Summary) -> int:
    """Count the images or parts, including images that have a score and no decision."""
    decided = sum(summary.decisions.values())
    if summary.unit == "part":
        return decided
    return max(decided, summary.scores.count + summary.decisions.get(Decision.ERROR, 0))


def has_decisions(decisions: Mapping[Decision, int], items: int) -> bool:
    """Return whether the NG and REVIEW shares are known. A log of only scores has neither."""
    only_errors = decisions.keys() <= {Decision.ERROR}
    return not only_errors or 0 < items == decisions.get(Decision.ERROR)


def count_of(kind: ShareKind, summaries: Iterable[Summary]) -> tuple[int, int]:
    """Count the items of this kind, and the items that could have been of this kind."""
    decisions = Counter[Decision]()
    items = 0
    for summary in summaries:
        decisions.update(summary.decisions)
        items += item_count(summary)
    if kind == "ERROR":
        return decisions[Decision.ERROR], items
    count = decisions[Decision.NG]
    if kind == "NG or REVIEW":
        count += decisions[Decision.REVIEW]
    return count, decisions.total() - decisions[Decision.ERROR]


def high_errors(period: list[Summary], baseline: list[Summary]) -> HighShare | None:
    """Return the share of ERROR in a period, if it is an alarm."""
    return _high_share("ERROR", period, baseline)


def high_rejects(period: list[Summary], baseline: list[Summary]) -> HighShare | None:
    """Return the share of NG, or else of NG and REVIEW together, if it is an alarm."""
    return _high_share("NG", period, baseline) or _high_share("NG or REVIEW", period, baseline)


def _high_share(
    kind: ShareKind, period: list[Summary], baseline: list[Summary]
) -> HighShare | None:
    count, of = count_of(kind, period)
    usual_count, usual_of = count_of(kind, baseline)
    usual = usual_count / usual_of if usual_of else 0.0
    limit = min(usual + _MARGINS[kind] * (1 - usual), _HIGHEST_LIMITS[kind])
    if count <= limit * of or chance_of_at_least(count, of, limit) > FALSE_ALARMS:
        return None
    return HighShare(kind=kind, count=count, of=of, baseline=usual, limit=limit)
