"""Shows what happened on the golden set, and what to do about it.

Commands that need no registry also use this module, so it imports workflows only for their types.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from inspkg.cli import output, tables
from inspkg.reports import findings, frames, site_thresholds, wording
from inspkg_packager.base.text import counted
from inspkg_packager.package.evidence import Evidence, Outcome
from inspkg_packager.package.figures import Figures
from inspkg_packager.recipe.schema import Recipe
from inspkg_packager.recipe.thresholds import Decision, as_text, changes_as_text

if TYPE_CHECKING:
    from inspkg.release.gate import GateResult
    from inspkg.release.thresholds import ThresholdsChanged

_EXAMPLES = 5


def as_json(result: "GateResult") -> dict[str, Any]:
    """Return a gate's result as --json prints it."""
    evidence = result.evidence
    return {
        "passed": result.passed,
        "images": len(evidence.outcomes),
        "changed": changes_json(evidence.changed),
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
            {
                "image": outcome.image,
                "reference_score": outcome.reference_score,
                "score": outcome.score.of_model.value,
            }
            for outcome in _mismatches(evidence)
        ],
        "boxes_checked": evidence.boxes_checked,
        "box_mismatches": evidence.box_mismatches,
        "unseen": max(outcome.score.unseen for outcome in evidence.outcomes),
        "remedy": result.remedy,
        "likely_cause": result.likely_cause,
        "sites": sites_json(evidence),
    }


def sites_json(evidence: Evidence) -> dict[str, Any]:
    """Return the result for each pattern of sites, as --json prints it."""
    return {
        pattern: {
            "thresholds": own.thresholds,
            "changed": changes_json(own.changed),
            "refusals": own.refusals,
            "figures": own.figures,
        }
        for pattern, own in evidence.sites.items()
    }


def changes_json(changes: Sequence[Outcome]) -> list[dict[str, Any]]:
    """Return changed decisions as --json prints them."""
    return [
        {
            "image": change.image,
            "label": change.label,
            "reference": change.reference,
            "decision": change.decision,
            "score": change.score.value,
            "new_escape": change.new_escape,
            "error": change.score.error,
            "measured": change.measured,
        }
        for change in changes
    ]


def show(result: "GateResult", name: str) -> None:
    """Print a gate's result. `name` is the inspection as the person typed it."""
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
    errors = [outcome for outcome in evidence.outcomes if outcome.failed]
    changes = [outcome for outcome in evidence.changed if outcome.decision != Decision.ERROR]
    if changes:
        output.say()
        show_changes(changes)
    output.say()
    if errors:
        _show_errors(errors)
        _show_remedy(result)
    elif evidence.score_mismatches:
        _show_mismatches(result)
    elif evidence.box_mismatches:
        _show_box_mismatches(result)
    else:
        show_figures(evidence, result.recipe)
        if not _show_remedy(result) and changes and evidence.scores_checked:
            output.say("The scores are correct. Check the thresholds and the reference decisions.")
        if changes or not any(own.changed for own in evidence.sites.values()):
            _show_next_step(changes, name)
        for pattern, own in evidence.sites.items():
            if own.changed:
                output.say(f"\nFor {pattern} ({as_text(own.thresholds)}):")
                show_changes(own.changed)
                _show_next_step(own.changed, name, "--site", pattern)


def show_changes(changes: Sequence[Outcome]) -> None:
    """Print a table of changed decisions, with the new escapes first."""
    ordered = sorted(changes, key=lambda change: (not change.new_escape, change.image))
    tables.show(("Image", "Label", "Reference", "Now", "Score", ""), map(_change_row, ordered))


def show_figures(evidence: Evidence, recipe: Recipe) -> None:
    """Print the figures of a gate run, and the warnings that belong to them."""
    for figures in evidence.figures:
        output.say(f"  {_in_brief(figures)}")
    for sentence in site_thresholds.sentences(evidence):
        output.say(f"  {sentence}")
    for caveat in evidence.caveats:
        output.say(f"  {caveat}", "yellow")
    output.say(f"  {wording.scores_checked(evidence, recipe.gate)}")
    if not evidence.environment.provider.startswith("CPU"):
        output.say(f"  The gate ran on {evidence.environment.provider}.")
    for finding in evidence.compared:
        output.say(f"  {finding}")
    if unseen := findings.unseen(recipe, evidence.outcomes):
        output.say(f"  {unseen}")
    if evidence.speed:
        output.say(f"  {wording.takt(evidence.speed)}")
    for line in frames.lines(evidence.frames) if evidence.passed else ():
        output.say(f"  {line}")
    for warning in frames.warnings(recipe, evidence.frames, evidence.outcomes):
        output.say(f"  {warning}", "yellow")


def show_threshold_change(change: "ThresholdsChanged", name: str) -> None:
    """Print a threshold change, and the golden decisions that it changes."""
    for note in change.notes:
        output.note(note)
    where = f" for {change.site}" if change.site else ""
    if not change.recorded:
        values = as_text(change.new)
        output.say(f"{change.inspection} already has {values}{where}, so nothing was recorded.")
        return
    difference = changes_as_text(change.old, change.new) or "the values stay the same"
    output.say(f"{change.inspection}{where}: {difference}", "green")
    for key, day in change.until.items():
        output.say(f"{key} has the end date {day}. The line does not change by itself on that day.")
    if change.moved:
        moved = counted(len(change.moved), "golden image")
        output.say(f"With these thresholds, the decision differs from the reference for {moved}:")
        show_changes(change.moved)
        output.next_step("gate", name)
        return
    if change.scores_known:
        known = counted(change.scores_known, "golden image")
        output.say(f"For the {known} with a known score, every decision matches its reference.")
    output.next_step("export", name, reason=True)


def _change_row(change: Outcome) -> tuple[str, ...]:
    remark = ""
    if change.new_escape:
        remark = "NEW ESCAPE"
    elif change.label == "good" and change.decision == Decision.NG:
        remark = "new false reject"
    remark = "; ".join(filter(None, (remark, findings.measurements(change))))
    score = output.score(change.score.value)
    return change.image, change.label, change.reference, change.decision, score, remark


def _in_brief(figures: Figures) -> str:
    escapes = f"escapes {figures.escapes.count} of {figures.escapes.of} defective"
    rejects = f"false rejects {figures.false_rejects.count} of {figures.false_rejects.of} good"
    reviews = f", sent to review {figures.reviews.count}" if figures.reviews.count else ""
    return f"Per {figures.unit + ':':6} {escapes}, {rejects}{reviews}."


def _show_errors(errors: Sequence[Outcome]) -> None:
    for outcome in errors[:_EXAMPLES]:
        output.say(f"ERROR {outcome.image}: {outcome.score.error}")
    if len(errors) > _EXAMPLES:
        output.say(f"To see {counted(len(errors) - _EXAMPLES, 'more error')}, add --json.")
    output.say("You cannot accept an ERROR. Fix the recipe, the model or the image.")


def _show_mismatches(result: "GateResult") -> None:
    rows = (
        (
            outcome.image,
            output.score(outcome.reference_score),
            output.score(outcome.score.of_model.value),
        )
        for outcome in _mismatches(result.evidence)[:_EXAMPLES]
    )
    tables.show(("Largest differences", "Training tool", "This recipe"), rows)
    output.say()
    output.say("The recipe and the training tool give different scores.")
    output.say("You cannot accept this difference. You must fix its cause.")
    if _show_remedy(result):
        return
    output.say("None of the common mistakes explains the difference.")
    output.say("Compare the recipe's steps with the training code.")
    output.say("Check that the table's scores come from this model, and that higher means worse.")
    if not result.evidence.changed:
        output.note("Every decision matches, so check the table's score column first.")


def _show_box_mismatches(result: "GateResult") -> None:
    for image, difference in list(result.evidence.box_mismatches.items())[:_EXAMPLES]:
        output.say(f"{image}: {difference}")
    output.say()
    output.say("The scores are correct, but the boxes differ from those of the training tool.")
    output.say("You cannot accept this difference. You must fix its cause.")
    if not _show_remedy(result):
        output.say("Check `format` and the order of `classes` in the recipe.")
        output.say("Check that the table has the model's predictions, and not your own labels.")
        output.say("Check that its positions are in the pixels of the original image.")


def _show_remedy(result: "GateResult") -> bool:
    """Print what the diagnosis has found, and return whether it has found anything."""
    if remedy := result.remedy:
        output.note(
            f"Try this in the recipe: {remedy.change}. With this change, a sample of "
            f"{counted(remedy.images, 'score')} differed by at most "
            f"{remedy.largest_difference:.1g}."
        )
    elif result.likely_cause:
        output.note(result.likely_cause)
    return bool(result.remedy or result.likely_cause)


def _show_next_step(changes: Sequence[Outcome], name: str, *site: str) -> None:
    if not changes:
        output.say("Improve the model, the thresholds or the golden set.")
        output.say("Or change the limit under [gate] in the recipe.")
        return
    escapes = sum(change.new_escape for change in changes)
    consent = [change.image for change in changes if change.escaped_in_the_field]
    if escapes > len(consent):
        consent += ["--escapes", str(escapes)]
    risk = (
        f", and you accept that {counted(escapes, 'defective image')} will get OK"
        if escapes
        else ""
    )
    output.say(f"If you want these changes{risk}, run:")
    output.say(
        f"  {output.command('golden', 'accept', name, *site, '--all', *consent, reason=True)}"
    )


def _mismatches(evidence: Evidence) -> list[Outcome]:
    """Return the outcomes whose score differs from the training tool's, the largest gap first."""
    names = set(evidence.score_mismatches)
    found = (outcome for outcome in evidence.outcomes if outcome.image in names)
    return sorted(found, key=lambda outcome: -outcome.score_gap)
