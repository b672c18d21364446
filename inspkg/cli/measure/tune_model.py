"""The form `tune NAME`, which runs the model and needs the registry."""

from collections.abc import Sequence

import click

from inspkg.cli.registry import open_workspace
from inspkg.measure.proposals import Proposals
from inspkg.measure.tune import tune
from inspkg.release.thresholds import ThresholdsChanged, adopt_proposal
from inspkg.workspace.packages import is_package_reference
from inspkg_gates.metrics.tuning import Policy, Targets
from inspkg_gates.tables.vocabulary import TableOptions
from inspkg_packager.package.figures import Unit


def tune_model(
    name: str,
    policies: Sequence[Policy],
    targets: Targets,
    *,
    dataset: str | None,
    unit: Unit | None,
    provider: str | None,
    table: TableOptions,
    record_reason: str | None,
) -> tuple[Proposals, ThresholdsChanged | None]:
    """Propose thresholds. If there is a reason to record, also record the proposal."""
    if record_reason and is_package_reference(name):
        raise click.UsageError(
            "--record changes an inspection, so give the inspection's name, not a package."
        )
    workspace = open_workspace()
    found = tune(
        workspace,
        name,
        policies,
        targets,
        dataset=dataset,
        unit=unit,
        provider=provider,
        options=table,
    )
    if record_reason:
        return found, adopt_proposal(workspace, name, found, reason=record_reason)
    return found, None
