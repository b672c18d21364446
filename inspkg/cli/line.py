"""drift, explain and summarize."""

from datetime import date, datetime, time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from inspkg.cli import log_options, options, output
from inspkg.cli.base import EXIT_CODES, Command, open_workspace, refuse
from inspkg.reports import drift_wording, wording
from inspkg_packager.base import disk
from inspkg_packager.base.errors import BadInput, EnvironmentFailure
from inspkg_packager.base.text import counted, listing
from inspkg_packager.base.times import when

if TYPE_CHECKING:
    from inspkg.monitor.drift import Drift
    from inspkg.monitor.explain import Explanation
    from inspkg.monitor.line_results import Logs

_FINDINGS = {
    "scores moved": "The scores moved, with no change at this site. Look at lights, lens and lot.",
    "release changed": "What runs here changed.",
    "both": "What runs here changed, and the scores moved too.",
    "errors rose": "Too many results were ERROR, with no change at this site. Check the camera.",
    "rejects rose": "Too many results were NG or REVIEW, with no change at this site. "
    "Look at lights, lens and lot.",
    "neither": "Nothing changed here, and the scores held.",
    "too little data": "Nothing changed here. There are too few results to say if scores moved.",
}


def _shifts(_: click.Context, __: click.Parameter, text: str | None) -> list[time]:
    try:
        starts = (start.strip().partition(":") for start in text.split(",")) if text else ()
        return [time(int(hour), int(minute or 0)) for hour, _colon, minute in starts]
    except (ValueError, OverflowError) as error:
        raise click.BadParameter("Give the times at which they begin: 06:00,14:00,22:00") from error


def _baseline(text: str | None) -> Path | tuple[date, date] | None:
    if text is None or Path(text).exists():
        return Path(text) if text else None
    first, _, last = text.partition("..")
    try:
        return date.fromisoformat(first), date.fromisoformat(last or first)
    except ValueError as error:
        raise BadInput(
            f"The baseline {text} is neither a table nor a period.", "Write 2026-03-01..2026-03-07."
        ) from error


@click.command(cls=Command)
@options.name
@log_options.logs(required=False)
@click.option("--baseline", metavar="TABLE|FROM..TO", help="Default: the good golden scores.")
@click.option("--shifts", callback=_shifts, metavar="TIMES", help="Such as 06:00,14:00,22:00.")
@log_options.days
@options.report
@click.option("--strict", is_flag=True, help="Exit 3 if a site cannot be judged or is out of date.")
def drift(
    name: str, logs: "Logs", baseline: str | None, report: Path | None, strict: bool, **given: Any
) -> None:
    """See whether a line's scores or decisions have moved. An alarm exits 1.

    Each LOG is a table or a folder of them. With none, it uses the registry's daily summaries.

    \b
    Example:
      inspkg drift cap-top //line2-pc/inspkg/cam1/logs --report trends.html
    """
    from inspkg.monitor.drift import drift

    found = drift(open_workspace(), name, logs, baseline=_baseline(baseline), **given)
    output.result({key: value for key, value in vars(found).items() if key != "summaries"})
    _show_drift(found)
    if report:
        from inspkg.reports.pages import render
        from inspkg.reports.trends import trends_of

        values = {
            "found": found,
            "headline": drift_wording.headline(found),
            "sites": trends_of(open_workspace(), found),
        }
        disk.write(
            report, render("drift.html", title=f"Line results: {found.inspection}", **values)
        )
        output.say(f"Wrote {report}.", "green")
    if found.drifted:
        if (alarm := found.alarms[0]).site and alarm.day:
            words = log_options.as_typed(logs)
            output.next_step(
                "explain",
                "--site",
                alarm.site,
                "--on",
                str(alarm.day),
                "--name",
                found.inspection,
                *words,
            )
        refuse()
    if strict and found.doubts:
        click.get_current_context().exit(EXIT_CODES[EnvironmentFailure])


def _show_drift(found: "Drift") -> None:
    """Print what is wrong first, then the periods, then the details."""
    if headline := drift_wording.headline(found):
        output.say(headline, "red" if found.drifted else "yellow")
    rows = ((period.site, *drift_wording.period_row(period)) for period in found.periods)
    output.table(("Site", *wording.PERIOD_COLUMNS), rows)
    output.say(f"The baseline is {found.baseline}.")
    for note in found.notes:
        output.note(note)
    for alarm in found.alarms:
        label = " ".join(str(p) for p in ("DRIFT", alarm.site, alarm.day, alarm.shift) if p)
        output.say(f"{label}: {drift_wording.alarm_causes(alarm)}", "red")
    if found.verdict == "no drift":
        days = listing(sorted({str(period.day) for period in found.newest if period.day}))
        output.say(f"No drift{f' on {days}' if days else ''}.", None if found.notes else "green")


@click.command(cls=Command)
@log_options.logs(required=False)
@click.option(
    "--on", type=log_options.DAY, required=True, metavar="DATE", help="The day in question."
)
@click.option("--name", help="Only this inspection.")
@click.option(
    "--days",
    type=click.IntRange(0, 3650),
    default=2,
    show_default=True,
    help="How far back a change counts.",
)
def explain(logs: "Logs", on: datetime, name: str | None, days: int) -> None:
    """Say what ran at a site on a day, what changed, and whether scores moved.

    With no LOG, it uses the registry's daily summaries.

    \b
    Example:
      inspkg explain --site ulsan/line2/cam1 --on 2026-03-14
    """
    from inspkg.monitor.explain import explain

    if logs.site is None:
        raise click.UsageError("Give the --site.")
    found = explain(open_workspace(), logs.site, on.date(), name, days=days, logs=logs)
    output.result(found)
    for each in found:
        _show(each)


@click.command(cls=Command)
@options.name
@log_options.logs(required=True)
@click.option("--replace", is_flag=True, help="Even where the record has more results.")
def summarize(name: str, logs: "Logs", replace: bool) -> None:
    """Put a summary of each day's results on record. The rows stay where they are.

    \b
    Example:
      inspkg summarize cap-top results.csv --site ulsan/line2/cam1
    """
    from inspkg.monitor.line_results import import_summaries

    new, notes = import_summaries(open_workspace(), name, logs, replace=replace)
    output.result({"recorded": [{"site": s.site, "day": s.day, "package": s.package} for s in new]})
    days = counted(len({(summary.site, summary.day) for summary in new}), "day")
    output.say(f"Recorded {days}." if new else "The registry has all of that already.", "green")
    for note in notes:
        output.note(note)


def _show(found: "Explanation") -> None:
    output.say(f"{found.inspection} at {found.site} on {found.day}", "cyan")
    output.say(
        _FINDINGS[found.finding],
        "green" if found.finding == "neither" and not found.notes else "yellow",
    )
    for period in found.periods:
        for sentence in drift_wording.share_alarms(period):
            output.say(sentence, "red")
    kinds = {difference.kind for change in found.changes for difference in change.differences}
    if found.finding == "both" and kinds <= {"thresholds", "golden set"}:
        output.say("A threshold cannot move scores, so look at lights, lens and lot.", "yellow")
    for ran in found.ran:
        output.say(f"Ran {ran.release} ({ran.thresholds}), since {when(ran.since)}.")
    if found.ng_rate is not None:
        before = found.ng_rate_before
        earlier = "" if before is None else f", against {wording.percent(before)} before"
        output.say(f"NG: {wording.percent(found.ng_rate)}{earlier}.")
    for p in found.periods:
        if p.psi is None:
            output.say(f"The scores were not judged: {p.unjudged}.")
            continue
        if p.direction:
            what = f"Scores went {p.direction}"
        elif p.high_shares:
            what = "PSI counts only the valid scores, and is under its limit"
        else:
            what = "Scores held"
        output.say(
            f"{what} against {found.reference}: "
            f"median {p.baseline_median:.4g} -> {p.median:.4g}, "
            f"PSI {p.psi:.2f} (limit {p.limit:.2f})."
        )
    if not found.periods:
        output.say("There are no results of that day, so its scores were not judged.")
    for change in found.changes:
        event = change.happening
        output.say(
            f"{when(event.time)}  {event.who} {event.what}"
            + f': "{event.reason}"' * bool(event.reason)
        )
        for difference in change.differences:
            output.say(f"    {difference.kind}: {difference.detail}", "yellow")
            for made in difference.made_by:
                output.say(f'        {when(made.time)}  {made.who}: "{made.reason}"')
    for note in found.notes:
        output.note(note)
