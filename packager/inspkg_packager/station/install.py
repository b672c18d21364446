"""Carries out a delivery: learn, admit, stage, verify, self-test, move into place, commit."""

import secrets
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from inspkg_packager.base import disk
from inspkg_packager.base.errors import EnvironmentFailure, InspkgError, Refused
from inspkg_packager.package.verification import Package, verify_file
from inspkg_packager.protocol.carried import Delivery
from inspkg_packager.protocol.orders import Order
from inspkg_packager.protocol.records import Applied, Checked, Declined, Installed, Record
from inspkg_packager.signing.signed import Signed
from inspkg_packager.station.files import reserve
from inspkg_packager.station.files.journal import Overtaken
from inspkg_packager.station.folder import Station
from inspkg_packager.station.rules.format_1 import NeedsUpgrade
from inspkg_packager.station.switching import carry_out_changeover, carry_out_withdrawal

SelfTest = Callable[[Package, Path, str | None], str]
"""Runs an unpacked package's self-test on a provider. Says what it ran on, or raises."""

STAGING = ".staging"


def install(
    place: Path | Station,
    delivery: Delivery,
    file: Path | None = None,
    self_test: SelfTest | None = None,
) -> Record:
    """Returns the station's newest record. A genuine order that fails is recorded as declined."""

    def carry_out(station: Station) -> Record:
        if delivery.site != station.state.site:
            raise Refused(
                f"This is for another station: {delivery.site}, not {station.state.site}."
            )
        station.learn(delivery.updates)
        if (signed := delivery.order) is None:
            return station.journal.records[-1]
        order = _genuine(station, signed)
        try:
            if order.recall:
                return carry_out_withdrawal(station, signed)
            if order.start:
                return carry_out_changeover(station, signed)
            assert file and self_test
            tested_on = _stage(station, order, file, self_test)
            if order.standby:
                return station.commit(Installed(signed, tested_on))
            runs = station.state.runs_with(order.release, order.changeover)
            return station.commit(Applied(signed, tested_on), runs)
        except InspkgError as error:
            if isinstance(error, Overtaken) or station.state.last_order == order:
                raise  # It is judged again, or it was committed and only active.json failed.
            station.commit(Declined(signed, error.cause))
            kind = EnvironmentFailure if isinstance(error, EnvironmentFailure) else Refused
            raise kind(f"{error.cause} {order.site} is unchanged.", error.next_step) from error

    return Station.change(place, "apply" if file else "update", carry_out, urgent=file is None)


def _genuine(station: Station, signed: Signed) -> Order:
    order = station.roster.verified(signed, Order, "apply")
    station.state.check_addressed(order)
    if not station.roster.holds(order.updates):
        raise Refused("The order came without the updates that it was made with.")
    if station.state.format < 2 and (order.standby or order.start):
        # This is not recorded, because an older inspkg could not read the order in the record.
        raise NeedsUpgrade(order.site, f"The order for {order}")
    return order


def _stage(station: Station, order: Order, file: Path, self_test: SelfTest) -> str:
    """Put the package in releases/. Returns what its self-test ran on."""
    if order.heard > station.journal.newest:
        raise Refused(
            f"The registry holds journal records up to {order.heard}, but this station's end at "
            f"{station.journal.newest}: it was restored from an old copy, or is a clone.",
            f"Bring its receipts to an engineer, who runs: inspkg site reset {order.site}",
        )
    station.state.admit(order)
    releases = station.folder / "releases"
    _clear_staging(releases)
    reserve.fill(station.folder)
    staging = releases / f"{STAGING}-{secrets.token_hex(4)}"
    try:
        package = verify_file(file, station.roster.exporter_key, unpack_to=staging)
        _check_package(station, order, package)
        tested_on = self_test(package, staging, station.state.provider)
        _move_into_place(station, staging, package)
    finally:
        with suppress(OSError):  # Windows holds weights that are mapped; the next apply tidies.
            disk.remove_folder(staging)
    return tested_on


def _clear_staging(releases: Path) -> None:
    """Each is renamed first, so that an apply which is still at work cannot use half of it."""
    for left in releases.glob(f"{STAGING}*"):
        with suppress(OSError):
            disk.remove_folder(left.rename(releases / f"{STAGING}-{secrets.token_hex(4)}"))


def _check_package(station: Station, order: Order, package: Package) -> None:
    manifest, roster = package.manifest, station.roster
    if package.release != order.release or manifest.registry != order.registry:
        raise Refused(f"{package.release} is not the package that was ordered, {order.release}.")
    if manifest.format > station.state.format:
        raise NeedsUpgrade(order.site, str(order.release))
    roster.check_release(order.release, package.signer, manifest.ledger_head.number + 1)
    if roster.approval_required:
        roster.check_approval(order.release, package.signer, order.approval)


def _move_into_place(station: Station, staging: Path, package: Package) -> None:
    release = package.release
    target = station.release_folder(release)
    damaged = target.with_name(".damaged")
    if target.exists():
        if (damage := station.damage(release)) is None:
            return
        station.commit(Checked((damage,), (release.inspection,)))
        disk.remove_folder(damaged)
        disk.move(target, damaged)  # kept for whoever wants to know what happened to it
    for inner in (staging, *(path for path in staging.rglob("*") if path.is_dir())):
        disk.sync_folder(inner)
    disk.move(staging, target)
    disk.sync_folder(station.folder)
    if not all((target / name).is_file() for name in package.files):
        raise EnvironmentFailure("Another apply was at work here at the same time.", "Try again.")
