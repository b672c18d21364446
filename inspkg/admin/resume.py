"""Continues a registry after a restore from an older backup.

The entries after the backup are lost. Stations still have some of them in their journals: the
orders that they answered, and the trust updates that they received. A resume records the loss, and
copies those back into the ledger.
"""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from inspkg.admin.errors import MayNotResume
from inspkg.fleet.carried_receipts import records_by_station, site_of
from inspkg.fleet.folders import Job, at_folder, side_by_side
from inspkg.fleet.stations import folder_of, open_station
from inspkg.fleet.sync import sync_stations
from inspkg.fleet.trust_updates import record_update
from inspkg.workspace.errors import PackageOfAnotherRegistry
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.errors import InspkgError, Refused
from inspkg_packager.base.names import checked_reason
from inspkg_packager.base.references import Release
from inspkg_packager.package.verification import verify_file
from inspkg_packager.protocol.orders import Order
from inspkg_packager.signing.signed import Signed
from inspkg_packager.signing.updates import RIGHTS, Enroll, RequireApproval, TrustChange
from inspkg_packager.station.folder import Station
from inspkg_registry.ledger.entries import Resumed, Updated
from inspkg_registry.ledger.writing import append
from inspkg_registry.receipts import take_receipts
from inspkg_registry.views.event_text import change_in_words
from inspkg_registry.views.history import lost_in_words
from inspkg_registry.views.sites import Site
from inspkg_registry.views.stations.history import StationHistory

_SiteRecords = tuple[Site, list[Signed]]


@dataclass(frozen=True)
class Resumption:
    """What a resume has recovered, and what it could not recover."""

    recovered: list[str]  # orders and trust updates that stations still had
    not_in_force: list[str]  # trust changes that a station or the registry has ignored
    lost_packages: list[str]
    unheard: list[str]  # sites whose journal could not be read


def resume(workspace: Workspace, files: Sequence[str | Path] = (), *, reason: str) -> Resumption:
    """Record that ledger entries were lost, and recover what the stations still have.

    `files` are receipts, or packages that were exported after the backup.
    """
    ledger = workspace.ledger
    reason = checked_reason(reason)
    ledger.check_links()
    packages = [Path(file) for file in files if str(file).lower().endswith(".inspkg")]
    carried = records_by_station(workspace, [file for file in files if Path(file) not in packages])

    # `writing` would refuse a ledger that has lost entries, until the loss is recorded.
    with ledger.database.transaction(write=True):
        _check_may_resume(workspace)
        append(ledger, [_resumed(reason)], workspace.key)

        journals = [(site_of(workspace, each, resuming=True), each) for each in carried.values()]
        journals += _journals_in_folders(workspace)
        journals += _journals_from_agents(workspace)
        lost_orders, recovered = _recover_updates(workspace, journals)
        not_in_force = _sign_ignored_changes_again(workspace, reason)
        lost_releases = _record_lost_orders(workspace, lost_orders, packages, reason)
        for site, records in journals:
            take_receipts(workspace.snapshot, site, records)
            workspace.remove_pending_receipts(site.station)
    workspace.remember_newest_entry()

    contacts = sync_stations(workspace)
    not_synced = {name for name, contact in contacts.items() if not isinstance(contact, Station)}
    return Resumption(
        recovered=recovered,
        not_in_force=not_in_force,
        lost_packages=[str(release) for release in lost_releases],
        unheard=sorted(not_synced - {site.name for site, _ in journals}),
    )


def _check_may_resume(workspace: Workspace) -> None:
    try:
        workspace.require_right("manage keys")
    except Refused as error:
        raise MayNotResume(error.cause) from error


def _resumed(
    reason: str, orders: Sequence[Signed] = (), releases: Sequence[Release] = ()
) -> Resumed:
    """Make the entry. The clock gives an order counter that is above that of any lost order."""
    return Resumed(
        orders=tuple(dict.fromkeys(orders)),
        releases=tuple(releases),
        counter=int(time.time()),
        reason=reason,
    )


def _journals_in_folders(workspace: Workspace) -> list[_SiteRecords]:
    """Read the journal of each station whose folder can be reached, and that has not forked."""

    def read_journal(site: Site) -> Job[list[Signed]]:
        try:
            station = yield from at_folder(folder_of(site), lambda: open_station(site, Station))
            StationHistory(workspace.snapshot, site).new_records_in(station.journal.signed)
        except (InspkgError, OSError):
            return []  # The result lists this site in `unheard`.
        return station.journal.signed

    sites = workspace.snapshot.sites.values()
    journals = dict(
        side_by_side({site: read_journal(site) for site in sites}, workspace.folder_timeout)
    )
    return [(site, journals[site]) for site in sites if journals[site]]


def _journals_from_agents(workspace: Workspace) -> Iterator[_SiteRecords]:
    """Yield the records that agents have sent since the restore, and a server could not accept."""
    for pending in workspace.pending_receipts():
        if pending.invitation is None and (site := workspace.snapshot.site_of(pending.station)):
            yield site, list(pending.records)


def _recover_updates(
    workspace: Workspace, journals: Sequence[_SiteRecords]
) -> tuple[list[Signed], list[str]]:
    """Record the trust updates that only stations have.

    Return the orders that only stations have, and a description of each such update and order.
    """
    orders = []
    descriptions = []
    for site, records in journals:
        history = StationHistory(workspace.snapshot, site)
        lost = history.lost_in(history.new_records_in(records))
        for update in lost.updates:
            workspace.record(Updated(update, recovered=True))
            _check_may_resume(workspace)  # That update may have ended the key in use.
        orders += lost.orders
        descriptions += lost_in_words(lost.orders, lost.updates, workspace.roster)
    return orders, descriptions


def _sign_ignored_changes_again(workspace: Workspace, reason: str) -> list[str]:
    """Sign each ignored trust change again where that is safe, and describe the others."""
    not_in_force = []
    for change, is_safe in _ignored_changes(workspace).items():
        if is_safe and change.RIGHT in RIGHTS[workspace.require_right("manage keys").role]:
            record_update(workspace, change, reason)
        else:
            not_in_force.append(change_in_words(change, workspace.roster))
    return not_in_force


def _ignored_changes(workspace: Workspace) -> dict[TrustChange, bool]:
    """Return each ignored trust change, and whether it is safe to sign without asking a person.

    A restore splits the history in two branches: the lost entries and the new ones. If a key ended
    on one branch and signed a change on the other, the registry or some stations ignore the change.
    """
    ledger = workspace.ledger
    roster = workspace.roster
    updates = ledger.find(Updated)
    first_resume = workspace.resumes()[0].number
    recovered_entries = {each.number for each in updates if each.event.recovered}
    ended_on_lost_branch = {
        key for key, status in roster.keys.items() if status.ended_at in recovered_entries
    }

    ignored: dict[TrustChange, bool] = {}
    for each in updates:
        signed = each.event.signed
        change = each.event.update.change
        is_on_new_branch = not each.event.recovered and each.number > first_resume
        signer_had_ended = is_on_new_branch and signed.key in ended_on_lost_branch
        if signer_had_ended and isinstance(change, Enroll):
            # Those stations do not know the enrolled key, so they also ignore what it signs.
            enrolled = change.person.key.id
            ended_on_lost_branch.add(enrolled)
            if not roster.keys[enrolled].ended_at:
                ignored[change] = False
        elif signer_had_ended or signed.hash in roster.passed_over:
            was_stolen = roster.keys[signed.key].in_doubt_since is not None
            ignored[change] = not was_stolen and change != RequireApproval(False)
        else:  # A valid key has signed this change, perhaps for the second time.
            ignored.pop(change, None)
    return ignored


def _record_lost_orders(
    workspace: Workspace, orders: Sequence[Signed], packages: Sequence[Path], reason: str
) -> list[Release]:
    """Record the lost orders and exports, and return those exports.

    Their version numbers must never be used again.
    """
    roster = workspace.roster
    releases = [
        signed.verified(Order, roster.keys[signed.key].person.key).release for signed in orders
    ]
    for path in packages:
        package = verify_file(path, roster.exporter_key)
        if package.manifest.registry != workspace.id:
            raise PackageOfAnotherRegistry(path, "Try again without this file.")
        releases.append(package.release)
    lost_releases = [
        release
        for release in dict.fromkeys(releases)
        if not workspace.packages.find_export(release.sha256)
    ]
    if orders or lost_releases:
        workspace.record(_resumed(reason, orders, lost_releases))
    return lost_releases
