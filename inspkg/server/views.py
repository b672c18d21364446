"""Gathers what each page of the console shows."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import groupby, islice
from typing import Any, get_args

from inspkg.fleet.receipts import collect_receipts
from inspkg.line.status import Condition
from inspkg.monitor.drift import Drift, drift_on_record
from inspkg.monitor.line_results import Logs
from inspkg.queries import history as records
from inspkg.queries.approvals import approval_status
from inspkg.queries.exposure import exposure_of
from inspkg.queries.sites import sites_like
from inspkg.queries.status import status_on_record
from inspkg.reports import timecharts
from inspkg.reports.trends import Trends, trends_of
from inspkg.workspace.recipes import recorded_inspection
from inspkg.workspace.stored import read_evidence
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.errors import BadInput
from inspkg_packager.base.references import Release
from inspkg_packager.base.times import parse_time
from inspkg_registry.ledger.entries import Exported
from inspkg_registry.ledger.reading import FoundEntry
from inspkg_registry.views.history import HistoryItem
from inspkg_registry.views.sites import matches
from inspkg_registry.views.snapshot import LedgerSnapshot
from inspkg_registry.views.stations.history import StationHistory

PageValues = dict[str, Any]

STATES: tuple[Condition, ...] = get_args(Condition)
_NEEDING_SOMEONE = ("revoked", "failed", "silent", "held")
_ROUTINE = (
    "order",
    "learned",
    "station",
    "check",
    "gate",
    "dataset-use",
    "site-invite",
    "viewer-add",
    "summaries",
)
_TREND_DAYS = timedelta(days=90)
_PAGE = 100
_SEARCHED_A_PAGE = 10_000


@dataclass(frozen=True)
class Search:
    """As it was typed, for the form to show again."""

    since: str = ""
    until: str = ""
    by: str = ""
    site: str = ""
    inspection: str = ""

    def parsed(self) -> records.Filter:
        if not all(text.isprintable() for text in vars(self).values()):
            raise BadInput("The search holds a control character.")
        return records.Filter(
            self.inspection.strip() or None,
            self.site.strip() or None,
            parse_time(self.since, end=False) if self.since else None,
            parse_time(self.until, end=True) if self.until else None,
            self.by.strip() or None,
        )


def fleet(workspace: Workspace, only: str | None) -> PageValues:
    contacts = collect_receipts(workspace, sites_like(workspace, only))
    sites = status_on_record(workspace, contacts, only).sites
    spread: dict[str, Counter[Release]] = {}
    for release in sorted(
        (r for s in sites for r in s.releases), key=lambda r: (r.inspection, -r.version)
    ):
        spread.setdefault(release.inspection, Counter())[release] += 1
    lines = groupby(sorted(sites, key=lambda s: _line(s.site)), lambda s: _line(s.site))
    news = (
        happening
        for happening in islice(records.newest_first(workspace, records.Filter()), 200)
        if happening.kind not in _ROUTINE
        and not (only and happening.site and not matches(happening.site, only))
    )
    troubled = (site for site in sites if site.state in _NEEDING_SOMEONE)
    return {
        "only": only,
        "sites": sites,
        "counts": Counter(site.state for site in sites),
        "lines": [(line, list(members)) for line, members in lines],
        "troubled": sorted(troubled, key=lambda site: STATES.index(site.state)),
        "spread": spread,
        "news": list(islice(news, 6)),
    }


def site(workspace: Workspace, snapshot: LedgerSnapshot, name: str) -> PageValues | None:
    stations = snapshot.all_stations(name)
    if not stations and name not in snapshot.invitations:
        return None
    contacts = collect_receipts(workspace, sites_like(workspace, name))
    state = next(
        (each for each in status_on_record(workspace, contacts, name).sites if each.site == name),
        None,
    )
    journals = [StationHistory(snapshot, station).records for station in stations]
    exports = [workspace.packages.find_export(r.sha256) for r in (state.releases if state else ())]
    return {
        "name": name,
        "state": state,
        "thresholds": {found.event.release: found.event.thresholds for found in exports if found},
        "station": stations[-1] if stations else None,
        "chart": timecharts.releases([record for journal in journals for record in journal]),
        "trends": list(_trends(workspace, name, state.releases if state else [])),
        **history(workspace, snapshot, Search(site=name), None),
    }


def _trends(
    workspace: Workspace, site: str, releases: list[Release]
) -> Iterator[tuple[Drift, Trends]]:
    since = datetime.now(UTC).date() - _TREND_DAYS
    for release in releases:
        with suppress(BadInput):  # It has no results.
            found = drift_on_record(workspace, release.inspection, Logs(site=site), since=since)
            yield from ((found, each) for each in trends_of(workspace, found) if each.site == site)


def packages(workspace: Workspace, snapshot: LedgerSnapshot) -> PageValues:
    collect_receipts(workspace)
    roster, sites = workspace.roster, snapshot.current().sites.values()
    signed_for = workspace.packages.with_approvals()
    return {
        "exports": workspace.packages.exports()[::-1],
        "roster": roster,
        "running": Counter(r for site in sites for r in snapshot.view_of(site).journal.releases),
        "approved": {r for r in signed_for if approval_status(workspace, r).approvals},
    }


def package(workspace: Workspace, export: FoundEntry[Exported]) -> PageValues:
    release = export.event.release
    return {
        "export": export,
        "release": release,
        "who": workspace.roster.name(export.signer),
        "evidence": read_evidence(workspace, export.event.run),
        "standing": approval_status(workspace, release),
        "windows": sorted(
            exposure_of(workspace, collect_receipts(workspace), release),
            key=lambda window: window.site,
        ),
    }


def thresholds(workspace: Workspace, inspection: str) -> PageValues | None:
    known = [found.event.inspection for found in workspace.inspections.threshold_entries()]
    if inspection and inspection not in known:
        return None
    inspection = inspection or next(reversed(known), "")
    collect_receipts(workspace)
    wanted = records.Filter(inspection)
    changes = records.threshold_history_on_record(workspace, wanted) if inspection else []
    return {
        "inspections": sorted(set(known)),
        "inspection": inspection,
        "changes": changes[::-1],
        "chart": timecharts.thresholds(changes),
    }


def history(
    workspace: Workspace, snapshot: LedgerSnapshot, search: Search, before: int | None
) -> PageValues:
    wanted, found = search.parsed(), list[HistoryItem]()
    if wanted.inspection:
        recorded_inspection(workspace, wanted.inspection)
    collect_receipts(workspace, sites_like(workspace, wanted.site))
    searched = records.newest_first(workspace, wanted, before)
    older = None
    for count, happening in enumerate(searched):
        if len(found) == _PAGE or count == _SEARCHED_A_PAGE:
            older = happening.entry + 1
            break
        if wanted.keeps(happening):
            found.append(happening)
    people = {standing.person.name for standing in workspace.roster.keys.values()}
    return {
        "search": vars(search),
        "happenings": found,
        "older": older,
        "people": sorted(people),
        "site_names": list(snapshot.sites),
    }


def _line(site: str) -> str:
    return site.rpartition("/")[0]
