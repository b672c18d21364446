"""Chooses the ledger entries for one site and period. An entry that is not needed stays out."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from inspkg.admin.evidence import site_scope
from inspkg.admin.evidence.contents import PackageExtract, UnansweredOrder
from inspkg.admin.evidence.journals import (
    SITE_CHANGES,
    Enrollment,
    Journal,
    Period,
    enrollments,
    journals_of,
)
from inspkg.admin.evidence.proof import signers
from inspkg.admin.evidence.trust import concerns
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.documents import decode_intact
from inspkg_packager.base.errors import BadInput
from inspkg_packager.base.references import Release
from inspkg_packager.package.evidence import Evidence
from inspkg_packager.protocol.records import Checked
from inspkg_registry.ledger import entries
from inspkg_registry.ledger.reading import FoundEntry
from inspkg_registry.views.stations.history import StationHistory


@dataclass
class Selection:
    """The entries that go into an evidence file, and what the registry says about them."""

    found: dict[int, FoundEntry[entries.Event]] = field(default_factory=dict)
    packages: list[PackageExtract] = field(default_factory=list)
    gate_runs: dict[str, bytes] = field(default_factory=dict)  # those that may go into the file
    unanswered_orders: list[UnansweredOrder] = field(default_factory=list)
    uncertain_times: list[int] = field(default_factory=list)

    def add(self, found: Iterable[FoundEntry[entries.Event]]) -> None:
        """Add entries. One that is already there is not added again."""
        self.found |= {each.number: each for each in found}


def select(workspace: Workspace, site: str, period: Period, signer: str | None) -> Selection:
    """Choose the entries, or refuse if the registry lacks records of the period."""
    ledger = workspace.ledger
    snapshot = workspace.snapshot
    selection = Selection()
    changes = ledger.find(*SITE_CHANGES, site=site)
    selection.add([*ledger.find(entries.Founded), *changes])

    histories = {
        each.station: StationHistory(snapshot, each) for each in snapshot.all_stations(site)
    }
    by_entry = {found.number: found for found in snapshot.traffic(entries.Receipt, site)}
    receipts = []
    for enrollment in enrollments(changes):
        history = histories[enrollment.station]
        numbers, uncertain = _records_for(history, enrollment, period)
        receipts += [by_entry[history.entries[number]] for number in numbers]
        selection.uncertain_times += [history.entries[number] for number in uncertain]
    journals = journals_of(site, changes, receipts, period, selection.uncertain_times)
    if not journals:
        raise BadInput(f"{site} had no station in this period.", "Choose another period.")
    selection.add(receipts)

    ran = list(dict.fromkeys(each for journal in journals for each in journal.releases))
    orders = snapshot.traffic(entries.Ordered, site)
    for journal in journals:
        history = histories[journal.enrollment.station]
        selection.add(_forks(workspace, history, period))
        _add_orders(selection, journal, history, orders, ran, period)
    for release in ran:
        _add_package(selection, workspace, site, release)
    _add_changes(selection, workspace, site)
    _add_trust(selection, workspace, ran, signer)
    return selection


def _records_for(
    history: StationHistory, enrollment: Enrollment, period: Period
) -> tuple[list[int], list[int]]:
    """Return the numbers of the records to include, and of those whose time is uncertain."""
    since, until = period
    records = history.records
    spans = history.spans
    # A wrong clock must not move a record out of the period, so the widest times decide.
    too_old = [
        since is not None and max(each.time, spans[each.number].latest) < since for each in records
    ]
    too_new = [min(each.time, spans[each.number].earliest) > until for each in records]
    start = too_old.index(False) if False in too_old else len(records)
    stop = len(records) - too_new[::-1].index(False) if False in too_new else 0
    inside = records[start:stop]
    if not records or not (inside or enrollment.overlaps(period)):
        return [], []
    first = max(start - 1, 0)
    last = min(stop, len(records) - 1)
    # If records are lost, the chain goes on to the record in which the station says so.
    lowest = records[first].number if start else 1
    missing = set(range(lowest, records[last].number)) - history.signed.keys()
    for position, record in enumerate(records):
        if isinstance(record.act, Checked) and missing & set(record.act.lost):
            missing -= set(record.act.lost)
            last = max(last, position)
    uncertain = [each.number for each in inside if not spans[each.number].is_certain]
    return [each.number for each in records[first : last + 1]], uncertain


def _forks(
    workspace: Workspace, history: StationHistory, period: Period
) -> list[FoundEntry[entries.Forked]]:
    """Return the first record of a second journal, if that journal can have begun by the end."""
    forks = workspace.ledger.find(entries.Forked, station=history.site.station)
    first = min(forks, key=lambda found: found.event.record.number, default=None)
    if first is None:
        return []
    shared = [each for each in history.records if each.number < first.event.record.number]
    return [first] if not shared or shared[-1].time <= period.until else []


def _add_orders(
    selection: Selection,
    journal: Journal,
    history: StationHistory,
    orders: Sequence[FoundEntry[entries.Ordered]],
    ran: Collection[Release],
    period: Period,
) -> None:
    """Add the orders for the packages that ran, and note the orders that have no answer."""
    products = {release.inspection for release in ran}
    last_known = journal.known[-1].event.record.number if journal.known else 0
    for found in orders:
        order = found.event.order
        is_later = order.time > period.until and order.heard >= last_known
        if order.station != history.site.station or is_later:
            continue
        if order.release in ran:
            selection.add([found])
        if history.is_open(found.event.signed) and not order.standby and not journal.after:
            release = order.release if order.release.inspection in products else None
            selection.unanswered_orders.append(UnansweredOrder(time=order.time, release=release))


def _add_package(selection: Selection, workspace: Workspace, site: str, release: Release) -> None:
    found = workspace.packages.find_export(release.sha256)
    for kind in (entries.Approved, entries.PackageDeclined):
        selection.add(workspace.ledger.find(kind, package=release.sha256))
    if found is None:
        selection.packages.append(PackageExtract(release=release, export=None, figures=None))
        return
    export = site_scope.export_at(found, site)
    data = workspace.store.read(export.gate_run)
    run = decode_intact(data, Evidence, f"The gate run of {release}")
    withheld = site_scope.has_other_sites(found.event, site)
    if not withheld:
        selection.add([found])
        if _is_about_one_site(workspace, site, found, run):
            selection.gate_runs[export.gate_run] = data
    approvals = workspace.packages.approvals(release)
    selection.packages.append(
        PackageExtract(
            release=release,
            export=export,
            figures=site_scope.figures_at(run, site),
            withheld=withheld,
            void_approvals=tuple(signed.hash for signed, refusal in approvals.items() if refusal),
        )
    )


def _is_about_one_site(
    workspace: Workspace, site: str, export: FoundEntry[entries.Exported], run: Evidence
) -> bool:
    """Say whether a gate run has nothing that may come from another site."""
    changes = workspace.inspections.golden_entries(export.event.inspection)
    earlier = [found.event for found in changes if found.number < export.number]
    # A comparison names a site, and a group may be another line or another customer.
    return (
        not run.compared
        and not any(outcome.groups for outcome in run.outcomes)
        and [event.golden_set for event in earlier[-1:]] == [run.golden_set]
        and all(site_scope.applies_to(event, site) for event in earlier)
    )


def _add_changes(selection: Selection, workspace: Workspace, site: str) -> None:
    """Add the changes to thresholds and golden sets that came before a package that ran."""
    newest: dict[str, int] = {}
    for package in selection.packages:
        if package.export:
            name = package.release.inspection
            newest[name] = max(package.export.entry, newest.get(name, 0))
    inspections = workspace.inspections
    for name, exported_at in newest.items():
        changes: list[FoundEntry[entries.Event]]
        changes = [*inspections.threshold_entries(name), *inspections.golden_entries(name)]
        selection.add(
            found
            for found in changes
            if found.number < exported_at and site_scope.applies_to(found.event, site)
        )


def _add_trust(
    selection: Selection, workspace: Workspace, ran: Collection[Release], signer: str | None
) -> None:
    """Add what happened to each signer's key, and to the keys that signed those changes."""
    roster = workspace.roster
    keys = set(signers(selection.found.values(), roster))
    keys |= {package.export.signer for package in selection.packages if package.export}
    if signer:
        keys.add(signer)
    changes = [
        (found, found.event.update.change) for found in workspace.ledger.find(entries.Updated)
    ]
    while True:
        needed = [found for found, change in changes if concerns(change, keys, ran)]
        new_keys = set(signers(needed, roster)) - keys
        if not new_keys:
            selection.add(needed)
            return
        keys |= new_keys
