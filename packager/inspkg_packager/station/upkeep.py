"""A station's chores: the check at the start of a shift, choosing a provider, and pruning."""

from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path

from inspkg_packager import disk
from inspkg_packager.errors import InspkgError, Refused
from inspkg_packager.manifest import Release
from inspkg_packager.names import checked_reason
from inspkg_packager.station.folder import Station
from inspkg_packager.station.install import SelfTest
from inspkg_packager.station.presence import running
from inspkg_packager.station.records import Checked, Configured, Pruned, Record, Restored


def check_station(folder: Path, self_test: SelfTest) -> Record:
    """Verify and self-test what runs, verify what a rollback needs, and record the result."""
    with Station.changing(folder) as station:
        station.recover()
        if not station.state.active:
            raise Refused(f"Nothing has been applied to {station.state.site} yet.")
        unchecked = takewhile(
            lambda r: not isinstance(r.act, Checked), station.journal.records[::-1]
        )
        edited = any(r.act == Restored(cut_short=False) for r in unchecked)
        problems = ["active.json had been edited since the last check, and was put right."] * edited
        found = {name: [*_problems(station, name, self_test)] for name in station.state.active}
        problems += [problem for each in found.values() for problem in each]
        record = station.draft(Checked(tuple(problems), tuple(filter(found.get, found))))
        station.commit(record)
        return record


def set_provider(folder: Path, provider: str | None, self_test: SelfTest, *, reason: str) -> Record:
    """Only once what runs, and what a rollback would bring back, has passed its self-test on it."""
    reason, tested_on = checked_reason(reason), ""
    with Station.changing(folder) as station:
        station.recover()
        for release in station.state.within_reach(1):
            tested_on = self_test(
                station.verify(release), station.release_folder(release), provider
            )
        station.commit(record := station.draft(Configured(provider, tested_on, reason)))
        return record


def prune(folder: Path, steps: int) -> list[Release]:
    """Delete all releases but what runs, and what this many rollbacks (one at least) need."""
    with Station.changing(folder) as station:
        station.recover()
        state = station.state
        needed = state.within_reach(max(1, steps)) | {p.release for p in running(folder)}
        known = {release for record in station.journal.records for release in record.releases}
        doomed = sorted(known - needed - state.pruned, key=lambda r: (r.inspection, r.version))
        if doomed:  # First on record, so that no rollback aims at a half-deleted folder.
            station.commit(station.draft(Pruned(tuple(doomed))))
        for path in set((folder / "releases").glob("*")) - {*map(station.release_folder, needed)}:
            if path.is_dir() and (len(path.name) == 64 or path.name in (".staging", ".damaged")):
                disk.remove_folder(path)
        return doomed


def _problems(station: Station, name: str, self_test: SelfTest) -> Iterator[str]:
    release = station.state.active[name].release
    if update := station.roster.revoked.get(release):
        yield f'{release} is revoked: "{update.reason}". Roll back, or apply another package.'
    if damage := station.damage(release):
        yield damage
    else:
        try:
            self_test(
                station.verify(release), station.release_folder(release), station.state.provider
            )
        except InspkgError as error:
            yield error.cause
    for earlier in station.state.restorable(name):
        if damage := station.damage(earlier):
            yield f"A rollback would fail. {damage}"
