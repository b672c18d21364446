"""Turns an image's scores and findings into its decision.

1. If no class has its own threshold or a limit, the image's score alone decides.
2. Otherwise, each class's score is divided by that class's threshold. The result is its share.
3. If the probabilities of the classes add up, the shares are added. If not, the largest one counts.
4. A share of 1 or more reaches the threshold. This is decided for each pixel, region or tile.
5. If the image's score reaches the highest of all class thresholds, it also reaches the threshold.
6. A format 1 package decides each class separately, because it was gated and signed that way.

Limits, such as `max_count.pit`, change this:

7. A class with a limit has no share, and rule 5 is not used. Its findings that reach its threshold
   are counted and measured. A class with no limit may have no such finding.
8. If findings that reach a threshold may be missing, because their list is full, the image is NG.
   This also applies to a detector with an ignore mask, because ignored boxes can fill a list.

A stricter threshold or limit never passes more images. The one exception is a class that must be
present (`min_count`). There, a lower threshold counts more findings.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from inspkg_packager.package.evidence import Cause, Score
from inspkg_packager.package.findings import Finding, measure
from inspkg_packager.package.manifest import FORMAT
from inspkg_packager.recipe.finding_limits import FindingLimit, finding_limits
from inspkg_packager.recipe.outputs import Classification, Segmentation
from inspkg_packager.recipe.schema import Recipe
from inspkg_packager.recipe.thresholds import Decision, Thresholds, decide, levels, per_class, worst

GRADES = (Decision.REVIEW, Decision.NG)

# The two causes of a decision that are not the name of a threshold.
SHARES = "shares"
FULL_LIST = "full_list"


@dataclass(frozen=True)
class Rule:
    """Thresholds, together with what the recipe and the package's format say about them."""

    thresholds: Thresholds
    classes: tuple[str, ...] = ()
    adds_up: bool = False  # whether the probabilities of the classes add up (rule 3)
    is_mask: bool = False
    package_format: int = FORMAT
    mm_per_pixel: float | None = None
    has_windows: bool = False  # whether a frame is divided into regions or tiles
    ignores_boxes: bool = False

    @classmethod
    def of(cls, recipe: Recipe, thresholds: Thresholds, package_format: int = FORMAT) -> Self:
        """Return the rule for a recipe with these thresholds."""
        output = recipe.output
        return cls(
            thresholds=thresholds,
            classes=recipe.defect_classes,
            adds_up=isinstance(output, Classification | Segmentation) and output.adds_up,
            is_mask=isinstance(output, Segmentation),
            package_format=package_format,
            mm_per_pixel=recipe.image.mm_per_pixel,
            has_windows=bool(recipe.regions or recipe.tiles),
            ignores_boxes=bool(recipe.ignore) and not isinstance(output, Segmentation),
        )

    @cached_property
    def limits(self) -> list[FindingLimit]:
        """Return the limits on the number and the size of findings."""
        return finding_limits(self.thresholds)

    @cached_property
    def unlimited_classes(self) -> tuple[str, ...]:
        """Return the classes that have no limit, so that their scores decide."""
        limited = {limit.defect for limit in self.limits}
        return tuple(name for name in self.classes if name not in limited)

    @cached_property
    def uses_shares(self) -> bool:
        """Return whether rules 2 to 5 apply."""
        return per_class(self.thresholds) and self.package_format > 1

    @property
    def judges_places(self) -> bool:
        """Return whether rule 4 is used for each pixel or window of a frame.

        A `Score` is then valid only for these thresholds.
        """
        return self.uses_shares and (self.is_mask or (self.adds_up and self.has_windows))

    def levels(self, grade: Decision) -> dict[str, float]:
        """Return, for each class, the score at which REVIEW or NG begins."""
        return {name: levels(self.thresholds, name)[GRADES.index(grade)] for name in self.classes}

    def can_reuse(self, score: Score) -> bool:
        """Return whether a score from a run with other thresholds is valid for this rule too."""
        if any(finding.is_inside_out for finding in score.findings or ()):
            return False  # It is ERROR if it reaches a threshold.
        return not self.limits or (score.findings is not None and not score.list_ends_at)

    def decide(self, score: Score) -> Decision:
        """Return the decision for one image."""
        if score.error:
            return Decision.ERROR
        by_score = decide(self.thresholds, _highest(score))
        if by_score == Decision.ERROR:
            return by_score
        if self._full_list(score):
            return Decision.NG
        if self.limits:
            if score.findings is None:
                return Decision.ERROR
            reached = [grade for grade in GRADES if self._cause_with_limits(score, grade)]
        elif self.uses_shares:
            reached = [grade for grade in GRADES if self.share(score, grade) >= 1]
        elif per_class(self.thresholds):  # rule 6
            classes = score.classes.items()
            return worst(decide(self.thresholds, value, name) for name, value in classes)
        else:
            return by_score
        return worst([Decision.OK, *reached])

    def cause(self, score: Score, decision: Decision) -> Cause | None:
        """Return why an image got the NG or the REVIEW that `decide` gave it."""
        if decision not in GRADES:
            return None
        if self.limits:
            return self._cause_with_limits(score, decision) or self._full_list(score)
        if full := self._full_list(score):
            return full
        if self.uses_shares:
            return self._cause_by_shares(score, decision)
        by_class = self.levels(decision)
        scores = _class_scores(score) if self.package_format > 1 else score.classes
        reaching = [name for name, value in scores.items() if value >= by_class[name]]
        defect = max(reaching or scores, key=scores.__getitem__, default=None)
        measured = scores[defect] if defect and per_class(self.thresholds) else _highest(score)
        return self._threshold_cause(decision, defect, measured or 0.0)

    def share(self, score: Score, grade: Decision) -> float:
        """Return an image's share of the class thresholds for REVIEW or NG. 1 reaches them."""
        if self.judges_places:
            by_class = score.place_shares[grade]
        else:
            shares = self._class_shares(score, grade).values()
            by_class = sum(shares) if self.adds_up and not self.is_mask else max(shares, default=0)
        if self.limits:
            return by_class
        return max(by_class, (score.value or 0.0) / max(self.levels(grade).values()))  # rule 5

    def measured(
        self, score: Score, grade: Decision = Decision.NG, offset: float = 0.0
    ) -> dict[str, float]:
        """Return what each limit measures, by its name. `offset` is added to the thresholds."""
        by_class = self.levels(grade)
        measured = {}
        for limit in self.limits:
            level = by_class[limit.defect] + offset
            findings = [f for f in _findings(score, limit.defect) if f.confidence >= level]
            measured[limit.name] = measure(limit.kind, findings, self.mm_per_pixel)
        return measured

    def _class_shares(self, score: Score, grade: Decision) -> dict[str, float]:
        by_class = self.levels(grade)
        scores = _class_scores(score)
        return {name: scores[name] / by_class[name] for name in self.unlimited_classes}

    def _cause_by_shares(self, score: Score, grade: Decision) -> Cause:
        shares = self._class_shares(score, grade)
        defect = max(shares, key=shares.__getitem__)
        if shares[defect] >= 1:
            return self._threshold_cause(grade, defect, _class_scores(score)[defect])
        return Cause(rule=SHARES, measured=self.share(score, grade), limit=1, defect=defect)

    def _cause_with_limits(self, score: Score, grade: Decision) -> Cause | None:
        by_class = self.levels(grade)
        if self.share(score, grade) >= 1:
            return self._cause_by_shares(score, grade)
        for name in self.unlimited_classes:
            highest = max((finding.confidence for finding in _findings(score, name)), default=0)
            if highest >= by_class[name]:
                return self._threshold_cause(grade, name, highest)
        for limit, measured in zip(self.limits, self.measured(score, grade).values(), strict=True):
            if limit.is_broken_by(measured):
                return Cause(limit.name, measured=measured, limit=limit.value, defect=limit.defect)
        return None

    def _full_list(self, score: Score) -> Cause | None:
        if not (score.list_ends_at and (self.limits or self.ignores_boxes)):
            return None
        lowest = min(self.levels(Decision.REVIEW).values())
        if score.list_ends_at < lowest:
            return None
        return Cause(rule=FULL_LIST, measured=score.list_ends_at, limit=lowest, defect=None)

    def _threshold_cause(self, grade: Decision, defect: str | None, measured: float) -> Cause:
        review, reject = levels(self.thresholds, defect or "")
        name = "review" if grade == Decision.REVIEW and review < reject else "reject"
        if f"{name}.{defect}" in self.thresholds:
            name = f"{name}.{defect}"
        return Cause(rule=name, measured=measured, limit=self.thresholds[name], defect=defect)


def _highest(score: Score) -> float | None:
    """Return the image's score, or a higher one of a box that the training tool would drop."""
    return None if score.value is None else max([score.value, *score.runners_up.values()])


def _class_scores(score: Score) -> Mapping[str, float]:
    return score.classes | score.runners_up


def _findings(score: Score, defect: str) -> list[Finding]:
    return [finding for finding in score.findings or () if finding.defect == defect]
