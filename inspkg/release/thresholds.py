"""Changes thresholds, and shows what the change would do to the golden set."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from inspkg.measure.proposals import Proposals
from inspkg.workspace.packages import current_recipe, release_named
from inspkg.workspace.recipes import find_recipe, inspection_named
from inspkg.workspace.stored import read_evidence, read_golden
from inspkg.workspace.workspace import Workspace
from inspkg_gates.golden.verdict import outcomes_of
from inspkg_gates.models.confidence_limit import check_limit_if_readable
from inspkg_packager.base.documents import fingerprint
from inspkg_packager.base.errors import BadInput, Refused
from inspkg_packager.base.names import checked_reason
from inspkg_packager.package.evidence import Outcome, Score
from inspkg_packager.package.rule import Rule
from inspkg_packager.recipe.schema import PartSpec, Recipe
from inspkg_packager.recipe.thresholds import as_text, changes_as_text, check_thresholds
from inspkg_registry.ledger.entries import Exported, ThresholdsSet, Tuning


@dataclass(frozen=True)
class ThresholdsChanged:
    inspection: str
    old: dict[str, float]
    new: dict[str, float]
    recorded: bool
    scores_known: int
    moved: list[Outcome]  # golden images that would no longer get their reference decision
    notes: list[str]


def set_thresholds(
    workspace: Workspace,
    name: str | Path,
    values: Mapping[str, float | None],
    *,
    reason: str,
    package: str | Path | None = None,
    tuning: Tuning | None = None,
) -> ThresholdsChanged:
    """Set the named thresholds and keep the others. None removes one.

    With a `package`, the others are taken from that package, and not kept.
    """
    reason = checked_reason(reason)
    recipe = current_recipe(workspace, name)
    earlier = _export_of(workspace, package, recipe.name) if package else None
    with workspace.writing():
        workspace.me("change")
        old = workspace.inspections.thresholds(recipe.name)
        start = earlier.thresholds if earlier else old
        if absent := [key for key, value in values.items() if value is None and key not in start]:
            raise BadInput(f"{absent[0]} is not set.", f"{recipe.name} has: {as_text(start)}")
        new = {key: float(value) for key, value in {**start, **values}.items() if value is not None}
        if source := find_recipe(workspace, name):
            check_limit_if_readable(new, recipe, source.model_path)
        check_thresholds(new, recipe)
        known = _known_outcomes(workspace, recipe.name, Rule.of(recipe, new))
        recorded = new != old or workspace.inspections.thresholds_in_doubt(recipe.name)
        if recorded:
            workspace.record(ThresholdsSet(recipe.name, old, new, reason, tuning))
    return ThresholdsChanged(
        inspection=recipe.name,
        old=old,
        new=new,
        recorded=recorded,
        scores_known=len(known),
        moved=[outcome for outcome in known if outcome.changed],
        notes=list(_other_differences(workspace, earlier, recipe)) if earlier else [],
    )


def _export_of(workspace: Workspace, package: str | Path, inspection: str) -> Exported:
    release = release_named(workspace, package)
    if release.inspection != inspection:
        raise BadInput(f"{release} is not a package of {inspection}.")
    return workspace.packages.export_of(release).event


def _other_differences(workspace: Workspace, earlier: Exported, recipe: Recipe) -> Iterator[str]:
    """What going back to a package's thresholds does not bring back."""
    last = workspace.packages.last_export(recipe.name) or earlier
    if changes := changes_as_text(recipe.threshold_keys, earlier.recipe_keys):
        yield f"To go back to the recipe of {earlier.release} too, change there: {changes}."
    if (last.model, fingerprint(recipe.pipeline)) != (earlier.model, earlier.pipeline):
        yield (
            f"{earlier.release} has another model or pipeline. To get that back: "
            f"inspkg show {earlier.release} --extract DIR"
        )


def _known_outcomes(workspace: Workspace, inspection: str, rule: Rule) -> list[Outcome]:
    """By the scores of the last sound gate run, else by the training tool's."""
    if rule.judges_pixels:  # Only the gate, which sees the masks, can tell.
        return []
    digest = workspace.inspections.golden_id(inspection)
    samples = read_golden(workspace, digest).samples if digest else ()
    scores = {s.sha256: Score(s.score) for s in samples if s.score is not None}
    for _, run in workspace.inspections.recent_gate_runs(inspection):
        with suppress(Refused):  # This is only a preview; `audit` reports a damaged file.
            evidence = read_evidence(workspace, run)
            if not evidence.score_mismatches:
                scores |= {o.sha256: o.score for o in evidence.outcomes if not o.score.error}
                break
    if rule.uses_shares:
        scores = {key: s for key, s in scores.items() if s.classes.keys() == set(rule.classes)}
    return list(outcomes_of([s for s in samples if s.sha256 in scores], scores, rule, PartSpec()))


def adopt_proposal(
    workspace: Workspace, name: str | Path, found: Proposals, *, reason: str
) -> ThresholdsChanged:
    """Record the one proposal as a threshold change, with its policy and data set."""
    (choice,) = found.proposals
    assert found.samples is not None
    tuning = Tuning(choice.policy, choice.goal, found.unit, found.dataset, found.samples)
    values: dict[str, float | None] = {"reject": choice.threshold}
    in_force = workspace.inspections.thresholds(inspection_named(workspace, name))
    if choice.review is not None or "review" in in_force:  # exactly what was shown, and no more
        values["review"] = choice.review
    return set_thresholds(workspace, name, values, reason=reason, tuning=tuning)
