"""Carries out a delivery: learn, admit, stage, verify, self-test, move into place, commit."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from inspkg_packager import disk
from inspkg_packager.errors import EnvironmentFailure, InspkgError, Refused
from inspkg_packager.manifest import Release
from inspkg_packager.package import Package, verify_file
from inspkg_packager.station.carried import Delivery
from inspkg_packager.station.folder import Station
from inspkg_packager.station.records import Applied, Checked, Declined, Order, Record
from inspkg_packager.station.rollback import recalled
from inspkg_packager.trust import Roster

SelfTest = Callable[[Package, Path, str | None], str]
"""Runs an unpacked package's self-test on a provider. Says what it ran on, or raises."""


def install(
    folder: Path, delivery: Delivery, file: Path | None = None, self_test: SelfTest | None = None
) -> Record:
    """Returns the station's newest record. A genuine order that fails is recorded as declined."""
    with Station.changing(folder) as station:
        station.recover()
        if delivery.site != station.state.site:
            raise Refused(
                f"This is for another station: {delivery.site}, not {station.state.site}."
            )
        station.learn(delivery.updates)
        if delivery.order is None:
            return station.journal.records[-1]
        order = station.roster.verified(delivery.order, Order, "apply")
        station.state.check_addressed(order)
        if not station.roster.holds(order.updates):
            raise Refused("The order came without the updates that it was made with.")
        try:
            if order.recall:
                record = recalled(station, delivery.order)
            else:
                assert file and self_test
                tested_on = _stage(station, order, file, self_test)
                record = station.draft(Applied(delivery.order, tested_on))
        except InspkgError as error:
            station.commit(station.draft(Declined(delivery.order, error.cause)))
            kind = EnvironmentFailure if isinstance(error, EnvironmentFailure) else Refused
            raise kind(f"{error.cause} {order.site} is unchanged.", error.next_step) from error
        station.commit(record)
        return record


def _stage(station: Station, order: Order, file: Path, self_test: SelfTest) -> str:
    """Put the package in releases/. Returns what its self-test ran on."""
    staging = station.folder / "releases" / ".staging"
    disk.remove_folder(staging)
    try:
        station.state.admit(order)
        package = verify_file(file, station.roster.exporter_key, unpack_to=staging)
        _check_package(station.roster, order, package)
        tested_on = self_test(package, staging, station.state.provider)
        _move_into_place(station, staging, order.release)
    finally:
        with suppress(OSError):  # Windows holds weights that are mapped; the next apply tidies.
            disk.remove_folder(staging)
    return tested_on


def _check_package(roster: Roster, order: Order, package: Package) -> None:
    manifest, exporter = package.manifest, package.signer.id
    if package.release != order.release or manifest.registry != order.registry:
        raise Refused(f"{package.release} is not the package that was ordered, {order.release}.")
    roster.check_release(order.release, exporter, manifest.ledger_head.number + 1)
    if roster.approval_required:
        roster.check_approval(order.release, exporter, order.approval)


def _move_into_place(station: Station, staging: Path, release: Release) -> None:
    target = station.release_folder(release)
    damaged = target.with_name(".damaged")
    if target.exists():
        if (damage := station.damage(release)) is None:
            return
        station.commit(station.draft(Checked((damage,), (release.inspection,))))
        disk.remove_folder(damaged)
        disk.move(target, damaged)  # kept for whoever wants to know what happened to it
    for inner in (staging, *(path for path in staging.rglob("*") if path.is_dir())):
        disk.sync_folder(inner)
    disk.move(staging, target)
    disk.sync_folder(station.folder)
