"""Finds revoked packages that run, packages that wait for approval, and overdue thresholds."""

from collections.abc import Iterator

from inspkg.notices.notice import Notice, new_notice
from inspkg.queries.approvals import approval_status
from inspkg.queries.overdue import overdue_thresholds
from inspkg.queries.revoked_at_sites import SiteRevocations
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.times import when


def revoked_but_running(workspace: Workspace) -> Iterator[Notice]:
    """Yield a notice for each revoked package at each site that runs it."""
    snapshot = workspace.snapshot
    at_sites = SiteRevocations(workspace)
    for name, site in snapshot.sites.items():
        for release in snapshot.view_of(site).journal.releases:
            if reason := snapshot.roster.revocation(release) or at_sites.reason(name, release):
                yield new_notice(
                    "revoked",
                    name,
                    release.sha256,
                    title=f"{name} runs the revoked {release}",
                    text=f'{name} still runs {release}, which is revoked: "{reason}". '
                    "Roll the site back, or apply another package.",
                )


def waiting_for_approval(workspace: Workspace) -> Iterator[Notice]:
    """Yield a notice for each inspection whose newest package needs an approval before its use."""
    roster = workspace.roster
    if not roster.approval_required:
        return
    for inspection in sorted(workspace.inspections.names()):
        newest = workspace.packages.last_export(inspection)
        # A package that was applied before approvals were required does not wait for one.
        if newest is None or workspace.packages.was_ordered(newest.release):
            continue
        release = newest.release
        status = approval_status(workspace, release)
        if not status.approvals and not status.revoked:
            export = workspace.packages.export_of(release)
            yield new_notice(
                "approval",
                release.sha256,
                title=f"{release} waits for approval",
                text=f"{roster.name(export.signer)} exported {release} on {when(export.time)}: "
                f'"{newest.reason}". Another person must approve it before it can be applied. '
                f"To review it, run: inspkg show {release}",
            )


def overdue(workspace: Workspace) -> Iterator[Notice]:
    """Yield a notice for each threshold whose end date has come."""
    for threshold in overdue_thresholds(workspace):
        yield new_notice(
            "overdue",
            threshold.inspection,
            threshold.site,
            threshold.name,
            threshold.until,
            title=f"A threshold of {threshold.inspection} is overdue",
            text=threshold.message,
        )
