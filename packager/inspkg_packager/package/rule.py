"""How an image's scores become its decision. A stricter threshold never passes more.

1. With no threshold for a class, the score alone decides.
2. Otherwise each class's score is divided by that class's threshold, which gives its share.
3. Where the classes' probabilities add up, so do the shares. Elsewhere the largest share counts.
4. A share of 1 or more reaches the threshold. In a mask this is judged for each pixel.
5. A score that reaches even the highest threshold of any class reaches the threshold too.
6. A package of format 1 judges each class alone, because it was gated and signed that way.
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
    adds_up: bool = False
    is_mask: bool = False
    package_format: int = FORMAT

    @classmethod
    def of(cls, recipe: Recipe, thresholds: Thresholds, package_format: int = FORMAT) -> Self:
        output = recipe.output
        return cls(
            thresholds,
            classes=recipe.defect_classes,
            adds_up=isinstance(output, Classification | Segmentation) and bool(output.good),
            is_mask=isinstance(output, Segmentation),
            package_format=package_format,
        )

    @cached_property
    def uses_shares(self) -> bool:
        return per_class(self.thresholds) and self.package_format > 1

    @property
    def judges_pixels(self) -> bool:
        """Whether a `Score` holds only for these very thresholds."""
        return self.is_mask and self.uses_shares

    def limits(self, grade: Decision) -> dict[str, float]:
        """For each class, where REVIEW or NG begins."""
        return {name: levels(self.thresholds, name)[GRADES.index(grade)] for name in self.classes}

    def decide(self, score: Score) -> Decision:
        if score.error:
            return Decision.ERROR
        by_score = decide(self.thresholds, score.value)
        if by_score == Decision.ERROR or not per_class(self.thresholds):
            return by_score
        if not self.uses_shares:
            return worst(decide(self.thresholds, s, name) for name, s in score.classes.items())
        return worst([Decision.OK, *(grade for grade in GRADES if self.share(score, grade) >= 1)])

    def share(self, score: Score, grade: Decision) -> float:
        """How much of the way to REVIEW or NG an image has gone, with class thresholds."""
        limits = self.limits(grade)
        if self.judges_pixels:
            by_class = score.pixel_shares[grade]
        else:
            shares = [value / limits[name] for name, value in _class_scores(score).items()]
            by_class = sum(shares) if self.adds_up else max(shares)
        return max(by_class, (score.value or 0.0) / max(limits.values()))

    def deciding_class(self, score: Score, decision: Decision) -> str | None:
        """The class that did most for an NG or a REVIEW."""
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
