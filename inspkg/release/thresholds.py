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
from inspkg_packager.package.manifest import as_packaged
from inspkg_packager.package.rule import Rule
from inspkg_packager.recipe.schema import PartSpec, Recipe
from inspkg_packager.recipe.thresholds import as_text, changes_as_text, check_thresholds
from inspkg_registry.ledger.entries import Exported, ThresholdsSet, Tuning


@dataclass(frozen=True)
class ThresholdsChanged:
    """Describes a threshold change, and its effect on the golden set."""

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
    """Set the named thresholds and keep the others. A value of None removes a threshold.

    If `package` is given, the other thresholds are taken from that package instead.
    """
    reason = checked_reason(reason)
    recipe = current_recipe(workspace, name)
    earlier = _export_of(workspace, package, recipe.name) if package else None
    with workspace.writing():
        workspace.require_right("change")
        old = workspace.inspections.thresholds(recipe.name)
        new = _updated(earlier.thresholds if earlier else old, values, recipe.name)
        if recipe_file := find_recipe(workspace, name):
            check_limit_if_readable(new, recipe, recipe_file.model_path)
        check_thresholds(new, recipe)
        known = _known_outcomes(workspace, recipe, Rule.of(recipe, new))
        recorded = new != old or workspace.inspections.thresholds_in_doubt(recipe.name)
        if recorded:
            workspace.record(
                ThresholdsSet(
                    inspection=recipe.name, old=old, new=new, reason=reason, tuning=tuning
                )
            )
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


def _updated(
    start: dict[str, float], values: Mapping[str, float | None], inspection: str
) -> dict[str, float]:
    for key, value in values.items():
        if value is None and key not in start:
            raise BadInput(
                f"{key} is not set, so it cannot be removed.",
                f"The thresholds of {inspection} are: {as_text(start) or 'none'}",
            )
    return {key: float(value) for key, value in {**start, **values}.items() if value is not None}


def _known_outcomes(workspace: Workspace, recipe: Recipe, rule: Rule) -> list[Outcome]:
    """Decide the golden images whose scores are known, without running the model."""
    if rule.judges_places:  # This needs each pixel or tile, which only the gate has.
        return []
    inspection = recipe.name
    golden_id = workspace.inspections.golden_id(inspection)
    samples = read_golden(workspace, golden_id).samples if golden_id else ()
    tool_scores = {s.sha256: Score(s.score) for s in samples if s.score is not None}
    scores = {} if recipe.has_own_score else tool_scores
    scores |= _scores_of_last_gate_run(workspace, inspection)
    scores = {key: score for key, score in scores.items() if rule.can_reuse(score)}
    if rule.uses_shares or rule.limits:
        classes = set(rule.classes)
        scores = {key: score for key, score in scores.items() if score.classes.keys() == classes}
    scored = [sample for sample in samples if sample.sha256 in scores]
    return list(outcomes_of(scored, scores, rule, PartSpec()))


def _scores_of_last_gate_run(workspace: Workspace, inspection: str) -> dict[str, Score]:
    """Return the scores of the newest gate run that had no score mismatch."""
    for _, run in workspace.inspections.recent_gate_runs(inspection):
        with suppress(Refused):  # This is only a preview. An audit reports a damaged file.
            evidence = read_evidence(workspace, run)
            if not evidence.differs_from_tool:
                return {o.sha256: o.score for o in evidence.outcomes if not o.score.error}
    return {}


def _other_differences(workspace: Workspace, earlier: Exported, recipe: Recipe) -> Iterator[str]:
    """Say what still differs from an earlier package after its thresholds are restored."""
    last = workspace.packages.last_export(recipe.name) or earlier
    if changes := changes_as_text(recipe.threshold_keys, earlier.recipe_keys):
        yield f"To restore the recipe of {earlier.release} too, change these keys: {changes}."
    if last.model != earlier.model or fingerprint(as_packaged(recipe).pipeline) != earlier.pipeline:
        yield (
            f"{earlier.release} has another model or pipeline. To restore them, run: "
            f"inspkg show {earlier.release} --extract DIR"
        )


def adopt_proposal(
    workspace: Workspace, name: str | Path, found: Proposals, *, reason: str
) -> ThresholdsChanged:
    """Record the only proposal in `found` as a threshold change, with its policy and data set."""
    (choice,) = found.proposals
    assert found.samples is not None
    tuning = Tuning(
        policy=choice.policy,
        goal=choice.goal,
        unit=found.unit,
        dataset=found.dataset,
        samples=found.samples,
    )
    values: dict[str, float | None] = {"reject": choice.threshold}
    current = workspace.inspections.thresholds(inspection_named(workspace, name))
    # The result must be exactly the proposal, so an old review threshold is removed.
    if choice.review is not None or "review" in current:
        values["review"] = choice.review
    return set_thresholds(workspace, name, values, reason=reason, tuning=tuning)
