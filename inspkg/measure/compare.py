"""Two versions, or a candidate and what a site runs, on the same images."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from inspkg.fleet.questions import status
from inspkg.measure import datasets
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
class Moved:
    item: str
    label: Label
    a: Decision
    b: Decision


@dataclass(frozen=True)
class Comparison:
    a: str
    b: str
    dataset: str
    unit: Unit
    figures_a: Figures
    figures_b: Figures
    changed: list[Moved]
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
    """Each of `a` and `b` is a package, or an inspection's name for its candidate on disk."""
    workspace.me("apply")
    with (
        open_model(workspace, a, provider) as first,
        open_model(workspace, b, provider) as second,
    ):
        recipe = second.recipe
        data = datasets.open_dataset(workspace, recipe, dataset, options)
        (unit, old), (_, new) = (
            items_on(workspace, subject, data, recipe.part, unit) for subject in (first, second)
        )
    comparison = Comparison(
        first.title,
        second.title,
        data.name,
        unit,
        figures_of(old, unit),
        figures_of(new, unit),
        changed=[
            Moved(x.name, x.label, x.decision, y.decision)
            for x, y in zip(old, new, strict=True)
            if x.decision != y.decision
        ],
        tests=paired_tests(old, new),
        caveats=datasets.caveats(workspace, recipe.name, data),
        earlier_uses=datasets.uses_of(workspace, recipe.name, data),
    )
    datasets.record_use(workspace, recipe.name, data, "compare")
    return comparison


def running_at(workspace: Workspace, site: str, reference: str | Path) -> str:
    """NAME@VERSION of what the site runs of the same inspection as `reference`."""
    if is_package_reference(reference):
        inspection = open_package(workspace, reference).release.inspection
    else:
        inspection = inspection_named(workspace, reference)
    rows = status(workspace, workspace.snapshot.site(site).name).rows
    running = {row.inspection: row.version for row in rows if row.site == site}
    if inspection not in running:
        raise BadInput(f"{site} does not run {inspection}, but {listing(running) or 'nothing'}.")
    return f"{inspection}@{running[inspection]}"
