"""The commands rollback and changeover. At a station, they load no SQL and no model library."""

from collections.abc import Sequence
from pathlib import Path

import click

from inspkg.cli import options, output, prompts
from inspkg.cli.base import Command
from inspkg.cli.deploy import order_options
from inspkg.cli.deploy.switch_report import show_pending, show_switch
from inspkg.cli.line.station_option import station_here
from inspkg.line.operating import operator_switch
from inspkg.line.operating.operator_switch import Answers, Dialog, StationTarget, Target
from inspkg.line.operating.previews import Preview
from inspkg_packager.base.names import person_name
from inspkg_packager.base.references import Release
from inspkg_packager.base.text import listing
from inspkg_packager.protocol.orders import Changeover
from inspkg_packager.protocol.records import Record, RolledBack
from inspkg_packager.recipe.thresholds import as_text

_site = click.option("--site", help="Reach this site through the registry.")
_by = click.option("--by", metavar="PERSON", help="Your name. It is recorded with the reason.")


@click.command(cls=Command)
@click.argument("name", required=False)
@_site
@options.station
@click.option(
    "--package",
    metavar="PACKAGE",
    help="Withdraw this package from every site that runs it. Add --site to choose the sites.",
)
@click.option(
    "--to", type=options.WholeNumber(1), metavar="VERSION", help="Go back to this version."
)
@_by
@order_options.dry_run
@order_options.carry_to
@order_options.wait
@options.later_reason
def rollback(
    name: str | None,
    site: str | None,
    station: Path | None,
    package: str | None,
    to: int | None,
    by: str | None,
    dry_run: bool,
    carry_to: str | None,
    wait: float,
    reason: str | None,
) -> None:
    """Go back to the version that ran before. A rollback never loads another product's model.

    In a station's folder, or with --station, a rollback needs no registry, network or key. If the
    station runs several inspections, give the NAME of the inspection to roll back.

    \b
    Example:
      inspkg rollback --station C:/inspkg/cam1 --by "Night shift" --reason "Too many rejects"
    """
    if package is not None:
        if station or name or to:
            raise click.UsageError("You cannot use --package with NAME, --station or --to.")
        from inspkg.cli.deploy.withdrawing import withdraw  # noqa: PLC0415 (loads SQL)

        withdraw(package, site, by=by, reason=reason, dry_run=dry_run, carry_to=carry_to, wait=wait)
        return
    if carry_to:
        raise click.UsageError("You can use -o only with --package.")
    target = _target(site, station, wait)
    if dry_run:
        _show_dry_run(target.preview_rollback(name, to, dry_run=True), "rollback")
    elif record := operator_switch.roll_back(target, name, to, _answers(by, reason, "rollback")):
        _show_rollback(record, at_station=site is None)
    else:
        show_pending(str(site))


@click.command(cls=Command)
@click.argument("name", required=False)
@_site
@options.station
@order_options.mode
@_by
@order_options.dry_run
@order_options.wait
@options.later_reason
def changeover(
    name: str | None,
    site: str | None,
    station: Path | None,
    mode: Changeover | None,
    by: str | None,
    dry_run: bool,
    wait: float,
    reason: str | None,
) -> None:
    """Switch to another product's inspection that is already installed at the station.

    A changeover starts the version that is on standby, or else the version that the station ran
    last. In a station's folder, or with --station, it needs no registry, network or key.

    \b
    Example:
      inspkg changeover lid --station C:/inspkg/cam1 --by "Day shift" --reason "Order 5521"
    """
    target = _target(site, station, wait)
    name = operator_switch.require_name(target, name)
    if dry_run:
        _show_dry_run(operator_switch.preview_changeover(target, name, mode), "changeover")
        return
    record = operator_switch.change_over(target, name, mode, _answers(by, reason, "changeover"))
    if record and list(record.before) == record.releases:
        show_switch(record, f"Nothing was switched, because {name} was already running.")
    elif record:
        show_switch(record, "The changeover is done.")
    else:
        show_pending(str(site))


def _target(site: str | None, station: Path | None, wait: float) -> Target:
    """Return the named site or station, or else the station around the current folder."""
    if site is None:
        return StationTarget(station or station_here(alternative="--site SITE"))
    if station is not None:
        raise click.UsageError("Give --station or --site, not both.")
    from inspkg.cli.registry import open_workspace  # noqa: PLC0415 (loads SQL)
    from inspkg.deploy.site_target import SiteTarget  # noqa: PLC0415 (loads SQL)

    return SiteTarget(open_workspace(), site, wait)


def _answers(by: str | None, reason: str | None, action: str) -> Answers | Dialog:
    """Return the answers that the options give, or a dialog that asks for them.

    A script that gives its reason is never asked anything, even at a terminal.
    """
    if reason is not None or not prompts.can_ask():
        return Answers(by, prompts.ask_reason(reason))

    def dialog(preview: Preview) -> Answers:
        _show_preview(preview, action)
        click.echo(f"To start the {action}, answer each question and press Enter.", err=True)
        click.echo("To cancel, press Ctrl+C. Nothing has changed yet.", err=True)
        who = by or prompts.ask_until_valid("Your name", person_name)
        return Answers(who, prompts.ask_reason(None))

    return dialog


def _show_rollback(record: Record, *, at_station: bool) -> None:
    if isinstance(record.act, RolledBack):
        undone = [str(release) for release in record.act.rolled_back]
        show_switch(record, f"Rolled back from {listing(undone)}.", backed_out=undone)
    else:
        headline = "The site was not running that package. The package is now blocked there."
        show_switch(record, headline, backed_out=[])
    if at_station:
        output.say("The station has recorded the rollback.")
        output.say("The registry will show it after it receives the station's records.")


def _show_dry_run(preview: Preview, action: str) -> None:
    output.result(
        {
            "site": preview.site,
            "dry_run": True,
            "runs": [str(release) for release in preview.runs],
            "would_run": [str(release) for release in preview.would_run],
            "backed_out": [str(release) for release in preview.rolled_back],
        }
    )
    _show_preview(preview, action)
    output.say("This was a dry run. Nothing was changed.")


def _show_preview(preview: Preview, action: str) -> None:
    def described(releases: Sequence[Release]) -> str:
        known = preview.thresholds
        return listing(
            f"{release} ({as_text(known[release])})" if release in known else release
            for release in releases
        )

    output.note(f"{preview.site} runs {described(preview.runs) or 'nothing'} now.")
    output.note(f"After the {action}, it will run {described(preview.would_run)}.")
