"""Gates a model, then packs, signs and records it."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath

from inspkg.deploy.rolled_back import sites_needing_again
from inspkg.release.gate import GateRefused, GateResult, run_gate
from inspkg.workspace.recipes import recipe_named
from inspkg.workspace.workspace import Workspace
from inspkg_gates.engine.runtime import RUNTIME, on_provider
from inspkg_gates.engine.self_test import choose_images, self_test
from inspkg_gates.models.staging import Candidate, stage
from inspkg_packager.base import disk
from inspkg_packager.base.documents import fingerprint, readable, sha256
from inspkg_packager.base.errors import Refused
from inspkg_packager.base.names import checked_reason, is_member_name
from inspkg_packager.package import manifest
from inspkg_packager.package.rule import Rule
from inspkg_packager.package.verification import Package, seal
from inspkg_packager.recipe.schema import Recipe
from inspkg_packager.recipe.thresholds import changes_as_text
from inspkg_registry.ledger.entries import Exported, ExportRefused


@dataclass(frozen=True)
class Export:
    path: Path
    version: int
    sha256: str
    new_model: bool
    recipe_changes: str  # to keys that act as thresholds, since the last export
    gate: GateResult
    package: Package = field(repr=False)
    needs_again: dict[str, str]  # sites that backed out something in it, and what
    revoked: str | None  # the reason, if it decides exactly as a revoked package


def export(
    workspace: Workspace,
    name: str | Path,
    *,
    reason: str,
    output: str | Path | None = None,
    new_model: bool = False,
    provider: str | None = None,
    pictures: bool = False,
) -> Export:
    """Write the next version of an inspection, or raise GateRefused."""
    reason = checked_reason(reason)
    workspace.me("change")
    source = recipe_named(workspace, name)
    inspection, keys = source.recipe.name, source.recipe.threshold_keys
    last = workspace.packages.last_export(inspection)
    version = _next_version(workspace, inspection)
    _check_not_in_doubt(workspace, inspection)
    path = disk.free_path(output, f"{inspection}-{version}.inspkg")
    with disk.scratch() as scratch:
        candidate = stage(source, scratch / "staged")
        is_new = _check_same_model(workspace, candidate, last, new_model, reason)
        result = run_gate(workspace, candidate, provider, pictures)
        if not result.passed:
            workspace.record(
                ExportRefused(inspection, result.run, result.evidence.refusals, reason)
            )
            raise GateRefused(result)
        files = _stage_documents(workspace, candidate, result, version, is_new, reason)
        # The file gets its name only once the ledger has it.
        with disk.draft_of(path) as draft:
            package = seal(candidate.folder, files, workspace.key, draft)
            self_test(package, candidate.folder)
            with draft.open("rb") as sealed:
                workspace.store.put_stream(sealed, package.release.sha256)
            _record(workspace, package, result, last)
    changes = changes_as_text(_old_keys(source.recipe, last), keys)
    return Export(
        path=path,
        version=version,
        sha256=package.release.sha256,
        new_model=is_new,
        recipe_changes=changes,
        gate=result,
        package=package,
        needs_again=sites_needing_again(workspace, package.release),
        revoked=workspace.roster.revocation(package.release),
    )


def _old_keys(recipe: Recipe, last: Exported | None) -> dict[str, float]:
    return last.recipe_keys if last else recipe.default_threshold_keys


def _next_version(workspace: Workspace, inspection: str) -> int:
    return 1 + max((r.version for r in workspace.packages.releases(inspection)), default=0)


def _check_not_in_doubt(workspace: Workspace, name: str) -> None:
    for in_doubt, what, remedy in (
        (workspace.inspections.thresholds_in_doubt(name), "thresholds", "threshold set"),
        (workspace.inspections.golden_in_doubt(name), "golden set", "golden set"),
    ):
        if in_doubt:
            raise Refused(
                f"A compromised key has changed the {what} of {name}.",
                f"See how with `inspkg audit`, then say what is right with: inspkg {remedy} {name}",
            )


def _check_same_model(
    workspace: Workspace, candidate: Candidate, last: Exported | None, allowed: bool, reason: str
) -> bool:
    """Whether the model or pipeline is new. A threshold change must not ship one unnoticed."""
    if last is None:
        return False
    differing = [
        what
        for what, now, before in (
            ("model's files", candidate.model_files, last.model),
            ("recipe's steps or settings", candidate.recipe.pipeline, last.pipeline),
        )
        if fingerprint(now) != before
    ]
    cause = f"The {' and the '.join(differing)} differ from those of {last.release}."
    export = workspace.packages.export_of(last.release)
    if workspace.roster.keys[export.signer].in_doubt(export.number):
        differing, cause = (
            ["model"],
            f"A compromised key exported {last.release}, so its model is in doubt.",
        )
    if differing and not allowed:
        workspace.record(ExportRefused(last.inspection, None, (cause,), reason))
        raise Refused(
            f"{last.inspection} was not exported. {cause}",
            "If you mean to ship that, add --new-model. If not, get the released ones back: "
            f"inspkg show {last.release} --extract DIR",
        )
    return bool(differing)


def _stage_documents(
    workspace: Workspace,
    candidate: Candidate,
    result: GateResult,
    version: int,
    new_model: bool,
    reason: str,
) -> dict[str, str]:
    """Write the package's other files beside the model. Returns the hash of every file."""
    evidence, files, tests = result.evidence, {}, []
    rule = Rule.of(candidate.recipe, evidence.thresholds)
    for number, chosen in enumerate(choose_images(evidence.outcomes, rule), 1):
        name = f"self-test/{number}{PurePosixPath(chosen.image).suffix.lower()}"
        name = name if is_member_name(name) else f"self-test/{number}"
        files[name] = workspace.store.read(chosen.sha256)
        assert chosen.score.value is not None
        expected = (chosen.label, chosen.decision, chosen.score.value)
        tests.append(manifest.SelfTestImage(name, chosen.image, *expected, view=chosen.view))
    files[manifest.THRESHOLDS] = readable(evidence.thresholds)
    files[manifest.EVIDENCE] = workspace.store.read(result.run.evidence)
    files[manifest.MANIFEST] = readable(
        manifest.Manifest(
            format=manifest.FORMAT,
            inspection=result.inspection,
            version=version,
            registry=workspace.id,
            ledger_head=workspace.head,
            time=datetime.now(UTC),
            who=workspace.me("change").name,
            reason=reason,
            new_model=new_model,
            recipe=candidate.recipe,
            runtime=on_provider(RUNTIME, evidence.environment.provider),
            self_test=tuple(tests),
            frames=evidence.frames,
        )
    )
    for name, data in files.items():
        (candidate.folder / name).parent.mkdir(exist_ok=True)
        (candidate.folder / name).write_bytes(data)
    return candidate.model_files | {name: sha256(data) for name, data in files.items()}


def _record(
    workspace: Workspace, package: Package, result: GateResult, last: Exported | None
) -> None:
    name, recipe = result.inspection, package.manifest.recipe
    with workspace.writing():
        if (package.release.version, package.thresholds, result.evidence.golden_set) != (
            _next_version(workspace, name),
            workspace.inspections.thresholds(name),
            workspace.inspections.golden_id(name),
        ):
            raise Refused(
                f"Someone changed or exported {name} while the gate ran.",
                f"See what with `inspkg history {name}`, then export again.",
            )
        workspace.record(
            Exported(
                inspection=name,
                run=result.run,
                release=package.release,
                model=fingerprint(package.model_files),
                pipeline=fingerprint(recipe.pipeline),
                new_model=package.manifest.new_model,
                thresholds=package.thresholds,
                old_recipe_keys=_old_keys(recipe, last),
                recipe_keys=recipe.threshold_keys,
                reason=package.manifest.reason,
                provider=package.manifest.runtime.provider,
                format=package.manifest.format,
            )
        )
