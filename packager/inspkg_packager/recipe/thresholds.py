"""Decisions, and the thresholds that lead to them: `reject`, `review`, and those of a class."""

import math
from collections.abc import Iterable, Mapping
from enum import StrEnum

from inspkg_packager.recipe.errors import (
    LimitNeedsFindings,
    NoCalibration,
    NoRejectThreshold,
    ReviewAboveReject,
    ThresholdOutOfRange,
    UnknownThreshold,
)
from inspkg_packager.recipe.finding_limits import (
    FindingLimit,
    LimitKind,
    finding_limits,
    is_finding_limit,
)
from inspkg_packager.recipe.identity import FRAME_KEYS
from inspkg_packager.recipe.outputs import Anomaly, Detection, Segmentation
from inspkg_packager.recipe.schema import Recipe

Thresholds = Mapping[str, float]


class Decision(StrEnum):
    """The result for an image or a part, from best to worst."""

    OK = "OK"
    REVIEW = "REVIEW"
    NG = "NG"
    ERROR = "ERROR"


_SEVERITY = {decision: rank for rank, decision in enumerate(Decision)}


def worst(decisions: Iterable[Decision]) -> Decision:
    """Return the worst decision, or ERROR if there are no decisions."""
    return max(decisions, key=_SEVERITY.__getitem__, default=Decision.ERROR)


def decide(thresholds: Thresholds, score: float | None, defect_class: str = "") -> Decision:
    """Return the decision for one number. For an image with class scores, use `Rule`."""
    if score is None or not math.isfinite(score):
        return Decision.ERROR
    review, reject = levels(thresholds, defect_class)
    score = float(score)  # NumPy would narrow the threshold to float32 instead.
    if score >= reject:
        return Decision.NG
    return Decision.REVIEW if score >= review else Decision.OK


def per_class(thresholds: Thresholds) -> bool:
    """Return whether any class has its own threshold for its score."""
    return any(name.startswith(("reject.", "review.")) for name in thresholds)


def levels(thresholds: Thresholds, defect_class: str = "") -> tuple[float, float]:
    """Return the scores at which REVIEW and NG begin for a class. They may be equal."""
    reject = thresholds.get(f"reject.{defect_class}", thresholds["reject"])
    review = thresholds.get(f"review.{defect_class}", thresholds.get("review", reject))
    return min(review, reject), reject


def threshold_names(recipe: Recipe) -> list[str]:
    """Return the name of every threshold that this recipe can have."""
    kinds = ["reject", "review", *(LimitKind if _has_findings(recipe) else ())]
    by_class = [f"{kind}.{name}" for kind in kinds for name in recipe.defect_classes]
    return ["reject", "review", *by_class]


def _has_findings(recipe: Recipe) -> bool:
    return isinstance(recipe.output, Detection | Segmentation)


def check_thresholds(thresholds: Thresholds, recipe: Recipe) -> None:
    """Refuse thresholds that cannot work with this recipe."""
    known = threshold_names(recipe)
    for name, value in thresholds.items():
        if is_finding_limit(name) and not _has_findings(recipe):
            raise LimitNeedsFindings(name, recipe.output.task)
        if name not in known:
            raise UnknownThreshold(recipe.name, name, known)
        if not math.isfinite(value):
            raise ThresholdOutOfRange(f"{name}={value} is not a finite number.")
        if not is_finding_limit(name):
            _check_range(name, value, recipe)
    if "reject" not in thresholds:
        raise NoRejectThreshold(recipe.name)
    for name, value in thresholds.items():
        level, _, defect_class = name.partition(".")
        _, reject = levels(thresholds, defect_class)
        if level == "review" and value > reject:
            raise ReviewAboveReject(name, value, reject)
    for limit in finding_limits(thresholds):
        _check_limit(limit, thresholds, recipe)


def _check_range(name: str, value: float, recipe: Recipe) -> None:
    output = recipe.output
    if not isinstance(output, Anomaly) and not 0 < value <= 1:
        raise ThresholdOutOfRange(
            f"{name}={value} is out of range: {output.task} scores are between 0 and 1."
        )
    if isinstance(output, Detection) and value < output.min_confidence:
        raise ThresholdOutOfRange(
            f"{name}={value} is below the recipe's min_confidence, {output.min_confidence}. "
            "Boxes below min_confidence are removed before the threshold is used.",
            "Raise the threshold, or lower min_confidence.",
        )


def _check_limit(limit: FindingLimit, thresholds: Thresholds, recipe: Recipe) -> None:
    shown = as_text({limit.name: limit.value})
    least = 1 if limit.kind == LimitKind.MIN_COUNT else 0
    if limit.kind.is_count and not (float(limit.value).is_integer() and limit.value >= least):
        raise ThresholdOutOfRange(f"{shown} is not valid. It must be a whole number from {least}.")
    if limit.value < 0:
        raise ThresholdOutOfRange(f"{shown} is not valid. A size cannot be negative.")
    if not limit.kind.is_count and recipe.image.mm_per_pixel is None:
        raise NoCalibration(limit.name, recipe.name)
    most = thresholds.get(f"{LimitKind.MAX_COUNT}.{limit.defect}", math.inf)
    if limit.kind == LimitKind.MIN_COUNT and limit.value > most:
        raise ThresholdOutOfRange(f"{shown} is above the max_count of {most:g}, so no part passes.")
    lowest = levels(thresholds, limit.defect)[0]
    if isinstance(recipe.output, Segmentation) and lowest < recipe.output.min_confidence:
        raise ThresholdOutOfRange(
            f"{limit.name} measures only pixels with a probability of "
            f"{recipe.output.min_confidence} or more, but the lowest threshold of {limit.defect} "
            f"is {lowest}.",
            f"Raise the threshold, or set min_confidence = {lowest} under [output] in the recipe.",
        )


def as_text(thresholds: Thresholds) -> str:
    """Return thresholds as text, such as "reject=0.5 review=0.4"."""
    return " ".join(f"{name}={value_text(thresholds, name)}" for name in sorted(thresholds))


def changed_names(old: Thresholds, new: Thresholds) -> list[str]:
    """Return the names of the thresholds that were added, removed or changed."""
    return sorted(name for name in {*old, *new} if old.get(name) != new.get(name))


def changes_as_text(old: Thresholds, new: Thresholds) -> str:
    """Return the changes as text, such as "reject 0.5 -> 0.6"."""
    return ", ".join(
        f"{name} {value_text(old, name)} -> {value_text(new, name)}"
        for name in changed_names(old, new)
    )


def values_and_changes(old: Thresholds, new: Thresholds) -> str:
    """Return the new thresholds as text, with the old value of each that changes."""
    old = old or new
    same = {name: value for name, value in new.items() if old.get(name) == value}
    return ", ".join(filter(None, (changes_as_text(old, new), as_text(same))))


def shown_value(thresholds: Thresholds, name: str) -> float | str | None:
    """Return one value as people read it: a number, or "any" or "golden" for a [frames] key."""
    if name in FRAME_KEYS:
        return "any" if name in thresholds else "golden"
    return thresholds.get(name)


def value_text(thresholds: Thresholds, name: str) -> str:
    """Return one value as text, or "none" for a threshold that is not set."""
    value = shown_value(thresholds, name)
    return "none" if value is None else str(value).removesuffix(".0")
