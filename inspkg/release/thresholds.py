"""Changes thresholds, and shows what the change would do to the golden set."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

from inspkg.measure.proposals import Proposals
from inspkg.queries.overdue import today
from inspkg.queries.sites import check_patterns, sites_like
from inspkg.workspace.packages import current_recipe, release_named
from inspkg.workspace.recipes import find_recipe, inspection_named
from inspkg.workspace.stored import read_evidence, read_golden
from inspkg.workspace.workspace import Workspace
from inspkg_gates.golden.golden_set import GoldenSet, require_consent
from inspkg_gates.golden.verdict import outcomes_of
from inspkg_gates.models.confidence_limit import check_limit_if_readable
from inspkg_packager.base.documents import fingerprint
from inspkg_packager.base.errors import BadInput, Refused
from inspkg_packager.base.names import checked_reason
from inspkg_packager.base.text import listing
from inspkg_packager.package.evidence import Outcome, Score
from inspkg_packager.package.manifest import as_packaged
from inspkg_packager.package.rule import Rule
from inspkg_packager.recipe.schema import PartSpec, Recipe
from inspkg_packager.recipe.site_thresholds import SiteThresholds
from inspkg_packager.recipe.thresholds import (
    Thresholds,
    as_text,
    changed_names,
    changes_as_text,
    check_thresholds,
)
from inspkg_registry.ledger.entries import Exported, ThresholdsSet, Tuning
from inspkg_registry.views.inspections import COMMON, ThresholdSet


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
    site: str | None = None  # a pattern. `old` and `new` are then all the values at its sites.
    until: dict[str, date] = field(default_factory=dict)


def set_thresholds(
    workspace: Workspace,
    name: str | Path,
    values: Mapping[str, float | None],
    *,
    reason: str,
    package: str | Path | None = None,
    tuning: Tuning | None = None,
    site: str | None = None,
    until: date | None = None,
    escapes: int | None = None,
) -> ThresholdsChanged:
    """Set the named thresholds and keep the others. A value of None removes a threshold.

    If `package` is given, the other thresholds are taken from that package instead. With `site`,
    the values are only for the sites that match this pattern. `until` is the end date of the named
    values. If no value is named, it moves the end dates that exist. If a pattern loses its last
    value, `escapes` is the number of defects that only this pattern had to catch.
    """
    reason = checked_reason(reason)
    recipe = current_recipe(workspace, name)
    earlier = _export_of(workspace, package, recipe.name) if package else None
    with workspace.writing():
        workspace.require_right("change")
        sets = workspace.inspections.threshold_sets(recipe.name)
        pattern = COMMON if site is None else _checked_pattern(workspace, site, sets)
        is_in_doubt = pattern in workspace.inspections.thresholds_in_doubt(recipe.name)
        before = sets.get(pattern, ThresholdSet())
        start = _set_in(earlier, pattern) if earlier else before
        if is_in_doubt:  # A value that the compromised key has removed may stay removed.
            values = {key: v for key, v in values.items() if v is not None or key in start.values}
        new = _updated(start.values, values, recipe.name, pattern)
        dates = _end_dates(start, new, values, until, pattern)
        own = {key: each.values for key, each in sets.items()} | {pattern: new}
        common = own.pop(COMMON)
        own = {key: each for key, each in own.items() if each}
        _check_all(workspace, name, recipe, common, own, changed=pattern)
        golden_id = workspace.inspections.golden_id(recipe.name)
        golden = read_golden(workspace, golden_id) if golden_id else None
        references = golden and golden.for_sites(pattern, before.since)
        given_up = references.lost_in(golden) if references and golden and not new else []
        require_consent(given_up, (), escapes, f"would get OK at {pattern}, as at all other sites")
        known = _known_outcomes(
            workspace, recipe, Rule.of(recipe, common | new), references if new else golden
        )
        recorded = (new, dates) != (before.values, before.until) or is_in_doubt
        if recorded:
            workspace.record(
                ThresholdsSet(
                    inspection=recipe.name,
                    old=before.values,
                    new=new,
                    reason=reason,
                    tuning=tuning,
                    site=pattern or None,
                    until=dates,
                    given_up=tuple(given_up),
                )
            )
    notes = list(_other_differences(workspace, earlier, recipe)) if earlier else []
    if pattern == COMMON:
        notes += _effects_at_sites(own, changed_names(before.values, new))
    permanent = (key for key in before.until if key in new and key not in dates)
    notes += [f"{key} no longer has an end date." for key in permanent]
    return ThresholdsChanged(
        inspection=recipe.name,
        old=sets[COMMON].values | before.values,
        new=common | new,
        recorded=recorded,
        scores_known=len(known),
        moved=[outcome for outcome in known if outcome.changed],
        notes=notes,
        site=pattern or None,
        until=dates,
    )


def _checked_pattern(workspace: Workspace, site: str, sets: Collection[str]) -> str:
    """Refuse a new pattern that matches no site, because it is probably a typing mistake."""
    pattern = site.rstrip("/")
    if not pattern:
        raise BadInput("The pattern of sites is empty.")
    if pattern not in sets:
        sites_like(workspace, pattern)
    return pattern


def _set_in(export: Exported, pattern: str) -> ThresholdSet:
    values = export.site_thresholds.get(pattern, {}) if pattern else export.thresholds
    return ThresholdSet(values=values, until=export.until.get(pattern, {}))


def _end_dates(
    old: ThresholdSet,
    new: Thresholds,
    named: Mapping[str, float | None],
    until: date | None,
    pattern: str,
) -> dict[str, date]:
    """Return the end dates after a change.

    Naming a value again removes its date. A site's own value that changes keeps its date, because
    it is still an exception.
    """
    dates = {
        key: day
        for key, day in old.until.items()
        if key in new and (key not in named or (pattern and new[key] != old.values[key]))
    }
    if until is None:
        return dates
    if until <= today():
        raise BadInput(f"The end date {until} is not in the future.")
    dated = new.keys() & named if named else dates.keys()
    if not dated:
        raise BadInput("No threshold would get this end date.", "Name a threshold and its value.")
    return dates | dict.fromkeys(dated, until)


def _check_all(
    workspace: Workspace,
    name: str | Path,
    recipe: Recipe,
    common: dict[str, float],
    own: Mapping[str, dict[str, float]],
    *,
    changed: str,
) -> None:
    """Check each set that the change affects. A common value must also fit the own values."""
    recipe_file = find_recipe(workspace, name)
    affected = {changed: own.get(changed, {})} if changed else {COMMON: {}, **own}
    for pattern, values in affected.items():
        try:
            if recipe_file:
                check_limit_if_readable(common | values, recipe, recipe_file.model_path)
            check_thresholds(common | values, recipe)
        except BadInput as error:
            if pattern == changed:
                raise
            raise BadInput(
                f"For {pattern}: {error.cause}", "Change its own values first."
            ) from error
    if changed in own:  # A removal is always possible, because it is how an overlap is fixed.
        check_patterns(workspace, own)


def _effects_at_sites(own: SiteThresholds, names: Collection[str]) -> Iterator[str]:
    """Say where a changed common value does not apply, or applies in place of an own value."""
    for pattern, values in own.items():
        if kept := {key: value for key, value in values.items() if key in names}:
            yield f"{pattern} keeps its own {as_text(kept)}."
        for name in names:
            if name not in values and (general := name.partition(".")[0]) in values:
                yield f"{name} also counts for {pattern}, in place of its own {general}."


def _export_of(workspace: Workspace, package: str | Path, inspection: str) -> Exported:
    release = release_named(workspace, package)
    if release.inspection != inspection:
        raise BadInput(f"{release} is not a package of {inspection}.")
    return workspace.packages.export_of(release).event


def _updated(
    start: dict[str, float], values: Mapping[str, float | None], inspection: str, pattern: str
) -> dict[str, float]:
    for key, value in values.items():
        if value is None and key not in start:
            whose = f"own values of {pattern}" if pattern else f"thresholds of {inspection}"
            raise BadInput(
                f"{key} is not set, so it cannot be removed.",
                f"The {whose} are: {as_text(start) or 'none'}",
            )
    return {key: float(value) for key, value in {**start, **values}.items() if value is not None}


def _known_outcomes(
    workspace: Workspace, recipe: Recipe, rule: Rule, golden: GoldenSet | None
) -> list[Outcome]:
    """Decide the golden images whose scores are known, without running the model."""
    if rule.judges_places:  # This needs each pixel or tile, which only the gate has.
        return []
    inspection = recipe.name
    samples = golden.samples if golden else ()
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
    own = workspace.inspections.site_thresholds(recipe.name)
    patterns = sorted({*own, *earlier.site_thresholds})
    if others := [key for key in patterns if own.get(key) != earlier.site_thresholds.get(key)]:
        yield f"These sites still have other values than in {earlier.release}: {listing(others)}."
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
