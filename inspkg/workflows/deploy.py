"""Applies packages to sites, and rolls them back."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from inspkg.workflows import lookup
from inspkg.workflows.receipts import hear_from, station_of
from inspkg.workspace import Workspace
from inspkg_packager import disk
from inspkg_packager.errors import BadInput, InspkgError, Refused
from inspkg_packager.manifest import Release
from inspkg_packager.names import checked_reason
from inspkg_packager.signed import Signed
from inspkg_packager.station.carried import Delivery, write_delivery
from inspkg_packager.station.install import install
from inspkg_packager.station.records import Changeover, Order, Record
from inspkg_packager.station.rollback import rollback_station
from inspkg_packager.station.state import check_changeover, check_marks
from inspkg_registry.entries import Approved, Ordered, Resumed
from inspkg_registry.hearing import Hearing, backed_out_at
from inspkg_registry.sites import Site, site_named

log = logging.getLogger("inspkg")


def apply(
    workspace: Workspace,
    package: str | Path,
    site: str,
    *,
    reason: str,
    changeover: Changeover | None = None,
    again: bool = False,
    output: str | Path | None = None,
) -> Record | Path:
    """Order a site to run a package. Returns its receipt or, with no network, the file to carry."""
    reason = checked_reason(reason)
    workspace.me("apply")
    target = site_named(workspace.ledger, site)
    verified, file = lookup.open_package(workspace, package)
    release = verified.release
    if target.folder is None:
        path = _delivery_path(workspace, site, f"{release.inspection}-{release.version}", output)
        return _write(
            workspace, path, _order(workspace, target, release, reason, changeover, again), file
        )
    if output:
        raise BadInput(f"{site} is reached by its folder, so no file is carried.", "Leave out -o.")
    from inspkg_gates.self_test import self_test

    hear_from(workspace, target)
    delivery = _order(workspace, target, release, reason, changeover, again)
    with _then_hearing(workspace, target):
        return install(target.folder, delivery, file, self_test)


def write_updates(workspace: Workspace, site: str, output: str | Path | None = None) -> Path:
    """A delivery with no order: only what has changed about keys, approval and revocations."""
    name = site_named(workspace.ledger, site).name
    delivery = Delivery(name, tuple(workspace.ledger.roster().updates.values()), None)
    return _write(workspace, _delivery_path(workspace, name, "updates", output), delivery, None)


def rollback(
    workspace: Workspace,
    site: str,
    name: str | None = None,
    *,
    reason: str,
    to: int | None = None,
    by: str | None = None,
) -> Record:
    """Roll a site back. Your key, if it is at hand without a passphrase, proves who did it."""
    target = site_named(workspace.ledger, site)
    station = station_of(target)
    if not station.pointer.cut_short:  # Else the rollback must see that for itself.
        _hear(workspace, target)  # so that the station knows what is revoked
    with _then_hearing(workspace, target):
        key = workspace.home.key_at_hand()
        return rollback_station(station.folder, name, reason=reason, to=to, by=by, key=key)


def _order(
    workspace: Workspace,
    site: Site,
    release: Release,
    reason: str,
    changeover: Changeover | None,
    again: bool,
) -> Delivery:
    """Sign and record an order. The station checks again; this keeps slips off the record."""
    ledger = workspace.ledger
    with workspace.writing():
        roster, hearing, export = (
            ledger.roster(),
            Hearing(ledger, site),
            lookup.export_of(workspace, release),
        )
        roster.check_release(release, export.signer, export.number)
        approval = _approval(workspace, release, export.signer)
        if roster.approval_required:
            roster.check_approval(release, export.signer, approval)
        counters = [signed.unverified(Order).counter for signed in hearing.orders]
        counters += [found.event.counter for found in ledger.find(Resumed)]
        order = Order(
            registry=workspace.id,
            site=site.name,
            station=site.key.id,
            counter=max(counters, default=0) + 1,
            heard=hearing.unbroken_until,
            ledger_head=workspace.head,
            updates=roster.newest,
            release=release,
            approval=approval,
            changeover=changeover,
            again=again,
            time=datetime.now(UTC),
            reason=reason,
        )
        check_marks(backed_out_at(ledger, site.name), order)
        check_changeover(
            [r.inspection for r in last.releases] if (last := hearing.last()) else [], order
        )
        signed = Signed.by(workspace.key, order)
        workspace.record(Ordered(signed))
        return Delivery(site.name, tuple(roster.updates.values()), signed)


def _approval(workspace: Workspace, release: Release, exporter: str) -> Signed | None:
    for found in workspace.ledger.find(Approved, package=release.sha256):
        with suppress(Refused):  # Its key may have been compromised since.
            workspace.ledger.roster().check_approval(release, exporter, found.event.signed)
            return found.event.signed
    return None


def _delivery_path(workspace: Workspace, site: str, what: str, output: str | Path | None) -> Path:
    """Numbered, so that on a stick the newest for a site sorts last."""
    name = f"{site.replace('/', '-')}-{workspace.head.number:06}-{what}.delivery"
    path = disk.free_path(output, name)
    disk.write(path, b"")  # so that no order is recorded for a stick that cannot take it
    path.unlink()
    return path


def _write(workspace: Workspace, path: Path, delivery: Delivery, package: Path | None) -> Path:
    with disk.scratch() as scratch, disk.draft_of(path) as draft:
        write_delivery(draft, delivery, package, scratch)
    return path


def _hear(workspace: Workspace, site: Site) -> None:
    try:
        hear_from(workspace, site)
    except (InspkgError, OSError) as error:
        log.warning("The registry has yet to hear from %s: %s", site.name, error)


@contextmanager
def _then_hearing(workspace: Workspace, site: Site) -> Iterator[None]:
    """What the station did or declined stands, whether or not the registry can be told now."""
    try:
        yield
    except Refused:
        _hear(workspace, site)
        raise
    _hear(workspace, site)
