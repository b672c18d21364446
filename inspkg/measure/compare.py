"""Compares two packages, or a candidate and a package, on the same images."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from inspkg.fleet.questions import status
from inspkg.measure import datasets, independence
from inspkg.measure.model_under_test import items_on, open_model
from inspkg.workspace.packages import is_package_reference, open_package
from inspkg.workspace.recipes import inspection_named
from inspkg.workspace.workspace import Workspace
from inspkg_gates.metrics.figures import figures_of
from inspkg_gates.metrics.paired import PairedTest, paired_tests
from inspkg_gates.tables.vocabulary import PLAIN, TableOptions
from inspkg_packager.base.errors import BadInput
from inspkg_packager.base.text import listing
from inspkg_packager.package.figures import Figures, Label, Unit
from inspkg_packager.recipe.thresholds import Decision


@dataclass(frozen=True)
class ChangedDecision:
    """Names an item that the two models decide differently."""

    item: str
    label: Label
    a: Decision
    b: Decision


@dataclass(frozen=True)
class Comparison:
    """Has the figures of two models on one set, and says where the models differ."""

    a: str
    b: str
    dataset: str
    unit: Unit
    figures_a: Figures
    figures_b: Figures
    changed: list[ChangedDecision]
    tests: dict[str, PairedTest]
    caveats: Sequence[str]
    earlier_uses: int


def compare(
    workspace: Workspace,
    a: str | Path,
    b: str | Path,
    *,
    dataset: str | Path | None = None,
    unit: Unit | None = None,
    provider: str | None = None,
    options: TableOptions = PLAIN,
) -> Comparison:
    """Compare two models on one set.

    Each of `a` and `b` is a package, or the name of an inspection for its candidate on disk.
    """
    workspace.require_right("apply")
    with (
        open_model(workspace, a, provider) as first,
        open_model(workspace, b, provider) as second,
    ):
        recipe = second.recipe
        data = datasets.open_dataset(workspace, recipe, dataset, options)
        compared_unit, items_a = items_on(workspace, first, data, recipe.part, unit)
        _, items_b = items_on(workspace, second, data, recipe.part, unit)
    comparison = Comparison(
        a=first.title,
        b=second.title,
        dataset=data.name,
        unit=compared_unit,
        figures_a=figures_of(items_a, compared_unit),
        figures_b=figures_of(items_b, compared_unit),
        changed=[
            ChangedDecision(item=old.name, label=old.label, a=old.decision, b=new.decision)
            for old, new in zip(items_a, items_b, strict=True)
            if old.decision != new.decision
        ],
        tests=paired_tests(items_a, items_b),
        caveats=independence.caveats(workspace, recipe.name, data),
        earlier_uses=independence.uses_of(workspace, recipe.name, data),
    )
    independence.record_use(workspace, recipe.name, data, "compare")
    return comparison


def running_at(workspace: Workspace, site: str, reference: str | Path) -> str:
    """Return the package, as NAME@VERSION, that a site runs for the inspection of `reference`."""
    if is_package_reference(reference):
        inspection = open_package(workspace, reference).release.inspection
    else:
        inspection = inspection_named(workspace, reference)
    rows = status(workspace, workspace.snapshot.site(site).name).rows
    running = {row.inspection: row.version for row in rows if row.site == site}
    if inspection not in running:
        raise BadInput(
            f"{site} does not run {inspection}. It runs {listing(running) or 'nothing'}."
        )
    return f"{inspection}@{running[inspection]}"
