"""Proposes a threshold for each tuning policy, from scored items."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import inf
from pathlib import Path

from inspkg.measure.errors import GoalNotSupported, ScoresReversed
from inspkg_gates.metrics.curves import Sweep
from inspkg_gates.metrics.items import Item, by_unit
from inspkg_gates.metrics.tuning import Policy, Proposal, Targets, propose
from inspkg_gates.sources.results import read_results
from inspkg_gates.tables.vocabulary import TableOptions
from inspkg_packager.base.errors import Refused
from inspkg_packager.package.figures import Unit
from inspkg_packager.recipe.schema import PartSpec

_AUROC_OF_GUESSING = 0.5


@dataclass(frozen=True)
class Proposals:
    """Lists the thresholds that the policies propose for one set."""

    dataset: str
    unit: Unit
    auroc: float | None
    proposals: list[Proposal]
    unsupported: dict[Policy, Refused]  # the reason, for each policy that has no proposal
    samples: str | None = None  # the SHA-256 of the set in the registry


def proposals_for(
    dataset: str,
    items: Mapping[Unit, Sequence[Item]],
    policies: Sequence[Policy],
    targets: Targets,
    lowest: float | None = None,
) -> Proposals:
    """Propose thresholds in the main unit of `items`. Refuse if no policy gives one."""
    unit, main_items = next(iter(items.items()))
    auroc = Sweep.of(main_items).auroc
    if auroc is not None and auroc < _AUROC_OF_GUESSING:
        raise ScoresReversed(auroc)
    proposals = []
    unsupported = {}
    for policy in policies:
        try:
            proposals.append(propose(main_items, policy, targets, lowest or -inf))
        except Refused as error:
            unsupported[policy] = error
    if not proposals:
        first = unsupported[policies[0]]
        raise GoalNotSupported(dataset, targets.goal(policies[0]), str(first)) from first
    return Proposals(
        dataset=dataset,
        unit=unit,
        auroc=auroc,
        proposals=proposals,
        unsupported=unsupported,
    )


def proposals_from_results(
    table: Path,
    options: TableOptions,
    unit: Unit | None,
    policies: Sequence[Policy],
    targets: Targets,
) -> Proposals:
    """Propose thresholds from a table of results. This needs no model and no registry."""
    any_threshold = {"reject": 0.0}  # Only the scores are used.
    items = read_results(table, options, any_threshold, "tuning").items
    return proposals_for(table.name, by_unit(items, PartSpec(), unit), policies, targets)
