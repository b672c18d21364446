"""Finds drift alarms in the daily summaries that the registry has."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta

from inspkg.monitor.drift.verdict import judge_drift
from inspkg.monitor.errors import NoSummaries
from inspkg.monitor.line_results import Logs
from inspkg.notices.notice import Notice, Survey, key_of, new_notice
from inspkg.reports.drift_wording import alarm_causes
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.errors import InspkgError
from inspkg_registry.ledger.entries import SummariesImported

_DAYS_JUDGED = timedelta(days=30)


def check_drift(workspace: Workspace, judged: Mapping[str, str], survey: Survey) -> dict[str, str]:
    """Add the sites' alarms to a survey, and return `judged` for the next check.

    Judging reads all records of a site, so it is repeated only when there may be new summaries.
    """
    snapshot = workspace.snapshot
    imported = workspace.ledger.latest(SummariesImported)
    now_judged = {}
    for name, site in snapshot.sites.items():
        journal = snapshot.view_of(site).journal
        inputs = f"{journal.last_hash} {journal.unbroken_until} {imported and imported.time}"
        if judged.get(name) == inputs:
            survey.unchanged.add(key_of("drift", name))
            now_judged[name] = inputs
            continue
        try:
            # Yesterday's summary may arrive after a changeover, so stopped inspections count too.
            for inspection in journal.last_run:
                survey.conditions += _alarms(workspace, name, inspection)
        except (InspkgError, OSError) as error:  # The file store has the baselines, and may fail.
            survey.unchanged.add(key_of("drift", name))
            survey.conditions.append(_not_judged(name, error))
        else:
            now_judged[name] = inputs
    return now_judged


def _alarms(workspace: Workspace, site: str, inspection: str) -> Iterator[Notice]:
    since = datetime.now(UTC).date() - _DAYS_JUDGED
    try:
        found = judge_drift(workspace, inspection, Logs(site=site), since=since)
    except NoSummaries:
        return
    for alarm in found.alarms:
        if alarm.site == site:  # The name also selects the sites below it.
            yield new_notice(
                "drift",
                site,
                inspection,
                sorted(alarm.causes),  # A dead lamp is news, even during an alarm for the scores.
                title=f"Drift alarm for {inspection} at {site}",
                text=f"The results of {inspection} at {site} have a drift alarm on {alarm.day}. "
                f"{alarm_causes(alarm)} The baseline is {found.baseline}. "
                f"For details, run: inspkg drift {inspection} --site {site}",
            )


def _not_judged(site: str, error: Exception) -> Notice:
    return new_notice(
        "unchecked",
        "drift",
        site,
        title=f"Drift at {site} was not checked",
        text=f"inspkg cannot say whether {site} has drift. {error}",
    )
