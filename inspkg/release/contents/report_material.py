"""Gathers what the report of an exported package shows, besides the package's own evidence."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from inspkg.measure import datasets, independence
from inspkg.measure.model_under_test import ModelUnderTest
from inspkg.measure.pictures import Picture, changed_or_wrong, pictures_of
from inspkg.release.contents.registry_source import RegistrySource
from inspkg.release.contents.source import PackageSource
from inspkg.workspace.stored import read_golden
from inspkg_packager.package.verification import Package


@dataclass(frozen=True)
class ReportMaterial:
    """The pictures for a package's report, and what has become known since the export."""

    pictures: Sequence[Picture]
    approvals: Sequence[tuple[str, str]] = ()
    later_caveats: Sequence[str] = ()


def gather_material(source: PackageSource, package: Package, unpacked: Path) -> ReportMaterial:
    """Gather the material for a report. Only a registry has the golden images themselves."""
    evidence = package.evidence
    if not isinstance(source, RegistrySource):
        return ReportMaterial(changed_or_wrong(evidence.outcomes))
    workspace = source.workspace
    model = ModelUnderTest.of_package(package, unpacked).with_provider("cpu")
    golden = datasets.stored_golden(workspace, read_golden(workspace, evidence.golden_set))
    return ReportMaterial(
        pictures=pictures_of(model, evidence.outcomes, golden, workspace.progress),
        approvals=source.approvals(package).facts,
        later_caveats=independence.caveats(workspace, package.manifest.recipe.name, golden),
    )
