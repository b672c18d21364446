"""The explain command."""

from datetime import date

import click

from inspkg.cli import options, output
from inspkg.cli.base import Command
from inspkg.cli.monitor import log_options
from inspkg.cli.registry import open_workspace
from inspkg.monitor.explain import Explanation
from inspkg.monitor.explain import explain as explain_day
from inspkg.monitor.line_results import Logs
from inspkg.reports import drift_wording, wording
from inspkg_packager.base.times import when

_MOST_DAYS = 3650
_CHECK_THE_SCENE = "Check the lighting, the lens and the lot."
_NO_CHANGE = "No change is recorded at this site"
_FINDINGS = {
    "scores moved": f"The scores changed. {_NO_CHANGE}. {_CHECK_THE_SCENE}",
    "release changed": "The package that runs at this site changed.",
    "both": "The package that runs at this site changed, and the scores also changed.",
    "errors rose": f"Too many results were ERROR. {_NO_CHANGE}. Check the camera.",
    "rejects rose": f"Too many results were NG or REVIEW. {_NO_CHANGE}. {_CHECK_THE_SCENE}",
    "neither": f"{_NO_CHANGE}, and the scores were stable.",
    "too little data": f"{_NO_CHANGE}. There are too few results to say if the scores changed.",
}


@click.command(cls=Command)
@log_options.logs(required=False)
@click.option(
    "--on", "day", type=log_options.DAY, required=True, metavar="DATE", help="The day to explain."
)
@click.option("--name", help="Explain only this inspection.")
@click.option(
    "--days",
    type=options.WholeNumber(0, _MOST_DAYS),
    default=2,
    show_default=True,
    help="Also count the changes of this many days before.",
)
def explain(logs: Logs, day: date, name: str | None, days: int) -> None:
    """Show what ran at a site on one day, what changed there, and whether the scores changed.

    If you give no LOG, the daily summaries in the registry are used.

    \b
    Example:
      inspkg explain --site ulsan/line2/cam1 --on 2026-03-14
    """
    if logs.site is None:
        raise click.UsageError("Give the site with --site.")
    explanations = explain_day(open_workspace(), logs.site, day, name, days=days, logs=logs)
    output.result(explanations)
    for found in explanations:
        _show_finding(found)
        _show_day(found)
        _show_scores(found)
        _show_changes(found)
        for note in found.notes:
            output.note(note)


def _show_finding(found: Explanation) -> None:
    output.say(f"{found.inspection} at {found.site} on {found.day}", "cyan")
    is_fine = found.finding == "neither" and not found.notes
    output.say(_FINDINGS[found.finding], "green" if is_fine else "yellow")
    for period in found.periods:
        for sentence in drift_wording.share_alarms(period):
            output.say(sentence, "red")
    kinds = {difference.kind for change in found.changes for difference in change.differences}
    if found.finding == "both" and kinds <= {"thresholds", "golden set"}:
        output.say(f"A new threshold cannot change the scores. {_CHECK_THE_SCENE}", "yellow")


def _show_day(found: Explanation) -> None:
    for ran in found.ran:
        output.say(f"The site ran {ran.release} ({ran.thresholds}), since {when(ran.since)}.")
    if found.ng_rate is not None:
        text = f"The NG rate was {wording.percent(found.ng_rate)}."
        if found.ng_rate_before is not None:
            text += f" Before, it was {wording.percent(found.ng_rate_before)}."
        output.say(text)


def _show_scores(found: Explanation) -> None:
    if not found.periods:
        output.say("There are no results for that day, so the scores were not judged.")
    for period in found.periods:
        if period.psi is None:
            output.say(f"The scores were not judged: {period.unjudged}.")
            continue
        if period.direction:
            finding = f"The scores went {period.direction}"
        elif period.high_shares:
            finding = "PSI counts only the valid scores. Those were stable"
        else:
            finding = "The scores were stable"
        output.say(
            f"{finding}, compared with {found.reference}: "
            f"median {period.baseline_median:.4g} -> {period.median:.4g}, "
            f"PSI {period.psi:.2f} (limit {period.limit:.2f})."
        )


def _show_changes(found: Explanation) -> None:
    for change in found.changes:
        event = change.happening
        reason = f': "{event.reason}"' if event.reason else ""
        output.say(f"{when(event.time)}  {event.who} {event.what}{reason}")
        for difference in change.differences:
            output.say(f"    {difference.kind}: {difference.detail}", "yellow")
            if difference.undoes and difference.made_by:
                output.say("        This undoes:")
            for made in difference.made_by:
                output.say(f'        {when(made.time)}  {made.who}: "{made.reason}"')
