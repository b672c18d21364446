"""Proposes thresholds for an inspection from a labeled set."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from inspkg.measure import independence
from inspkg.measure.proposals import Proposals
from inspkg.measure.trial import open_trial
from inspkg.workspace.workspace import Workspace
from inspkg_gates.metrics.tuning import Policy, Targets
from inspkg_gates.tables.vocabulary import PLAIN, TableOptions
from inspkg_packager.package.figures import Unit


def tune(
    workspace: Workspace,
    name: str | Path,
    policies: Sequence[Policy],
    targets: Targets,
    *,
    dataset: str | Path | None = None,
    unit: Unit | None = None,
    provider: str | None = None,
    options: TableOptions = PLAIN,
) -> Proposals:
    """Score a set, and propose a threshold for each policy.

    The set is recorded as used for tuning even if no proposal is recorded, because someone may
    enter a proposed value by hand.
    """
    with open_trial(workspace, name, dataset, provider, options) as trial:
        found = trial.proposals(policies, targets, unit)
    samples = independence.record_use(workspace, trial.model.recipe.name, trial.data, "tune")
    return replace(found, samples=samples)
