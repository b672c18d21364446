"""Renders the report that a person signs: for a gate run, an evaluation or a package."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from inspkg.measure.evaluation import Evaluation, model_facts
from inspkg.measure.pictures import Picture
from inspkg.reports import findings, frames, packages, site_thresholds
from inspkg.reports import review as review_wording
from inspkg.reports.charts.scores import curves, histograms, limit_histograms
from inspkg.reports.pages import render
from inspkg_gates.metrics.projection import Projection
from inspkg_packager.base.text import counted, listing
from inspkg_packager.package.evidence import Evidence
from inspkg_packager.package.verification import Package
from inspkg_packager.recipe.finding_limits import finding_limits
from inspkg_packager.recipe.schema import Recipe
from inspkg_packager.recipe.thresholds import as_text, per_class

if TYPE_CHECKING:  # These load SQL, which a report on a table of results does not need.
    from inspkg.release.contents.report_material import ReportMaterial
    from inspkg.release.review.comparison import Review

_MOST_DEFECT_KINDS = 20
_WITHOUT_REGISTRY = (
    "This report was written without the registry. So it cannot show what has changed, or whether "
    "the package is revoked or declined."
)


def report(
    evaluation: Evaluation,
    *,
    kind: str,
    gate: Evidence | None = None,
    review: "Review | None" = None,
    known: Sequence[tuple[str, str]] = (),
    target: float | None = None,
    projection: Projection | None = None,
) -> bytes:
    """Render the report of an evaluation.

    `kind` stands above the title. `known` has more rows for the table of facts. `target` is the
    escape rate that the set should be large enough to show.
    """
    figures = evaluation.main_figures
    thresholds = evaluation.thresholds
    limits = finding_limits(thresholds)
    items = evaluation.items[figures.unit]
    blocked_as = review and review.status.blocked_as
    metadata = evaluation.recipe.metadata.items() if evaluation.recipe else ()
    return render(
        "report.html",
        title=f"{kind}: {evaluation.subject}" + (f" ({blocked_as.upper()})" if blocked_as else ""),
        kind=kind,
        evaluation=evaluation,
        main=figures,
        gate=gate,
        review=review,
        blocked_as=blocked_as,
        review_wording=review_wording,
        facts=[*known, *evaluation.fingerprints, *metadata],
        thresholds=as_text(thresholds),
        per_class=per_class(thresholds),
        site_results=list(site_thresholds.sentences(gate)) if gate else [],
        finding_limits=limits,
        limit_histograms={limit: limit_histograms(evaluation.outcomes, limit) for limit in limits},
        sample_size=evaluation.sample_size(target),
        projection=projection,
        accepted_frames=frames.by_view(evaluation.frames),
        frame_warnings=_frame_warnings(evaluation, gate),
        not_covered=list(_not_covered(evaluation, gate)),
        histograms=histograms(items, figures.unit, thresholds),
        curves=curves(items, figures, thresholds),
    )


def gate_report(recipe: Recipe, evidence: Evidence, pictures: Sequence[Picture]) -> bytes:
    """Render the report of a gate run that gave no package."""
    evaluation = Evaluation.of_evidence(f"{recipe.name} (candidate)", recipe, evidence, pictures)
    facts = model_facts(evidence.model_files)
    return report(evaluation, kind="Gate run", gate=evidence, known=facts)


def package_report(package: Package, material: "ReportMaterial") -> bytes:
    """Render the report of a package. It begins with what the package changes for the sites."""
    evidence = package.evidence
    review = material.review
    evaluation = Evaluation.of_evidence(
        str(package.release), package.manifest.recipe, evidence, material.pictures
    )
    later = [caveat for caveat in material.later_caveats if caveat not in evidence.caveats]
    caveats = [*evidence.caveats, *(f"Checked again today: {caveat}" for caveat in later)]
    if review is None:
        caveats.insert(0, _WITHOUT_REGISTRY)
    return report(
        replace(evaluation, caveats=caveats),
        kind="Package",
        gate=evidence,
        review=review,
        known=[*packages.facts(package), *(review.status.facts if review else ())],
    )


def _frame_warnings(evaluation: Evaluation, gate: Evidence | None) -> list[str]:
    if evaluation.recipe is None:
        return []
    return frames.warnings(evaluation.recipe, evaluation.frames, gate.outcomes if gate else ())


def _not_covered(evaluation: Evaluation, gate: Evidence | None) -> Iterator[str]:
    """Say what the figures do not show, so that nobody signs for more than was tested."""
    yield from _untested_defects(evaluation)
    if evaluation.recipe and (unseen := findings.unseen(evaluation.recipe, evaluation.outcomes)):
        yield unseen
    if gate and not gate.scores_checked:
        yield (
            "No scores from the training tool were compared. "
            "The recipe may process images differently from training."
        )
    if reviews := evaluation.main_figures.reviews.count:
        items = counted(reviews, evaluation.main_figures.unit)
        yield f"The decisions of people about the {items} sent to review are not included."
    if evaluation.localization is None:
        yield "The test did not check whether defects are found in the correct position."
    if evaluation.speed:
        yield "The speed on the line PC was not measured."
    else:
        yield "The speed was not measured."
    if evaluation.earlier_uses is None:
        yield "A table of results cannot show whether its items were used for training or tuning."


def _untested_defects(evaluation: Evaluation) -> Iterator[str]:
    images = evaluation.items["image"]
    kinds = sorted({value for item in images for name, value in item.groups if name == "defect"})
    sentence = "Only the defect types, lots, lighting and cameras in this set were tested."
    if kinds:
        sentence += f" The set has these defect types: {listing(kinds, _MOST_DEFECT_KINDS)}."
    yield sentence
    classes = evaluation.recipe.defect_classes if evaluation.recipe else ()
    absent = [name for name in classes if name not in kinds]
    if kinds and len(classes) > 1 and absent:
        yield f"No image is labeled with these classes of the model: {listing(absent)}."
