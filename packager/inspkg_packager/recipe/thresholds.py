"""Decisions, and the thresholds that lead to them: `reject`, `review` and `reject.CLASS`."""

import math
from collections.abc import Iterable, Mapping
from enum import StrEnum

from inspkg_packager.base.errors import BadInput
from inspkg_packager.base.text import suggestion
from inspkg_packager.recipe.identity import FRAME_KEYS
from inspkg_packager.recipe.outputs import Anomaly, Detection
from inspkg_packager.recipe.schema import Recipe

Thresholds = Mapping[str, float]


class Decision(StrEnum):
    """From best to worst."""

    OK = "OK"
    REVIEW = "REVIEW"
    NG = "NG"
    ERROR = "ERROR"


_SEVERITY = {decision: rank for rank, decision in enumerate(Decision)}


def worst(decisions: Iterable[Decision]) -> Decision:
    return max(decisions, key=_SEVERITY.__getitem__, default=Decision.ERROR)


def decide(thresholds: Thresholds, score: float | None, defect_class: str = "") -> Decision:
    """Judge one number. `Rule` judges an image, which may have a score for each class."""
    if score is None or not math.isfinite(score):
        return Decision.ERROR
    review, reject = levels(thresholds, defect_class)
    score = float(score)  # NumPy would narrow the threshold to float32 instead.
    if score >= reject:
        return Decision.NG
    return Decision.REVIEW if score >= review else Decision.OK


def per_class(thresholds: Thresholds) -> bool:
    return any("." in name for name in thresholds)


def levels(thresholds: Thresholds, defect_class: str = "") -> tuple[float, float]:
    """Where REVIEW and NG begin for a class. They are equal when there is no gray zone."""
    reject = thresholds.get(f"reject.{defect_class}", thresholds["reject"])
    review = thresholds.get(f"review.{defect_class}", thresholds.get("review", reject))
    return min(review, reject), reject


def threshold_names(recipe: Recipe) -> list[str]:
    """Every threshold that this recipe can have."""
    return [
        f"{level}{suffix}"
        for level in ("reject", "review")
        for suffix in ("", *(f".{name}" for name in recipe.defect_classes))
    ]


def check_thresholds(thresholds: Thresholds, recipe: Recipe) -> None:
    """Refuse thresholds that could not do what they say under this recipe."""
    known = threshold_names(recipe)
    for name, value in thresholds.items():
        if name not in known:
            raise BadInput(
                f"{recipe.name} has no threshold called {name}.",
                suggestion(name, known)
                + (f" If it is set, remove it with {name}=none." if "." in name else ""),
            )
        _check_range(name, value, recipe)
    if "reject" not in thresholds:
        raise BadInput(
            f"{recipe.name} has no reject threshold.",
            f"Set one: inspkg threshold set {recipe.name} reject=0.5",
        )
    for name, value in thresholds.items():
        level, _, defect_class = name.partition(".")
        reject = levels(thresholds, defect_class)[1]
        if level == "review" and value > reject:
            raise BadInput(
                f"{name}={value} is above the reject threshold, {reject}.",
                "The gray zone runs from review up to reject. Lower it, or remove it with "
                f"{name}=none.",
            )


def _check_range(name: str, value: float, recipe: Recipe) -> None:
    output = recipe.output
    if not math.isfinite(value):
        raise BadInput(f"{name}={value} is not a finite number.")
    if not isinstance(output, Anomaly) and not 0 < value <= 1:
        raise BadInput(f"{name}={value} is out of range: {output.task} scores run from 0 to 1.")
    if isinstance(output, Detection) and value < output.min_confidence:
        raise BadInput(
            f"{name}={value} is below the recipe's min_confidence, {output.min_confidence}, "
            "under which boxes are dropped unseen.",
            "Raise the threshold, or lower min_confidence.",
        )


def as_text(thresholds: Thresholds) -> str:
    return " ".join(f"{name}={value_text(thresholds, name)}" for name in sorted(thresholds))


def changed_names(old: Thresholds, new: Thresholds) -> list[str]:
    return sorted(name for name in {*old, *new} if old.get(name) != new.get(name))


def changes_as_text(old: Thresholds, new: Thresholds) -> str:
    names = changed_names(old, new)
    return ", ".join(f"{n} {value_text(old, n)} -> {value_text(new, n)}" for n in names)


def shown_value(thresholds: Thresholds, name: str) -> float | str | None:
    """One value as people read it: a number, or the word that a [frames] key stands for."""
    if name in FRAME_KEYS:
        return "any" if name in thresholds else "golden"
    return thresholds.get(name)


def value_text(thresholds: Thresholds, name: str) -> str:
    """The same as text, which is "none" for a threshold that is not set."""
    value = shown_value(thresholds, name)
    return "none" if value is None else str(value).removesuffix(".0")
