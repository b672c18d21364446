"""A value or a model that a site backed out must not return there inside another package."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache

from inspkg.fleet.sync import sync_stations
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.errors import Refused
from inspkg_packager.base.references import Release
from inspkg_packager.base.text import listing
from inspkg_packager.protocol.orders import Order
from inspkg_packager.recipe.schema import GateLimits
from inspkg_packager.recipe.thresholds import as_text
from inspkg_packager.station.rules.rolled_back import RollbackMark, check_not_rolled_back
from inspkg_registry.ledger.entries import Exported
from inspkg_registry.views.sites import Site
from inspkg_registry.views.stations.history import StationHistory

_MODEL, _PIPELINE = "this model", "these recipe steps"


@dataclass(frozen=True)
class _Carried:
    """What a package has in common with one that a site backed out."""

    site: str
    carried: list[str]
    mark: RollbackMark

    def __str__(self) -> str:
        mark = self.mark
        return (
            f"Like {mark.release}, it has {listing(self.carried)}. {mark.who} rolled {self.site} "
            f'back from that on {mark.time.astimezone():%Y-%m-%d %H:%M %z}: "{mark.reason}".'
        )


class RolledBackSettings:
    """Answers for any number of sites, and reads each export once."""

    def __init__(self, workspace: Workspace) -> None:
        self._packages = workspace.packages
        self._snapshot = workspace.snapshot
        self._roster = self._snapshot.roster
        self._export = cache(self._find_export)

    def check(self, site: Site, release: Release) -> None:
        """Raise Refused if the site needs `again` for this package."""
        check_not_rolled_back(self._snapshot.marks(site.name), release, site.name)
        if (found := next(self._carried(site, release), None)) is None:
            return
        advice = "If that is dealt with, apply it with --again."
        if earlier := found.mark.instead:
            command = f"inspkg threshold set {earlier.inspection} --from {earlier}"
            advice += f" For the earlier values: {command}"
        raise Refused(f"{release} would bring back what was rolled back. {found}", advice)

    def _carried(self, site: Site, release: Release) -> Iterator[_Carried]:
        """What the site has taken back since, with `again`, does not count."""
        name, offered = release.inspection, self._settings(release)
        marks = [*self._snapshot.marks(site.name).values(), *self._recalls_under_way(site)]
        marks = [mark for mark in marks if mark.release.inspection == name]
        current = self._snapshot.view_of(site).journal.last_run.get(name)
        for mark in marks:
            current = mark.instead if mark.release == current else current
        in_use = self._settings(current)
        for mark in reversed(marks):
            carried = [
                _in_words(key, value)
                for key, value in self._changes_of(mark).items()
                if _has(offered, key, value) and not (in_use and _has(in_use, key, value))
            ]
            if carried:
                yield _Carried(site.name, carried, mark)

    def _changes_of(self, mark: RollbackMark) -> dict[str, object]:
        """What the backed-out package changed at the site. None stands for a removed key."""
        release = mark.release
        if (export := self._export(release)) is None:
            return {}
        instead = mark.instead
        if instead is None and (
            before := self._packages.numbered(release.inspection, release.version - 1)
        ):
            instead = before.release
        theirs = self._settings(release)
        if not (earlier := self._settings(instead)):
            return dict(export.thresholds)
        return {k: theirs.get(k) for k in theirs | earlier if theirs.get(k) != earlier.get(k)}

    def _recalls_under_way(self, site: Site) -> Iterator[RollbackMark]:
        view = self._snapshot.view_of(site)
        for signed in view.due(self._roster):
            if (order := signed.unverified(Order)).recall:
                name = order.release.inspection
                instead = view.journal.last_run.get(name)
                if instead == order.release:
                    state = StationHistory(self._snapshot, site).state
                    instead = state.rollback_target(name) if state else None
                yield RollbackMark(
                    order.release, order.recall.by, order.time, order.reason, instead
                )

    def _settings(self, release: Release | None) -> dict[str, object]:
        """All that decides, under the names that people see."""
        if release is None or (export := self._export(release)) is None:
            return {}
        keys = _deciding(export.recipe_keys)
        return {_MODEL: export.model, _PIPELINE: export.pipeline, **export.thresholds, **keys}

    def _find_export(self, release: Release) -> Exported | None:
        found = self._packages.find_export(release.sha256)
        return found.event if found else None


def sites_needing_again(workspace: Workspace, release: Release) -> dict[str, str]:
    """Each site that would refuse this package without `again`, and why."""
    snapshot = workspace.snapshot
    view = {name: snapshot.view_of(site) for name, site in snapshot.sites.items()}
    sync_stations(
        workspace, [n for n, t in view.items() if release.inspection in t.journal.last_run]
    )
    backed_out, found = RolledBackSettings(workspace), {}
    for name, site in workspace.snapshot.sites.items():
        try:
            backed_out.check(site, release)
        except Refused as error:
            found[name] = error.cause
    return found


def _has(settings: Mapping[str, object], key: str, value: object) -> bool:
    """A class's own threshold can bring back a value that was backed out for all classes."""
    for_a_class = (own for name, own in settings.items() if name.startswith(f"{key}."))
    return settings.get(key) == value or (value is not None and value in for_a_class)


def _deciding(recipe_keys: Mapping[str, float]) -> dict[str, float]:
    """The limits under [gate] judge an export, and no part."""
    limits = GateLimits.__struct_fields__
    return {key: value for key, value in recipe_keys.items() if key.partition(".")[0] not in limits}


def _in_words(key: str, value: object) -> str:
    if isinstance(value, int | float):
        return f"the value {as_text({key: value})}"
    return key if value else f"no value for {key}"
