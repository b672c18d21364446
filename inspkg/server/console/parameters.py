"""Checks what a viewer put in a URL: the fields of a search, and the hash of a package."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from inspkg.queries.history import Filter, names_in_history, sites_with_history
from inspkg.queries.sites import sites_like
from inspkg.web.messages import Denied
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.errors import BadInput
from inspkg_packager.base.text import listing, suggestion
from inspkg_packager.base.times import parse_time
from inspkg_registry.ledger.entries import Exported
from inspkg_registry.ledger.reading import FoundEntry


@dataclass(frozen=True)
class Search:
    """The fields of the history's search form, as they were typed. A part of a name is enough."""

    since: str = ""
    until: str = ""
    by: str = ""
    site: str = ""
    inspection: str = ""

    def sites(self, workspace: Workspace) -> set[str] | None:
        """Return the names of the sites that are searched, or None for all sites."""
        pattern = site_pattern(workspace, self.site)
        return sites_with_history(workspace, pattern) if pattern else None

    def to_filter(self, workspace: Workspace) -> Filter:
        """Return the search as a filter. Refuse bad text, a bad date or an unknown name."""
        return Filter(
            inspection=_inspection(workspace, _typed(self.inspection)),
            site=site_pattern(workspace, self.site),
            since=parse_time(self.since, end=False) if self.since else None,
            until=parse_time(self.until, end=True) if self.until else None,
            by=_person(workspace, _typed(self.by)),
        )


def site_pattern(workspace: Workspace, text: str) -> str | None:
    """Return the pattern for a name, a prefix, a pattern, or any part of a site's name."""
    if not (text := _typed(text)):
        return None
    try:
        sites_with_history(workspace, text)
    except BadInput:
        if not any(text.lower() in name.lower() for name in sites_like(workspace, None)):
            raise
        return f"*{''.join(f'[{each.lower()}{each.upper()}]' for each in text)}*"
    return text


def export_with_hash(workspace: Workspace, digest: str) -> FoundEntry[Exported]:
    """Return the export of the package with this SHA-256, or answer 404."""
    is_hash = re.fullmatch("[0-9a-f]{64}", digest)
    export = workspace.packages.find_export(digest) if is_hash else None
    if export is None:
        raise Denied(404, "The registry has no package with this hash.")
    return export


def _typed(text: str) -> str:
    if not text.strip().isprintable():
        raise BadInput("The search text contains a control character.")
    return text.strip()


def _inspection(workspace: Workspace, text: str) -> str | None:
    if not text or workspace.inspections.is_known(text):
        return text or None
    return _whole_name(text, workspace.inspections.names(), "inspection")


def _person(workspace: Workspace, text: str) -> str | None:
    enrolled = {key.person.name.casefold() for key in workspace.roster.keys.values()}
    if not text or text.casefold() in enrolled:
        return text or None
    return _whole_name(text, names_in_history(workspace), "person")


def _whole_name(text: str, known: Collection[str], noun: str) -> str:
    """Return the one name that contains a text. A remark in brackets is not another name."""
    plain = {name.partition(" (")[0] for name in known}
    found = sorted(name for name in plain if text.casefold() in name.casefold())
    exact = [name for name in known if name.casefold() == text.casefold()]
    if exact or len(found) == 1:
        return (exact or found)[0]
    if found:
        raise BadInput(f"{text} is a part of several names.", f"Choose from: {listing(found)}.")
    raise BadInput(f"The registry has no {noun} called {text}.", suggestion(text, plain))
