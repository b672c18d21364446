"""Goes back to the earlier release, with nothing but the station's own folder."""

import logging
from pathlib import Path

from inspkg_packager.errors import BadInput, Refused, listing
from inspkg_packager.keys import PrivateKey
from inspkg_packager.manifest import Release
from inspkg_packager.names import checked_reason, person_name
from inspkg_packager.signed import Signed
from inspkg_packager.station.folder import Station
from inspkg_packager.station.marks import twins
from inspkg_packager.station.records import Order, Record, RolledBack, Withdrawn, Witness

log = logging.getLogger("inspkg")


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
    if name and "@" in name:
        raise BadInput(
            f"Give the name alone, not {name}.", "To choose a version, add --to VERSION."
        )
    seen = Station(Path(folder)).state.last_rollback
    with Station.changing(Path(folder)) as station:
        last, unfinished = station.pointer.last_switch, station.pointer.cut_short
        station.recover()
        # Someone who repeats a rollback that did not take effect means that one, not a second.
        if unfinished and _is_same_rollback(last, name, to):
            return last
        state = station.state
        if state.last_rollback != seen:
            raise Refused(
                f"Someone else has just rolled {state.site} back, to {listing(last.releases)}.",
                "Repeat the command only if you mean to go back further still.",
            )
        name = state.choose(
            name, "Name the one you mean, as in: inspkg rollback NAME --station DIR"
        )
        undone = state.plan_rollback(name, to)
        witness = (
            Signed.by(key, Witness(state.registry, station.last_hash, reason)) if key else None
        )
        record = _checked(station, RolledBack(name, undone, by, witness, reason))
        station.commit(record)
    return record


def recalled(station: Station, signed: Signed) -> Record:
    """The record that carries out a verified recall. It never backs out any other release."""
    order = signed.unverified(Order)
    assert order.recall is not None
    if order.release not in station.journal.records[-1].releases:
        return station.draft(Withdrawn(signed))
    name, recall = order.release.inspection, order.recall
    undone = station.state.plan_rollback(name, recall.to)
    return _checked(station, RolledBack(name, undone, recall.by, None, order.reason, signed))


def _checked(station: Station, act: RolledBack) -> Record:
    """The rollback's record, once all that it brings back has been verified."""
    record = station.draft(act)
    marks = station.state.after(record).backed_out
    for release in (release for release in record.releases if release not in record.before):
        _verify(station, release)
        if same := twins(marks, release):
            log.warning(
                "%s decides just as %s, which was backed out here.", release, same[-1].release
            )
    return record


def _verify(station: Station, release: Release) -> None:
    try:
        station.verify(release)
    except Refused as error:
        raise Refused(
            f"{error.cause} Nothing was switched.",
            "Take out any file that was added there. Else go further back with --to VERSION, "
            "or have an engineer apply a package.",
        ) from error


def _is_same_rollback(record: Record, name: str | None, to: int | None) -> bool:
    if not isinstance(record.act, RolledBack):
        return False
    versions = [r.version for r in record.releases if r.inspection == record.act.inspection]
    return name in (None, record.act.inspection) and to in (None, *versions)
