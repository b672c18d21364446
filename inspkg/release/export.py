"""Exports a package: runs the gate, then packs, signs and records the model.

`export` is the whole job. Its steps follow it, in the order in which they run.
"""

from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath

from inspkg.deploy.rolled_back import sites_needing_again
from inspkg.fleet.sync import sync_stations
from inspkg.measure.model_under_test import stage_model
from inspkg.queries.overdue import overdue_thresholds
from inspkg.release.errors import (
    ChangedByCompromisedKey,
    ChangedDuringGate,
    ChangedSinceGateRun,
    NewModelNotConfirmed,
    ThresholdsOverdue,
    VersionWasExported,
)
from inspkg.release.gate import GateRefused, GateResult, run_gate
from inspkg.workspace.recipes import recipe_named
from inspkg.workspace.workspace import Workspace
from inspkg_gates.engine.runtime import RUNTIME, on_provider
from inspkg_gates.engine.self_test import choose_images, self_test
from inspkg_gates.models.staging import Candidate
from inspkg_packager.base import disk
from inspkg_packager.base.documents import fingerprint, readable, sha256
from inspkg_packager.base.errors import InspkgError
from inspkg_packager.base.names import checked_reason, is_member_name
from inspkg_packager.package import manifest
from inspkg_packager.package.evidence import Evidence
from inspkg_packager.package.pieces import pieces_of
from inspkg_packager.package.rule import Rule
from inspkg_packager.package.verification import Package, seal, verify_file
from inspkg_packager.recipe.schema import Recipe
from inspkg_packager.recipe.thresholds import changes_as_text
from inspkg_registry.ledger.entries import Exported, ExportRefused
from inspkg_registry.views.inspections import COMMON


@dataclass(frozen=True)
class Export:
    """Describes a package that was just exported."""

    path: Path
    version: int
    sha256: str
    new_model: bool
    recipe_changes: str  # changes since the last export to recipe keys that act as thresholds
    gate: GateResult
    package: Package = field(repr=False)
    needs_again: dict[str, str]  # for each site that rolled back something in this package: what
    revoked: str | None  # the reason, if this package decides exactly like a revoked package


def export(
    workspace: Workspace,
    name: str | Path,
    *,
    reason: str,
    output: str | Path | None = None,
    new_model: bool = False,
    provider: str | None = None,
    pictures: bool = False,
    like: Evidence | None = None,
) -> Export:
    """Write the next version of an inspection, or raise GateRefused.

    `like` is an earlier gate run that a person has seen. The model and the thresholds must be its.
    """
    reason = checked_reason(reason)
    workspace.require_right("change")
    recipe_file = recipe_named(workspace, name)
    inspection = recipe_file.recipe.name
    last = workspace.packages.last_export(inspection)
    version = next_version(workspace, inspection)
    _refuse_untrusted_changes(workspace, inspection)
    if overdue := overdue_thresholds(workspace, inspection):
        raise ThresholdsOverdue(overdue)
    path = _free_path(workspace, output, inspection, version)

    with disk.scratch() as scratch:
        candidate = stage_model(workspace, recipe_file, scratch / "staged")
        is_new_model = _check_for_new_model(workspace, candidate, last, new_model, reason)
        result = _pass_gate(workspace, candidate, provider, pictures, reason)
        if like and _what_was_tested(like) != _what_was_tested(result.evidence):
            raise ChangedSinceGateRun(inspection)
        files = _write_documents(workspace, candidate, result, version, is_new_model, reason)
        # The file gets its final name only after the export is recorded in the ledger.
        with disk.draft_of(path) as draft:
            package = seal(candidate.folder, files, workspace.key, draft)
            for tested in (package, *_distinct_at_sites(package)):
                self_test(tested, candidate.folder)
            pieces = pieces_of(draft, package.files)
            workspace.store.put_package(draft, package.release.sha256, pieces)
            exported = _record_export(workspace, package, result, last)

    sync_stations(workspace, _sites_that_ran(workspace, inspection))  # They may have rolled back.
    return Export(
        path=path,
        version=version,
        sha256=package.release.sha256,
        new_model=is_new_model,
        recipe_changes=changes_as_text(exported.old_recipe_keys, exported.recipe_keys),
        gate=result,
        package=package,
        needs_again=sites_needing_again(workspace, package.release),
        revoked=workspace.roster.revocation(package.release),
    )


def next_version(workspace: Workspace, inspection: str) -> int:
    """Return the number that the next export will get."""
    releases = workspace.packages.releases(inspection)
    return 1 + max((release.version for release in releases), default=0)


def _free_path(
    workspace: Workspace, output: str | Path | None, inspection: str, version: int
) -> Path:
    """Return the package's path. After a restore, it may hold the only trace of this version."""
    usual_name = f"{inspection}-{version}.inspkg"
    path = disk.named_path(output, usual_name)
    found = None
    with suppress(InspkgError, OSError):
        found = verify_file(path, workspace.roster.exporter_key)
    if found and found.manifest.registry == workspace.id:
        release = found.release
        if (release.inspection, release.version) == (inspection, version):
            raise VersionWasExported(path, release)
    return disk.free_path(output, usual_name)


def _sites_that_ran(workspace: Workspace, inspection: str) -> list[str]:
    snapshot = workspace.snapshot
    sites = snapshot.sites.values()
    return [site.name for site in sites if inspection in snapshot.view_of(site).journal.last_run]


def _refuse_untrusted_changes(workspace: Workspace, inspection: str) -> None:
    if patterns := workspace.inspections.thresholds_in_doubt(inspection):
        raise ChangedByCompromisedKey(inspection, "thresholds", patterns[0])
    if workspace.inspections.golden_in_doubt(inspection):
        raise ChangedByCompromisedKey(inspection, "golden set")


def _check_for_new_model(
    workspace: Workspace, candidate: Candidate, last: Exported | None, allowed: bool, reason: str
) -> bool:
    """Say whether the model or pipeline is new. If so, refuse it unless it is `allowed`.

    Someone who only wants to change a threshold must not export another model by accident.
    """
    difference = why_new_model(workspace, last, candidate.model_files, candidate.recipe)
    if last and difference and not allowed:
        workspace.record(
            ExportRefused(
                inspection=last.inspection, run=None, refusals=(difference,), reason=reason
            )
        )
        raise NewModelNotConfirmed(last.release, difference)
    return difference is not None


def why_new_model(
    workspace: Workspace, last: Exported | None, model_files: dict[str, str], recipe: Recipe
) -> str | None:
    """Say why a model counts as new after the last export, or return None if it does not."""
    if last is None:
        return None
    entry = workspace.packages.export_of(last.release)
    if workspace.roster.keys[entry.signer].in_doubt(entry.number):
        return f"A compromised key exported {last.release}, so its model is not trusted."
    changed = []
    if fingerprint(model_files) != last.model:
        changed.append("model's files or the ignore mask" if recipe.ignore else "model's files")
    if fingerprint(recipe.pipeline) != last.pipeline:
        changed.append("recipe's steps or settings")
    if not changed:
        return None
    return f"The {' and the '.join(changed)} differ from those of {last.release}."


def _pass_gate(
    workspace: Workspace, candidate: Candidate, provider: str | None, pictures: bool, reason: str
) -> GateResult:
    """Run the gate. If it refuses, record the refusal and raise GateRefused."""
    result = run_gate(workspace, candidate, provider, pictures)
    if not result.passed:
        workspace.record(
            ExportRefused(
                inspection=result.inspection,
                run=result.run,
                refusals=result.evidence.refusals,
                reason=reason,
            )
        )
        raise GateRefused(result)
    return result


def _what_was_tested(evidence: Evidence) -> tuple[object, ...]:
    at_sites = {pattern: own.thresholds for pattern, own in evidence.sites.items()}
    return evidence.scoring, evidence.golden_set, evidence.frames, evidence.thresholds, at_sites


def _write_documents(
    workspace: Workspace,
    candidate: Candidate,
    result: GateResult,
    version: int,
    new_model: bool,
    reason: str,
) -> dict[str, str]:
    """Write the package's other files next to the model, and return the hash of every file."""
    evidence = result.evidence
    names: dict[str, str] = {}  # of the self-test images in the package, by their SHA-256
    self_test_images = _self_test_images(result.recipe, evidence, names)
    site_self_tests = {
        pattern: _self_test_images(result.recipe, own, names)
        for pattern, own in evidence.sites.items()
    }
    files = {name: workspace.store.read(digest) for digest, name in names.items()}
    own_values = {manifest.SITES: result.site_thresholds} if result.site_thresholds else {}
    files[manifest.THRESHOLDS] = readable({**evidence.thresholds, **own_values})
    files[manifest.EVIDENCE] = workspace.store.read(result.run.evidence)
    files[manifest.MANIFEST] = readable(
        manifest.Manifest(
            format=manifest.FORMAT,
            inspection=result.inspection,
            version=version,
            registry=workspace.id,
            ledger_head=workspace.head,
            time=datetime.now(UTC),
            who=workspace.require_right("change").name,
            reason=reason,
            new_model=new_model,
            recipe=candidate.recipe,
            runtime=on_provider(RUNTIME, evidence.environment.provider),
            self_test=self_test_images,
            site_self_tests=site_self_tests,
            frames=evidence.frames,
        )
    )
    for name, data in files.items():
        (candidate.folder / name).parent.mkdir(exist_ok=True)
        (candidate.folder / name).write_bytes(data)
    return candidate.model_files | {name: sha256(data) for name, data in files.items()}


def _self_test_images(
    recipe: Recipe, evidence: Evidence, names: dict[str, str]
) -> manifest.SelfTest:
    """Choose golden images for the self-test, and add the files that they need to `names`."""
    expected = []
    for outcome in choose_images(evidence.outcomes, Rule.of(recipe, evidence.thresholds)):
        stem = f"self-test/{len(names) + 1}"
        name = stem + PurePosixPath(outcome.image).suffix.lower()
        if not is_member_name(name):
            name = stem
        assert outcome.score.value is not None
        expected.append(
            manifest.SelfTestImage(
                file=names.setdefault(outcome.sha256, name),
                image=outcome.image,
                label=outcome.label,
                decision=outcome.decision,
                score=outcome.score.value,
                view=outcome.view,
                measured=outcome.measured,
            )
        )
    return tuple(expected)


def _distinct_at_sites(package: Package) -> list[Package]:
    """Return the package once for each other set of thresholds that it has."""
    at_sites = map(package.for_pattern, package.site_thresholds)
    return list({fingerprint(each.thresholds): each for each in at_sites}.values())


def _record_export(
    workspace: Workspace, package: Package, result: GateResult, last: Exported | None
) -> Exported:
    """Record the export in the ledger, unless the inspection changed while the gate ran."""
    inspection = result.inspection
    recipe = package.manifest.recipe
    by_pattern = {COMMON: result.evidence, **result.evidence.sites}
    exported = Exported(
        inspection=inspection,
        run=result.run,
        release=package.release,
        model=fingerprint(package.model_files),
        pipeline=fingerprint(recipe.pipeline),
        new_model=package.manifest.new_model,
        thresholds=package.thresholds,
        old_recipe_keys=last.recipe_keys if last else recipe.default_threshold_keys,
        recipe_keys=recipe.threshold_keys,
        reason=package.manifest.reason,
        provider=package.manifest.runtime.provider,
        format=package.manifest.format,
        site_thresholds=package.site_thresholds,
        until={pattern: each.until for pattern, each in by_pattern.items() if each.until},
    )
    with workspace.writing():
        if (
            package.release.version != next_version(workspace, inspection)
            or package.thresholds != workspace.inspections.thresholds(inspection)
            or package.site_thresholds != workspace.inspections.site_thresholds(inspection)
            or result.evidence.golden_set != workspace.inspections.golden_id(inspection)
        ):
            raise ChangedDuringGate(inspection)
        workspace.record(exported)
    return exported
