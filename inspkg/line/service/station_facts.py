"""Reads from a station's folder what runs, what is installed, and what a rollback would do."""

from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import reduce
from time import monotonic

from msgspec import Struct

from inspkg.line.operating import previews
from inspkg.line.operating.status import fault_notes
from inspkg_packager.base.errors import InspkgError, Refused
from inspkg_packager.base.references import Release
from inspkg_packager.station.errors import TargetDamaged
from inspkg_packager.station.files.journal import Journal
from inspkg_packager.station.rules.faults import Faults
from inspkg_packager.station.rules.rolled_back import same_behavior
from inspkg_packager.station.snapshot import StationSnapshot

_DAMAGE_SECONDS = 5


class Product(Struct, frozen=True, kw_only=True):
    """One version of one inspection at the station."""

    inspection: str
    version: int
    sha256: str
    thresholds: dict[str, float] | None  # None if the package's files are damaged
    since: datetime | None  # None if it does not run
    revoked: bool


class RollbackOffer(Struct, frozen=True, kw_only=True):
    """What a rollback would do now."""

    possible: bool
    undoes: Product | None = None  # what it would stop
    to: Product | None = None  # Also None if the rollback would only stop an added inspection.
    why_not: str | None = None
    refusal: str | None = None  # the type of that error
    warning: str | None = None


@dataclass(frozen=True)
class StationFacts:
    """What a station's folder says. Reading it verifies each package, so it is rarely read."""

    site: str
    active: list[Product]
    installed: list[Product]  # what a changeover can start
    rollback: RollbackOffer
    warnings: list[str]
    journal: Journal | None  # None if the station could not be read
    read_at: float = field(default_factory=monotonic)

    @property
    def is_outdated(self) -> bool:
        """Say whether the station has a new record, or has damage that may be repaired by now."""
        if self.journal is None or not self.journal.is_unchanged():
            return True
        products = (*self.active, *self.installed)
        has_damage = self.rollback.refusal == TargetDamaged.__name__ or any(
            product.thresholds is None for product in products
        )
        return has_damage and monotonic() - self.read_at > _DAMAGE_SECONDS


def facts_of(station: StationSnapshot, name: str | None, only: str | None) -> StationFacts:
    """Describe a station. `name` is the inspection that a rollback would apply to.

    A service with a fixed inspection gives it as `only`, because it cannot start another one.
    """
    state = station.state
    warnings = [
        f'{release} is REVOKED: "{reason}".'
        for release in state.releases
        if (reason := station.roster.revocation(release))
    ]
    if damage := station.journal_damage:
        warnings.append(damage)
    warnings += fault_notes(reduce(Faults.after, station.journal.records, Faults()))
    spares = [spare for spare in state.spares if only in (None, spare.inspection)]
    return StationFacts(
        site=state.site,
        active=[_product(station, release) for release in state.releases],
        installed=[_product(station, spare) for spare in spares],
        rollback=_rollback_offer(station, name),
        warnings=warnings,
        journal=station.journal,
    )


def unreadable_facts(site: str, error: Exception) -> StationFacts:
    """Describe a station that cannot be read."""
    no_rollback = RollbackOffer(possible=False, why_not=str(error))
    return StationFacts(
        site=site, active=[], installed=[], rollback=no_rollback, warnings=[], journal=None
    )


def _product(station: StationSnapshot, release: Release) -> Product:
    thresholds = None
    with suppress(Refused):
        thresholds = station.verify(release).thresholds
    active = station.state.active.get(release.inspection)
    return Product(
        inspection=release.inspection,
        version=release.version,
        sha256=release.sha256,
        thresholds=thresholds,
        since=active.since if active and active.release == release else None,
        revoked=bool(station.roster.revocation(release)),
    )


def _rollback_offer(station: StationSnapshot, name: str | None) -> RollbackOffer:
    try:
        preview = previews.of_rollback(station, name, None)
    except InspkgError as error:
        return RollbackOffer(possible=False, why_not=error.cause, refusal=type(error).__name__)
    stopped = next((each for each in preview.runs if each not in preview.would_run), None)
    undoes = _product(station, stopped) if stopped else None
    started = next((each for each in preview.would_run if each not in preview.runs), None)
    if started is None:
        return RollbackOffer(possible=True, undoes=undoes)
    warning = None
    if same := same_behavior(station.state.rolled_back, started):
        warning = (
            f"{started} makes the same decisions as {same[-1].release}, which was rolled back."
        )
    return RollbackOffer(
        possible=True, undoes=undoes, to=_product(station, started), warning=warning
    )
