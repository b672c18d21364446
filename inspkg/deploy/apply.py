"""Applies a package to one site."""

from pathlib import Path

from inspkg.deploy.links import WAIT_SECONDS, send_order
from inspkg.deploy.orders import OrderRequest
from inspkg.workspace.packages import deliverable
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
    target = workspace.snapshot.site(site)
    if output and target.link != "offline":
        raise BadInput(
            f"{site} is reached by its {target.link}, so no file is carried.", "Leave out -o."
        )
    with deliverable(workspace, package) as (release, file):
        request = OrderRequest(release, reason, changeover, again, standby=standby)
        return send_order(workspace, target, request, file, output=output, wait=wait)
