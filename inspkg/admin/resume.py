"""Carries on after a restore from an older backup, taking back what stations still have."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from inspkg.fleet.carried_receipts import records_by_station, site_of
from inspkg.fleet.folders import Job, at_folder, folder_of, open_station, side_by_side
from inspkg.fleet.sync import sync_stations
from inspkg.fleet.trust_updates import record_update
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
from inspkg_registry.storage.pending_receipts import remove_pending
from inspkg_registry.views.history import change_in_words, lost_in_words
from inspkg_registry.views.sites import Site
from inspkg_registry.views.stations.history import StationHistory


@dataclass(frozen=True)
class Resumption:
    recovered: list[str]
    not_in_force: list[str]  # trust changes that some station or the registry has passed over
    lost_packages: list[str]
    unheard: list[str]


def resume(workspace: Workspace, files: Sequence[str | Path] = (), *, reason: str) -> Resumption:
    """`files` are receipts, or packages that were exported after the backup."""
    reason, ledger = checked_reason(reason), workspace.ledger
    ledger.check_links()
    packages = [Path(file) for file in files if str(file).lower().endswith(".inspkg")]
    carried = records_by_station(workspace, [file for file in files if Path(file) not in packages])
    with ledger.database.transaction(write=True):
        _check_may_resume(workspace)
        # First, so that the entries that follow are not refused for a cut-off tail.
        append(ledger, [Resumed((), (), int(time.time()), reason)], workspace.key)
        journals = [(site_of(workspace, r, invited=True), r) for r in carried.values()]
        journals += [*_reachable(workspace), *_parked(workspace)]
        orders, recovered = [], []
        for site, records in journals:
            history = StationHistory(workspace.snapshot, site)
            lost = history.lost_in(history.news_in(records))
            for update in lost.updates:
                workspace.record(Updated(update, recovered=True))
                _check_may_resume(workspace)
            orders += lost.orders
            recovered += lost_in_words(lost.orders, lost.updates, ledger.roster())
        not_in_force = _restate(workspace, reason)
        for order in orders:
            order.verified(Order, ledger.roster().keys[order.key].person.key)
        releases = _lost_releases(workspace, orders, packages)
        if orders or releases:
            workspace.record(
                Resumed(tuple(dict.fromkeys(orders)), releases, int(time.time()), reason)
            )
        for site, records in journals:
            take_receipts(workspace.snapshot, site, records)
            remove_pending(ledger.database, site.station)
    workspace.remember_head()
    heard = {site.name for site, _ in journals}
    silent = (name for name, s in sync_stations(workspace).items() if not isinstance(s, Station))
    return Resumption(recovered, not_in_force, [*map(str, releases)], sorted({*silent} - heard))


def _check_may_resume(workspace: Workspace) -> None:
    try:
        workspace.me("manage keys")
    except Refused as error:
        advice = "If your key changed after the backup, resume with --sign-with recovery.pem first."
        raise Refused(error.cause, advice) from error


def _restate(workspace: Workspace, reason: str) -> list[str]:
    """Sign anew what a key said on one branch while it had ended on the other. Returns the rest."""
    left = []
    for change, may_restate in _passed_over(workspace).items():
        if may_restate and change.RIGHT in RIGHTS[workspace.me("manage keys").role]:
            record_update(workspace, change, reason)
        else:
            left.append(change_in_words(change, workspace.roster))
    return left


def _passed_over(workspace: Workspace) -> dict[TrustChange, bool]:
    """Each such change, and whether it is safe to restate without a person's judgment."""
    roster, found = workspace.roster, workspace.ledger.find(Updated)
    restored_at = workspace.ledger.find(Resumed)[0].number
    recovered_at = {each.number for each in found if each.event.recovered}
    ended = {key for key, standing in roster.keys.items() if standing.ended_at in recovered_at}
    waiting: dict[TrustChange, bool] = {}
    for each in found:
        signed, change = each.event.signed, each.event.update.change
        by_ended = not each.event.recovered and each.number > restored_at and signed.key in ended
        if by_ended and isinstance(change, Enroll):
            ended.add(key := change.person.key.id)
            if not roster.keys[key].ended_at:
                waiting[change] = False
        elif by_ended or signed.hash in roster.passed_over:
            stolen = roster.keys[signed.key].in_doubt_since is not None
            waiting[change] = not stolen and change != RequireApproval(False)
        else:
            waiting.pop(change, None)
    return waiting


def _reachable(workspace: Workspace) -> Iterator[tuple[Site, list[Signed]]]:
    def reading(site: Site) -> Job[list[Signed]]:
        try:
            station = yield from at_folder(folder_of(site), lambda: open_station(site, Station))
            StationHistory(workspace.snapshot, site).news_in(station.journal.signed)
        except (InspkgError, OSError):
            return []  # It is reported as unheard.
        return station.journal.signed

    sites = workspace.snapshot.sites.values()
    journals = dict(side_by_side({site: reading(site) for site in sites}, workspace.patience))
    return ((site, journals[site]) for site in sites if journals[site])


def _parked(workspace: Workspace) -> Iterator[tuple[Site, list[Signed]]]:
    """What agents have sent since the restore, and a server could not take in."""
    for call in workspace.pending_receipts():
        if call.invitation is None and (site := workspace.snapshot.site_of(call.station)):
            yield site, list(call.records)


def _lost_releases(
    workspace: Workspace, orders: Sequence[Signed], packages: Sequence[Path]
) -> tuple[Release, ...]:
    """Their version numbers must never be given out again."""
    releases = [signed.unverified(Order).release for signed in orders]
    for path in packages:
        package = verify_file(path, workspace.roster.exporter_key)
        if package.manifest.registry != workspace.id:
            raise Refused(f"{path} was exported from another registry.")
        releases.append(package.release)
    return tuple(r for r in dict.fromkeys(releases) if not workspace.packages.find_export(r.sha256))
