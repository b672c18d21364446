"""Lists the changes that made a golden set easier to pass, so that an approver sees them."""

from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.text import counted, listing
from inspkg_registry.ledger.entries import GoldenStored

_NAMES_SHOWN = 5


def weakenings(workspace: Workspace, inspection: str) -> list[str]:
    """Describe how the golden set was weakened since the last package that someone reviewed."""
    since = _last_reviewed_export(workspace, inspection)
    sentences = []
    for entry in workspace.inspections.golden_entries(inspection):
        event = entry.event
        if entry.number <= since or not isinstance(event, GoldenStored):
            continue
        who = workspace.roster.name(entry.signer)
        when_and_why = f'on {entry.time:%Y-%m-%d} ("{event.reason}")'
        for images, noun, action in (
            (event.dropped, "good image", "took {} out of the golden set"),
            (event.no_longer_passed, "good image", "changed the reference of {} from OK"),
            (event.given_up, "defect", "accepted that the gate no longer has to find {}"),
        ):
            if images:
                what = action.format(counted(len(images), noun))
                sentences.append(f"{who} {what} {when_and_why}: {listing(images, _NAMES_SHOWN)}.")
    for change in workspace.inspections.threshold_entries(inspection):
        if change.number > since and (lost := change.event.given_up):
            sentences.append(
                f"{workspace.roster.name(change.signer)} accepted that {change.event.site} no "
                f"longer has to find {counted(len(lost), 'defect')} on {change.time:%Y-%m-%d} "
                f'("{change.event.reason}"): {listing(lost, _NAMES_SHOWN)}.'
            )
    return sentences


def _last_reviewed_export(workspace: Workspace, inspection: str) -> int:
    """Return the entry number of the newest export that someone took responsibility for, or 0.

    Such a package was approved or, if no approval is required, ordered for a site. Other exports
    do not count. If they did, someone could hide a change by exporting twice.
    """
    packages = workspace.packages
    for export in reversed(packages.exports(inspection)):
        release = export.event.release
        if packages.approvals(release):
            return export.number
        if packages.was_ordered(release) and not workspace.roster.approval_required:
            return export.number
    return 0
