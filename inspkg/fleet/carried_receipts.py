"""Takes in the receipts that someone carried from a station with no network."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.errors import Refused
from inspkg_packager.protocol.carried import read_receipts
from inspkg_packager.protocol.records import Enrolled, Record
from inspkg_packager.signing.keys import PublicKey
from inspkg_packager.signing.signed import Signed
from inspkg_registry.ledger.entries import SiteAdded, SiteInvited
from inspkg_registry.receipts import recording_forks, take_receipts
from inspkg_registry.views.sites import Site
from inspkg_registry.views.stations.history import (
    StationHistory,
)


@dataclass(frozen=True)
class Imported:
    site: str
    station: str  # its key's id
    new: int
    gaps: list[str]
    revoked: list[str]  # revoked packages that these receipts show to have run


def import_receipts(workspace: Workspace, files: Sequence[str | Path]) -> list[Imported]:
    """In any order, and any number of times. All of them are taken, or none."""
    imported, by_station = [], records_by_station(workspace, files)
    with recording_forks(workspace.snapshot), workspace.writing(signing=False):
        for records in by_station.values():
            site = site_of(workspace, records)
            news = StationHistory(workspace.snapshot, site).news_in(records)
            take_receipts(workspace.snapshot, site, records)
            ran = {release for signed in news for release in signed.unverified(Record).releases}
            revoked = sorted(map(str, filter(workspace.roster.revocation, ran)))
            gaps = workspace.snapshot.view_of(site).journal.missing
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
    snapshot = workspace.snapshot
    first = min((signed.unverified(Record) for signed in records), key=lambda r: r.number)
    invitation = snapshot.invitations.get(first.site)
    if known := [s for s in snapshot.all_stations(first.site) if s.station == records[0].key]:
        may_rejoin = invitation and invitation.replaces != known[0].station  # It was removed.
        if invitation and may_rejoin and StationHistory(snapshot, known[0]).news_in(records):
            return enroll_invited(workspace, invitation, known[0].key)
        return known[0]
    answers = (
        isinstance(first.act, Enrolled) and invitation and invitation.code == first.act.invitation
    )
    if not isinstance(first.act, Enrolled) or not (
        answers or (invited and first.site not in snapshot.sites)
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
    if key.id == invited.replaces:
        raise Refused(f"{invited.site} was reset, so its old station cannot join again.")
    workspace.record(
        SiteAdded(invited.site, None, key.pem, invited.reason, invited.agent, invited.replaces)
    )
    return workspace.snapshot.site(invited.site)
