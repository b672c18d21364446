"""Applies a package to one site."""

from pathlib import Path

from inspkg.deploy import orders
from inspkg.deploy.orders import WAIT_SECONDS, OrderRequest, _by_agent
from inspkg.workspace import lookup
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.errors import BadInput
from inspkg_packager.base.names import checked_reason
from inspkg_packager.protocol.orders import Changeover
from inspkg_packager.protocol.records import Record


def apply(
    workspace: Workspace,
    package: str | Path,
    site: str,
    *,
    reason: str,
    changeover: Changeover | None = None,
    again: bool = False,
    standby: bool = False,
    output: str | Path | None = None,
    wait: float = WAIT_SECONDS,
) -> Record | Path | None:
    """Order a site to run a package, and return its receipt.

    With no network it returns the file to carry, and for an agent None if `wait` is 0.
    """
    reason = checked_reason(reason)
    if standby and changeover:
        raise BadInput("A package on standby neither replaces nor joins what runs.")
    workspace.me("apply")
    target = workspace.overview.site(site)
    if output and target.link != "offline":
        raise BadInput(
            f"{site} is reached by its {target.link}, so no file is carried.", "Leave out -o."
        )
    with lookup.deliverable(workspace, package) as (release, file):
        intent = OrderRequest(release, reason, changeover, again, standby=standby)
        if target.link != "agent":
            return orders.hand_over(workspace, target, intent, file, output)
    return _by_agent(workspace, target, intent, wait)


def write_updates(workspace: Workspace, site: str, output: str | Path | None = None) -> Path:
    """A delivery with no order: only what has changed about keys, approval and revocations."""
    delivery = orders.delivery_for(workspace, workspace.overview.site(site), None)
    return orders.carry(orders.delivery_path(workspace, site, "updates", output), delivery, None)
