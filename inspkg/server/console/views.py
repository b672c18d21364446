"""Gathers the values that each page of the console shows.

A view first takes in new receipts with `collect_receipts`, which changes no station. After that
step it only reads.
"""

from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import Any, get_args

from inspkg.fleet.receipts import collect_receipts
from inspkg.line.operating.status import Condition
from inspkg.measure.evaluation import model_facts
from inspkg.monitor.drift.trends import site_trends
from inspkg.monitor.drift.verdict import Drift, judge_drift
from inspkg.monitor.line_results import Logs
from inspkg.queries.approvals import approval_status
from inspkg.queries.exposure import exposure_of
from inspkg.queries.history import Filter, newest_first, recorded_threshold_history
from inspkg.queries.sites import sites_like
from inspkg.queries.status import SiteStatus, recorded_status
from inspkg.reports.charts.timelines import package_timeline, threshold_timeline
from inspkg.reports.trends import TrendSection, trend_section
from inspkg.server.console.parameters import Search, export_with_hash
from inspkg.web.messages import Denied
from inspkg.workspace.stored import read_evidence
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.errors import BadInput
from inspkg_packager.base.references import Release
from inspkg_packager.recipe.site_thresholds import matches
from inspkg_registry.views.history import HistoryItem
from inspkg_registry.views.stations.history import StationHistory

PageValues = dict[str, Any]

_STATE_ORDER: tuple[Condition, ...] = get_args(Condition)
_STATES_NEEDING_ATTENTION = ("revoked", "failed", "silent", "held")
_ROUTINE_KINDS = (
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
_LATEST_SHOWN = 6
_LATEST_SEARCHED = 200
_HISTORY_SHOWN = 100
_HISTORY_SEARCHED = 10_000  # for one page, so that a search with few matches still ends soon
_TREND_LENGTH = timedelta(days=90)


def fleet(workspace: Workspace, pattern: str | None) -> PageValues:
    """Gather the state of every site, or of the sites that match a prefix or pattern."""
    contacts = collect_receipts(workspace, sites_like(workspace, pattern))

    sites = recorded_status(workspace, contacts, pattern).sites
    needing_attention = [each for each in sites if each.state in _STATES_NEEDING_ATTENTION]
    needing_attention.sort(key=lambda each: _STATE_ORDER.index(each.state))
    return {
        "pattern": pattern,
        "sites": sites,
        "counts": Counter(each.state for each in sites),
        "lines": _by_line(sites),
        "needing_attention": needing_attention,
        "versions": _versions_in_use(sites),
        "latest": _latest_changes(workspace, pattern),
    }


def site(workspace: Workspace, name: str) -> PageValues:
    """Gather a site's packages, results and history. A removed site has no status."""
    snapshot = workspace.snapshot
    stations = snapshot.all_stations(name)
    if not stations and name not in snapshot.invitations:
        raise Denied(404, "The registry has no site with this name.")
    contacts = collect_receipts(workspace, sites_like(workspace, name))

    matching = recorded_status(workspace, contacts, name).sites
    status = next((each for each in matching if each.site == name), None)
    releases = status.releases if status else []
    exports = (workspace.packages.find_export(release.sha256) for release in releases)
    records = [record for each in stations for record in StationHistory(snapshot, each).records]
    items, older = _history_page(workspace, Filter(site=name), before=None)
    return {
        "name": name,
        "site_status": status,
        "thresholds": {
            each.event.release: each.event.thresholds_at(name) for each in exports if each
        },
        "station": stations[-1] if stations else None,
        "chart": package_timeline(records),
        "trends": list(_trends(workspace, name, releases)),
        "items": items,
        "older": older,
    }


def packages(workspace: Workspace) -> PageValues:
    """Gather every export, with its approval and the number of sites that run it."""
    collect_receipts(workspace)

    snapshot = workspace.snapshot
    journals = (snapshot.view_of(each).journal for each in snapshot.sites.values())
    return {
        "exports": workspace.packages.exports()[::-1],
        "roster": workspace.roster,
        "running": Counter(release for journal in journals for release in journal.releases),
        "approved": {
            release
            for release in workspace.packages.with_approvals()
            if approval_status(workspace, release).approvals
        },
    }


def package(workspace: Workspace, digest: str) -> PageValues:
    """Gather a package's export, gate figures and approvals, and where it has run."""
    export = export_with_hash(workspace, digest)
    contacts = collect_receipts(workspace)

    release = export.event.release
    evidence = read_evidence(workspace, export.event.run)
    return {
        "export": export,
        "release": release,
        "exporter": workspace.roster.name(export.signer),
        "evidence": evidence,
        "model_facts": model_facts(evidence.model_files),
        "approval": approval_status(workspace, release),
        "windows": sorted(exposure_of(workspace, contacts, release), key=lambda each: each.site),
    }


def thresholds(workspace: Workspace, inspection: str) -> PageValues:
    """Gather the threshold changes of an inspection, by default the one that changed last."""
    known = [entry.event.inspection for entry in workspace.inspections.threshold_entries()]
    if inspection and inspection not in known:
        raise Denied(404, "The registry has no thresholds for an inspection with this name.")
    collect_receipts(workspace)

    inspection = inspection or next(reversed(known), "")
    changes = recorded_threshold_history(workspace, Filter(inspection)) if inspection else []
    return {
        "inspections": sorted(set(known)),
        "inspection": inspection,
        "changes": changes[::-1],
        "chart": threshold_timeline(changes),
    }


def history(workspace: Workspace, search: Search, before: int | None) -> PageValues:
    """Gather one page of the history items that match a search, before an entry number."""
    wanted = search.to_filter(workspace)
    collect_receipts(workspace, sites_like(workspace, wanted.site))

    items, older = _history_page(workspace, wanted, before)
    return {
        "search": vars(search),
        "items": items,
        "older": older,
        "people": sorted({key.person.name for key in workspace.roster.keys.values()}),
        "site_names": list(workspace.snapshot.sites),
    }


def audit(workspace: Workspace) -> PageValues:
    """Gather the ledger's newest entry. Every page already gets the result of the last audit."""
    return {"head": workspace.snapshot.head}


def _by_line(sites: list[SiteStatus]) -> list[tuple[str, list[SiteStatus]]]:
    """Group sites by their name without its last part."""
    lines: dict[str, list[SiteStatus]] = {}
    for each in sites:
        lines.setdefault(each.site.rpartition("/")[0], []).append(each)
    return [(line, lines[line]) for line in sorted(lines)]


def _versions_in_use(sites: list[SiteStatus]) -> dict[str, Counter[Release]]:
    """Count the sites that run each version of each inspection, newest version first."""
    releases = [release for each in sites for release in each.releases]
    releases.sort(key=lambda release: (release.inspection, -release.version))
    versions: dict[str, Counter[Release]] = {}
    for release in releases:
        versions.setdefault(release.inspection, Counter())[release] += 1
    return versions


def _latest_changes(workspace: Workspace, pattern: str | None) -> list[HistoryItem]:
    def is_shown(item: HistoryItem) -> bool:
        if pattern and item.site and not matches(item.site, pattern):
            return False
        return item.kind not in _ROUTINE_KINDS

    newest = islice(newest_first(workspace, Filter()), _LATEST_SEARCHED)
    return list(islice(filter(is_shown, newest), _LATEST_SHOWN))


def _trends(
    workspace: Workspace, site: str, releases: list[Release]
) -> Iterator[tuple[Drift, TrendSection]]:
    since = datetime.now(UTC).date() - _TREND_LENGTH
    for release in releases:
        try:
            found = judge_drift(workspace, release.inspection, Logs(site=site), since=since)
            trends = site_trends(workspace, found)
        except BadInput:  # The registry has no results of this inspection.
            continue
        yield from ((found, trend_section(trend)) for trend in trends if trend.site == site)


def _history_page(
    workspace: Workspace, wanted: Filter, before: int | None
) -> tuple[list[HistoryItem], int | None]:
    """Return one page of items, and the value of `before` for the next page if there is one."""
    items: list[HistoryItem] = []
    for searched, item in enumerate(newest_first(workspace, wanted, before)):
        if len(items) == _HISTORY_SHOWN or searched == _HISTORY_SEARCHED:
            return items, item.entry + 1
        if wanted.keeps(item):
            items.append(item)
    return items, None
