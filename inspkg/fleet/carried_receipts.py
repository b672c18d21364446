"""Imports the receipts that someone carried from a station with no network."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from inspkg.fleet.errors import ReceiptsOfAnotherRegistry, StationNotEnrolled
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.errors import Refused
from inspkg_packager.protocol.carried import read_receipts
from inspkg_packager.protocol.records import Enrolled, Record
from inspkg_packager.signing.keys import PublicKey
from inspkg_packager.signing.signed import Signed
from inspkg_registry.ledger.entries import SiteAdded, SiteInvited
from inspkg_registry.receipts import recording_forks, take_receipts
from inspkg_registry.views.sites import Site
from inspkg_registry.views.stations.history import StationHistory


@dataclass(frozen=True)
class Imported:
    """The result of importing one station's receipts."""

    site: str
    station: str  # the id of its key
    new: int  # the number of records that the registry did not have
    gaps: list[str]  # records that are still missing
    revoked: list[str]  # revoked packages that ran, according to the new records


def import_receipts(workspace: Workspace, files: Sequence[str | Path]) -> list[Imported]:
    """Add the receipts in these files to the ledger: either all of them, or none.

    Files may be imported in any order, and more than once.
    """
    by_station = records_by_station(workspace, files)
    with recording_forks(workspace.snapshot), workspace.writing(signing=False):
        return [_import_station(workspace, records) for records in by_station.values()]


def records_by_station(
    workspace: Workspace, files: Sequence[str | Path]
) -> dict[str, list[Signed]]:
    """Read files of receipts, and group their records by the key that signed them."""
    by_station = defaultdict(list)
    for file in map(Path, files):
        for signed in read_receipts(file):
            record = signed.unverified(Record)
            if record.registry != workspace.id:
                raise ReceiptsOfAnotherRegistry(file, record.site)
            by_station[signed.key].append(signed)
    return by_station


def site_of(workspace: Workspace, records: Sequence[Signed], *, resuming: bool = False) -> Site:
    """Return the site of one station's records. Enroll the station if it answers an invitation.

    When `resuming`, a station of an unknown site is enrolled too, since its invitation may be lost.
    """
    snapshot = workspace.snapshot
    key_id = records[0].key
    first = min((signed.unverified(Record) for signed in records), key=lambda each: each.number)
    invitation = snapshot.invitations.get(first.site)

    for known in snapshot.all_stations(first.site):
        if known.station == key_id:
            # A removed station may join again if its site was invited again, but not in a reset.
            if (
                invitation
                and invitation.replaces != known.station
                and StationHistory(snapshot, known).new_records_in(records)
            ):
                return enroll_invited(workspace, invitation, known.key)
            return known

    if not isinstance(first.act, Enrolled):
        raise StationNotEnrolled(first.site, key_id)
    answers_invitation = invitation is not None and invitation.code == first.act.invitation
    site_was_lost = resuming and first.site not in snapshot.sites
    if not answers_invitation and not site_was_lost:
        raise StationNotEnrolled(first.site, key_id)
    if invitation is None:
        reason = "Enrolled in a part of the ledger that was lost"
        invitation = SiteInvited(site=first.site, code="", reason=reason)
    return enroll_invited(workspace, invitation, PublicKey.from_pem(first.act.public_key))


def enroll_invited(workspace: Workspace, invitation: SiteInvited, key: PublicKey) -> Site:
    """Record the station with this key as the station of an invited site."""
    if key.id == invitation.replaces:
        raise Refused(f"{invitation.site} was reset, so its old station cannot join again.")
    added = SiteAdded(
        site=invitation.site,
        folder=None,
        public_key=key.pem,
        reason=invitation.reason,
        agent=invitation.agent,
        replaces=invitation.replaces,
    )
    workspace.record(added)
    return workspace.snapshot.site(invitation.site)


def _import_station(workspace: Workspace, records: Sequence[Signed]) -> Imported:
    site = site_of(workspace, records)
    new_records = StationHistory(workspace.snapshot, site).new_records_in(records)
    take_receipts(workspace.snapshot, site, records)
    ran = {release for signed in new_records for release in signed.unverified(Record).releases}
    roster = workspace.roster
    return Imported(
        site=site.name,
        station=site.station,
        new=len(new_records),
        gaps=workspace.snapshot.view_of(site).journal.missing,
        revoked=sorted(str(release) for release in ran if roster.revocation(release)),
    )
