"""Applies a package to one site, and rolls one site back."""

from pathlib import Path

from inspkg.workflows import lookup, orders
from inspkg.workflows.orders import WAIT_SECONDS, Intent
from inspkg.workflows.receipts import hear_or_warn, station_of, then_hearing
from inspkg.workspace import Workspace
from inspkg_packager.errors import BadInput, EnvironmentFailure, Refused, listing, suggestion
from inspkg_packager.manifest import Release
from inspkg_packager.names import checked_reason, person_name
from inspkg_packager.station.carried import Delivery
from inspkg_packager.station.records import Changeover, Order, Recall, Record
from inspkg_packager.station.rollback import rollback_station
from inspkg_registry.sites import Site


def apply(
    workspace: Workspace,
    package: str | Path,
    site: str,
    *,
    reason: str,
    changeover: Changeover | None = None,
    again: bool = False,
    output: str | Path | None = None,
    wait: float = WAIT_SECONDS,
) -> Record | Path | None:
    """Order a site to run a package, and return its receipt.

    With no network it returns the file to carry, and for an agent None if `wait` is 0.
    """
    reason = checked_reason(reason)
    workspace.me("apply")
    target = workspace.overview.site(site)
    if output and target.link != "offline":
        raise BadInput(
            f"{site} is reached by its {target.link}, so no file is carried.", "Leave out -o."
        )
    with lookup.deliverable(workspace, package) as (release, file):
        intent = Intent(release, reason, changeover, again)
        if target.link != "agent":
            return orders.hand_over(workspace, target, intent, file, output)
    return _by_agent(workspace, target, intent, wait)


def write_updates(workspace: Workspace, site: str, output: str | Path | None = None) -> Path:
    """A delivery with no order: only what has changed about keys, approval and revocations."""
    name = workspace.overview.site(site).name
    delivery = Delivery(name, tuple(workspace.ledger.roster().updates.values()), None)
    return orders.carry(orders.delivery_path(workspace, name, "updates", output), delivery, None)


def rollback(
    workspace: Workspace,
    site: str,
    name: str | None = None,
    *,
    reason: str,
    to: int | None = None,
    by: str | None = None,
    wait: float = WAIT_SECONDS,
) -> Record | None:
    """Roll a site back. Your key, if it is at hand without a passphrase, proves who did it.

    An agent takes only a signed order. For one, it returns None if `wait` is 0.
    """
    target = workspace.overview.site(site)
    if target.link == "agent":
        recall = Recall(to, person_name(by or workspace.me("apply").name))
        intent = Intent(
            _last_applied(workspace, target, name), checked_reason(reason), recall=recall
        )
        return _by_agent(workspace, target, intent, wait)
    station = station_of(target)
    if not station.pointer.cut_short:  # Else the rollback must see that for itself.
        hear_or_warn(workspace, target)  # so that the station knows what is revoked
    with then_hearing(workspace, target):
        key = workspace.home.key_at_hand()
        return rollback_station(station.folder, name, reason=reason, to=to, by=by, key=key)


def _last_applied(workspace: Workspace, site: Site, name: str | None) -> Release:
    """An order that has no answer yet may have been carried out, so it counts."""
    tracked, roster = workspace.overview.tracked(site), workspace.ledger.roster()
    ordered = (signed.unverified(Order).release for signed in tracked.due(roster))
    newest = {release.inspection: release for release in (*tracked.journal.releases, *ordered)}
    if not newest:
        raise Refused(f"Nothing has been applied to {site.name} yet.")
    if name is None and len(newest) > 1:
        raise BadInput(f"{site.name} runs {listing(newest)}.", "Name the one you mean.")
    if name is not None and name not in newest:
        raise Refused(f"{site.name} does not run {name}.", suggestion(name, newest))
    return newest[name or next(iter(newest))]


def _by_agent(workspace: Workspace, site: Site, intent: Intent, seconds: float) -> Record | None:
    posted = orders.post(workspace, [site], intent)
    if not seconds:
        return None
    for _, answer in orders.answers(workspace, posted, seconds):
        if isinstance(answer, Refused):
            raise answer
        return answer
    raise EnvironmentFailure(
        f"{site.name} has not answered in {seconds:g} seconds, so it may NOT have switched.",
        "The order stands until its agent calls; `inspkg status` shows when. At the line PC, "
        "`inspkg rollback --station DIR` needs no network.",
    )
