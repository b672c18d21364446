"""The pages about the past: the history, what ran at a time, and the changes to thresholds."""

from inspkg.fleet.receipts import collect_receipts
from inspkg.queries.history import Filter, missing_records, newest_first, recorded_threshold_history
from inspkg.queries.sites import sites_like
from inspkg.queries.status import recorded_status
from inspkg.reports.charts.timelines import threshold_timeline
from inspkg.server.console.parameters import Search, site_pattern
from inspkg.server.console.views import PageValues
from inspkg.web.messages import Denied
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.errors import BadInput
from inspkg_packager.base.text import in_natural_order, natural_key
from inspkg_packager.base.times import parse_time
from inspkg_registry.views.history import HistoryItem

_HISTORY_SHOWN = 100
_HISTORY_SEARCHED = 10_000  # for one page, so that a search with few matches still ends soon


def history(workspace: Workspace, search: Search, before: int | None) -> PageValues:
    """Gather one page of the history items that match a search, before an entry number."""
    form = {
        "search": vars(search),
        "people": sorted({key.person.name for key in workspace.roster.keys.values()}),
        "site_names": in_natural_order(workspace.snapshot.sites),
    }
    try:
        contacts = collect_receipts(workspace, search.sites(workspace))
        wanted = search.to_filter(workspace)
    except BadInput as error:
        return form | {"problem": error}
    items, older = history_page(workspace, wanted, before)
    return form | {
        "problem": None,
        "wanted": wanted,
        "warnings": missing_records(contacts),
        "items": items,
        "older": older,
    }


def ran(workspace: Workspace, site: str, at: str) -> PageValues:
    """Gather what some sites ran at the end of the minute or second that a text names."""
    form = {
        "site": site,
        "at": at,
        "site_names": in_natural_order(workspace.snapshot.sites),
        "problem": None,
        "time": None,
    }
    if not at:
        return form
    try:
        pattern = site_pattern(workspace, site)
        time = parse_time(at, end=True)
        contacts = collect_receipts(workspace, sites_like(workspace, pattern))
    except BadInput as error:
        return form | {"problem": error}
    start = parse_time(at, end=False)
    found = recorded_status(workspace, contacts, pattern, time, since=start)
    return form | {
        "time": time,
        "start": start,
        "rows": sorted(found.rows, key=lambda row: natural_key(row.site)),
        "warnings": [*missing_records(contacts), *found.notes],
    }


def thresholds(workspace: Workspace, inspection: str) -> PageValues:
    """Gather the threshold changes of an inspection, by default the one that changed last."""
    known = [entry.event.inspection for entry in workspace.inspections.threshold_entries()]
    if inspection and inspection not in known:
        raise Denied(404, "The registry has no thresholds for an inspection with this name.")
    contacts = collect_receipts(workspace)

    inspection = inspection or next(reversed(known), "")
    changes = recorded_threshold_history(workspace, Filter(inspection)) if inspection else []
    return {
        "inspections": sorted(set(known)),
        "inspection": inspection,
        "warnings": missing_records(contacts),
        "changes": changes[::-1],
        "chart": threshold_timeline(changes),
    }


def history_page(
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
