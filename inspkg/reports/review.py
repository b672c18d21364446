"""Puts a package's review into words, which are the same in the terminal, report and console."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from inspkg.measure.evaluation import model_facts
from inspkg.reports import packages, wording
from inspkg_packager.base.text import counted, listing
from inspkg_packager.package.evidence import Outcome
from inspkg_packager.package.verification import Package
from inspkg_packager.recipe.site_thresholds import SiteThresholds
from inspkg_packager.recipe.thresholds import Thresholds, value_text, values_and_changes

if TYPE_CHECKING:  # These load SQL, which `show --key` does not need.
    from inspkg.release.review.comparison import Comparison, Review
    from inspkg_registry.ledger.entries import Exported

_NAMES_SHOWN = 5
_RISKS = {
    "new escape": "new escape",
    "relabeled": "relabeled defect",
    "removed defect": "removed defect",
}
_EXPLANATIONS = {
    "relabeled defect": "The label is now good, and the decision is OK.",
    "removed defect": "The golden set no longer tests this.",
}
_HAVE_OWN_ROWS = ("thresholds.", "sites.", "files.", "golden_set")


@dataclass(frozen=True)
class Row:
    """One fact about the old package and the new package."""

    name: str
    old: str
    new: str
    note: str = ""

    @property
    def has_changed(self) -> bool:
        """Say whether there is an old value, and the new one differs."""
        return self.old not in ("", self.new)


def objections(review: "Review") -> list[str]:
    """Say why no site may get the package, and which comparisons are missing."""
    return review.status.objections(review.release) + [
        f"{review.release} was NOT compared with {old}, because the registry has no intact copy of "
        "that package. So there may be new escapes that are not shown here."
        for old in review.unreadable
    ]


def risk_summary(review: "Review") -> str:
    """Count all that an approver must not overlook. Return "" if there is nothing."""
    counts = Counter(_RISKS[kind] for kind, _ in review.risks)
    counts["missing comparison"] = len(review.unreadable)
    return listing(counted(count, noun) for noun, count in counts.items() if count)


def heading(comparison: "Comparison") -> str:
    """Say which package the new one is compared with, and for which sites."""
    old = comparison.old
    pattern = comparison.new.pattern
    scope = f", with the thresholds for {pattern}" if pattern else ""
    if old is None:
        return f"No earlier package to compare with{scope}"
    if not comparison.sites:
        return f"Compared with the earlier {old.release}{scope}"
    verbs = ("runs now", "run now")
    if not comparison.is_running:
        verbs = ("has for a changeover", "have for a changeover")
    sites = counted(len(comparison.sites), "site")
    return f"Compared with {old.release}, which {sites} {verbs[len(comparison.sites) > 1]}{scope}"


def alarms(comparison: "Comparison") -> Iterator[str]:
    """Yield each way in which more defects could pass, with who is responsible."""
    groups: dict[tuple[str, str], list[str]] = {}
    for risk in comparison.risks:
        groups.setdefault((_RISKS[risk.kind], risk.note), []).append(risk.outcome.image)
    for (noun, note), images in groups.items():
        sentences = (f"{listing(images, _NAMES_SHOWN)}.", _EXPLANATIONS.get(noun), note)
        yield f"{counted(len(images), noun).upper()}: {' '.join(filter(None, sentences))}"


def decision_summary(comparison: "Comparison") -> str:
    """Say how many golden decisions have changed, and in which way."""
    changes = comparison.decisions
    if not changes:
        if comparison.old is None:
            return "Look at the escapes, because nothing shows whether they are new."
        return "No golden decision has changed."
    escapes, false_rejects = (
        counted(sum(change.kind == kind for change in changes), kind)
        for kind in ("new escape", "new false reject")
    )
    images = counted(len(changes), "golden image")
    return f"The decision has changed for {images}, with {escapes} and {false_rejects}."


def figure_rows(comparison: "Comparison") -> list[Row]:
    """List the escapes, false rejects and reviews of both packages, each on its own golden set."""

    def cell(package: Package | None, name: str) -> str:
        if package is None:
            return ""
        figures = package.evidence.figures[0]
        rate = getattr(figures, name)
        return f"{wording.fraction(rate)} {figures.unit}s ({wording.percent(rate.rate)})"

    names = {"escapes": "Escapes", "false_rejects": "False rejects", "reviews": "Sent to review"}
    return [
        Row(label, cell(comparison.old, name), cell(comparison.new, name))
        for name, label in names.items()
    ]


def setting_rows(comparison: "Comparison") -> list[Row]:
    """List the thresholds and the model of both packages, and each recipe key that differs."""
    old = comparison.old
    new = comparison.new
    rows = [
        Row(
            name=name,
            old=value_text(old.thresholds, name) if old else "",
            new=value_text(new.thresholds, name),
            note=comparison.threshold_notes.get(name, ""),
        )
        for name in sorted({*new.thresholds, *(old.thresholds if old else ())})
    ]
    rows.append(Row("Model", _model(old) if old else "", _model(new)))
    if old:
        differences = packages.setting_differences(old, new)
        others = [each for each in differences if not each.key.startswith(_HAVE_OWN_ROWS)]
        rows += [Row(each.key, _value(each.a), _value(each.b)) for each in others]
        if not any(each.key.startswith("recipe.") for each in others):
            rows.append(Row("Recipe", "the same", "the same"))
    return rows


def golden_sentences(comparison: "Comparison") -> list[str]:
    """Say how the golden set has changed, and who changed it."""
    if (changes := comparison.golden) is None:
        return []
    sentences = [
        f"{what}: {_by_label(images)} ({listing((o.image for o in images), _NAMES_SHOWN)})."
        for what, images in (
            ("Added to the golden set", changes.added),
            ("Removed from the golden set", changes.removed),
            ("With a new label", changes.relabeled),
        )
        if images
    ]
    if sentences:
        sentences.append("So the figures of the two packages are not from the same set.")
    return [*(sentences or ["The golden set has the same images and labels."]), *changes.notes]


def threshold_changes(
    last: "Exported | None", common: Thresholds, own: SiteThresholds
) -> list[str]:
    """Describe the thresholds that the next export would get, beside those of the last export."""
    old_common = last.thresholds if last else {}
    old_own = last.site_thresholds if last else {}
    sentences = [values_and_changes(old_common, common)]
    for pattern in sorted({*old_own, *own}):
        old = {**old_common, **old_own.get(pattern, {})}
        new = {**common, **own.get(pattern, {})}
        sentences.append(f"For {pattern}: {values_and_changes(old, new)}")
    return sentences


def _by_label(images: Sequence[Outcome]) -> str:
    good = sum(image.label == "good" for image in images)
    return f"{good:,} good and {counted(len(images) - good, 'defective image')}"


def _model(package: Package) -> str:
    return ", ".join(text for _, text in model_facts(package.model_files))


def _value(value: object) -> str:
    return "none" if value is None else str(value)
