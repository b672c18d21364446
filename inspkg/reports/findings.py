"""Sentences about findings, the limits that they break, and the places that are not inspected."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from inspkg_packager.base.text import listing
from inspkg_packager.package.evidence import Outcome
from inspkg_packager.package.findings import Finding
from inspkg_packager.package.rule import FULL_LIST
from inspkg_packager.recipe.finding_limits import FindingLimit, LimitKind, is_finding_limit
from inspkg_packager.recipe.inputs import CenterCrop, Crop
from inspkg_packager.recipe.schema import Recipe

_UNITS = {
    LimitKind.MAX_COUNT: "found",
    LimitKind.MIN_COUNT: "found",
    LimitKind.MAX_LENGTH: "mm long",
    LimitKind.MAX_AREA: "mm2",
}
_REQUIREMENTS = {
    LimitKind.MAX_COUNT: "{defect}: at most {value:g} in one image.",
    LimitKind.MIN_COUNT: "{defect}: at least {value:g} in one image.",
    LimitKind.MAX_LENGTH: "{defect}: none longer than {value:g} mm.",
    LimitKind.MAX_AREA: "{defect}: none larger than {value:g} mm2.",
}
_MOST_LABELS = 3


def broken_limit(rule: str | None, measured: float | None, limit: float | None) -> str | None:
    """Say which limit an image has broken, or return None if a score has decided."""
    if rule == FULL_LIST:
        return "too many findings to count them all"
    if rule is None or not is_finding_limit(rule):
        return None
    bound = "at least" if rule.startswith(LimitKind.MIN_COUNT) else "at most"
    return f"{_measurement(rule, measured or 0, limit)}, {bound} {limit:g}"


def measurements(outcome: Outcome) -> str | None:
    """Say which limit has decided a golden image. For an OK image, say what the limits allowed."""
    if cause := outcome.cause:
        return broken_limit(cause.rule, cause.measured, cause.limit)
    return allowed(outcome.measured)


def allowed(measured: Mapping[str, float]) -> str | None:
    """Describe the defects that the limits allow in an image. A required class is no defect."""
    by_class = [(name.partition(".")[2], name, value) for name, value in measured.items()]
    required = {defect for defect, name, _ in by_class if name.startswith(LimitKind.MIN_COUNT)}
    found = (
        _measurement(n, value) for defect, n, value in by_class if value and defect not in required
    )
    return "; ".join(found) or None


def requirement(limit: FindingLimit) -> str:
    """Return a limit as a sentence for the person who signs."""
    return _REQUIREMENTS[limit.kind].format(defect=limit.defect, value=limit.value)


def measured_quantity(limit: FindingLimit) -> str:
    """Name what a limit measures, for the axis of a chart."""
    if limit.kind.is_count:
        return f"{limit.defect}: number in one image"
    is_length = limit.kind == LimitKind.MAX_LENGTH
    return f"{limit.defect}: {'longest, in mm' if is_length else 'largest, in mm2'}"


def labeled(found: Sequence[Finding]) -> list[Finding]:
    """Choose one finding of each class to get a label in a picture. More labels would overlap."""
    by_class: dict[str, Finding] = {}
    for finding in sorted(found, key=lambda f: (-(f.length_mm or 0), -f.confidence)):
        by_class.setdefault(finding.defect, finding)
    return list(by_class.values())[:_MOST_LABELS]


def label(finding: Finding) -> str:
    """Return the text beside a finding in a picture."""
    length = "" if finding.length_mm is None else f", {finding.length_mm:.3g} mm"
    return f"{finding.defect} {finding.confidence:.2f}{length}"


def layout_facts(recipe: Recipe) -> Iterator[tuple[str, str]]:
    """Yield a named fact for a recipe's calibration, tiles and regions, if it has them."""
    if recipe.image.mm_per_pixel:
        yield "Pixel size", f"{recipe.image.mm_per_pixel:g} mm"
    if tiles := recipe.tiles:
        overlap = tiles.overlap_pixels(tiles.width)
        yield "Tiles", f"{tiles.width} x {tiles.height} pixels, with an overlap of {overlap}"
    if recipe.regions:
        yield "Regions", listing(region.name for region in recipe.regions)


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


def _measurement(name: str, value: float, limit: float | None = None) -> str:
    kind, _, defect = name.partition(".")
    rounded = round(value, 2) or value
    value = value if rounded == limit else rounded  # It must not look equal to a broken limit.
    return f"{defect}: {value:g} {_UNITS[LimitKind(kind)]}"
