"""Checks what a package would do at one site, where thresholds for sites hide that from a station.

A station compares whole packages. Two packages can differ only in the thresholds of another site,
and so decide alike here.
"""

from functools import cache

from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.references import Release
from inspkg_packager.signing.errors import PackageRevoked
from inspkg_registry.ledger.entries import Exported


class SiteSettings:
    """Compares packages at any number of sites. It reads the exports of an inspection once."""

    def __init__(self, workspace: Workspace) -> None:
        self._packages = workspace.packages
        self._roster = workspace.roster
        self._exports = cache(self._read_exports)

    def check(self, site: str, release: Release) -> None:
        """Refuse a package with two patterns for the site, or one that is like a revoked one there.

        A revocation is not about this site if an earlier valid package decided alike here.
        """
        exports = self._exports(release.inspection)
        if not any(export.site_thresholds for export in exports):
            return
        offered = self._packages.export_of(release).event
        offered.thresholds_at(site)
        first = next(export for export in exports if export.decides_like(offered, site))
        if reason := self._roster.revocation(first.release):
            why = f"{reason} (at {site}, it makes the same decisions as {first.release})"
            raise PackageRevoked(release, why)

    def _read_exports(self, inspection: str) -> list[Exported]:
        return [found.event for found in self._packages.exports(inspection)]
