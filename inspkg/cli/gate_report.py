"""Shows what the gate found, and what to do about it."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from inspkg.cli import output
from inspkg.reports import frames, wording
from inspkg_packager.base import disk
from inspkg_packager.base.text import counted
from inspkg_packager.package.evidence import Evidence, Outcome
from inspkg_packager.package.figures import Figures
from inspkg_packager.recipe.schema import Recipe
from inspkg_packager.recipe.thresholds import Decision, as_text

if TYPE_CHECKING:
    from inspkg.release.gate import GateResult
    from inspkg_packager.package.verification import Package

_EXAMPLES = 5


def as_json(result: "GateResult") -> dict[str, Any]:
    evidence = result.evidence
    return {
        "passed": result.passed,
        "images": len(evidence.outcomes),
        "changed": [change_json(outcome) for outcome in evidence.changed],
        "refusals": evidence.refusals,
        "thresholds": evidence.thresholds,
        "figures": evidence.figures,
        "speed": evidence.speed,
        "caveats": evidence.caveats,
        "provider": evidence.environment.provider,
        "compared": evidence.compared,
        "frames": evidence.frames,
        "frame_warnings": frames.warnings(result.recipe, evidence.frames, evidence.outcomes),
        "scores_checked": evidence.scores_checked,
        "scores_reused": result.reused,
        "score_mismatches": [
            {"image": o.image, "reference_score": o.reference_score, "score": o.score.value}
            for o in _mismatches(evidence)
        ],
        "remedy": result.remedy,
    }


def change_json(outcome: Outcome) -> dict[str, Any]:
    return {
        "image": outcome.image,
        "label": outcome.label,
        "reference": outcome.reference,
        "decision": outcome.decision,
        "score": outcome.score.value,
        "new_escape": outcome.new_escape,
        "error": outcome.score.error,
    }


def show(result: "GateResult", name: str) -> None:
    evidence = result.evidence
    images = counted(len(evidence.outcomes), "golden image")
    subject = f"{result.inspection} ({as_text(evidence.thresholds)})"
    if result.passed:
        output.say(f"The gate passed {subject}: all {images} match their reference.", "green")
        show_figures(evidence, result.recipe)
        return
    output.say(f"The gate refused {subject} on {images}.", "red")
    for refusal in evidence.refusals:
        output.say(f"  {refusal}")
    errors = [o for o in evidence.outcomes if o.failed]
    if changes := [o for o in evidence.changed if o.decision != Decision.ERROR]:
        output.say()
        show_changes(changes)
    output.say()
    if errors:
        _show_errors(errors)
    elif evidence.score_mismatches:
        _show_mismatches(result)
    else:
        show_figures(evidence, result.recipe)
        _show_way_on(changes, name)


def show_changes(changes: Sequence[Outcome]) -> None:
    def remark(o: Outcome) -> str:
        false_reject = o.label == "good" and o.decision == Decision.NG
        return "NEW ESCAPE" if o.new_escape else "new false reject" if false_reject else ""

    output.table(
        ("Image", "Label", "Reference", "Now", "Score", ""),
        (
            (o.image, o.label, o.reference, o.decision, output.score(o.score.value), remark(o))
            for o in sorted(changes, key=lambda o: (not o.new_escape, o.image))
        ),
    )


def show_figures(evidence: Evidence, recipe: Recipe) -> None:
    for figures in evidence.figures:
        output.say(f"  {_in_brief(figures)}")
    for caveat in evidence.caveats:
        output.say(f"  {caveat}", "yellow")
    output.say(f"  {wording.scores_checked(evidence, recipe.gate)}")
    if not evidence.environment.provider.startswith("CPU"):
        output.say(f"  It ran on {evidence.environment.provider}.")
    for finding in evidence.compared:
        output.say(f"  {finding}")
    if unseen := max(outcome.score.unseen for outcome in evidence.outcomes):
        output.say(f"  The model never sees up to {unseen:.0%} of an image: the recipe crops it.")
    if evidence.speed:
        output.say(f"  {wording.takt(evidence.speed)}")
    for sentence in frames.sentences(evidence.frames):
        output.say(f"  {sentence}")
    for warning in frames.warnings(recipe, evidence.frames, evidence.outcomes):
        output.say(f"  {warning}", "yellow")


def write(path: Path | None, result: "GateResult", package: "Package | None" = None) -> None:
    """Write the HTML report, if one was asked for."""
    if path:
        from inspkg.reports.report import gate_report

        disk.write(path, gate_report(result.recipe, result.evidence, result.pictures, package))
        output.say(f"Wrote {path}.", "green")


def _in_brief(figures: Figures) -> str:
    escapes, rejects = figures.escapes, figures.false_rejects
    reviews = f", {figures.reviews.count} to review" if figures.reviews.count else ""
    return (
        f"Per {figures.unit + ':':6} {escapes.count} of {escapes.of} defective escape, "
        f"{rejects.count} of {rejects.of} good are rejected{reviews}."
    )


def _show_errors(errors: Sequence[Outcome]) -> None:
    for outcome in errors[:_EXAMPLES]:
        output.say(f"ERROR {outcome.image}: {outcome.score.error}")
    if len(errors) > _EXAMPLES:
        output.say(f"--json lists the other {len(errors) - _EXAMPLES}.")
    output.say("An ERROR cannot be accepted. Mend the recipe, the model or the image.")


def _show_mismatches(result: "GateResult") -> None:
    output.table(
        ("Furthest off", "Training tool", "This recipe"),
        (
            (o.image, output.score(o.reference_score), output.score(o.score.value))
            for o in _mismatches(result.evidence)[:_EXAMPLES]
        ),
    )
    output.say()
    output.say("The recipe and the training tool disagree. That cannot be accepted, only mended.")
    if remedy := result.remedy:
        output.note(
            f"Try this in the recipe: {remedy.change}. That matched a sample of "
            f"{counted(remedy.images, 'score')} to {remedy.largest_difference:.1g}."
        )
    else:
        output.say(
            "None of the usual mistakes explains it. Compare the steps with the training code,"
        )
        output.say("and check that the table's scores are this model's, and are higher for worse.")
        if not result.evidence.changed:
            output.note("Every decision matches, so suspect the table's score column first.")


def _show_way_on(changes: Sequence[Outcome], name: str) -> None:
    if not changes:
        output.say(
            "Improve the model, the thresholds or the golden set, or change the [gate] limit."
        )
        return
    escapes = sum(change.new_escape for change in changes)
    named = [change.image for change in changes if change.escaped_in_the_field]
    consent = (*named, "--escapes", str(escapes)) if escapes > len(named) else named
    shipped = f", and {counted(escapes, 'more defect')} may ship" if escapes else ""
    output.say(f"If these changes are wanted{shipped}:")
    output.say(f"  {output.command('golden', 'accept', name, '--all', *consent, reason=True)}")


def _mismatches(evidence: Evidence) -> list[Outcome]:
    names = set(evidence.score_mismatches)
    return sorted((o for o in evidence.outcomes if o.image in names), key=lambda o: -o.score_gap)
