"""Stops a value or a model that a site rolled back from returning inside another package."""

from collections.abc import Iterator, Mapping
from functools import cache

from inspkg.deploy.errors import SettingsRolledBack
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.errors import Refused
from inspkg_packager.base.references import Release
from inspkg_packager.base.text import listing
from inspkg_packager.base.times import when
from inspkg_packager.protocol.orders import Order
from inspkg_packager.recipe.errors import OverlappingPatterns
from inspkg_packager.recipe.schema import GateLimits
from inspkg_packager.recipe.thresholds import as_text
from inspkg_packager.station.rules.rolled_back import RollbackMark, check_not_rolled_back
from inspkg_registry.ledger.entries import Exported
from inspkg_registry.views.sites import Site
from inspkg_registry.views.stations.history import StationHistory

# These are the names of two settings, as a message shows them.
_MODEL = "this model"
_PIPELINE = "these recipe steps"


def sites_needing_again(workspace: Workspace, release: Release) -> dict[str, str]:
    """Return each site that would refuse this package without `again`, with the cause."""
    rolled_back = RolledBackSettings(workspace)
    causes = {}
    for name, site in workspace.snapshot.sites.items():
        try:
            rolled_back.check(site, release)
        except Refused as error:
            causes[name] = error.cause
    return causes


class RolledBackSettings:
    """Compares a package with what any number of sites rolled back. It reads each export once."""

    def __init__(self, workspace: Workspace) -> None:
        self._packages = workspace.packages
        self._snapshot = workspace.snapshot
        self._roster = self._snapshot.roster
        self._export = cache(self._find_export)

    def check(self, site: Site, release: Release) -> None:
        """Refuse a package for which the site needs `again`."""
        check_not_rolled_back(self._snapshot.marks(site.name), release, site.name)
        offered = self._settings(release, site)
        marks = [*self._snapshot.marks(site.name).values(), *self._pending_rollbacks(site)]
        marks = [mark for mark in marks if mark.release.inspection == release.inspection]
        # A setting that the site has accepted since then, with `again`, does not count.
        in_use = self._settings(self._version_in_use(site, release.inspection, marks), site)
        for mark in reversed(marks):
            returning = [
                _in_words(key, value)
                for key, value in self._changes_of(mark, site).items()
                if _has(offered, key, value) and not (in_use and _has(in_use, key, value))
            ]
            if returning:
                details = (
                    f"Like {mark.release}, it has {listing(returning)}. "
                    f"{mark.who} rolled back {mark.release} at {site.name} "
                    f'on {when(mark.time)}: "{mark.reason}".'
                )
                raise SettingsRolledBack(release, site.name, details, earlier=mark.instead)

    def _settings(self, release: Release | None, site: Site) -> dict[str, object]:
        """Return everything that affects a package's decisions, by the names that people see."""
        if release is None or (export := self._export(release)) is None:
            return {}
        keys = _without_gate_limits(export.recipe_keys)
        try:
            thresholds = export.thresholds_at(site.name)
        except OverlappingPatterns:  # The site cannot run this package.
            return {}
        return {_MODEL: export.model, _PIPELINE: export.pipeline, **thresholds, **keys}

    def _pending_rollbacks(self, site: Site) -> Iterator[RollbackMark]:
        """Yield a mark for each rollback or withdrawal that the site has not answered yet."""
        view = self._snapshot.view_of(site)
        for signed in view.due(self._roster):
            order = signed.unverified(Order)
            if not order.recall:
                continue
            name = order.release.inspection
            instead = view.journal.last_run.get(name)
            if instead == order.release:
                state = StationHistory(self._snapshot, site).state
                instead = state.rollback_target(name) if state else None
            yield RollbackMark(
                release=order.release,
                who=order.recall.by,
                time=order.time,
                reason=order.reason,
                instead=instead,
            )

    def _version_in_use(self, site: Site, name: str, marks: list[RollbackMark]) -> Release | None:
        """Return the version of an inspection that the site has after all these rollbacks."""
        current = self._snapshot.view_of(site).journal.last_run.get(name)
        for mark in marks:
            if mark.release == current:
                current = mark.instead
        return current

    def _changes_of(self, mark: RollbackMark, site: Site) -> dict[str, object]:
        """Return what the rolled-back package changed at the site. None means a removed key."""
        release = mark.release
        export = self._export(release)
        if export is None:
            return {}
        instead = mark.instead
        if instead is None:
            previous = self._packages.numbered(release.inspection, release.version - 1)
            instead = previous.release if previous else None
        after = self._settings(release, site)
        before = self._settings(instead, site)
        if not before:
            return dict(export.thresholds_at(site.name))
        return {key: after.get(key) for key in after | before if after.get(key) != before.get(key)}

    def _find_export(self, release: Release) -> Exported | None:
        found = self._packages.find_export(release.sha256)
        return found.event if found else None


def _has(settings: Mapping[str, object], key: str, value: object) -> bool:
    """Return whether the settings have this value, for all classes or for a single class."""
    class_values = (own for name, own in settings.items() if name.startswith(f"{key}."))
    return settings.get(key) == value or (value is not None and value in class_values)


def _without_gate_limits(recipe_keys: Mapping[str, float]) -> dict[str, float]:
    """Leave out the limits under [gate]. They affect an export, but no decision at the line."""
    limits = GateLimits.__struct_fields__
    return {key: value for key, value in recipe_keys.items() if key.partition(".")[0] not in limits}


def _in_words(key: str, value: object) -> str:
    if isinstance(value, int | float):
        return f"the value {as_text({key: value})}"
    return key if value else f"no value for {key}"
