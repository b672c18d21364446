"""Thresholds by policy, side by side."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import inf
from pathlib import Path

from inspkg_gates.datasets.results import read_results
from inspkg_gates.metrics.curves import Sweep
from inspkg_gates.metrics.items import Item, by_unit
from inspkg_gates.metrics.tuning import Policy, Proposal, Targets, propose
from inspkg_gates.tables.vocabulary import TableOptions
from inspkg_packager.base.errors import Refused
from inspkg_packager.package.figures import Unit
from inspkg_packager.recipe.schema import PartSpec


@dataclass(frozen=True)
class Proposals:
    dataset: str
    unit: Unit
    auroc: float | None
    proposals: list[Proposal]
    unsupported: dict[Policy, str]  # and why
    samples: str | None = None  # the set, as the registry keeps it


def proposals_for(
    dataset: str,
    items: Mapping[Unit, Sequence[Item]],
    policies: Sequence[Policy],
    targets: Targets,
    lowest: float | None = None,
) -> Proposals:
    """Raises Refused if the data supports none of the policies."""
    unit, counted = next(iter(items.items()))
    found = Proposals(dataset, unit, Sweep.of(counted).auroc, [], {})
    if found.auroc is not None and found.auroc < 0.5:
        raise Refused(
            f"Good items score higher than defective ones here (AUROC {found.auroc:.3f}).",
            "A higher score must mean worse. Are the labels or the classes swapped?",
        )
    for policy in policies:
        try:
            found.proposals.append(propose(counted, policy, targets, lowest or -inf))
        except Refused as error:
            found.unsupported[policy] = str(error)
    if not found.proposals:
        why = found.unsupported[policies[0]]
        raise Refused(f"{dataset} cannot support {targets.goal(policies[0])}. {why}")
    return found


def proposals_from_results(
    table: Path,
    options: TableOptions,
    unit: Unit | None,
    policies: Sequence[Policy],
    targets: Targets,
) -> Proposals:
    items = read_results(table, options, {"reject": 0.0}).items  # Only their scores count.
    return proposals_for(table.name, by_unit(items, PartSpec(), unit), policies, targets)
