"""Compares an image's findings with the training tool's boxes. No disk access.

Right scores do not prove right boxes, and limits measure the boxes. Each box that reaches a
threshold must be on the other side too, with the same class, confidence and corners. Weaker boxes
are not compared, because they decide nothing.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from inspkg_gates.datasets.samples import Sample
from inspkg_gates.findings.outlines import corners_of
from inspkg_gates.images.bounds import area, common
from inspkg_gates.images.pixels import Array
from inspkg_packager.package.evidence import Score
from inspkg_packager.package.findings import Finding
from inspkg_packager.recipe.schema import Recipe
from inspkg_packager.recipe.thresholds import Thresholds, levels


@dataclass(frozen=True)
class BoxCheck:
    """The settings of the comparison for one golden set."""

    recipe: Recipe
    thresholds: Thresholds
    weakest: float  # The tool may have left out all boxes below its weakest one.

    @classmethod
    def of(cls, samples: Iterable[Sample], recipe: Recipe, thresholds: Thresholds) -> Self:
        """Return the check for the tool's boxes in these samples."""
        confidences = (box.confidence for sample in samples for box in sample.tool_boxes or ())
        return cls(recipe, thresholds, weakest=min(confidences, default=1.0))

    def difference(self, expected: Sequence[Finding], score: Score) -> str | None:
        """Describe the first box that only one side has, or return None if both agree."""
        if score.frame is None:
            return None
        size = (score.frame.width, score.frame.height)
        found = score.of_model.findings or ()
        for box in self._deciding(expected, max(score.of_model.list_ends_at, self.weakest)):
            if not any(self._same(box, ours, size) for ours in found):
                ours = max(found, key=lambda f: -abs(f.confidence - box.confidence), default=None)
                instead = f"The most similar one here is {_text(ours)}." if ours else ""
                return f"Only the training tool has {_text(box)}. {instead}".strip()
        for ours in self._deciding([f for f in found if not f.may_repeat], self.weakest):
            if not any(self._same(box, ours, size) for box in expected):
                return f"The training tool does not have {_text(ours)}."
        return None

    def _deciding(self, boxes: Sequence[Finding], least: float) -> list[Finding]:
        """Return the boxes that reach a threshold by more than the tolerance of a score."""
        margin = self.recipe.gate.score_tolerance
        return [
            box
            for box in boxes
            if box.confidence
            >= max(least - margin, levels(self.thresholds, box.defect)[0]) + margin
        ]

    def _same(self, tool: Finding, ours: Finding, size: tuple[int, int]) -> bool:
        gate = self.recipe.gate
        if tool.defect != ours.defect:
            return False
        if (
            self.recipe.tiles or self.recipe.regions
        ):  # Each tool joins boxes at seams in its own way.
            is_as_strong = ours.confidence >= tool.confidence - gate.score_tolerance
            return is_as_strong and _mostly_shared(tool, ours)
        if not gate.reproduces(tool.confidence, ours.confidence):
            return False
        is_rotated = tool.angle is not None and ours.angle is not None
        first, second = (
            _rotated(box) if is_rotated else _upright(box, size) for box in (tool, ours)
        )
        distances = np.abs(first[:, None] - second).max(axis=2)
        return bool(
            max(distances.min(axis=0).max(), distances.min(axis=1).max()) <= gate.box_pixels
        )


def _upright(box: Finding, size: tuple[int, int]) -> Array:
    """Return two corners inside the frame, because only some tools cut boxes at the edge."""
    return np.reshape(box.bounds, (2, 2)).clip(0, size)


def _rotated(box: Finding) -> Array:
    center = np.array([[box.cx, box.cy]])
    return np.asarray(
        corners_of(center, np.array([[box.width, box.height]]), np.array([box.angle]))[0]
    )


def _mostly_shared(a: Finding, b: Finding) -> bool:
    return 2 * area(common(a.bounds, b.bounds)) >= min(area(a.bounds), area(b.bounds)) > 0


def _text(box: Finding) -> str:
    return (
        f"{box.defect} {box.confidence:.2f} from ({box.x1:.0f}, {box.y1:.0f}) "
        f"to ({box.x2:.0f}, {box.y2:.0f})"
    )
