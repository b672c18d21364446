"""The tune command. With --results, it loads no SQL and no onnxruntime."""

from pathlib import Path
from typing import Any, get_args

import click

from inspkg.cli import hints, options, output, prompts, tables
from inspkg.cli.base import Command
from inspkg.cli.measure import set_options
from inspkg.cli.release.gate_report import show_threshold_change
from inspkg.measure.proposals import Proposals, proposals_from_results
from inspkg.reports import wording
from inspkg_gates.metrics.tuning import Policy, Targets
from inspkg_gates.tables.vocabulary import TableOptions
from inspkg_packager.package.figures import Unit

_POLICIES: tuple[Policy, ...] = get_args(Policy)


@click.command(cls=Command)
@click.argument("name", required=False)
@set_options.results
@set_options.dataset
@set_options.unit
@click.option(
    "--policy",
    type=click.Choice(_POLICIES),
    help="How to choose the threshold. Default: show every policy.",
)
@click.option(
    "--escape-rate",
    type=options.RATE,
    default="0",
    help="The escape rate that the policies no-escapes and zone allow. Default: 0.",
)
@click.option(
    "--cap",
    type=options.RATE,
    default="0.05",
    help="The false reject rate that the policies cap and zone allow. Default: 5%.",
)
@click.option(
    "--cost",
    type=options.POSITIVE,
    default=10,
    help="For the policy cost: one escape costs as much as this many false rejects. Default: 10.",
)
@click.option("--record", is_flag=True, help="Record the proposal as a threshold change.")
@click.option(
    "--reason", help="With --record: why you do this. If you leave it out, you are asked."
)
@options.provider
@options.table_options
def tune(
    name: str | None,
    results: Path | None,
    dataset: str | None,
    unit: Unit | None,
    policy: Policy | None,
    escape_rate: float,
    cap: float,
    cost: float,
    record: bool,
    reason: str | None,
    provider: str | None,
    table: TableOptions,
) -> None:
    """Propose thresholds, by one policy or by every policy.

    If you give NAME, the registry records that the set was used for tuning. Keep another set for
    evaluation.

    \b
    Example:
      inspkg tune cap-top --set tuning --policy cap --cap 2% --record --reason "New lot"
    """
    set_options.require_name_or_results(name, results, dataset)
    if record and not (name and policy):
        raise click.UsageError("--record needs NAME and --policy.")
    if reason is not None and not record:
        raise click.UsageError("You can use --reason only with --record.")
    reason = prompts.ask_reason(reason) if record else None
    policies = (policy,) if policy else _POLICIES
    targets = Targets(escape_rate=escape_rate, cap=cap, cost=cost)
    if results:
        found = proposals_from_results(results, table, unit, policies, targets)
        change = None
    else:
        from inspkg.cli.measure.tune_model import tune_model  # noqa: PLC0415 (loads SQL)

        found, change = tune_model(
            str(name),
            policies,
            targets,
            dataset=dataset,
            unit=unit,
            provider=provider,
            table=table,
            record_reason=reason,
        )
    rows = _as_json(found)
    if policy:
        output.result({**rows[0], "recorded": change.new if change else None})
    else:
        output.result(rows)
    _show_proposals(found)
    if change:
        output.say()
        show_threshold_change(change, str(name))
    elif name:
        output.say("To use one of these proposals, add --policy with its name, and --record.")


def _as_json(found: Proposals) -> list[dict[str, Any]]:
    context = {"unit": found.unit, "dataset": found.dataset, "tuned_on": True}
    supported = [{**vars(proposal), **context} for proposal in found.proposals]
    unsupported = [
        {"policy": policy, "threshold": None, "unsupported": hints.describe(why), **context}
        for policy, why in found.unsupported.items()
    ]
    return [*supported, *unsupported]


def _show_proposals(found: Proposals) -> None:
    auroc = wording.number(found.auroc)
    output.say(f"Set: {found.dataset}. Counted per {found.unit}. AUROC {auroc}.", "cyan")
    rows = (
        (
            proposal.policy,
            proposal.threshold,
            proposal.review,
            wording.fraction(proposal.escapes),
            wording.fraction(proposal.false_rejects),
            proposal.reviews.count,
            wording.percent(proposal.recall),
            wording.percent(proposal.precision),
        )
        for proposal in found.proposals
    )
    tables.show(
        (
            "Policy",
            "reject",
            "review",
            "Escapes",
            "False rejects",
            "Reviews",
            "Recall",
            "Precision",
        ),
        rows,
    )
    output.say()
    for proposal in found.proposals:
        escapes = wording.percent(proposal.escapes.upper)
        false_rejects = wording.percent(proposal.false_rejects.upper)
        output.say(f"{proposal.policy}: {proposal.goal}.")
        output.say(f"  Upper limits: escapes {escapes}, false rejects {false_rejects}.")
    for policy, why in found.unsupported.items():
        output.say(f"{policy}: not supported. {hints.describe(why)}")
    output.say()
    output.note(
        "The thresholds were chosen with these same items. The results on the line may be worse."
    )
    if found.samples is None:
        output.note(
            "This tuning is not recorded in a registry. "
            "Later results from the same items will not have this warning."
        )
