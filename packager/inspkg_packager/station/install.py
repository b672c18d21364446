"""Carries out an order: stage, verify, self-test, move into place, commit."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from inspkg_packager import disk
from inspkg_packager.errors import EnvironmentFailure, InspkgError, Refused
from inspkg_packager.manifest import Release
from inspkg_packager.package import Package, verify_file
from inspkg_packager.signed import Signed
from inspkg_packager.station.folder import Station
from inspkg_packager.station.records import Applied, Declined, Order, Record

SelfTest = Callable[[Package, Path], str]
"""Runs an unpacked package's self-test. Says what it ran on, or raises."""


def install(
    folder: Path, signed_order: Signed, grants: list[Signed], file: Path, self_test: SelfTest
) -> Record:
    with Station.changing(folder) as station:
        station.recover()
        station.learn(grants)
        order = station.roster.verified(signed_order, Order, "operator")
        station.state.admit(order)
        staging = folder / "releases" / ".staging"
        disk.remove_folder(staging)
        try:
            package = verify_file(file, station.roster.exporter_key, unpack_to=staging)
            if package.release != order.release or package.manifest.registry != order.registry:
                raise Refused(f"{file} is not the package that was ordered, {order.release}.")
            tested_on = self_test(package, staging)
            _move_into_place(station, staging, order.release)
        except InspkgError as error:
            station.commit(station.draft(Declined(signed_order, error.cause)))
            kind = EnvironmentFailure if isinstance(error, EnvironmentFailure) else Refused
            raise kind(f"{error.cause} {order.site} is unchanged.", error.next_step) from error
        finally:
            with suppress(OSError):  # Windows holds weights that are mapped; the next apply tidies.
                disk.remove_folder(staging)
        record = station.draft(Applied(signed_order, tested_on))
        station.commit(record)
        return record


def _move_into_place(station: Station, staging: Path, release: Release) -> None:
    target = station.release_folder(release)
    damaged = target.with_name(".damaged")
    if target.exists():
        try:
            station.verify(release)
        except Refused:
            disk.remove_folder(damaged)
            disk.move(target, damaged)  # kept for whoever wants to know what happened to it
        else:
            return
    for inner in (staging, *(path for path in staging.rglob("*") if path.is_dir())):
        disk.sync_folder(inner)
    disk.move(staging, target)
    disk.sync_folder(station.folder)
