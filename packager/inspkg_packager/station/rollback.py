"""Goes back to the earlier release, with nothing but the station's own folder."""

from pathlib import Path

from inspkg_packager.errors import Refused
from inspkg_packager.keys import PrivateKey
from inspkg_packager.names import checked_reason, person_name
from inspkg_packager.signed import Signed
from inspkg_packager.station.folder import Station
from inspkg_packager.station.records import Record, RolledBack, Witness


def rollback_station(
    folder: Path | str,
    name: str | None = None,
    *,
    reason: str,
    to: int | None = None,
    by: str | None = None,
    key: PrivateKey | None = None,
) -> Record:
    """Back out the running release. `by` is taken as claimed; a `key` proves who it was."""
    reason, by = checked_reason(reason), None if by is None else person_name(by)
    with Station.changing(Path(folder)) as station:
        last, unfinished = station.journal.records[-1], station.cut_short
        station.switch()
        # Someone who repeats a rollback that did not take effect means that one, not a second.
        if unfinished and _is_same_rollback(last, name, to):
            return last
        state = station.state
        undone = state.plan_rollback(state.choose(name), to)
        witness = (
            Signed.by(key, Witness(state.registry, station.last_hash, reason)) if key else None
        )
        record = station.draft(RolledBack(undone, by, witness, reason))
        for active in record.active:
            if active not in last.active:
                try:
                    station.verify(active.release)
                except Refused as error:
                    raise Refused(
                        f"{error.cause} {undone[0]} keeps running.",
                        "Go further back with --to VERSION, or have an engineer apply a package.",
                    ) from error
        station.commit(record)
        return record


def _is_same_rollback(record: Record, name: str | None, to: int | None) -> bool:
    if not isinstance(record.act, RolledBack):
        return False
    undone = record.act.undone[0].inspection
    versions = [a.release.version for a in record.active if a.release.inspection == undone]
    return name in (None, undone) and to in (None, *versions)
