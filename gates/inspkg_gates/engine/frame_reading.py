"""What the model has found in a whole frame: the worst of its windows, and all their findings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self, TypeVar

from msgspec.structs import replace

from inspkg_gates.findings.heat import HeatMap
from inspkg_gates.findings.reading import Reading
from inspkg_gates.findings.seams import join_pieces
from inspkg_gates.findings.sighting import Sighting
from inspkg_gates.images.bounds import Bounds
from inspkg_packager.package.evidence import Score
from inspkg_packager.package.findings import Finding, Point
from inspkg_packager.package.rule import Rule
from inspkg_packager.recipe.outputs import Segmentation
from inspkg_packager.recipe.schema import Recipe
from inspkg_packager.recipe.thresholds import levels

K = TypeVar("K")


class StageTimes(NamedTuple):
    """The seconds of work in each stage."""

    steps: float
    model: float
    reader: float


class WindowReading(NamedTuple):
    """The reading of one window, and where that window is."""

    reading: Reading
    seen: Bounds
    region: str | None
    times: StageTimes


@dataclass(frozen=True)
class FrameReading:
    """The score of one frame, with the details that the model's family provides."""

    score: Score
    size: tuple[int, int]
    seen: Sequence[Bounds]  # one rectangle for each window
    peak: Point | None
    maps: Sequence[HeatMap]  # only where the caller has asked for them
    times: StageTimes  # of all windows together, which may have run at the same time

    @classmethod
    def of(cls, windows: Sequence[WindowReading], recipe: Recipe, size: tuple[int, int]) -> Self:
        """Join the readings of a frame's windows."""
        readings = [window.reading for window in windows]
        worst = max(readings, key=lambda reading: reading.score)
        classes = _highest([reading.classes for reading in readings])
        runners_up = _highest([reading.runners_up for reading in readings])
        score = Score(
            value=worst.score,
            classes=classes,
            runners_up={name: value for name, value in runners_up.items() if value > classes[name]},
            place_shares=_highest([reading.place_shares for reading in readings]),
            findings=None if worst.pieces is None else _findings(windows, recipe),
            list_ends_at=max(reading.list_ends_at for reading in readings),
        )
        return cls(
            score=score,
            size=size,
            seen=[window.seen for window in windows],
            peak=worst.peak,
            maps=[reading.heat for reading in readings if reading.heat],
            times=StageTimes(*map(sum, zip(*(window.times for window in windows), strict=True))),
        )

    @property
    def findings(self) -> tuple[Finding, ...]:
        """Return the findings, strongest first."""
        return self.score.findings or ()

    @property
    def stored_score(self) -> Score:
        """Return the score for the gate's evidence. No rule reads outlines, and they are long."""
        if not self.findings:
            return self.score
        findings = tuple(replace(finding, outline=None) for finding in self.findings)
        return replace(self.score, findings=findings)

    def flagged(self, rule: Rule) -> list[Finding]:
        """Return the findings that reach a threshold, and so affected the decision."""
        if rule.is_mask and not rule.limits:  # It has findings only where it reaches a threshold.
            return list(self.findings)
        return [f for f in self.findings if f.confidence >= levels(rule.thresholds, f.defect)[0]]


def _highest(tables: Sequence[Mapping[K, float]]) -> dict[K, float]:
    highest = dict(tables[0])
    for table in tables[1:]:
        for key, value in table.items():
            highest[key] = max(value, highest.get(key, value))
    return highest


def _findings(windows: Sequence[WindowReading], recipe: Recipe) -> tuple[Finding, ...]:
    if len(windows) == 1 and not recipe.regions:
        findings = [piece.finding for piece in windows[0].reading.pieces or ()]
    else:
        sightings = [
            Sighting(piece.changed(region=window.region), window.seen, call)
            for call, window in enumerate(windows)
            for piece in window.reading.pieces or ()
        ]
        findings = join_pieces(sightings, by_pixels=isinstance(recipe.output, Segmentation))
    findings = [finding for finding in findings if finding.confidence]
    if speck_area := min(window.reading.speck_area for window in windows):
        score = max(window.reading.score for window in windows)
        findings = [_as_speck(f, score) if f.area < speck_area else f for f in findings]
    findings.sort(key=lambda finding: -finding.confidence)
    if mm_per_pixel := recipe.image.mm_per_pixel:
        findings = [finding.calibrated(mm_per_pixel) for finding in findings]
    return tuple(findings)


def _as_speck(finding: Finding, score: float) -> Finding:
    """Let a small patch count only if all patches together have `min_pixels`."""
    return replace(finding, confidence=min(finding.confidence, score), may_repeat=True)
