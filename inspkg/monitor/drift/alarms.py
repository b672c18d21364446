"""Decides for one site which alarms still count, and whether its newest results can be judged.

These rules use only the periods that they are given. They read no registry and no clock.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import pairwise
from typing import Literal

from inspkg.monitor.drift.periods import Period
from inspkg_gates.drift.psi import LEAST_SCORES
from inspkg_gates.drift.shares import count_of
from inspkg_packager.protocol.summary import Summary

_OLD_AFTER = timedelta(days=3)  # Friday's results are still current on Monday.
_MOST_AHEAD = timedelta(days=30)  # A day that is further in the future is from a wrong clock.


@dataclass(frozen=True)
class Doubt:
    """Gives a reason why nobody can say that a site has no drift now."""

    site: str | None
    kind: Literal["not judged", "old results"]
    message: str


@dataclass(frozen=True)
class SiteFindings:
    """Has what one site adds to the result of `drift`."""

    newest: list[Period]
    alarms: list[Period]
    doubts: list[Doubt]


def judge_site(
    periods: Sequence[Period],
    summaries: Sequence[Summary],
    *,
    today: date,
    as_of: date,
    has_stopped: bool,
) -> SiteFindings:
    """Find the current alarms and doubts in the periods of one site, which are oldest first.

    `has_stopped` says that the site no longer runs the inspection, so old results are normal.
    """
    ahead = _from_wrong_clock(periods, today)
    valid = [period for period in periods if period not in ahead]
    alarms = _open_alarms(valid, summaries)
    doubts = _doubts(valid, as_of)
    if has_stopped and any(doubt.kind == "old results" for doubt in doubts):
        return SiteFindings(newest=alarms, alarms=alarms, doubts=[])
    if ahead:
        doubts.append(not_judged(ahead[-1].site, f"its clock is far ahead, at {ahead[-1].day}"))
    newest = [
        period
        for period in valid
        if period in alarms or (period.day == valid[-1].day and period.psi is not None)
    ]
    return SiteFindings(newest=newest, alarms=alarms, doubts=doubts)


def not_judged(site: str | None, why: str) -> Doubt:
    """Return the doubt that a site's newest scores were not judged."""
    message = f"The scores in the newest results of {site or 'the log'} were NOT judged: {why}."
    return Doubt(site=site, kind="not judged", message=message)


def _from_wrong_clock(periods: Sequence[Period], today: date) -> list[Period]:
    """List the periods that are dated in the future. They must not hide the real newest day."""
    days = sorted({period.day for period in periods if period.day})
    jumps = (
        after for before, after in pairwise(days) if before <= today and after > today + _OLD_AFTER
    )
    first_wrong = min(next(jumps, date.max), today + _MOST_AHEAD + timedelta(days=1))
    return [period for period in periods if period.day and period.day >= first_wrong]


def _open_alarms(periods: Sequence[Period], summaries: Sequence[Summary]) -> list[Period]:
    """List the newest alarms that no later day has ended.

    A day with too few results ends no alarm. A change to another model ends every alarm.
    """
    models = {period.model for period in periods if period.day == periods[-1].day}
    alarms: list[Period] = []
    for period in reversed(periods):
        if alarms and period.day != alarms[0].day:
            break
        if period.drifted and period.model in models and not _has_ended(period, periods, summaries):
            alarms.insert(0, period)
    return alarms


def _has_ended(alarm: Period, periods: Sequence[Period], summaries: Sequence[Summary]) -> bool:
    """Say whether later days have enough results to show that every cause of an alarm is gone."""
    later = [period for period in periods if period.day and alarm.day and period.day > alarm.day]
    if any(period.psi is not None and period.model == alarm.model for period in later):
        return True
    if "scores" in alarm.causes:
        return False
    # A later day with a high share has its own alarm, and must not keep this one open.
    later_days = {p.day for p in later} - {p.day for p in later if p.high_shares}
    later_summaries = [summary for summary in summaries if summary.day in later_days]
    for share in alarm.high_shares:
        count, total = count_of(share.kind, later_summaries)
        if total < min(share.of, LEAST_SCORES) or count > share.limit * total:
            return False
    return True


def _doubts(periods: Sequence[Period], as_of: date) -> list[Doubt]:
    """Check that the newest day is recent, and that each of its periods has a PSI."""
    if not periods:
        return []
    site = periods[-1].site
    day = periods[-1].day
    doubts = []
    if unjudged := [period for period in periods if period.day == day and period.unjudged]:
        period = unjudged[-1]
        shift = f"in the {period.shift} shift, " if period.shift else ""
        advice = ". Give a larger baseline" if period.has_small_baseline else ""
        doubts.append(not_judged(site, f"{shift}{period.unjudged}{advice}"))
    if day and as_of - day > _OLD_AFTER:
        message = (
            f"The newest results of {site or 'the log'} are from {day}, which is "
            f"{(as_of - day).days} days before {as_of}. Check that its results still arrive."
        )
        doubts.append(Doubt(site=site, kind="old results", message=message))
    return doubts
