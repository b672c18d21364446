"""Defines what a PLC reads and writes. Each field is one node, such as `Result.PartId`.

PLC programs contain these names and numbers, so they must never change. The defaults are the
values after a start, and none of them means OK.
"""

import math
from datetime import UTC, datetime
from typing import ClassVar, Self

from msgspec import Struct

from inspkg.line.service.outcomes import Outcome
from inspkg.line.service.status import Readiness, State
from inspkg_packager.recipe.thresholds import Decision

_VIEW_OK = "VIEW-OK"  # A PLC must not pass a part because one of its views is OK.
_DECISIONS = {Decision.OK: 1, Decision.NG: 2, Decision.REVIEW: 3, Decision.ERROR: 4, _VIEW_OK: 5}
_STATES: dict[State, int] = {"ready": 1, "loading": 2, "nothing-runs": 3, "fault": 4}
_LARGEST_DINT = 2**31 - 1
_NEVER = datetime(1970, 1, 1, tzinfo=UTC)


class Group(Struct, frozen=True, kw_only=True, rename="pascal"):
    """Nodes that change together."""

    folder: ClassVar[str]


class Station(Group, frozen=True, kw_only=True):
    """Whether the station can inspect, and what runs."""

    folder = "Station"

    heartbeat: int = 0
    ready: bool = False
    state: int = 0
    message: str = ""
    product_id: str = ""
    version: int = 0
    internal_recipe_id: str = ""
    revoked: bool = False

    @classmethod
    def of(cls, readiness: Readiness, heartbeat: int) -> Self:
        """Return the nodes for the service's readiness."""
        return cls(
            heartbeat=_wrapped(heartbeat),
            ready=readiness.ready,
            state=_STATES[readiness.state],
            message=readiness.why or "",
            product_id=readiness.inspection or "",
            version=readiness.version or 0,
            internal_recipe_id=readiness.sha256 or "",
            revoked=readiness.revoked,
        )


class Result(Group, frozen=True, kw_only=True):
    """The last result."""

    folder = "Result"

    decision: int = 0
    part_id: str = ""
    view: str = ""
    lot: str = ""
    score: float = math.nan  # 0 would look like a perfect part.
    defect: str = ""
    message: str = ""
    product_id: str = ""
    version: int = 0
    internal_recipe_id: str = ""
    creation_time: datetime = _NEVER
    result_id: str = ""
    summary: str = ""  # for a client that cannot read several nodes in one request
    counter: int = 0

    @classmethod
    def of(cls, outcome: Outcome, start_id: str) -> Self:
        """Return the nodes for an outcome. `start_id` is different after each start."""
        counter = _wrapped(outcome.counter)
        part = outcome.part or outcome.image or ""
        is_one_good_view = outcome.is_partial and outcome.decision == Decision.OK
        decision = _VIEW_OK if is_one_good_view else outcome.decision
        return cls(
            decision=_DECISIONS[decision],
            part_id=part,
            view=outcome.view or "",
            lot=outcome.lot or "",
            score=math.nan if outcome.score is None else outcome.score,
            defect=outcome.defect or "",
            message=outcome.error or "",
            product_id=outcome.inspection or "",
            version=outcome.version or 0,
            internal_recipe_id=outcome.sha256 or "",
            creation_time=outcome.time.astimezone(UTC),
            result_id=f"{start_id}-{outcome.counter}",
            summary=f"{counter};{decision};{part}",
            counter=counter,
        )


class ChangeoverRequest(Group, frozen=True, kw_only=True):
    """The only nodes that a PLC may write."""

    folder = "Changeover"

    product_id: str = ""
    by: str = ""
    reason: str = ""
    request: bool = False


class ChangeoverAnswer(Group, frozen=True, kw_only=True):
    """While `request` is true, exactly one of the three flags is true."""

    folder = "Changeover"

    message: str = ""
    busy: bool = False
    done: bool = False
    failed: bool = False


def _wrapped(count: int) -> int:
    """Start again at 1 after the largest DINT, because 0 means that there is nothing yet."""
    return (count - 1) % _LARGEST_DINT + 1
