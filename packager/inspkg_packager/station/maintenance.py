"""Maintenance at a line PC: the shift's check, the provider, pruning, and raising the format."""

import time
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path

from inspkg_packager.base import disk
from inspkg_packager.base.errors import InspkgError, Refused
from inspkg_packager.base.names import checked_reason
from inspkg_packager.base.references import Release
from inspkg_packager.base.text import listing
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
from inspkg_packager.station.files.journal import FORMAT
from inspkg_packager.station.files.presence import running
from inspkg_packager.station.folder import Station
from inspkg_packager.station.install import STAGING, SelfTest

_APPLY_SECONDS = 3600  # A folder that no record names may belong to an apply for this long.


def check_station(folder: Path, self_test: SelfTest) -> Record:
    """Verify and self-test what runs, verify what a switch would need, and record the result."""

    def check(station: Station) -> Record:
        if not station.state.active:
            raise Refused(f"Nothing runs at {station.state.site} yet.")
        found = {name: [*_problems(station, name, self_test)] for name in station.state.active}
        problems = [*_since_last_check(station), *(p for each in found.values() for p in each)]
        for spare in station.state.spares:
            if damage := station.damage(spare):
                problems.append(f"A changeover would fail. {damage}")
        return station.commit(Checked(tuple(problems), tuple(filter(found.get, found))))

    return Station.change(folder, "station check", check)


def set_provider(folder: Path, provider: str | None, self_test: SelfTest, *, reason: str) -> Record:
    """Only once what runs, and what a switch could start, has passed its self-test on it."""
    reason = checked_reason(reason)

    def configure(station: Station) -> Record:
        tested_on = ""
        for release in station.state.within_reach(1):
            package = station.verify(release)
            tested_on = self_test(package, station.release_folder(release), provider)
        return station.commit(Configured(provider, tested_on, reason))

    return Station.change(folder, "change of provider", configure)


def upgrade_station(folder: Path) -> bool:
    """Record that this PC's inspkg reads the newest format. False if that was known already."""

    def upgrade(station: Station) -> bool:
        if station.state.format == FORMAT:
            return False
        if older := running(folder, older_than=FORMAT):
            programs = listing(f"process {each.pid} on {each.host}" for each in older)
            raise Refused(
                f"A line program that reads only format 1 is running here: {programs}.",
                "Upgrade that program's inspkg and restart it. Then upgrade the station.",
            )
        station.commit(Upgraded(FORMAT))
        station.recover()  # which can now tell the registry of records that are lost
        return True

    return Station.change(folder, "upgrade", upgrade)


def prune(folder: Path, steps: int) -> list[Release]:
    """Delete all releases but what runs, and what changeovers and this many rollbacks need."""

    def delete(station: Station) -> list[Release]:
        state = station.state
        needed = state.within_reach(max(1, steps)) | {p.release for p in running(folder)}
        known = {release for record in station.journal.records for release in record.releases}
        acts = (record.act for record in station.journal.records)
        known |= {act.order.unverified(Order).release for act in acts if isinstance(act, Installed)}
        doomed = sorted(known - needed - state.pruned, key=lambda r: (r.inspection, r.version))
        unneeded = _folders_to_delete(station, needed, known)
        if doomed:  # First on record, so that no rollback aims at a half-deleted folder.
            try:
                station.commit(Pruned(tuple(doomed)))
            except OSError as error:
                if not disk.is_full(error):
                    raise
                for path in unneeded:  # It has no reserve. A rollback verifies its target anyway.
                    disk.remove_folder(path)
                station.commit(Pruned(tuple(doomed)))
        for path in unneeded:
            disk.remove_folder(path)
        return doomed

    return Station.change(folder, "pruning", delete)


def _folders_to_delete(station: Station, needed: set[Release], known: set[Release]) -> list[Path]:
    """Releases that are not needed, and what earlier applies left behind."""
    found = [station.release_folder(release) for release in known - needed]
    named = {release.sha256 for release in known}
    for path in (station.folder / "releases").glob("*"):
        is_ours = len(path.name) == 64 or path.name.startswith((STAGING, ".damaged"))
        if is_ours and path.is_dir() and path.name not in named:
            is_old = time.time() - path.stat().st_mtime > _APPLY_SECONDS
            if is_old or path.name == ".damaged":
                found.append(path)
    return found


def _since_last_check(station: Station) -> Iterator[str]:
    """Faults that the station has worked around, which must still fail one check."""
    newest_first = station.journal.records[::-1]
    acts = [record.act for record in newest_first]
    if Restored(cut_short=False) in takewhile(lambda act: not isinstance(act, Checked), acts):
        yield "active.json had been edited since the last check, and was put right."
    if damage := station.journal_damage:
        problem = f"{damage} The registry puts back those that it holds."
        if not any(isinstance(act, Checked) and problem in act.problems for act in acts):
            yield problem


def _problems(station: Station, name: str, self_test: SelfTest) -> Iterator[str]:
    release = station.state.active[name].release
    if reason := station.roster.revocation(release):
        yield f'{release} is revoked: "{reason}". Roll back, or apply another package.'
    if damage := station.damage(release):
        yield damage
    else:
        try:
            self_test(
                station.verify(release), station.release_folder(release), station.state.provider
            )
        except InspkgError as error:
            yield error.cause
    earlier = station.state.rollback_target(name)
    if earlier and (damage := station.damage(earlier)):
        yield f"A rollback would fail. {damage}"
