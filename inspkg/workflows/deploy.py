"""Adds sites, applies packages to them, and rolls them back."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from inspkg.workflows import lookup
from inspkg.workflows.receipts import hear_from, hear_from_all, station_of
from inspkg.workspace import Workspace
from inspkg_packager.errors import InspkgError, Refused
from inspkg_packager.names import checked_reason, site_name
from inspkg_packager.signed import Signed
from inspkg_packager.station.folder import Station, is_station
from inspkg_packager.station.install import install
from inspkg_packager.station.records import Changeover, Order, Record
from inspkg_packager.station.rollback import rollback_station
from inspkg_packager.station.state import check_marks
from inspkg_registry.entries import Ordered, SiteAdded, SiteRemoved
from inspkg_registry.sites import Site, backed_out_at, last_record, site_named, sites

log = logging.getLogger("inspkg")


def add_site(workspace: Workspace, site: str, folder: str | Path, *, reason: str) -> Site:
    """Make a station in an empty folder, or record the new place of one that has moved."""
    name, reason, folder = site_name(site), checked_reason(reason), Path(folder).resolve()
    workspace.me("engineer")
    with workspace.writing():
        enrolled = {other.casefold(): s for other, s in sites(workspace.ledger).items()}
        known = enrolled.get(name.casefold())
        station = Station(folder) if is_station(folder) else None
        moved = (
            known and station and station.state.station == known.key.id and known.folder != folder
        )
        if known and not moved:
            raise Refused(
                f"The site {known.name} already exists, at {known.folder}.",
                f"To give it a new station, first: inspkg site remove {known.name}",
            )
        station = station or Station.create(folder, name, workspace.ledger.roster())
        if (station.state.registry, station.state.site) != (workspace.id, name):
            where = "" if station.state.registry == workspace.id else " in another registry"
            raise Refused(
                f"{folder} is the station of {station.state.site}{where}.", "Use another folder."
            )
        workspace.record(SiteAdded(name, str(folder), station.journal.key.pem, reason))
    added = site_named(workspace.ledger, name)
    hear_from(workspace, added)
    return added


def remove_site(workspace: Workspace, site: str, *, reason: str) -> Record | None:
    """Stop tracking a site. Its station is left as it is; returns the last that was heard."""
    reason = checked_reason(reason)
    heard = hear_from_all(workspace, site).get(site)
    with workspace.writing():
        record = last_record(workspace.ledger, site_named(workspace.ledger, site))
        workspace.record(SiteRemoved(site, isinstance(heard, Station), reason))
    if isinstance(heard, str):
        log.warning("Its newest records may be missing, and the ledger says so. %s", heard)
    return record


def apply(
    workspace: Workspace,
    package: str | Path,
    site: str,
    *,
    reason: str,
    changeover: Changeover | None = None,
    again: bool = False,
) -> Record:
    """Order a site to run a package, and install it there. Returns the station's receipt."""
    from inspkg_gates.self_test import self_test

    reason = checked_reason(reason)
    workspace.me("operator")
    target = site_named(workspace.ledger, site)
    verified, file = lookup.open_package(workspace, package)
    station = hear_from(workspace, target)
    with workspace.writing():
        last = workspace.ledger.latest(Ordered, station=target.key.id)
        order = Order(
            registry=workspace.id,
            site=site,
            station=target.key.id,
            counter=last.event.order.counter + 1 if last else 1,
            heard=len(station.journal.records),
            ledger_head=workspace.head,
            release=verified.release,
            changeover=changeover,
            again=again,
            time=datetime.now(UTC),
            reason=reason,
        )
        station.state.admit(order)  # The station checks again; this keeps a slip off the record.
        check_marks(backed_out_at(workspace.ledger, site), order)
        signed = Signed.by(workspace.key, order)
        workspace.record(Ordered(signed))
    with _then_hearing(workspace, target):
        return install(target.folder, signed, workspace.ledger.roster().grants, file, self_test)


def rollback(
    workspace: Workspace,
    site: str,
    name: str | None = None,
    *,
    reason: str,
    to: int | None = None,
    by: str | None = None,
) -> Record:
    """Roll a site back. Your key, if you have one, proves who did it."""
    target = site_named(workspace.ledger, site)
    station_of(target)
    key = workspace.key if workspace.home.key_path.exists() else None
    with _then_hearing(workspace, target):
        return rollback_station(target.folder, name, reason=reason, to=to, by=by, key=key)


@contextmanager
def _then_hearing(workspace: Workspace, site: Site) -> Iterator[None]:
    """What the station did or declined stands, whether or not the registry can be told now."""

    def hear() -> None:
        try:
            hear_from(workspace, site)
        except (InspkgError, OSError) as error:
            log.warning("The registry has yet to hear from %s: %s", site.name, error)

    try:
        yield
    except Refused:
        hear()
        raise
    hear()
