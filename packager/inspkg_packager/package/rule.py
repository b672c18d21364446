"""Turns an image's scores into its decision. A stricter threshold never passes more images.

1. If no class has its own threshold, the image's score alone decides.
2. Otherwise, each class's score is divided by that class's threshold. The result is its share.
3. If the probabilities of the classes add up, the shares are added. If not, the largest one counts.
4. A share of 1 or more reaches the threshold. In a mask, this is decided for each pixel.
5. If the image's score reaches the highest of all class thresholds, it also reaches the threshold.
6. A format 1 package decides each class separately, because it was gated and signed that way.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from inspkg_packager.package.evidence import Score
from inspkg_packager.package.manifest import FORMAT
from inspkg_packager.recipe.outputs import Classification, Segmentation
from inspkg_packager.recipe.schema import Recipe
from inspkg_packager.recipe.thresholds import Decision, Thresholds, decide, levels, per_class, worst

GRADES = (Decision.REVIEW, Decision.NG)


@dataclass(frozen=True)
class Rule:
    """Thresholds, together with what the recipe and the package's format say about them."""

    thresholds: Thresholds
    classes: tuple[str, ...] = ()
    adds_up: bool = False  # whether the probabilities of the classes add up (rule 3)
    is_mask: bool = False
    package_format: int = FORMAT

    @classmethod
    def of(cls, recipe: Recipe, thresholds: Thresholds, package_format: int = FORMAT) -> Self:
        """Return the rule for a recipe with these thresholds."""
        output = recipe.output
        return cls(
            thresholds=thresholds,
            classes=recipe.defect_classes,
            adds_up=isinstance(output, Classification | Segmentation) and bool(output.good),
            is_mask=isinstance(output, Segmentation),
            package_format=package_format,
        )

    @cached_property
    def uses_shares(self) -> bool:
        """Return whether rules 2 to 5 apply."""
        return per_class(self.thresholds) and self.package_format > 1

    @property
    def judges_pixels(self) -> bool:
        """Return whether pixels are judged. A `Score` is then valid only for these thresholds."""
        return self.is_mask and self.uses_shares

    def limits(self, grade: Decision) -> dict[str, float]:
        """Return, for each class, the score at which REVIEW or NG begins."""
        return {name: levels(self.thresholds, name)[GRADES.index(grade)] for name in self.classes}

    def decide(self, score: Score) -> Decision:
        """Return the decision for one image."""
        if score.error:
            return Decision.ERROR
        by_score = decide(self.thresholds, score.value)
        if by_score == Decision.ERROR or not per_class(self.thresholds):
            return by_score
        if not self.uses_shares:
            return worst(
                decide(self.thresholds, value, name) for name, value in score.classes.items()
            )
        reached = [grade for grade in GRADES if self.share(score, grade) >= 1]
        return worst([Decision.OK, *reached])

    def share(self, score: Score, grade: Decision) -> float:
        """Return an image's share of the class thresholds for REVIEW or NG. 1 reaches them."""
        limits = self.limits(grade)
        if self.judges_pixels:
            by_class = score.pixel_shares[grade]
        else:
            shares = [value / limits[name] for name, value in _class_scores(score).items()]
            by_class = sum(shares) if self.adds_up else max(shares)
        by_score = (score.value or 0.0) / max(limits.values())  # rule 5
        return max(by_class, by_score)

    def deciding_class(self, score: Score, decision: Decision) -> str | None:
        """Return the class that contributed most to an NG or a REVIEW."""
        if decision not in GRADES:
            return None
        limits = self.limits(decision)
        if self.uses_shares:
            scores = _class_scores(score)
            return max(scores, key=lambda name: scores[name] / limits[name])
        reaching = [name for name, value in score.classes.items() if value >= limits[name]]
        return max(reaching or score.classes, key=score.classes.__getitem__, default=None)


def _class_scores(score: Score) -> Mapping[str, float]:
    return score.classes | score.runners_up
