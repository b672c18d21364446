"""Finds the packages that decide like a revoked package at one site, but not at all sites.

A station compares whole packages. A later package can differ from a revoked one only in the
thresholds of another site, and so bring the revoked settings back here. A revocation does not say
which site it is about, so it counts at every site, until someone applies such a package `again`.
"""

from functools import cache

from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.references import Release
from inspkg_registry.ledger.entries import Exported, Ordered


class SiteRevocations:
    """Answers for any number of sites. It reads the exports of an inspection once."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._roster = workspace.roster
        self._exports = cache(self._read_exports)

    def reason(self, site: str, release: Release) -> str | None:
        """Return why a package that is not revoked itself counts as revoked at a site."""
        for revoked, update in self._roster.revoked.items():
            if revoked.inspection == release.inspection and release in self.like(revoked, site):
                return (
                    f'At {site}, {release} decides like the revoked {revoked}: "{update.reason}".'
                )
        return None

    def like(self, revoked: Release, site: str) -> list[Release]:
        """List the later packages that count as this revoked package at a site."""
        update = self._roster.revoked.get(revoked)
        exports = self._exports(revoked.inspection) if update else {}
        if not update or revoked not in exports:
            return []
        alike = [
            release
            for release, export in exports.items()
            if release.version > revoked.version
            and (export.site_thresholds or exports[revoked].site_thresholds)
            and export.decides_like(exports[revoked], site)
            and not self._roster.revocation(release)
        ]
        orders = self._workspace.snapshot.traffic(Ordered, site) if alike else ()
        later = (found.event.order for found in orders if found.number > update.entry)
        return [] if any(order.again and order.release in alike for order in later) else alike

    def _read_exports(self, inspection: str) -> dict[Release, Exported]:
        exports = (found.event for found in self._workspace.packages.exports(inspection))
        return {export.release: export for export in exports}
