"""Brings the registry and its stations up to date with each other, by folder or by file."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from inspkg.workspace import Workspace
from inspkg_packager.errors import EnvironmentFailure, InspkgError, Refused
from inspkg_packager.keys import PublicKey
from inspkg_packager.signed import Signed
from inspkg_packager.station.carried import read_receipts
from inspkg_packager.station.folder import Station, is_station
from inspkg_packager.station.records import Enrolled, Record
from inspkg_registry.entries import SiteAdded
from inspkg_registry.hearing import Hearing, check_nothing_lost, take_receipts
from inspkg_registry.ledger import LedgerDamaged
from inspkg_registry.sites import Site, all_stations, invitations, sites

Heard = dict[str, Station | str | None]
"""For each site: its station, or why it was not heard, or None if it has no network."""


@dataclass(frozen=True)
class Imported:
    site: str
    station: str  # its key's id
    new: int
    gaps: list[str]
    revoked: list[str]  # revoked packages that these receipts show to have run


def hear_from(workspace: Workspace, site: Site) -> Station:
    """Finish a switch that was cut short, pass on updates, and take in new journal records."""
    station, hearing = station_of(site), Hearing(workspace.ledger, site)
    # First of all, since a journal that has lost records must not get to switch the line.
    check_nothing_lost(hearing, hearing.news_in(station.journal.signed, whole=True))
    if not station.pointer.current:
        station = Station.recovered(station.folder)
    if lacking := station.roster.lacking(workspace.ledger.roster().updates.values()):
        with suppress(PermissionError), Station.changing(station.folder) as writable:
            writable.learn(lacking)  # Someone who may only read leaves this to the next person.
        station = Station(station.folder)
    if len(station.journal.signed) > len(hearing.signed):
        take_receipts(workspace.ledger, site, station.journal.signed)
        workspace.remember_head()
    return station


def station_of(site: Site) -> Station:
    if site.folder is None:
        raise Refused(
            f"{site.name} has no network.",
            "Do this at its line PC, as in: inspkg rollback --station DIR",
        )
    if not is_station(site.folder):
        raise EnvironmentFailure(
            f"The station of {site.name} cannot be reached at {site.folder}.",
            "Check the share. At the line PC itself, `inspkg rollback --station DIR` still works.",
        )
    station = Station(site.folder)
    if station.state.station != site.key.id:
        raise Refused(
            f"{site.folder} holds another station than the one enrolled as {site.name}.",
            f"If the folder has moved, say where: inspkg site add {site.name} --dir DIR",
        )
    return station


def hear_from_all(workspace: Workspace, name: str | None = None) -> Heard:
    heard: Heard = {}
    for site in sites(workspace.ledger, name=name).values():
        try:
            heard[site.name] = hear_from(workspace, site) if site.folder else None
        except LedgerDamaged:
            raise
        except (InspkgError, OSError) as error:
            heard[site.name] = error.cause if isinstance(error, InspkgError) else f"{error}."
    return heard


def import_receipts(workspace: Workspace, files: Sequence[str | Path]) -> list[Imported]:
    """In any order, and any number of times. All of them are taken, or none."""
    imported, by_station = [], records_by_station(workspace, files)
    with workspace.writing():
        for records in by_station.values():
            site = site_of(workspace, records)
            news = Hearing(workspace.ledger, site).news_in(records)
            take_receipts(workspace.ledger, site, records)
            ran = {release for signed in news for release in signed.unverified(Record).releases}
            revoked = sorted(map(str, ran & workspace.ledger.roster().revoked.keys()))
            gaps = Hearing(workspace.ledger, site).gaps
            imported.append(Imported(site.name, site.key.id, len(news), gaps, revoked))
    return imported


def records_by_station(
    workspace: Workspace, files: Sequence[str | Path]
) -> dict[str, list[Signed]]:
    by_station = defaultdict(list)
    for file in files:
        for signed in read_receipts(Path(file)):
            if (record := signed.unverified(Record)).registry != workspace.id:
                raise Refused(f"{file} is from {record.site} of another registry.", "Leave it out.")
            by_station[signed.key].append(signed)
    return by_station


def site_of(workspace: Workspace, records: Sequence[Signed], *, invited: bool = False) -> Site:
    """Whose records these are. A station that answers an invitation is enrolled here and now."""
    ledger, first = (
        workspace.ledger,
        min((s.unverified(Record) for s in records), key=lambda r: r.number),
    )
    invitation = invitations(ledger, first.site).get(first.site)
    if known := [s for s in all_stations(ledger, first.site) if s.key.id == records[0].key]:
        if invitation and Hearing(ledger, known[0]).news_in(records):  # A removed station rejoins.
            workspace.record(SiteAdded(first.site, None, known[0].key.pem, invitation.reason))
        return known[0]
    answers = (
        isinstance(first.act, Enrolled) and invitation and invitation.code == first.act.invitation
    )
    if not isinstance(first.act, Enrolled) or not (
        answers or (invited and first.site not in sites(ledger))
    ):
        raise Refused(
            f"Some receipts are from key {records[0].key[:6]}, not enrolled as {first.site}.",
            "An invitation counts once, and only the newest. Bring the station's whole journal. "
            "After a restore from a backup, give the file to: inspkg resume",
        )
    key = PublicKey.from_pem(first.act.public_key)
    reason = invitation.reason if invitation else "Enrolled in a part of the ledger that was lost"
    workspace.record(SiteAdded(first.site, None, key.pem, reason))
    return Site(first.site, None, key)
