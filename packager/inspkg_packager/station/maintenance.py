"""Maintains a station: checks it, changes its provider, upgrades it, and deletes old packages."""

import secrets
import time
from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import Path

from inspkg_packager.base import disk
from inspkg_packager.base.errors import InspkgError
from inspkg_packager.base.names import checked_reason
from inspkg_packager.base.references import Release
from inspkg_packager.protocol.orders import Order
from inspkg_packager.protocol.records import (
    Checked,
    Configured,
    Installed,
    Pruned,
    Record,
    Restored,
    Upgraded,
)
from inspkg_packager.station.errors import (
    NothingRuns,
    OlderProgramRunning,
    PruningIncomplete,
    PruningNotPermitted,
)
from inspkg_packager.station.files.journal import FORMAT
from inspkg_packager.station.files.presence import running
from inspkg_packager.station.folder import Station
from inspkg_packager.station.install import STAGING, SelfTest
from inspkg_packager.station.package_repair import DAMAGED

_APPLY_SECONDS = 3600  # For this long, a folder that no record names may belong to an apply.
_SHA256_CHARACTERS = 64
_PRUNED = ".pruned"  # starts the name of a folder that is being deleted


def check_station(folder: Path, self_test: SelfTest) -> Record:
    """Verify and self-test what runs, verify what a switch would start, and record the result."""

    def check(station: Station) -> Record:
        if not station.state.active:
            raise NothingRuns(station.state.site)
        problems = list(_since_last_check(station))
        failed = []
        for name in station.state.active:
            if found := list(_problems(station, name, self_test)):
                problems += found
                failed.append(name)
        for spare in station.state.spares:
            if damage := station.damage(spare):
                problems.append(f"A changeover would fail. {damage}")
        return station.commit(Checked(problems=tuple(problems), failed=tuple(failed)))

    return Station.change(folder, "station check", check)


def set_provider(folder: Path, provider: str | None, self_test: SelfTest, *, reason: str) -> Record:
    """Change the provider, after a self-test of what runs and of what a switch could start."""
    reason = checked_reason(reason)

    def configure(station: Station) -> Record:
        tested_on = ""
        for release in station.state.within_reach(1):
            package = station.verify(release)
            tested_on = self_test(package, station.release_folder(release), provider)
        return station.commit(Configured(provider=provider, self_test=tested_on, reason=reason))

    return Station.change(folder, "change of provider", configure)


def upgrade_station(folder: Path) -> bool:
    """Record that this PC's inspkg reads the newest format. Return False if already recorded."""

    def upgrade(station: Station) -> bool:
        if station.state.format == FORMAT:
            return False
        if older := running(folder, older_than=FORMAT):
            raise OlderProgramRunning(f"process {each.pid} on {each.host}" for each in older)
        station.commit(Upgraded(FORMAT))
        station.recover()  # The new format can tell the registry which records are lost.
        return True

    return Station.change(folder, "upgrade", upgrade)


def prune(folder: Path, steps: int) -> list[Release]:
    """Delete every package that is not running or needed for a changeover or `steps` rollbacks."""

    def delete(station: Station) -> list[Release]:
        loaded = {program.release for program in running(folder)}
        needed = station.state.within_reach(max(1, steps)) | loaded
        known = _ever_installed(station)
        unneeded = sorted(known - needed, key=lambda release: (release.inspection, release.version))
        present = [release for release in unneeded if station.release_folder(release).exists()]
        unrecorded = [release for release in unneeded if release not in station.state.pruned]
        folders = [*map(station.release_folder, present), *_leftovers(station, known)]
        for path in folders:
            if protected := disk.protected_folder(path):
                raise PruningNotPermitted(protected)
        if unrecorded:  # Record this first, so that no rollback chooses a half-deleted folder.
            _record_pruning(station, Pruned(tuple(unrecorded)), folders)
        if failures := _delete_folders(folders):
            raise PruningIncomplete(failures)
        return [release for release in unneeded if release in present or release in unrecorded]

    return Station.change(folder, "pruning", delete)


def _ever_installed(station: Station) -> set[Release]:
    """Return every package that has run at the station, or was on standby there."""
    releases: set[Release] = set()
    for record in station.journal.records:
        releases.update(record.releases)
        if isinstance(record.act, Installed):
            releases.add(record.act.order.unverified(Order).release)
    return releases


def _record_pruning(station: Station, act: Pruned, folders: Sequence[Path]) -> None:
    try:
        station.commit(act)
    except OSError as error:
        if not disk.is_full(error):
            raise
        # The reserve is empty too, so delete first. A rollback verifies its target in any case.
        _delete_folders(folders)
        station.commit(act)


def _delete_folders(folders: Sequence[Path]) -> list[OSError]:
    """Delete all folders that can be deleted now, and return the errors of the others.

    Each folder is renamed first, so that half a package never stays under the package's name.
    """
    failures = []
    for folder in filter(Path.exists, folders):
        renamed = folder.with_name(f"{_PRUNED}-{secrets.token_hex(4)}")
        try:
            disk.remove_folder(folder.rename(renamed))
        except OSError as error:
            failures.append(error)
    return failures


def _leftovers(station: Station, known: set[Release]) -> list[Path]:
    """Return the folders that earlier applies, repairs and prunings left behind."""
    found = []
    named = {release.sha256 for release in known}
    for path in (station.folder / "releases").glob("*"):
        is_discarded = path.name.startswith((DAMAGED, _PRUNED))
        is_from_apply = len(path.name) == _SHA256_CHARACTERS or path.name.startswith(STAGING)
        if (is_discarded or is_from_apply) and path.is_dir() and path.name not in named:
            is_old = time.time() - path.stat().st_mtime > _APPLY_SECONDS
            if is_old or is_discarded:
                found.append(path)
    return found


def _since_last_check(station: Station) -> Iterator[str]:
    """Yield the faults that the station has handled by itself. Each must still fail one check."""
    acts = [record.act for record in reversed(station.journal.records)]
    since_last_check = takewhile(lambda act: not isinstance(act, Checked), acts)
    if Restored(cut_short=False) in since_last_check:
        yield "active.json had been edited since the last check, and was corrected."
    if damage := station.journal_damage:
        # Journals store this sentence, and it is compared with them. Do not change it.
        problem = f"{damage} The registry puts back those that it holds."
        if not any(isinstance(act, Checked) and problem in act.problems for act in acts):
            yield problem


def _problems(station: Station, name: str, self_test: SelfTest) -> Iterator[str]:
    """Yield the problems of one running inspection and of its rollback target."""
    release = station.state.active[name].release
    if reason := station.roster.revocation(release):
        yield f'{release} is revoked: "{reason}". Roll back, or apply another package.'
    if damage := station.damage(release):
        yield damage
    else:
        try:
            package = station.verify(release)
            self_test(package, station.release_folder(release), station.state.provider)
        except InspkgError as error:
            yield error.cause
    earlier = station.state.rollback_target(name)
    if earlier and (damage := station.damage(earlier)):
        yield f"A rollback would fail. {damage}"
