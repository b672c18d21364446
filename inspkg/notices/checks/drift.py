"""Finds drift alarms in the daily summaries that the registry has."""

from collections.abc import Mapping

from inspkg.monitor.drift.site_alarms import Alarm, alarms_at, drift_inputs
from inspkg.notices.notice import Notice, Survey, key_of, new_notice
from inspkg.reports.drift_wording import alarm_causes
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.errors import InspkgError


def check_drift(workspace: Workspace, judged: Mapping[str, str], survey: Survey) -> dict[str, str]:
    """Add the sites' alarms to a survey, and return `judged` for the next check.

    Judging reads all records of a site, so it is repeated only when there may be new summaries.
    """
    now_judged = {}
    for name, inputs in drift_inputs(workspace).items():
        if judged.get(name) == inputs:
            survey.unchanged.add(key_of("drift", name))
            now_judged[name] = inputs
            continue
        try:
            survey.conditions += [_notice(name, alarm) for alarm in alarms_at(workspace, name)]
        except (InspkgError, OSError) as error:  # The file store has the baselines, and may fail.
            survey.unchanged.add(key_of("drift", name))
            survey.conditions.append(_not_judged(name, error))
        else:
            now_judged[name] = inputs
    return now_judged


def _notice(site: str, alarm: Alarm) -> Notice:
    inspection = alarm.inspection
    period = alarm.period
    return new_notice(
        "drift",
        site,
        inspection,
        sorted(period.causes),  # A dead lamp is news, even during an alarm for the scores.
        title=f"Drift alarm for {inspection} at {site}",
        text=f"The results of {inspection} at {site} have a drift alarm on {period.day}. "
        f"{alarm_causes(period)} The baseline is {alarm.baseline}. "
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
