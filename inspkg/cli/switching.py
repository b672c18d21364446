"""apply, rollout and rollback."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from inspkg.cli import options, output
from inspkg.cli.base import EXIT_CODES, Command, open_workspace
from inspkg.cli.sites import say_carry
from inspkg_packager.errors import EnvironmentFailure, Refused, counted, listing

if TYPE_CHECKING:
    from inspkg.workflows.rollout import Rollout
    from inspkg.workflows.waves import Outcome
    from inspkg_packager.station.records import Changeover, Record


_replace = click.option("--replace", is_flag=True, help="Stop a site's other inspections.")
_add = click.option("--add", is_flag=True, help="Run beside a site's other inspections.")
_again = click.option("--again", is_flag=True, help="Apply what a site once backed out.")
_dry_run = click.option("--dry-run", is_flag=True, help="Show the plan, and order nothing.")
_reason = click.option("--reason", help="Why. Asked for if left out.")


@click.command(cls=Command)
@options.package
@click.option("--site", required=True, help="Where it is to run.")
@_replace
@_add
@_again
@options.carry_to
@options.wait
@options.reason
def apply(package: str, site: str, replace: bool, add: bool, **given: Any) -> None:
    """Install a package at a site, after a self-test, and switch to it.

    PACKAGE is a file or NAME@VERSION. For a site with no network, it writes one file to carry.

    \b
    Example:
      inspkg apply cap-top@3 --site ulsan/line2/cam1 --reason "Change order 1182"
    """
    from inspkg.workflows.deploy import apply

    done = apply(open_workspace(), package, site, changeover=_changeover(replace, add), **given)
    if done is None or isinstance(done, Path):
        _show_pending(site, done)
    else:
        show_switch(done, "Verified and self-tested.")


@click.command(cls=Command)
@options.package
@click.option(
    "--site",
    "sites",
    multiple=True,
    required=True,
    help="A name, a prefix or a pattern; repeat it.",
)
@click.option("--except", "but", multiple=True, metavar="SITE", help="Leave these out.")
@click.option("--first", default="1", metavar="N|SITE", help="The first wave. Default: one site.")
@_dry_run
@_replace
@_add
@_again
@options.carry_to
@options.wait
@_reason
def rollout(
    package: str, first: str, replace: bool, add: bool, reason: str | None, **given: Any
) -> None:
    """Apply a package to many sites, with a first wave ahead of the rest.

    No other site is ordered until all of the first wave run it. If it is cut short, run it again.

    \b
    Example:
      inspkg rollout cap-top@3 --site ulsan --site "gumi/*/cam1" --first 2 --dry-run
    """
    from inspkg.workflows.rollout import rollout

    given |= {
        "first": int(first) if first.isdecimal() else first,
        "changeover": _changeover(replace, add),
        "reason": "" if given["dry_run"] else options.ask_reason(reason),
    }
    done = rollout(open_workspace(), package, **given)
    _show_rollout(done)
    if done.having("stopped"):
        output.say("The first wave does not run it, so the rest was NOT ordered.", "red")
    _exit_unless_done(done, ("stopped", "pending") if given["wait"] else ("stopped",))


@click.command(cls=Command)
@click.argument("name", required=False)
@click.option("--site", help="The site, by way of the registry.")
@options.station
@click.option("--package", metavar="PACKAGE", help="Every site that runs this; --site narrows it.")
@click.option("--to", type=click.IntRange(1), metavar="VERSION", help="Go back this far.")
@click.option("--by", metavar="PERSON", help="Your name, for the record.")
@_dry_run
@options.carry_to
@options.wait
@_reason
def rollback(site: str | None, station: Path | None, package: str | None, **given: Any) -> None:
    """Switch a site back to the model and thresholds that it ran before.

    With --station it needs no registry, network or key. Give NAME if the site runs several
    inspections.

    \b
    Example:
      inspkg rollback --station C:/inspkg/cam1 --by "Night shift" --reason "Too many rejects"
    """
    from inspkg_packager.station.records import RolledBack
    from inspkg_packager.station.rollback import rollback_station

    if package is not None:
        if station or given.pop("name") or given.pop("to"):
            raise click.UsageError("--package goes with neither NAME, --station nor --to.")
        return _recall(package, "*" if site is None else site, given)
    if (site is None) == (station is None):
        raise click.UsageError("Give either --station DIR (the folder with active.json) or --site.")
    if given.pop("dry_run") or given.pop("output"):
        raise click.UsageError("--dry-run and -o go with --package.")
    given["reason"], wait = options.ask_reason(given["reason"]), given.pop("wait")
    if station:
        record = rollback_station(station, **given)
    else:
        from inspkg.workflows.deploy import rollback

        if (answer := rollback(open_workspace(), str(site), wait=wait, **given)) is None:
            return _show_pending(str(site), None)
        record = answer
    if isinstance(record.act, RolledBack):
        done = f"Rolled back from {listing(record.act.undone) or 'the changeover'}."
        show_switch(record, done, backed_out=[*map(str, record.act.undone)])
    else:
        show_switch(
            record, "It did not run that package, and is now barred from it.", backed_out=[]
        )
    if station:
        output.say("The station has recorded it; the registry picks it up when it next looks.")
    return None


def _recall(package: str, sites: str, given: dict[str, Any]) -> None:
    from inspkg.workflows.rollout import recall

    given["reason"] = "" if given["dry_run"] else options.ask_reason(given["reason"])
    done = recall(open_workspace(), package, [sites], **given)
    _show_rollout(done)
    if left := done.having("failed", "pending", "carry"):
        output.say(f"{done.package} may STILL RUN at {listing(left)}.", "red")
    output.say(f"To bar it everywhere for good: {output.command('revoke', package, reason=True)}")
    _exit_unless_done(done, ("pending", "carry") if given["wait"] else ())


def _changeover(replace: bool, add: bool) -> "Changeover | None":
    if replace and add:
        raise click.UsageError("Give --replace or --add, not both.")
    return "replace" if replace else "add" if add else None


def _show_pending(site: str, file: Path | None) -> None:
    output.result({"site": site, "pending": True, "path": file})
    output.say(f"Ordered. {site} is pending until its receipts come back.", "green")
    if file:
        say_carry("install", file)


def _show_rollout(done: "Rollout") -> None:
    output.result(done)
    if not done.sites:
        output.say(f"No site is known to run {done.package}, or to be waiting for it.")
        return
    output.table(
        ("Site", "Runs", "Outcome", "", ""),
        (
            (s.site, listing(s.runs), s.outcome, "first wave" * s.first_wave, s.note)
            for s in done.sites
        ),
    )
    counts = Counter(step.outcome for step in done.sites)
    totals = ", ".join(f"{count} {outcome}" for outcome, count in counts.items())
    output.say(f"{done.package}, {counted(len(done.sites), 'site')}: {totals}.")
    if counts["pending"]:
        output.say("A pending order stands until that site's agent calls.")
    if counts["carry"]:
        output.say("Carry each file to its line PC, for: inspkg station install FILE --station DIR")


def _exit_unless_done(done: "Rollout", unanswered: tuple["Outcome", ...]) -> None:
    if done.having("failed", *unanswered):
        kind = Refused if done.having("failed") else EnvironmentFailure
        click.get_current_context().exit(EXIT_CODES[kind])


def show_switch(record: "Record", done: str, **more: object) -> None:
    active = [
        {
            "inspection": a.release.inspection,
            "version": a.release.version,
            "sha256": a.release.sha256,
            "since": a.since,
        }
        for a in record.active
    ]
    output.result({"site": record.site, "active": active, "stopped": record.stopped, **more})
    output.say(f"{done} {record.site} now runs {listing(record.releases) or 'nothing'}.", "green")
    if record.stopped:
        output.note(f"{listing(record.stopped)} is no longer inspected at {record.site}.")
