"""Finds the drift alarms of single sites, in the daily summaries that the registry has."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from inspkg.monitor.drift.periods import Period
from inspkg.monitor.drift.verdict import judge_drift
from inspkg.monitor.errors import NoSummaries
from inspkg.monitor.line_results import Logs
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.errors import InspkgError
from inspkg_registry.ledger.entries import SummariesImported
from inspkg_registry.views.summaries import summaries_of

_DAYS_JUDGED = timedelta(days=30)


@dataclass(frozen=True)
class Alarm:
    """A day of one inspection that has drift."""

    inspection: str
    baseline: str
    period: Period


Judgment = list[Alarm] | InspkgError | OSError | None
"""A site's alarms, or the error that stopped its check. None if it was not checked yet."""


def alarms_at(workspace: Workspace, site: str) -> list[Alarm]:
    """List the alarms of an enrolled site. This reads all records of the site."""
    snapshot = workspace.snapshot
    if not summaries_of(snapshot, site):
        return []
    since = datetime.now(UTC).date() - _DAYS_JUDGED
    alarms = []
    # Yesterday's summary may arrive after a changeover, so stopped inspections count too.
    for inspection in snapshot.view_of(snapshot.sites[site]).journal.last_run:
        try:
            found = judge_drift(workspace, inspection, Logs(site=site), since=since)
        except NoSummaries:
            continue
        own = (alarm for alarm in found.alarms if alarm.site == site)  # not the sites below it
        alarms += [Alarm(inspection, found.baseline, period) for period in own]
    return alarms


def drift_inputs(workspace: Workspace) -> dict[str, str]:
    """Return a text for each enrolled site, which changes when it may have new summaries."""
    snapshot = workspace.snapshot
    imported = workspace.ledger.latest(SummariesImported)
    journals = {name: snapshot.view_of(site).journal for name, site in snapshot.sites.items()}
    return {
        name: f"{journal.last_hash} {journal.unbroken_until} {imported and imported.time}"
        for name, journal in journals.items()
    }


class SiteAlarms:
    """Remembers each site's alarms, until the day or the site's summaries change."""

    def __init__(self) -> None:
        self._judged: dict[str, tuple[str, list[Alarm]]] = {}

    def of_sites(
        self, workspace: Workspace, names: Iterable[str], seconds: float
    ) -> dict[str, Judgment]:
        """Judge enrolled sites for some seconds. The others are left for a later call."""
        inputs = drift_inputs(workspace)
        deadline = time.monotonic() + seconds
        found: dict[str, Judgment] = {}
        for name in (name for name in names if name in inputs):
            key = f"{datetime.now(UTC).date()} {inputs[name]}"
            judged_for, found[name] = self._judged.get(name, (None, None))
            if judged_for == key:
                continue
            if time.monotonic() > deadline:
                found[name] = found[name] or None  # An old alarm stays, but an old "no" does not.
                continue
            try:
                self._judged[name] = (key, alarms_at(workspace, name))
                found[name] = self._judged[name][1]
            except (InspkgError, OSError) as error:  # The file store has the baselines.
                found[name] = error
        return found
