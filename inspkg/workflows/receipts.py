"""Brings the registry and its stations up to date with each other, by folder or by file."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from inspkg.workspace import Workspace
from inspkg_packager.errors import EnvironmentFailure, InspkgError, Refused
from inspkg_packager.keys import PublicKey
from inspkg_packager.signed import Signed
from inspkg_packager.station.carried import read_receipts
from inspkg_packager.station.folder import Station, is_station
from inspkg_packager.station.records import Enrolled, Record
from inspkg_registry.entries import SiteAdded, SiteInvited
from inspkg_registry.hearing import Hearing, check_nothing_lost, simply_follow, take_receipts
from inspkg_registry.ledger import LedgerDamaged
from inspkg_registry.sites import Site, matching

log = logging.getLogger("inspkg")

Heard = dict[str, Station | str | None]
"""For each site: its station, or why it was not heard, or None if it has no folder."""


@dataclass(frozen=True)
class Imported:
    site: str
    station: str  # its key's id
    new: int
    gaps: list[str]
    revoked: list[str]  # revoked packages that these receipts show to have run


def hear_from(workspace: Workspace, site: Site) -> Station:
    """Finish a switch that was cut short, pass on updates, and take in new journal records."""
    station, overview = station_of(site), workspace.overview
    known, journal = overview.tracked(site).journal, station.journal.signed
    # First of all, since a journal that has lost records must not get to switch the line.
    goes_on = [s.hash for s in journal[known.newest - 1 : known.newest]] == [known.last_hash]
    if known.gaps or not goes_on or not simply_follow(overview, site, journal[known.newest :]):
        hearing = Hearing(overview, site)
        check_nothing_lost(hearing, hearing.news_in(journal, whole=True))
    if not station.pointer.current:
        station = Station.recovered(station.folder)
    if lacking := station.roster.lacking(overview.roster.updates.values()):
        with suppress(PermissionError), Station.changing(station.folder) as writable:
            writable.learn(lacking)  # Someone who may only read leaves this to the next person.
        station = Station(station.folder)
    if news := station.journal.signed[known.unbroken_until :]:
        take_receipts(overview, site, news)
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
    if station.state.station != site.station:
        raise Refused(
            f"{site.folder} holds another station than the one enrolled as {site.name}.",
            f"If the folder has moved, say where: inspkg site add {site.name} --dir DIR",
        )
    return station


def hear_or_warn(workspace: Workspace, site: Site) -> None:
    try:
        hear_from(workspace, site)
    except (InspkgError, OSError) as error:
        log.warning("The registry has yet to hear from %s: %s", site.name, error)


@contextmanager
def then_hearing(workspace: Workspace, site: Site) -> Iterator[None]:
    """What the station did or declined stands, whether or not the registry can be told now."""
    try:
        yield
    except Refused:
        hear_or_warn(workspace, site)
        raise
    hear_or_warn(workspace, site)


def sites_like(workspace: Workspace, pattern: str | None) -> set[str]:
    """A removed site still has a history. A mistyped one must not look like an empty history."""
    overview = workspace.overview
    known = {*overview.invitations, *(site.name for site in overview.all_stations())}
    return known if pattern is None else {*matching(known, [pattern])}


def hear_from_all(workspace: Workspace, names: Collection[str] | None = None) -> Heard:
    heard: Heard = {}
    for site in workspace.overview.sites.values():
        if names is not None and site.name not in names:
            continue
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
    with workspace.writing(signing=False):
        for records in by_station.values():
            site = site_of(workspace, records)
            news = Hearing(workspace.overview, site).news_in(records)
            take_receipts(workspace.overview, site, records)
            ran = {release for signed in news for release in signed.unverified(Record).releases}
            revoked = sorted(map(str, ran & workspace.ledger.roster().revoked.keys()))
            gaps = workspace.overview.tracked(site).journal.missing
            imported.append(Imported(site.name, site.station, len(news), gaps, revoked))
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
    overview = workspace.overview
    first = min((signed.unverified(Record) for signed in records), key=lambda r: r.number)
    invitation = overview.invitations.get(first.site)
    if known := [s for s in overview.all_stations(first.site) if s.station == records[0].key]:
        if invitation and Hearing(overview, known[0]).news_in(records):  # It was removed.
            return enroll_invited(workspace, invitation, known[0].key)
        return known[0]
    answers = (
        isinstance(first.act, Enrolled) and invitation and invitation.code == first.act.invitation
    )
    if not isinstance(first.act, Enrolled) or not (
        answers or (invited and first.site not in overview.sites)
    ):
        raise Refused(
            f"Some receipts are from key {records[0].key[:6]}, not enrolled as {first.site}.",
            "An invitation counts once, and only the newest. Bring the station's whole journal. "
            "After a restore from a backup, give the file to: inspkg resume",
        )
    key = PublicKey.from_pem(first.act.public_key)
    lost = SiteInvited(first.site, "", "Enrolled in a part of the ledger that was lost")
    return enroll_invited(workspace, invitation or lost, key)


def enroll_invited(workspace: Workspace, invited: SiteInvited, key: PublicKey) -> Site:
    workspace.record(SiteAdded(invited.site, None, key.pem, invited.reason, invited.agent))
    return workspace.overview.site(invited.site)
