"""Finds revoked packages that run, packages that wait for approval, and overdue thresholds."""

from collections.abc import Iterator

from inspkg.notices.notice import Notice, new_notice
from inspkg.queries.approvals import waiting_packages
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
    """Yield a notice for each newest package that needs an approval, or that was declined."""
    for waiting in waiting_packages(workspace):
        export = waiting.export
        release = export.event.release
        for decline in waiting.declines:
            yield new_notice(
                "declined",
                release.sha256,
                decline.time,
                title=f"{release} is declined",
                text=f"{decline.sentence(release)} No site can get {release}.",
            )
        if workspace.roster.approval_required and not waiting.declines:
            yield new_notice(
                "approval",
                release.sha256,
                title=f"{release} waits for approval",
                text=f"{waiting.exporter} exported {release} on {when(export.time)}: "
                f'"{export.event.reason}". Another person must approve it before it can be '
                "applied. To review it, run: inspkg console",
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
