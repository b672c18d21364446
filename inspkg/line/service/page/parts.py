"""Describes an inspected part for people. An image that stands alone is a part with one view."""

from collections import Counter
from datetime import datetime
from functools import lru_cache
from pathlib import Path

from msgspec import Struct

from inspkg.line.inspecting.loaded_release import Result
from inspkg.line.service.outcomes import Frame, Inspected, Outcome
from inspkg_packager.base.documents import decode
from inspkg_packager.package.findings import Finding, Point
from inspkg_packager.package.manifest import MANIFEST, Manifest
from inspkg_packager.recipe.schema import Recipe
from inspkg_packager.recipe.thresholds import Decision

_MOST_SHAPES = 100  # in one view


class View(Struct, frozen=True, kw_only=True):
    """What the model has found in one frame. Positions are in the frame's pixels."""

    name: str | None
    time: datetime
    decision: Decision
    score: float | None
    defect: str | None
    findings: dict[str, int]  # the number of each class
    shapes: list[tuple[Point, ...]]  # around the findings, the most confident first
    peak: Point | None


class Part(Struct, frozen=True, kw_only=True):
    """A part with its views. The view that has decided comes first."""

    id: str  # Sorting these gives the oldest first.
    name: str | None
    lot: str | None
    inspection: str
    version: int
    views: list[View]


def described(arrivals: list[Inspected]) -> tuple[Part, list[Frame]]:
    """Describe a part whose views came in one or more calls. Its frames get the same order."""
    outcome = arrivals[0].outcome
    assert outcome.inspection and outcome.version, "a package has decided"
    views = [
        (_view(frame, result, arrival.outcome.time), frame)
        for arrival in arrivals
        for frame, result in arrival.views
    ]
    views.sort(key=lambda pair: _seriousness(pair[0]), reverse=True)
    part = Part(
        id=part_id(outcome),
        name=outcome.part,
        lot=outcome.lot,
        inspection=outcome.inspection,
        version=outcome.version,
        views=[view for view, _ in views],
    )
    return part, [frame for _, frame in views]


def part_id(outcome: Outcome) -> str:
    """Return a name for an outcome that is also safe as a file name."""
    return f"{outcome.time:%Y%m%d-%H%M%S-%f}-{outcome.counter}"


def bytes_in_memory(inspected: Inspected) -> int:
    """Return the size of all frames of an outcome."""
    contents = (frame.content for frame, _ in inspected.views)
    return sum(len(each) if isinstance(each, bytes) else each.nbytes for each in contents)


@lru_cache(maxsize=16)
def recipe_of(station: Path, package: str) -> Recipe:
    """Return the recipe of the package with this hash, which may no longer run.

    The service has verified the package before it inspected with it.
    """
    path = station / "releases" / package / MANIFEST
    return decode(path.read_bytes(), Manifest, str(path)).recipe


def _seriousness(view: View) -> tuple[bool, bool, float]:
    return view.decision == Decision.NG, view.decision == Decision.REVIEW, view.score or 0


def _view(frame: Frame, result: Result, time: datetime) -> View:
    findings = sorted(result.boxes, key=lambda finding: finding.confidence, reverse=True)
    return View(
        name=frame.view,
        time=time,
        decision=result.decision,
        score=result.score,
        defect=result.defect,
        findings=dict(Counter(finding.defect for finding in findings)),
        shapes=[_shape(finding) for finding in findings[:_MOST_SHAPES]],
        peak=result.peak,
    )


def _shape(finding: Finding) -> tuple[Point, ...]:
    left, top, right, bottom = finding.bounds
    return finding.outline or ((left, top), (right, top), (right, bottom), (left, bottom))
