"""The compare command."""

import click

from inspkg.cli import options, output, tables
from inspkg.cli.base import Command
from inspkg.cli.measure import set_options
from inspkg.cli.registry import open_workspace
from inspkg.measure.compare import Comparison, running_at
from inspkg.measure.compare import compare as compare_versions
from inspkg.reports import wording
from inspkg_gates.tables.vocabulary import TableOptions
from inspkg_packager.base.text import counted
from inspkg_packager.package.figures import Unit


@click.command(cls=Command)
@click.argument("sides", metavar="A [B]", nargs=-1, required=True)
@click.option("--site", help="Compare the package that this site runs with A.")
@set_options.dataset
@set_options.unit
@options.provider
@options.table_options
def compare(
    sides: tuple[str, ...],
    site: str | None,
    dataset: str | None,
    unit: Unit | None,
    provider: str | None,
    table: TableOptions,
) -> None:
    """Compare two versions on the same images, with an exact paired test.

    A and B are packages. You can also give an inspection's name, which means its recipe and model
    as they are on disk now.

    \b
    Example:
      inspkg compare cap-top --site ulsan/line2/cam1 --set march-trial
    """
    if len(sides) != (2 if site is None else 1):
        raise click.UsageError("Give A and B, or give A and --site.")
    workspace = open_workspace()
    a = sides[0] if site is None else running_at(workspace, site, sides[0])
    b = sides[-1]
    found = compare_versions(
        workspace, a, b, dataset=dataset, unit=unit, provider=provider, options=table
    )
    output.result(found)
    output.say(f"Per {found.unit}, on {found.dataset}", "cyan")
    for caveat in found.caveats:
        output.note(caveat)
    _show_rates(found)
    _show_changed(found)
    _show_conclusions(found)


def _show_rates(found: Comparison) -> None:
    rows = (
        (
            name.replace("_", " ").capitalize(),
            wording.rate_text(getattr(found.figures_a, name)),
            wording.rate_text(getattr(found.figures_b, name)),
            f"{test.p_value:.3g}",
        )
        for name, test in found.tests.items()
    )
    tables.show(("", found.a, found.b, "p-value"), rows)
    output.say()


def _show_changed(found: Comparison) -> None:
    rows = []
    for change in found.changed:
        remark = "NEW ESCAPE" if change.label == "defective" and change.b == "OK" else ""
        rows.append((change.item, change.label, change.a, change.b, remark))
    if rows:
        tables.show((found.unit.capitalize(), "Label", found.a, found.b, ""), rows)
        output.say()
    output.say(f"{counted(len(rows), 'decision')} changed.")


def _show_conclusions(found: Comparison) -> None:
    for name, test in found.tests.items():
        if test.only_a == test.only_b:
            continue
        direction = "more" if test.only_b > test.only_a else "fewer"
        if test.significant:
            conclusion = "The difference is statistically significant."
        else:
            conclusion = "On a set of this size, the difference may be due to chance."
        output.say(f"{found.b} has {direction} {name.replace('_', ' ')}. {conclusion}")
