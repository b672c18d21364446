"""Shows how an order, a rollout or a switch has ended."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

import click

from inspkg.cli import output
from inspkg.cli.base import EXIT_CODES
from inspkg.cli.sites import say_carry
from inspkg_packager.base.errors import EnvironmentFailure, Refused
from inspkg_packager.base.text import counted, listing

if TYPE_CHECKING:
    from inspkg.deploy.waves import Rollout, SiteOutcome
    from inspkg_packager.protocol.records import Record


def show_pending(site: str, file: Path | None) -> None:
    output.result({"site": site, "pending": True, "path": file})
    output.say(f"Ordered. {site} is pending until its receipts come back.", "green")
    if file:
        say_carry("install", file)


def show_rollout(done: "Rollout") -> None:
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


def exit_unless_done(done: "Rollout", unanswered: tuple["SiteOutcome", ...]) -> None:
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
    runs = "still runs" if record.before == tuple(record.releases) else "now runs"
    output.say(f"{done} {record.site} {runs} {listing(record.releases) or 'nothing'}.", "green")
    if record.stopped:
        output.note(f"{listing(record.stopped)} is no longer inspected at {record.site}.")
