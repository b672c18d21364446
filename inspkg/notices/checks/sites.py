"""Finds the sites that have failed, were rolled back, or have no contact.

`status` shows only a site's most serious state. Here each problem is a condition of its own, so
that an old problem does not hide a new one.
"""

from collections.abc import Iterator

from inspkg.fleet.folders import Job
from inspkg.fleet.receipts import collect_from, contact_sites
from inspkg.notices.checks.records import notice_of
from inspkg.notices.notice import Notice, Survey, key_of, new_notice
from inspkg.queries.errors import StationNeedsRepair
from inspkg.queries.sites import ContactResult, Contacts
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.text import listing
from inspkg_packager.base.times import when
from inspkg_packager.signing.trust import Roster
from inspkg_packager.station.snapshot import StationSnapshot
from inspkg_registry.errors import DatabaseFailed
from inspkg_registry.storage.heartbeats import Heartbeat
from inspkg_registry.views.sites import Site
from inspkg_registry.views.snapshot import LedgerSnapshot
from inspkg_registry.views.stations.view import StationView


def take_receipts(workspace: Workspace, survey: Survey) -> Contacts:
    """Read the stations that have a folder, and add their new records to the ledger."""
    unrecorded: dict[str, DatabaseFailed] = {}

    def collect(workspace: Workspace, site: Site) -> Job[StationSnapshot]:
        try:
            return (yield from collect_from(workspace, site))
        except DatabaseFailed as error:  # For example, this account may only read the registry.
            unrecorded[site.name] = error
            raise

    contacts = contact_sites(workspace, None, collect)
    # A station that was read in the middle of a switch seems to need a repair, so read it again.
    doubted = [name for name, each in contacts.items() if isinstance(each, StationNeedsRepair)]
    contacts |= contact_sites(workspace, doubted, collect)
    for name, error in unrecorded.items():
        contacts[name] = None  # The station did answer.
        notice = new_notice(
            "unchecked",
            "receipts",
            name,
            title=f"The new records of {name} were not checked",
            text=f"{name} has new records, which may include a rollback. They could not be added "
            f"to the registry. {error.cause} Ask an engineer to run: inspkg status",
        )
        survey.conditions.append(notice)
    return contacts


def check_sites(
    snapshot: LedgerSnapshot, heartbeats: dict[str, Heartbeat], contacts: Contacts, survey: Survey
) -> None:
    """Add the open problems of every site to a survey."""
    for name, site in snapshot.sites.items():
        view = snapshot.view_of(site)
        contact = contacts.get(name)
        heartbeat = heartbeats.get(site.station) if site.link == "agent" else None
        survey.conditions += _open_records(view)
        for cause, text in _failures(view, contact, heartbeat, snapshot.roster):
            notice = new_notice(
                "failed",
                name,
                cause,
                title=f"{name} has failed",
                text=f"{name} has failed. {text} For the next step, run: inspkg status",
            )
            survey.conditions.append(notice)
        if why := _why_silent(site, view, contact, heartbeat):
            running = listing(view.journal.releases) or "nothing"
            notice = new_notice(
                "silent",
                name,
                title=f"No contact with {name}",
                text=f"There is no contact with {name}. {why} At the last contact, it ran "
                f"{running}. The line may still be inspecting.",
            )
            survey.conditions.append(notice)
            survey.unchanged.add(key_of("failed", name, "repair"))


def _open_records(view: StationView) -> list[Notice]:
    """List the records that still need attention, so that a new address gets them too."""
    faults = view.journal.faults
    records = (view.journal.open_rollback, faults.check, faults.declined, faults.refused_withdrawal)
    return [notice for record in records if record and (notice := notice_of(record))]


def _failures(
    view: StationView, contact: ContactResult, heartbeat: Heartbeat | None, roster: Roster
) -> Iterator[tuple[str, str]]:
    """Yield a name and a sentence for each failure that has no record of its own."""
    if view.forks:
        yield "fork", "The station's folder was restored from an old copy, cloned or edited."
    elif isinstance(contact, StationNeedsRepair):
        yield "repair", contact.cause
    if view.refused_withdrawal(roster) and not view.journal.faults.refused_withdrawal:
        yield "withdrawal", "A withdrawn package still runs, because the order is no longer valid."
    if heartbeat and heartbeat.trouble:
        yield "agent", f"The agent reports a problem: {heartbeat.trouble}"


def _why_silent(
    site: Site, view: StationView, contact: ContactResult, heartbeat: Heartbeat | None
) -> str | None:
    if isinstance(contact, str) and not view.forks:
        return contact
    if site.link == "agent" and heartbeat is None:
        return "The agent has not contacted the server yet."
    if heartbeat and heartbeat.is_overdue:
        return f"The agent last called on {when(heartbeat.time)}."
    return None
