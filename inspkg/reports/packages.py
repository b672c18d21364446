"""Describes verified packages: the summary and facts of one, and the differences of two."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
from msgspec.structs import asdict

from inspkg.measure.evaluation import model_facts
from inspkg.reports import findings, frames
from inspkg_packager.base.times import when
from inspkg_packager.package.evidence import Evidence
from inspkg_packager.package.frames import NO_VIEW
from inspkg_packager.package.verification import Package
from inspkg_packager.recipe.file import leaves


@dataclass(frozen=True)
class PackageDifference:
    """A setting or golden decision that has one value in package A and another in package B."""

    key: str
    a: Any
    b: Any


def summary(package: Package) -> dict[str, Any]:
    """Return all that is known about a package, to be printed as JSON."""
    evidence = package.evidence
    return {
        **msgspec.to_builtins(package.manifest),
        "frames": package.manifest.frames,
        "frame_warnings": frames.warnings(
            package.manifest.recipe, package.manifest.frames, evidence.outcomes
        ),
        "sha256": package.release.sha256,
        "key": package.signer,
        "thresholds": package.thresholds,
        "site_thresholds": package.site_thresholds,
        "files": package.files,
        "gate": {
            "images": len(evidence.outcomes),
            "scores_checked": evidence.scores_checked,
            "figures": evidence.figures,
            "speed": evidence.speed,
            "caveats": evidence.caveats,
            "environment": evidence.environment,
        },
    }


def facts(package: Package) -> list[tuple[str, str]]:
    """List the facts that identify a package for a person, each with its name."""
    manifest = package.manifest
    rows = [
        ("SHA-256", package.release.sha256),
        ("Exported", f"{when(manifest.time)} by {manifest.who}"),
        ("Reason", manifest.reason),
        *model_facts(package.model_files),
        *findings.layout_facts(manifest.recipe),
    ]
    if manifest.new_model:
        rows.append(("", "This model is new. The thresholds come from the previous model."))
    runtime = manifest.runtime
    rows.append(("Runtime", f"onnxruntime {runtime.onnxruntime}, {runtime.provider}"))
    return rows


def setting_differences(a: Package, b: Package) -> list[PackageDifference]:
    """List the settings that can make two packages decide differently."""
    patterns = sorted({*a.site_thresholds, *b.site_thresholds})
    settings_a = _settings(a, patterns)
    settings_b = _settings(b, patterns)
    return [
        PackageDifference(key, settings_a.get(key), settings_b.get(key))
        for key in settings_a | settings_b
        if settings_a.get(key) != settings_b.get(key)
    ]


def differences(a: Package, b: Package) -> list[PackageDifference]:
    """List the settings that differ, and then the golden decisions that differ."""
    found = setting_differences(a, b)
    found += _changed_decisions(a.evidence, b.evidence, "decision")
    for pattern in sorted({*a.site_thresholds, *b.site_thresholds}):
        old, new = (each.evidence.sites.get(pattern, each.evidence) for each in (a, b))
        found += _changed_decisions(old, new, f"sites.{pattern}.decision")
    return found


def _changed_decisions(a: Evidence, b: Evidence, key: str) -> Iterator[PackageDifference]:
    decisions_a = {outcome.sha256: outcome.decision for outcome in a.outcomes}
    for outcome in b.outcomes:
        decision_a = decisions_a.get(outcome.sha256, outcome.decision)
        if decision_a != outcome.decision:
            yield PackageDifference(f"{key}.{outcome.image}", decision_a, outcome.decision)


def _settings(package: Package, patterns: Sequence[str]) -> dict[str, Any]:
    images = {outcome.sha256 for outcome in package.evidence.outcomes}
    golden = f"{len(images)} images, {package.evidence.golden_set[:12]}"
    recipe = package.manifest.recipe
    accepted = frames.by_view(package.manifest.frames)
    settings = {
        "thresholds": package.thresholds,
        "sites": {
            key: package.thresholds | package.site_thresholds.get(key, {}) for key in patterns
        },
        "files": package.model_files,
        "recipe": msgspec.to_builtins(recipe) | {"frames": asdict(recipe.frames)},
        "frames": accepted.pop(NO_VIEW, {}) | {"view": accepted},
        "runtime": msgspec.to_builtins(package.manifest.runtime),
        "golden_set": golden,
    }
    return dict(leaves(settings))
