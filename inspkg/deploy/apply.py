"""Applies a package to one site.

This file verifies the package. Then links.py sends an order by the site's link, and orders.py
checks and signs that order. The station checks everything again before it switches.
"""

from pathlib import Path

from inspkg.deploy.errors import NoFileToCarry
from inspkg.deploy.links import WAIT_SECONDS, send_order
from inspkg.deploy.orders import OrderRequest
from inspkg.workspace.packages import deliverable
from inspkg.workspace.workspace import Workspace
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
    """Order a site to run a package, and return the site's receipt.

    For a site with no network, return the file to carry. For a site with an agent, return None
    if `wait` is 0.
    """
    reason = checked_reason(reason)
    workspace.require_right("apply")  # This refuses a person who may not apply.
    target = workspace.snapshot.site(site)
    if output and target.link != "offline":
        raise NoFileToCarry(site, target.link)

    with deliverable(workspace, package) as (release, file):
        request = OrderRequest(
            release=release, reason=reason, changeover=changeover, again=again, standby=standby
        )
        return send_order(workspace, target, request, file, output=output, wait=wait)
