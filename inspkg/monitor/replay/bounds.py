"""Says what one row of a log proves about another package's decision. No disk access.

1. A logged score is valid only for the same model, pipeline and score keys.
2. A log has one score for each image. Class thresholds, limits and ignored boxes read more than
   that. The score then gives only the best and the worst decision that are possible.
3. A stricter threshold never passes more. So the logged decision is a bound too.
4. If the other package's frame check may refuse more frames, any decision may become ERROR.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from inspkg_packager.package.frames import AcceptedRange, FrameProfile, Profiles
from inspkg_packager.package.verification import Package
from inspkg_packager.recipe.finding_limits import LimitKind
from inspkg_packager.recipe.outputs import Classification, Detection
from inspkg_packager.recipe.thresholds import Decision, decide, levels, per_class

SEVERITY = {decision: rank for rank, decision in enumerate(Decision)}

_SUM_ERROR = 0.02  # A model's probabilities may add up to a little more than 1.


class Bounds(NamedTuple):
    """The best and the worst decision that an image may get."""

    best: Decision
    worst: Decision


ANY_DECISION = Bounds(Decision.OK, Decision.ERROR)


class ScoreRule:
    """What one score says about one package's decision."""

    def __init__(self, package: Package) -> None:
        rule = package.rule
        output = package.manifest.recipe.output
        self.rule = rule
        self.levels = [levels(rule.thresholds, name) for name in rule.classes or [""]]
        self.needs_findings = any(limit.kind == LimitKind.MIN_COUNT for limit in rule.limits)
        self.is_by_class_alone = per_class(rule.thresholds) and not rule.uses_shares  # format 1
        reviews, rejects = zip(*self.levels, strict=True)
        self._strictest = {"review": min(reviews), "reject": min(rejects)}
        self._loosest = {"review": max(reviews), "reject": max(rejects)}
        self._is_plain = not per_class(rule.thresholds) and not rule.limits
        # An ignored box, or a box with an empty mask, can decide without giving the score.
        self._hides_boxes = isinstance(output, Detection) and bool(
            rule.ignores_boxes or output.masks
        )
        self._score_is_highest = isinstance(output, Classification | Detection)

    def bounds(self, score: float, rounding: float) -> Bounds:
        """Return the decisions that an image with this score may get."""
        lowest = score - rounding
        highest = score + 0.999 * rounding  # The upper end would be rounded to the next number.
        has_floor = not (self.rule.limits or self.is_by_class_alone)
        best = decide(self._loosest, lowest) if has_floor else Decision.OK
        return Bounds(best, self._worst(highest))

    def _worst(self, score: float) -> Decision:
        if self._hides_boxes or self.needs_findings:
            return Decision.NG
        if self._is_plain:
            return decide(self._strictest, score)
        if not self._score_is_highest:
            return Decision.NG
        worst = decide(self._strictest, score + _SUM_ERROR if self.rule.adds_up else score)
        # With limits, a full list of findings is NG from the review threshold up.
        return Decision.NG if self.rule.limits and worst != Decision.OK else worst


@dataclass(frozen=True)
class Comparison:
    """Compares the package that ran with a candidate that has the same scores."""

    ran: Package
    candidate: Package

    @cached_property
    def old(self) -> ScoreRule:
        """Return the rule of the package that ran."""
        return ScoreRule(self.ran)

    @cached_property
    def new(self) -> ScoreRule:
        """Return the candidate's rule."""
        return ScoreRule(self.candidate)

    @cached_property
    def accepts_the_same_frames(self) -> bool:
        """Return whether every frame that passed the old frame check passes the new one."""
        return _accepts_all(self.candidate.manifest.frames, self.ran.manifest.frames)

    def bounds(self, score: float, rounding: float, was: Decision) -> Bounds | None:
        """Return the candidate's possible decisions, or None if `was` does not fit the score."""
        best, worst = self.old.bounds(score, rounding)
        if not SEVERITY[best] <= SEVERITY[was] <= SEVERITY[worst]:
            return None
        best, worst = self.new.bounds(score, rounding)
        is_no_looser, is_no_stricter = self._direction
        if is_no_looser and SEVERITY[was] > SEVERITY[best]:
            best = was
        if is_no_stricter and SEVERITY[was] < SEVERITY[worst]:
            worst = was
        return Bounds(best, worst if self.accepts_the_same_frames else Decision.ERROR)

    @cached_property
    def _direction(self) -> tuple[bool, bool]:
        """Return whether the candidate is nowhere looser, and whether it is nowhere stricter."""
        old = self.old
        new = self.new
        if old.rule == new.rule:
            return True, True
        if old.is_by_class_alone or new.is_by_class_alone:
            return False, False
        if old.needs_findings or set(old.rule.limits) != set(new.rule.limits):
            return False, False
        steps = [
            after - before
            for pair in zip(old.levels, new.levels, strict=True)
            for before, after in zip(*pair, strict=True)
        ]
        return max(steps) <= 0, min(steps) >= 0


def _accepts_all(new: Profiles, old: Profiles) -> bool:
    if not new:
        return True
    return new.keys() == old.keys() and all(_is_as_wide(new[view], old[view]) for view in new)


def _is_as_wide(new: FrameProfile, old: FrameProfile) -> bool:
    if new.color not in (None, old.color):
        return False
    ranges: list[tuple[AcceptedRange, AcceptedRange]] = []
    if new.size:
        if not old.size:
            return False
        ranges += [(new.size.width, old.size.width), (new.size.height, old.size.height)]
    if new.levels:
        if not old.levels or new.levels.other_bands_max < old.levels.other_bands_max:
            return False
        if (new.levels.bands, new.levels.used_bits) != (old.levels.bands, old.levels.used_bits):
            return False
        ranges.append((new.levels.brightness, old.levels.brightness))
        ranges.append((new.levels.contrast, old.levels.contrast))
    return all(wide.min <= narrow.min and narrow.max <= wide.max for wide, narrow in ranges)
