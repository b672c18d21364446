"""Looks inside verified packages: a summary, the differences of two, the recipe and model."""

from dataclasses import dataclass
from typing import Any

import msgspec
from msgspec.structs import asdict

from inspkg.measure.evaluation import model_facts
from inspkg.reports import frames
from inspkg_packager.base.times import when
from inspkg_packager.package.frames import NO_VIEW
from inspkg_packager.package.verification import Package
from inspkg_packager.recipe.file import leaves


@dataclass(frozen=True)
class PackageDifference:
    key: str
    a: Any
    b: Any


def summary(package: Package) -> dict[str, Any]:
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
    """What identifies a package, for a person."""
    manifest = package.manifest
    return [
        ("SHA-256", package.release.sha256),
        ("Exported", f"{when(manifest.time)} by {manifest.who}"),
        ("Reason", manifest.reason),
        *model_facts(package.model_files),
        *([("", "new in this version; the thresholds were carried over")] * manifest.new_model),
        ("Runtime", f"onnxruntime {manifest.runtime.onnxruntime}, {manifest.runtime.provider}"),
    ]


def differences(a: Package, b: Package) -> list[PackageDifference]:
    """All that can make two packages decide differently, and the golden decisions that do."""
    first, second = _settings(a), _settings(b)
    decided = {o.sha256: o.decision for o in a.evidence.outcomes}
    return [
        PackageDifference(key, first.get(key), second.get(key))
        for key in first | second
        if first.get(key) != second.get(key)
    ] + [
        PackageDifference(f"decision.{o.image}", decided[o.sha256], o.decision)
        for o in b.evidence.outcomes
        if decided.get(o.sha256, o.decision) != o.decision
    ]


def _settings(package: Package) -> dict[str, Any]:
    images = {outcome.sha256 for outcome in package.evidence.outcomes}
    golden = f"{len(images)} images, {package.evidence.golden_set[:12]}"
    recipe = package.manifest.recipe
    accepted = frames.by_view(package.manifest.frames)
    settings = {
        "thresholds": package.thresholds,
        "files": package.model_files,
        "recipe": msgspec.to_builtins(recipe) | {"frames": asdict(recipe.frames)},
        "frames": accepted.pop(NO_VIEW, {}) | {"view": accepted},
        "runtime": msgspec.to_builtins(package.manifest.runtime),
        "golden_set": golden,
    }
    return dict(leaves(settings))
