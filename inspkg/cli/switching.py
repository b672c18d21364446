"""rollback and changeover: the two switches that an operator can make."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from inspkg.cli import options, output
from inspkg.cli.base import Command, open_workspace
from inspkg.cli.switch_report import exit_unless_done, show_pending, show_rollout, show_switch
from inspkg_packager.base.names import person_name
from inspkg_packager.base.text import listing
from inspkg_packager.recipe.thresholds import as_text

if TYPE_CHECKING:
    from collections.abc import Sequence

    from inspkg.line.previews import Preview
    from inspkg_packager.base.references import Release
    from inspkg_packager.station.rules.state import StationState
    from inspkg_packager.station.snapshot import StationSnapshot

_site = click.option("--site", help="The site, by way of the registry.")
_by = click.option("--by", metavar="PERSON", help="Your name, for the record.")


@click.command(cls=Command)
@click.argument("name", required=False)
@_site
@options.station
@click.option("--package", metavar="PACKAGE", help="Every site that runs this; --site narrows it.")
@click.option("--to", type=click.IntRange(1), metavar="VERSION", help="Go back this far.")
@_by
@options.dry_run
@options.carry_to
@options.wait
@options.later_reason
def rollback(site: str | None, station: Path | None, package: str | None, **given: Any) -> None:
    """Switch back to the version that ran before. It never loads another product's model.

    In a station's folder, or with --station, it needs no registry, network or key. Give NAME if
    the station runs several inspections.

    \b
    Example:
      inspkg rollback --station C:/inspkg/cam1 --by "Night shift" --reason "Too many rejects"
    """
    from inspkg.line import previews
    from inspkg_packager.protocol.records import RolledBack
    from inspkg_packager.station.switching import rollback_station

    if package is not None:
        if station or given.pop("name") or given.pop("to"):
            raise click.UsageError("--package goes with neither NAME, --station nor --to.")
        return _recall(package, "*" if site is None else site, given)
    if given.pop("output"):
        raise click.UsageError("-o goes with --package.")
    station, dry_run, wait = _place(site, station), given.pop("dry_run"), given.pop("wait")
    if dry_run or _will_ask(given):
        preview = previews.of_rollback(_source(site, station, dry_run), given["name"], given["to"])
        _show_preview(preview, as_result=dry_run)
        if dry_run:
            return None
        given["seen"] = preview.seen
    _ask_who_and_why(given)
    if station:
        record = rollback_station(station, **given)
    else:
        from inspkg.deploy.switching import rollback

        if (answer := rollback(open_workspace(), str(site), wait=wait, **given)) is None:
            return show_pending(str(site), None)
        record = answer
    if isinstance(record.act, RolledBack):
        undone = [*map(str, record.act.backed_out)]
        show_switch(record, f"Rolled back from {listing(undone)}.", backed_out=undone)
    else:
        show_switch(
            record, "It did not run that package, which is now blocked there.", backed_out=[]
        )
    if station:
        output.say("The station has recorded it; the registry picks it up when it next looks.")
    return None


@click.command(cls=Command)
@click.argument("name", required=False)
@_site
@options.station
@options.changeover
@_by
@options.dry_run
@options.wait
@options.later_reason
def changeover(site: str | None, station: Path | None, dry_run: bool, **given: Any) -> None:
    """Switch to another product's inspection that the station already holds.

    It starts the version on standby, or else the one that the station last had. In a station's
    folder, or with --station, it needs no registry, network or key.

    \b
    Example:
      inspkg changeover lid --station C:/inspkg/cam1 --by "Day shift" --reason "Order 5521"
    """
    from inspkg.line import previews
    from inspkg_packager.station.switching import changeover_station

    station, wait = _place(site, station), given.pop("wait")
    if given["name"] is None:
        raise previews.no_product_named(_source(site, station, dry_run=True))
    if dry_run or _will_ask(given):
        preview = previews.of_changeover(
            _source(site, station, dry_run), given["name"], given["changeover"]
        )
        _show_preview(preview, as_result=dry_run)
        if dry_run:
            return None
    _ask_who_and_why(given)
    if station:
        return show_switch(changeover_station(station, **given), "Done.")
    from inspkg.deploy.switching import changeover

    record = changeover(open_workspace(), str(site), wait=wait, **given)
    return show_switch(record, "Done.") if record else show_pending(str(site), None)


def _recall(package: str, sites: str, given: dict[str, Any]) -> None:
    from inspkg.deploy.withdraw import recall

    given["reason"] = "" if given["dry_run"] else options.ask_reason(given["reason"])
    done = recall(open_workspace(), package, [sites], **given)
    show_rollout(done)
    if left := done.having("failed", "pending", "carry"):
        output.say(f"{done.package} may STILL RUN at {listing(left)}.", "red")
    output.say(
        f"To block it permanently at every site: {output.command('revoke', package, reason=True)}"
    )
    exit_unless_done(done, ("pending", "carry") if given["wait"] else ())


def _place(site: str | None, station: Path | None) -> Path | None:
    """The station's folder, unless a site is named."""
    if site is not None and station is not None:
        raise click.UsageError("Give --station or --site, not both.")
    return None if site is not None else station or options.station_here(" or --site SITE")


def _source(
    site: str | None, station: Path | None, dry_run: bool
) -> "StationSnapshot | StationState":
    if station:
        from inspkg_packager.station.snapshot import StationSnapshot

        return StationSnapshot(station)
    from inspkg.deploy.switching import look_at

    return look_at(open_workspace(), str(site), dry_run=dry_run)


def _will_ask(given: dict[str, Any]) -> bool:
    """A script that gives its reason never waits for an answer, even at a terminal."""
    return given["reason"] is None and sys.stdin.isatty()


def _ask_who_and_why(given: dict[str, Any]) -> None:
    if _will_ask(given):
        click.echo("To go on, answer below. To stop with no change, press Ctrl+C.", err=True)
        given["by"] = given["by"] or options.ask_until_valid("Your name", person_name)
    given["reason"] = options.ask_reason(given["reason"])


def _show_preview(preview: "Preview", *, as_result: bool) -> None:
    if as_result:
        names = {
            key: [*map(str, getattr(preview, key))] for key in ("runs", "would_run", "backed_out")
        }
        output.result({"site": preview.site, "dry_run": True, **names})

    def described(releases: "Sequence[Release]") -> str:
        known = preview.thresholds
        return listing(f"{r} ({as_text(known[r])})" if r in known else r for r in releases)

    output.note(f"{preview.site} runs {described(preview.runs) or 'nothing'} now.")
    output.note(f"After this, it will run {described(preview.would_run)}.")
    if as_result:
        output.say("This was a dry run. Nothing was changed.")
