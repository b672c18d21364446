"""Checks what a viewer put in a URL: the fields of a search, and the hash of a package."""

import re
from dataclasses import dataclass

from inspkg.queries.history import Filter
from inspkg.web.messages import Denied
from inspkg.workspace.recipes import recorded_inspection
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.errors import BadInput
from inspkg_packager.base.times import parse_time
from inspkg_registry.ledger.entries import Exported
from inspkg_registry.ledger.reading import FoundEntry


@dataclass(frozen=True)
class Search:
    """The fields of the history's search form, as they were typed."""

    since: str = ""
    until: str = ""
    by: str = ""
    site: str = ""
    inspection: str = ""

    def to_filter(self, workspace: Workspace) -> Filter:
        """Return the search as a filter. Refuse bad text, a bad date or an unknown inspection."""
        if not all(text.isprintable() for text in vars(self).values()):
            raise BadInput("The search text contains a control character.")
        wanted = Filter(
            inspection=self.inspection.strip() or None,
            site=self.site.strip() or None,
            since=parse_time(self.since, end=False) if self.since else None,
            until=parse_time(self.until, end=True) if self.until else None,
            by=self.by.strip() or None,
        )
        if wanted.inspection:
            recorded_inspection(workspace, wanted.inspection)
        return wanted


def export_with_hash(workspace: Workspace, digest: str) -> FoundEntry[Exported]:
    """Return the export of the package with this SHA-256, or answer 404."""
    is_hash = re.fullmatch("[0-9a-f]{64}", digest)
    export = workspace.packages.find_export(digest) if is_hash else None
    if export is None:
        raise Denied(404, "The registry has no package with this hash.")
    return export
