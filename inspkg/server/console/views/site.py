"""The page of one site."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from inspkg.fleet.receipts import collect_receipts
from inspkg.monitor.drift.trends import site_trends
from inspkg.monitor.drift.verdict import Drift, judge_drift
from inspkg.monitor.line_results import Logs
from inspkg.queries.history import Filter
from inspkg.queries.sites import sites_like
from inspkg.queries.status import recorded_status
from inspkg.reports.charts.timelines import package_timeline
from inspkg.reports.trends import TrendSection, trend_section
from inspkg.server.console.views import PageValues
from inspkg.server.console.views.history import history_page
from inspkg.web.messages import Denied
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.errors import BadInput
from inspkg_packager.base.references import Release
from inspkg_registry.views.stations.history import StationHistory

_TREND_LENGTH = timedelta(days=90)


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
    items, older = history_page(workspace, Filter(site=name), before=None)
    return {
        "name": name,
        "site_status": status,
        "declines": [
            text for each in releases for text in workspace.packages.decline_sentences(each)
        ],
        "thresholds": {
            each.event.release: each.event.thresholds_at(name) for each in exports if each
        },
        "station": stations[-1] if stations else None,
        "chart": package_timeline(records),
        "trends": list(_trends(workspace, name, releases)),
        "items": items,
        "older": older,
    }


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
