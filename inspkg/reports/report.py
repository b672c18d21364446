"""The report that someone signs: for a gate run, an evaluation or a package."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from inspkg.measure.evaluation import Evaluation, model_facts
from inspkg.measure.pictures import Picture
from inspkg.reports import charts, frames
from inspkg.reports.packages import facts
from inspkg.reports.pages import render
from inspkg_gates.metrics.projection import Projection
from inspkg_packager.base.text import counted, listing
from inspkg_packager.package.evidence import Evidence
from inspkg_packager.package.verification import Package
from inspkg_packager.recipe.schema import Recipe
from inspkg_packager.recipe.thresholds import as_text, per_class


def report(
    evaluation: Evaluation,
    *,
    kind: str,
    gate: Evidence | None = None,
    known: Sequence[tuple[str, str]] = (),
    target: float | None = None,
    projection: Projection | None = None,
) -> bytes:
    headline, thresholds = evaluation.shipped, evaluation.thresholds
    items = evaluation.items[headline.unit]
    metadata = evaluation.recipe.metadata.items() if evaluation.recipe else ()
    return render(
        "report.html",
        title=f"{kind}: {evaluation.subject}",
        kind=kind,
        e=evaluation,
        gate=gate,
        facts=[*known, *evaluation.fingerprints, *metadata],
        thresholds=as_text(thresholds),
        per_class=per_class(thresholds),
        sample_size=evaluation.sample_size(target),
        projection=projection,
        accepted_frames=frames.by_view(evaluation.frames),
        frame_warnings=_frame_warnings(evaluation, gate),
        not_covered=list(_not_covered(evaluation, gate)),
        histograms=charts.histograms(items, headline.unit, thresholds),
        curves=charts.curves(items, headline, thresholds),
    )


def gate_report(
    recipe: Recipe,
    evidence: Evidence,
    pictures: Sequence[Picture],
    package: Package | None,
    standing: Sequence[tuple[str, str]] = (),
    later_caveats: Sequence[str] = (),
) -> bytes:
    """For a package, or else for the gate run of a candidate."""
    title = str(package.release) if package else f"{recipe.name} (candidate)"
    evaluation = Evaluation.of_evidence(title, recipe, evidence, pictures)
    evaluation = replace(evaluation, caveats=[*dict.fromkeys([*evidence.caveats, *later_caveats])])
    known = [*facts(package), *standing] if package else model_facts(evidence.model_files)
    return report(evaluation, kind="Package" if package else "Gate run", gate=evidence, known=known)


def _frame_warnings(evaluation: Evaluation, gate: Evidence | None) -> list[str]:
    if evaluation.recipe is None:
        return []
    return frames.warnings(evaluation.recipe, evaluation.frames, gate.outcomes if gate else ())


def _not_covered(evaluation: Evaluation, gate: Evidence | None) -> Iterator[str]:
    recipe, images = evaluation.recipe, evaluation.items["image"]
    kinds = sorted(
        {value for item in images for column, value in item.groups if column == "defect"}
    )
    named = f" (the set has {listing(kinds, 20)})" if kinds else ""
    yield f"Kinds of defect, lots, lighting and cameras that are not in this set{named}."
    if recipe and kinds and len(recipe.defect_classes) > 1:
        absent = [name for name in recipe.defect_classes if name not in kinds]
        if absent:
            yield f"The model's classes {listing(absent)}, which no image is labeled with."
    if unseen := max((outcome.score.unseen for outcome in evaluation.outcomes), default=0):
        yield f"Up to {100 * unseen:.0f} % of each image, which the recipe crops away."
    if gate and not gate.scores_checked:
        yield "Whether the recipe does what training did: no training tool's scores checked it."
    if reviews := evaluation.shipped.reviews.count:
        items = counted(reviews, evaluation.shipped.unit)
        yield f"What people decide about the {items} sent to review."
    if evaluation.localization is None:
        yield "Whether defects are found in the right place."
    yield "Speed on the line PC." if evaluation.speed else "Speed."
    if evaluation.earlier_uses is None:
        yield "Whether these items were trained or tuned on, which a table of results cannot show."
