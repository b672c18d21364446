"""Gathers what the report of an exported package shows, besides the package's own evidence."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from inspkg.measure import datasets, independence
from inspkg.measure.drawing import Painter
from inspkg.measure.model_under_test import ModelUnderTest
from inspkg.measure.pictures import Picture, changed_or_wrong, drawn
from inspkg.release.contents.source import PackageSource
from inspkg.release.review.comparison import Review
from inspkg.workspace.stored import read_golden
from inspkg.workspace.workspace import Workspace
from inspkg_gates.engine.providers import CPU
from inspkg_packager.package.verification import Package


@dataclass(frozen=True)
class ReportMaterial:
    """The pictures for a package's report, and what only the registry knows about the package."""

    pictures: Sequence[Picture]
    review: Review | None = None
    later_caveats: Sequence[str] = ()


def gather_material(source: PackageSource, package: Package, unpacked: Path) -> ReportMaterial:
    """Gather the material for a report. Only a registry has the golden images themselves."""
    recipe = package.manifest.recipe
    wrong = changed_or_wrong(package.evidence.outcomes, recipe.part)
    workspace = source.workspace
    review = source.review(package)
    if workspace is None or review is None:
        return ReportMaterial(wrong)
    painter = painter_of(workspace, package, unpacked)
    comparisons = [
        replace(
            each, decisions=drawn(each.decisions, painter, each.new.thresholds, workspace.progress)
        )
        for each in review.comparisons
    ]
    return ReportMaterial(
        pictures=drawn(wrong, painter, package.thresholds, workspace.progress),
        review=replace(review, comparisons=comparisons),
        later_caveats=independence.caveats(workspace, recipe.name, painter.data),
    )


def painter_of(workspace: Workspace, package: Package, unpacked: Path) -> Painter:
    """Return a painter for the golden images of a package. It needs no GPU."""
    golden = read_golden(workspace, package.evidence.golden_set)
    model = ModelUnderTest.of_package(package, unpacked).with_provider(CPU)
    return Painter(model, datasets.stored_golden(workspace, golden))
