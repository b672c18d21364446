"""evaluate, tune and compare."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from inspkg.cli import figures_report, options, output
from inspkg.cli.base import Command, open_workspace
from inspkg.cli.thresholds import show_change
from inspkg_packager.base import disk
from inspkg_packager.base.errors import BadInput
from inspkg_packager.package.figures import Unit

if TYPE_CHECKING:
    from inspkg_gates.metrics.tuning import Policy
    from inspkg_gates.tables.vocabulary import TableOptions

POLICIES: tuple["Policy", ...] = ("f1", "no-escapes", "cap", "cost", "zone")

results_option = click.option(
    "--results", type=options.PATH, metavar="TABLE", help="Any system's results; needs no registry."
)
set_option = click.option(
    "--set", "dataset", metavar="SET", help="A registered set, table or folder. Default: golden."
)
unit_option = click.option(
    "--unit", type=click.Choice(["part", "image"]), help="Default: part, where parts are named."
)


@click.command(cls=Command)
@click.argument("name", required=False)
@results_option
@set_option
@unit_option
@click.option("--reject", type=options.NUMBER, metavar="X", help="Try this threshold.")
@click.option("--review", type=options.NUMBER, metavar="X", help="And a gray zone from here up.")
@click.option("--target", type=options.SHARE, help="The escape rate to show. Default: 1%.")
@click.option("--volume", type=click.IntRange(1), metavar="N", help="Project to N parts a day.")
@click.option("--defect-rate", type=options.SHARE, help="The line's share of defective parts.")
@click.option("--allowance-ms", type=options.AMOUNT, help="Time for capture and the reject signal.")
@click.option(
    "--angle-period", type=options.POSITIVE, default=360, help="180 for a symmetric part."
)
@options.provider
@options.report
@options.table_options
def evaluate(
    name: str | None, results: Path | None, dataset: str | None, table: "TableOptions", **given: Any
) -> None:
    """Measure escapes, false rejects, localization and speed.

    NAME is an inspection or a package. A results table has label, and decision or score.

    \b
    Example:
      inspkg evaluate cap-top --set march-trial --volume 20000 --defect-rate 0.5%
    """
    from inspkg.measure.evaluation import Evaluation
    from inspkg_gates.metrics.projection import project

    _name_or_results(name, results, dataset)
    if (given["volume"] is None) != (given["defect_rate"] is None):
        raise click.UsageError("Give --volume and --defect-rate together.")
    common = {"unit": given["unit"], "thresholds": _trial(given["reject"], given["review"])}
    if results:
        found = Evaluation.of_results(results, table, angle_period=given["angle_period"], **common)
    else:
        from inspkg.measure.evaluate import evaluate

        common |= {"allowance_ms": given["allowance_ms"], "pictures": bool(given["report"])}
        common["provider"] = given["provider"]
        found = evaluate(open_workspace(), str(name), dataset=dataset, options=table, **common)
    day = given["volume"] and project(found.shipped, given["volume"], given["defect_rate"])
    output.result(figures_report.evaluation_json(found, given["target"], day))
    figures_report.show_evaluation(found, given["target"], day)
    if path := given["report"]:
        from inspkg.reports.report import report

        disk.write(path, report(found, kind="Evaluation", target=given["target"], projection=day))
        output.say(f"Wrote {path}.", "green")


@click.command(cls=Command)
@click.argument("name", required=False)
@results_option
@set_option
@unit_option
@click.option("--policy", type=click.Choice(POLICIES), help="Default: all, side by side.")
@click.option(
    "--escape-rate", type=options.SHARE, default="0", help="What no-escapes and zone allow."
)
@click.option(
    "--cap", type=options.SHARE, default="0.05", help="False rejects that cap and zone allow."
)
@click.option("--cost", type=options.POSITIVE, default=10, help="An escape, in false rejects.")
@click.option("--record", is_flag=True, help="Make the policy's choice a threshold change.")
@click.option("--reason", help="Why, for --record. Asked for if left out.")
@options.provider
@options.table_options
def tune(
    name: str | None,
    results: Path | None,
    dataset: str | None,
    unit: Unit | None,
    policy: "Policy | None",
    table: "TableOptions",
    record: bool,
    provider: str | None,
    reason: str | None,
    **targets: float,
) -> None:
    """Propose thresholds by policy.

    The defaults are no escapes, a cap of 5 % and a cost of 10. With NAME, the set counts as
    tuned on from now on, so keep another for evaluation.

    \b
    Example:
      inspkg tune cap-top --set tuning --policy cap --cap 2% --record --reason "New lot"
    """
    from inspkg.measure.proposals import proposals_from_results
    from inspkg_gates.metrics.tuning import Targets

    _name_or_results(name, results, dataset)
    if (record and not (name and policy)) or (reason is not None and not record):
        raise click.UsageError("--record takes NAME and --policy, and --reason goes with it.")
    reason = options.ask_reason(reason) if record else None
    wanted = ((policy,) if policy else POLICIES, Targets(**targets))
    change = None
    if results:
        found = proposals_from_results(results, table, unit, *wanted)
    else:
        from inspkg.measure.tune import tune
        from inspkg.release.thresholds import adopt_proposal
        from inspkg.workspace.packages import is_package_reference

        if record and is_package_reference(str(name)):
            raise click.UsageError(
                "--record changes an inspection, so give its name, not a package."
            )
        workspace = open_workspace()
        found = tune(
            workspace,
            str(name),
            *wanted,
            dataset=dataset,
            unit=unit,
            provider=provider,
            options=table,
        )
        change = adopt_proposal(workspace, str(name), found, reason=reason) if reason else None
    rows = figures_report.proposals_json(found)
    output.result({**rows[0], "recorded": change and change.new} if policy else rows)
    figures_report.show_proposals(found)
    if change:
        output.say()
        show_change(change, str(name))


@click.command(cls=Command)
@click.argument("sides", metavar="A [B]", nargs=-1, required=True)
@click.option("--site", help="Compare what this site runs with A.")
@set_option
@unit_option
@options.provider
@options.table_options
def compare(sides: tuple[str, ...], site: str | None, table: "TableOptions", **given: Any) -> None:
    """Compare two versions on one set, with an exact paired test.

    A and B are packages. An inspection's name stands for its recipe and model on disk.

    \b
    Example:
      inspkg compare cap-top --site ulsan/line2/cam1 --set march-trial
    """
    from inspkg.measure.compare import compare, running_at

    if len(sides) + (site is not None) != 2:
        raise click.UsageError("Give A and B, or A and --site.")
    workspace = open_workspace()
    a, b = sides if site is None else (running_at(workspace, site, sides[0]), sides[0])
    found = compare(workspace, a, b, options=table, **given)
    output.result(found)
    figures_report.show_comparison(found)


def _name_or_results(name: str | None, results: Path | None, dataset: str | None) -> None:
    if (name is None) == (results is None) or (results and dataset):
        raise click.UsageError("Give either NAME, with a --set if you like, or --results.")


def _trial(reject: float | None, review: float | None) -> dict[str, float] | None:
    if review is not None and (reject is None or review > reject):
        raise BadInput("--review needs a --reject that is at least as high.")
    given = {"reject": reject, "review": review}
    return {name: value for name, value in given.items() if value is not None} or None
