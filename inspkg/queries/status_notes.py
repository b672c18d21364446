"""Writes the notes that explain a site's status.

A note names its site only inside a command, so that equal notes of many sites can be shown once.
"""

from collections.abc import Collection, Iterator, Sequence

from inspkg.line.operating.status import fault_notes, old_rule_note
from inspkg.queries.approvals import approval_status
from inspkg.queries.errors import StationNeedsRepair
from inspkg.queries.overdue import overdue_in_package, overdue_thresholds
from inspkg.queries.sites import ContactResult
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.references import Release
from inspkg_packager.base.text import listing
from inspkg_packager.base.times import when
from inspkg_packager.protocol.orders import Order
from inspkg_packager.protocol.records import RolledBack
from inspkg_packager.recipe.site_thresholds import pattern_for
from inspkg_packager.recipe.thresholds import changes_as_text
from inspkg_packager.signing.trust import Roster
from inspkg_registry.ledger.entries import Exported
from inspkg_registry.storage.heartbeats import Heartbeat
from inspkg_registry.views.sites import Site
from inspkg_registry.views.stations.view import StationView


def of_contact(
    site: Site, view: StationView, contact: ContactResult, heartbeat: Heartbeat | None
) -> Iterator[str]:
    """Yield the reasons why the registry's knowledge of a site may be old or incomplete."""
    last = view.journal.last
    if isinstance(contact, StationNeedsRepair):
        yield f"{contact} To repair it, or to see the next step, run: inspkg status"
    elif isinstance(contact, str) and not view.forks:
        yield f"This status is from the last contact with the station, and may be old. {contact}"
    elif site.link == "offline" and last:
        yield f"The station has no network. Its last receipt is from {when(last.time)}."
    elif site.link == "agent" and not heartbeat:
        yield "The agent has not contacted the server yet."
    elif heartbeat and heartbeat.is_overdue:
        yield f"There has been no contact with the agent since {when(heartbeat.time)}."
    if heartbeat and heartbeat.trouble:
        yield f"The agent reports a problem: {heartbeat.trouble}"
    if view.journal.gaps:
        yield f"Receipts are missing for the journal records {listing(view.journal.missing)}."


def of_station(
    site: Site,
    view: StationView,
    roster: Roster,
    standby: Sequence[Release],
    reset_note: str | None,
) -> Iterator[str]:
    """Yield what is unusual or unfinished at a station."""
    journal = view.journal
    if view.forks:
        copy = max(view.forks, key=lambda record: record.number)
        yield (
            "The station's folder was restored from an old copy, cloned or edited. That copy ran "
            f"{listing(copy.releases) or 'nothing'} on {when(copy.clock)}. Switch off any "
            f"clone, and then run: inspkg site reset {site.name}"
        )
    if reset_note:
        yield reset_note
    if standby:
        yield f"The station has {listing(standby)} on standby."
    yield from _of_orders(site, view, roster)
    if journal.provider:
        yield (
            f"The station was set at the line PC to use the provider {journal.provider}. "
            "The gate may have used another provider."
        )
    if view.lacking:
        note = "The station has not confirmed that it has the newest keys and revocations."
        if site.link != "agent":
            note += " To carry them there in a file, run: inspkg site update SITE"
        yield note
    rollback = journal.open_rollback
    if rollback and isinstance(rollback.act, RolledBack):
        yield (
            f"{rollback.who} rolled back {rollback.act.inspection} on {when(rollback.time)}: "
            f'"{rollback.act.reason}"'
        )
    yield from fault_notes(journal.faults)


def of_invitation(site: str, *, is_answered: bool) -> str:
    """Say what an invited site is waiting for."""
    if is_answered:
        return f"The agent has asked to enroll. To accept it, run: inspkg site accept {site}"
    return "The station has not enrolled yet."


def of_package(
    workspace: Workspace,
    release: Release,
    site: str,
    *,
    rolled_back: Collection[str],
    standby: Collection[Release],
    station_format: int,
) -> list[str]:
    """Return the notes on a running package, and on newer work that has not reached its site.

    `rolled_back` contains the hashes of the packages that were rolled back at the site.
    """
    newest = workspace.packages.last_export(release.inspection)
    found = workspace.packages.find_export(release.sha256)
    if found is None:
        notes = [
            "The export of this package was lost in a restore. "
            "Another package may now have the same version number."
        ]
    else:
        running = found.event
        notes = old_rule_note(release, running.format, running.thresholds)
        notes += overdue_in_package(workspace, running, site)
        if newest and _is_behind(running, newest, site) and newest.release not in standby:
            notes.append(
                _of_newer_export(workspace, running, newest, site, rolled_back, station_format)
            )
    overdue = overdue_thresholds(workspace, release.inspection)
    own = workspace.inspections.site_thresholds(release.inspection)
    pattern = pattern_for(site, own)
    own_names = own[pattern] if pattern else {}
    notes += [
        each.message
        for each in overdue
        if (each.site == pattern if each.site else each.name not in own_names)
    ]
    return notes + _unexported_changes(workspace, release.inspection, newest, site)


def _is_behind(running: Exported, newest: Exported, site: str) -> bool:
    """Say whether a site should get a newer package. A change for other sites does not count."""
    # The golden images give the frame check.
    is_alike = (newest.run.samples, newest.provider) == (running.run.samples, running.provider)
    is_for_others = (
        newest.site_thresholds != running.site_thresholds or newest.thresholds != running.thresholds
    )
    if is_alike and is_for_others and newest.decides_like(running, site):
        return False
    return newest.release.version > running.release.version


def unused_inspections(workspace: Workspace, running: set[str]) -> Iterator[str]:
    """Yield a note for each inspection that no site runs."""
    for name in sorted(workspace.inspections.names() - running):
        newest = workspace.packages.last_export(name)
        if changes := _unexported_changes(workspace, name, newest):
            detail = changes[0]
        elif newest:
            state = approval_status(workspace, newest.release).blocked_as or "exported"
            detail = f"{newest.release} is {state}."
        else:
            detail = "No package has been exported yet."
        yield f"{name} runs at no site. {detail}"


def _of_orders(site: Site, view: StationView, roster: Roster) -> Iterator[str]:
    """Yield a note for each order without a receipt that still matters."""
    due = view.due(roster)
    for signed in view.pending:
        order = signed.unverified(Order)
        why_invalid = view.why_invalid(signed, roster)
        if why_invalid and (order.recall or signed == view.pending[-1]):
            yield f"The order for {order} is no longer valid: {why_invalid}."
        elif signed in due and site.folder:
            yield f"The order for {order} was not completed. Give the order again."
        elif signed in due:
            yield f"The order for {order} has been pending since {when(order.time)}."


def _of_newer_export(
    workspace: Workspace,
    running: Exported,
    newest: Exported,
    site: str,
    rolled_back: Collection[str],
    station_format: int,
) -> str:
    """Say why a site does not run the newest package of an inspection."""
    package = str(newest.release)
    if changes := changes_as_text(running.thresholds_at(site), newest.thresholds_at(site)):
        package += f" ({changes})"
    if workspace.roster.revocation(newest.release):
        return f"The newer {package} is revoked."
    if workspace.packages.declines(newest.release):
        return f"The newer {package} is declined."
    if newest.release.sha256 in rolled_back:
        note = f"{package} was rolled back at this site."
    else:
        note = f"{package} is not applied."
    if newest.format > station_format:
        note += " That package needs `inspkg station upgrade` at the line PC."
    return note


def _unexported_changes(
    workspace: Workspace, inspection: str, newest: Exported | None, site: str | None = None
) -> list[str]:
    current = workspace.inspections.thresholds(inspection, site)
    if changes := changes_as_text(newest.thresholds_at(site) if newest else {}, current):
        since = f" since {newest.release}" if newest else ""
        return [f"Thresholds were changed{since}, but not yet exported: {changes}."]
    return []
