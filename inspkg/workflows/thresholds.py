"""Changes thresholds, and shows what the change would do to the golden set."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from inspkg.workflows import lookup
from inspkg.workspace import Workspace
from inspkg_packager.errors import BadInput
from inspkg_packager.evidence import Outcome, Score
from inspkg_packager.names import checked_reason
from inspkg_packager.recipe import Recipe
from inspkg_packager.thresholds import Thresholds, as_text, check_thresholds, decide
from inspkg_registry.entries import ThresholdsSet


@dataclass(frozen=True)
class ThresholdsChanged:
    inspection: str
    old: dict[str, float]
    new: dict[str, float]
    scores_known: int
    moved: list[Outcome]  # golden images that would no longer get their reference decision


def set_thresholds(
    workspace: Workspace, name: str | Path, values: Mapping[str, float | None], *, reason: str
) -> ThresholdsChanged:
    """Set the named thresholds and keep the others. None removes one."""
    reason = checked_reason(reason)
    recipe = _recipe(workspace, name)
    with workspace.writing():
        workspace.me("engineer")
        old = lookup.thresholds_of(workspace, recipe.name)
        if absent := [key for key, value in values.items() if value is None and key not in old]:
            raise BadInput(f"{absent[0]} is not set.", f"{recipe.name} has: {as_text(old)}")
        new = {key: float(value) for key, value in {**old, **values}.items() if value is not None}
        check_thresholds(new, recipe)
        known = _known_outcomes(workspace, recipe.name, new)
        if new != old:
            workspace.record(ThresholdsSet(recipe.name, old, new, reason))
    return ThresholdsChanged(recipe.name, old, new, len(known), [o for o in known if o.changed])


def _recipe(workspace: Workspace, name: str | Path) -> Recipe:
    """The recipe on disk, else that of the last export."""
    if source := lookup.find_recipe(workspace, name):
        return source.recipe
    if last := lookup.last_export(workspace, str(name)):
        return lookup.open_package(workspace, str(last.release))[0].manifest.recipe
    return lookup.recipe_named(workspace, name).recipe


def _known_outcomes(workspace: Workspace, inspection: str, thresholds: Thresholds) -> list[Outcome]:
    """By the scores of the last sound gate run, else by the training tool's."""
    digest = lookup.golden_id(workspace, inspection)
    samples = lookup.read_golden(workspace, digest).samples if digest else ()
    scores = {s.sha256: Score(s.score) for s in samples if s.score is not None}
    for _, run in lookup.gate_runs(workspace, inspection):
        evidence = lookup.read_evidence(workspace, run)
        if not evidence.score_mismatches:
            scores |= {o.sha256: o.score for o in evidence.outcomes if o.score.value is not None}
            break
    per_class = any("." in name for name in thresholds)
    outcomes = []
    for s in samples:
        if (score := scores.get(s.sha256)) and (score.classes or not per_class):
            kept = Outcome(
                s.image, s.sha256, s.label, s.part, s.view, s.decision, None, s.decision, score
            )
            outcomes.append(replace(kept, decision=decide(thresholds, score.value, score.classes)))
    return outcomes
