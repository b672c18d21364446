"""The fleet page: the state of many sites, and what needs attention."""

from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import islice
from typing import Literal, get_args

from inspkg.fleet.receipts import collect_receipts
from inspkg.monitor.drift.site_alarms import Judgment, SiteAlarms
from inspkg.queries.approvals import Waiting, waiting_packages
from inspkg.queries.history import Filter, newest_first
from inspkg.queries.sites import sites_like
from inspkg.queries.status import SiteStatus, recorded_status
from inspkg.reports.drift_wording import alarm_causes
from inspkg.server.console.parameters import site_pattern
from inspkg.server.console.views import PageValues
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.errors import BadInput, InspkgError
from inspkg_packager.base.references import Head, Release
from inspkg_packager.base.text import in_natural_order
from inspkg_packager.recipe.site_thresholds import matches
from inspkg_registry.ledger.entries import Receipt
from inspkg_registry.views.history import HistoryItem, history_item

REFRESH_SECONDS = 15

# The most serious comes first.
Trouble = Literal["revoked", "failed", "drift", "silent", "held", "declined", "unchecked"]

_FEW_SITES = 30  # For fewer sites, a new survey costs so little that each viewer gets one.
_ROUTINE_KINDS = (
    *("order", "learned", "station", "check", "gate"),
    *("dataset-use", "site-invite", "viewer-add", "summaries"),
)
_DRIFT_SECONDS = 3  # of each survey. A large fleet's first check takes several surveys.
_LATEST_SHOWN = 6
_LATEST_SEARCHED = 200


@dataclass(frozen=True)
class Concern:
    """One reason why a site needs attention."""

    site: str
    trouble: Trouble
    text: str


@dataclass(frozen=True)
class _Survey:
    time: datetime
    head: Head
    sites: list[SiteStatus]
    concerns: list[Concern]
    latest: list[HistoryItem]
    waiting: list[Waiting]
    drift_unknown: int  # the number of sites that still wait for their drift check


class FleetView:
    """Surveys the sites once for each refresh, however many screens show them. For one thread."""

    def __init__(self) -> None:
        self._surveys: dict[str | None, _Survey] = {}  # by the pattern of sites
        self._alarms = SiteAlarms()

    def values(self, workspace: Workspace, typed: str, state: str) -> PageValues:
        """Gather the sites that match a text. `state` is a state, "attention", or empty for all."""
        problem = None
        try:
            survey = self._survey(workspace, site_pattern(workspace, typed))
        except BadInput as error:
            problem = error
            survey = _Survey(datetime.now(UTC), workspace.head, [], [], [], [], 0)
        troubles: dict[str, list[Trouble]] = {}
        for concern in survey.concerns:
            troubles.setdefault(concern.site, []).append(concern.trouble)

        def states_of(site: SiteStatus) -> set[str]:
            own = troubles.get(site.site, ())
            return {site.state, *own, "attention"} - {"ok"} if own else {site.state}

        shown = [site for site in survey.sites if not state or state in states_of(site)]
        counts = Counter(each for site in survey.sites for each in states_of(site))
        return {
            "typed": typed,
            "state": state,
            "problem": problem,
            "survey": survey,
            "counts": counts,
            "troubles": troubles,
            "shown": len(shown),
            "lines": _by_line(shown),
            "versions": _versions_in_use(survey.sites),
            "refresh": REFRESH_SECONDS,
        }

    def _survey(self, workspace: Workspace, pattern: str | None) -> _Survey:
        now = datetime.now(UTC)
        head = workspace.head
        self._surveys = {
            key: each
            for key, each in self._surveys.items()
            if each.head == head and abs(now - each.time) < timedelta(seconds=REFRESH_SECONDS)
        }
        if pattern in self._surveys:
            return self._surveys[pattern]
        contacts = collect_receipts(workspace, sites_like(workspace, pattern))

        head = workspace.head
        sites = recorded_status(workspace, contacts, pattern).sites
        alarms = self._alarms.of_sites(workspace, [each.site for each in sites], _DRIFT_SECONDS)
        survey = _Survey(
            time=now,
            head=head,
            sites=sites,
            concerns=_concerns(workspace, sites, alarms),
            drift_unknown=sum(judgment is None for judgment in alarms.values()),
            latest=_latest_changes(workspace, sites, pattern),
            waiting=[] if pattern else waiting_packages(workspace),
        )
        if len(sites) >= _FEW_SITES:
            self._surveys[pattern] = survey
        return survey


def _concerns(
    workspace: Workspace, sites: list[SiteStatus], alarms: dict[str, Judgment]
) -> list[Concern]:
    declines = cache(workspace.packages.decline_sentences)
    found = []
    for each in sites:
        name = each.site
        match each.state:
            case "revoked" | "failed" | "silent" | "held" as trouble:
                found.append(Concern(name, trouble, " ".join(each.notes)))
        for release in each.releases:
            found += [Concern(name, "declined", text) for text in declines(release)]
        judgment = alarms.get(name)
        if isinstance(judgment, InspkgError | OSError):
            found.append(Concern(name, "unchecked", "The drift check failed. Run: inspkg drift"))
            continue
        for alarm in judgment or ():
            text = f"{alarm.inspection} has an alarm on {alarm.period.day}."
            found.append(Concern(name, "drift", f"{text} {alarm_causes(alarm.period)}"))
    return sorted(found, key=lambda concern: get_args(Trouble).index(concern.trouble))


def _by_line(sites: list[SiteStatus]) -> list[tuple[str, list[SiteStatus]]]:
    """Group sites by their name without its last part."""
    lines: dict[str, list[SiteStatus]] = {}
    for each in sites:
        lines.setdefault(each.site.rpartition("/")[0], []).append(each)
    return [(line, lines[line]) for line in in_natural_order(lines)]


def _versions_in_use(sites: list[SiteStatus]) -> dict[str, Counter[Release]]:
    """Count the sites that run each version of each inspection, newest version first."""
    releases = [release for each in sites for release in each.releases]
    releases.sort(key=lambda release: (release.inspection, -release.version))
    versions: dict[str, Counter[Release]] = {}
    for release in releases:
        versions.setdefault(release.inspection, Counter())[release] += 1
    return versions


def _latest_changes(
    workspace: Workspace, sites: list[SiteStatus], pattern: str | None
) -> list[HistoryItem]:
    """List what last happened at these sites, or to the products that they run."""
    products = {release.inspection for each in sites for release in each.releases}

    def is_shown(item: HistoryItem) -> bool:
        if item.kind in _ROUTINE_KINDS:
            return False
        if item.site:  # It may also be a pattern with its own thresholds.
            return not pattern or any(matches(each.site, item.site) for each in sites)
        return not pattern or item.inspection in products

    items = list(islice(newest_first(workspace, Filter()), _LATEST_SEARCHED))
    items += _last_switches(workspace, sites)  # Other sites may have filled the newest entries.
    by_entry = {item.entry: item for item in items}
    newest = (by_entry[entry] for entry in sorted(by_entry, reverse=True))
    return list(islice(filter(is_shown, newest), _LATEST_SHOWN))


def _last_switches(workspace: Workspace, sites: list[SiteStatus]) -> list[HistoryItem]:
    snapshot = workspace.snapshot
    enrolled = (snapshot.sites[each.site] for each in sites if each.site in snapshot.sites)
    switches = [
        (switch.time, site.name)
        for site in enrolled
        for switch in snapshot.view_of(site).journal.switches[-_LATEST_SHOWN:]
    ]
    return [
        history_item(found, snapshot.roster)
        for time, name in sorted(switches)[-_LATEST_SHOWN:]
        for found in workspace.ledger.find(Receipt, site=name, since=time, until=time)
    ]
