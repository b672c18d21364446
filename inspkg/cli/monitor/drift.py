"""The drift command."""

from datetime import date, time
from pathlib import Path

import click

from inspkg.cli import options, output, tables
from inspkg.cli.base import Command, exit_as, refuse
from inspkg.cli.monitor import log_options
from inspkg.cli.registry import open_workspace
from inspkg.monitor.drift.trends import site_trends
from inspkg.monitor.drift.verdict import Drift
from inspkg.monitor.drift.verdict import drift as find_drift
from inspkg.monitor.line_results import Logs
from inspkg.reports import drift_wording, wording
from inspkg.reports.pages import render
from inspkg.reports.trends import trend_section
from inspkg_packager.base import disk
from inspkg_packager.base.errors import BadInput, EnvironmentFailure
from inspkg_packager.base.text import listing


def _parse_shifts(_: click.Context, __: click.Parameter, text: str | None) -> list[time]:
    if not text:
        return []
    try:
        starts = (start.strip().partition(":") for start in text.split(","))
        return [time(int(hour), int(minute or 0)) for hour, _colon, minute in starts]
    except (ValueError, OverflowError) as error:
        raise click.BadParameter(
            "Give the times when the shifts start, such as 06:00,14:00,22:00."
        ) from error


@click.command(cls=Command)
@options.name
@log_options.logs(required=False)
@click.option(
    "--baseline",
    metavar="TABLE|FROM..TO",
    help="The table or period to compare with. Default: the scores of the good golden images.",
)
@click.option(
    "--shifts",
    callback=_parse_shifts,
    metavar="TIMES",
    help="Check each shift separately. Give the start times, such as 06:00,14:00,22:00.",
)
@log_options.since
@log_options.until
@options.report
@click.option(
    "--strict",
    is_flag=True,
    help="Exit with code 3 if a site cannot be judged, or if its data is out of date.",
)
def drift(
    name: str,
    logs: Logs,
    baseline: str | None,
    shifts: list[time],
    since: date | None,
    until: date | None,
    report: Path | None,
    strict: bool,
) -> None:
    """Check whether a line's scores or decisions have changed. On an alarm, the exit code is 1.

    Each LOG is a table, or a folder of tables. If you give no LOG, the daily summaries in the
    registry are used.

    \b
    Example:
      inspkg drift cap-top //line2-pc/inspkg/cam1/logs --report trends.html
    """
    found = find_drift(
        open_workspace(),
        name,
        logs,
        baseline=_parse_baseline(baseline),
        shifts=shifts,
        since=since,
        until=until,
    )
    output.result({key: value for key, value in vars(found).items() if key != "summaries"})
    _show_drift(found)
    if report:
        _write_report(report, found)
    if found.drifted:
        _suggest_explain(found, logs)
        refuse()
    if strict and found.doubts:
        exit_as(EnvironmentFailure)


def _parse_baseline(text: str | None) -> Path | tuple[date, date] | None:
    if not text:
        return None
    if Path(text).exists():
        return Path(text)
    first, _, last = text.partition("..")
    try:
        return date.fromisoformat(first), date.fromisoformat(last or first)
    except ValueError as error:
        raise BadInput(
            f"The baseline {text} is neither a table nor a period.",
            "Give the path of a table, or a period such as 2026-03-01..2026-03-07.",
        ) from error


def _show_drift(found: Drift) -> None:
    """Print what is wrong first, then the periods, then the details."""
    if headline := drift_wording.headline(found):
        output.say(headline, "red" if found.drifted else "yellow")
    rows = ((period.site, *drift_wording.period_row(period)) for period in found.periods)
    tables.show(("Site", *wording.PERIOD_COLUMNS), rows)
    output.say(f"The baseline is {found.baseline}.")
    for note in found.notes:
        output.note(note)
    for alarm in found.alarms:
        label = " ".join(
            str(part) for part in ("DRIFT", alarm.site, alarm.day, alarm.shift) if part
        )
        output.say(f"{label}: {drift_wording.alarm_causes(alarm)}", "red")
    if found.verdict == "no drift":
        days = listing(sorted({str(period.day) for period in found.newest if period.day}))
        color = None if found.notes else "green"
        output.say(f"No drift on {days}." if days else "No drift.", color)


def _write_report(path: Path, found: Drift) -> None:
    page = render(
        "drift.html",
        title=f"Line results: {found.inspection}",
        found=found,
        headline=drift_wording.headline(found),
        sites=[trend_section(trend) for trend in site_trends(open_workspace(), found)],
    )
    disk.write(path, page)
    output.wrote(path)


def _suggest_explain(found: Drift, logs: Logs) -> None:
    alarm = found.alarms[0]
    if alarm.site and alarm.day:
        choice = ("--site", alarm.site, "--on", str(alarm.day), "--name", found.inspection)
        output.next_step("explain", *choice, *log_options.as_typed(logs))
