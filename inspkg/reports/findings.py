"""Sentences about findings, the limits that they break, and the places that are not inspected."""

from collections.abc import Iterable

from inspkg_packager.package.evidence import Outcome
from inspkg_packager.package.findings import Finding
from inspkg_packager.package.rule import FULL_LIST
from inspkg_packager.recipe.finding_limits import LimitKind, is_finding_limit
from inspkg_packager.recipe.inputs import CenterCrop, Crop
from inspkg_packager.recipe.schema import Recipe

_UNITS = {
    LimitKind.MAX_COUNT: "found",
    LimitKind.MIN_COUNT: "found",
    LimitKind.MAX_LENGTH: "mm long",
    LimitKind.MAX_AREA: "mm2",
}


def broken_limit(rule: str | None, measured: float | None, limit: float | None) -> str | None:
    """Say which limit an image has broken, or return None if a score has decided."""
    if rule == FULL_LIST:
        return "too many findings to count them all"
    if rule is None or not is_finding_limit(rule):
        return None
    allowed = "at least" if rule.startswith(LimitKind.MIN_COUNT) else "at most"
    return f"{_measurement(rule, measured or 0)}, {allowed} {limit:g}"


def measurements(outcome: Outcome) -> str | None:
    """Say which limit has decided a golden image. For an OK image, say what the limits allowed."""
    if cause := outcome.cause:
        return broken_limit(cause.rule, cause.measured, cause.limit)
    allowed = (_measurement(name, value) for name, value in outcome.measured.items() if value)
    return "; ".join(dict.fromkeys(allowed)) or None


def label(finding: Finding) -> str:
    """Return the text beside a finding in a picture."""
    length = "" if finding.length_mm is None else f", {finding.length_mm:.3g} mm"
    return f"{finding.defect} {finding.confidence:.2f}{length}"


def unseen(recipe: Recipe, outcomes: Iterable[Outcome]) -> str | None:
    """Say how much of an image is not inspected, and why. Return None if all is inspected."""
    share = max((outcome.score.unseen for outcome in outcomes), default=0)
    if not share:
        return None
    causes = {
        "a crop in the recipe": any(isinstance(s, Crop | CenterCrop) for s in recipe.input.steps),
        "a crop inside the model": recipe.model_crop,
        "the regions": recipe.regions,
        "the ignore mask": recipe.ignore,
    }
    percent = f"{100 * share:.0f}" if share >= 0.01 else f"{100 * share:.1g}"
    because = " and ".join(cause for cause, applies in causes.items() if applies)
    return f"Up to {percent} % of each image is not inspected, because of {because}."


def _measurement(limit: str, value: float) -> str:
    kind, _, defect = limit.partition(".")
    return f"{defect}: {value:g} {_UNITS[LimitKind(kind)]}"
