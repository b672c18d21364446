"""Carries out a delivery: checks the order, verifies and tests the package, and records it."""

import secrets
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from inspkg_packager.base import disk
from inspkg_packager.base.errors import EnvironmentFailure, InspkgError, Refused
from inspkg_packager.package.verification import Package, verify_file
from inspkg_packager.protocol.carried import Delivery
from inspkg_packager.protocol.orders import Order
from inspkg_packager.protocol.records import Applied, Checked, Declined, Installed, Record
from inspkg_packager.signing.signed import Signed
from inspkg_packager.station.errors import (
    JournalTooShort,
    NeedsUpgrade,
    Overtaken,
    PathTooLong,
    UpdatesMissing,
    WrongPackage,
    WrongStation,
)
from inspkg_packager.station.files import reserve
from inspkg_packager.station.folder import Station
from inspkg_packager.station.package_repair import repair_package
from inspkg_packager.station.switching import carry_out_changeover, carry_out_withdrawal

SelfTest = Callable[[Package, Path, str | None], str]
"""Runs an unpacked package's self-test on a provider. Returns what it ran on, or raises."""

STAGING = ".staging"  # starts the name of a folder that a package is being unpacked to

_WINDOWS_PATH_CHARACTERS = 259


def install(
    place: Path | Station,
    delivery: Delivery,
    file: Path | None = None,
    self_test: SelfTest | None = None,
) -> Record:
    """Carry out a delivery, and return the station's newest record.

    `file` and `self_test` are needed if the order installs a package. If a correctly signed order
    fails, the journal records that the station declined it.
    """

    def receive(station: Station) -> Record:
        site = station.state.site
        if delivery.site != site:
            raise WrongStation(f"The delivery is for another station: {delivery.site}, not {site}.")
        station.learn(delivery.updates)
        signed = delivery.order
        if signed is None:
            return station.journal.records[-1]
        order = _verified_order(station, signed)
        with _declining_on_failure(station, signed, order):
            if order.recall:
                return carry_out_withdrawal(station, signed)
            if order.start:
                return carry_out_changeover(station, signed)
            assert file and self_test
            _admit(station, order)
            tested_on = _unpack_and_test(station, order, file, self_test)
            if order.standby:
                return station.commit(Installed(signed, tested_on))
            runs = station.state.runs_with(order.release, order.changeover)
            return station.commit(Applied(signed, tested_on), runs)

    return Station.change(place, "apply" if file else "update", receive, urgent=file is None)


def _verified_order(station: Station, signed: Signed) -> Order:
    """Return the order if it is correctly signed, new and for this station.

    These refusals are not recorded in the journal.
    """
    order = station.roster.verified(signed, Order, "apply")
    station.state.check_addressed(order)
    if not station.roster.holds(order.updates):
        raise UpdatesMissing
    if station.state.is_format_1 and (order.standby or order.start):
        # An older inspkg could not read a record that contains this order.
        raise NeedsUpgrade(order.site, f"The order for {order}")
    return order


@contextmanager
def _declining_on_failure(station: Station, signed: Signed, order: Order) -> Iterator[None]:
    """Record a failure inside the block as a declined order, and raise it again."""
    try:
        yield
    except Overtaken:
        raise  # `Station.change` will try the order again.
    except InspkgError as error:
        if station.state.last_order == order:
            raise  # The order is in the journal, and only active.json could not be written.
        station.commit(Declined(signed, error.cause))
        kind = EnvironmentFailure if isinstance(error, EnvironmentFailure) else Refused
        raise kind(f"{error.cause} {order.site} is unchanged.", error.next_step) from error


def _admit(station: Station, order: Order) -> None:
    """Refuse an order to install that does not fit the station's journal."""
    if order.heard > station.journal.newest:
        raise JournalTooShort(order.site, order.heard, station.journal.newest)
    station.state.admit(order)


def _unpack_and_test(station: Station, order: Order, file: Path, self_test: SelfTest) -> str:
    """Verify and self-test the package, and put it in releases/. Return what it was tested on."""
    releases = station.folder / "releases"
    _clear_staging(releases)
    reserve.fill(station.folder)
    staging = _new_staging_path(releases)
    try:
        package = verify_file(file, station.roster.exporter_key, unpack_to=staging)
        _check_package(station, order, package)
        _check_path_length(station, package)
        with disk.closing_files_on_failure():
            tested_on = self_test(package.for_site(order.site), staging, station.state.provider)
        _move_into_place(station, staging, package)
    finally:
        with suppress(OSError):  # A virus scanner may have a file open. The next apply deletes it.
            disk.remove_folder(staging)
    return tested_on


def _new_staging_path(releases: Path) -> Path:
    return releases / f"{STAGING}-{secrets.token_hex(4)}"


def _clear_staging(releases: Path) -> None:
    """Delete what earlier applies left behind.

    Each folder is renamed first, so that an apply that is still running cannot use half of it.
    """
    for left in releases.glob(f"{STAGING}*"):
        with suppress(OSError):
            disk.remove_folder(left.rename(_new_staging_path(releases)))


def _check_package(station: Station, order: Order, package: Package) -> None:
    """Refuse a package that is not the ordered one, or is revoked, or is not approved."""
    manifest = package.manifest
    roster = station.roster
    if package.release != order.release or manifest.registry != order.registry:
        raise WrongPackage(
            f"{package.release} is not the package that was ordered, {order.release}."
        )
    if manifest.format > station.state.format:
        raise NeedsUpgrade(order.site, str(order.release))
    export_entry = manifest.ledger_head.number + 1
    roster.check_release(order.release, package.signer, export_entry)
    if roster.approval_required:
        roster.check_approval(order.release, package.signer, order.approval)


def _check_path_length(station: Station, package: Package) -> None:
    """Refuse a package that could pass its self-test, but not be opened in its final folder."""
    longest = station.release_folder(package.release).absolute() / max(package.files, key=len)
    if sys.platform == "win32" and len(str(longest)) > _WINDOWS_PATH_CHARACTERS:
        raise PathTooLong(longest, _WINDOWS_PATH_CHARACTERS)


def _move_into_place(station: Station, staging: Path, package: Package) -> None:
    """Move the unpacked package to its folder, or repair the copy that is already there."""
    release = package.release
    target = station.release_folder(release)
    if not target.exists():
        for inner in (staging, *(path for path in staging.rglob("*") if path.is_dir())):
            disk.sync_folder(inner)
        disk.move(staging, target)
        disk.sync_folder(station.folder)
    elif damage := station.damage(release):
        station.commit(Checked(problems=(damage,), failed=(release.inspection,)))
        repair_package(target, staging)
    if not all((target / name).is_file() for name in package.files):
        raise EnvironmentFailure(
            "Another apply was running at this station at the same time.", "Try again."
        )
