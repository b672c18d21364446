"""Remembers which packages a site has rolled back, so that none returns by mistake."""

from collections.abc import Mapping

from inspkg_packager.base.documents import Dated, Time
from inspkg_packager.base.references import Release
from inspkg_packager.protocol.orders import Order
from inspkg_packager.protocol.records import Applied, Installed, Record, RolledBack, Withdrawn
from inspkg_packager.station.errors import RolledBackBefore


class RollbackMark(Dated, frozen=True):
    """Says who rolled back or withdrew a package at a site, when, and why."""

    release: Release
    who: str
    time: Time
    reason: str
    instead: Release | None  # the version of that inspection that ran afterward


RollbackMarks = Mapping[str, RollbackMark]
"""The marks of one site, by the SHA-256 of the package."""


def marks_after(marks: RollbackMarks, record: Record) -> RollbackMarks:
    """Return the marks after one more record. Installing a package again clears its marks."""
    order = record.answers and record.answers.unverified(Order)
    if isinstance(record.act, Applied | Installed) and order:
        cleared = same_behavior(marks, order.release)
        return {key: mark for key, mark in marks.items() if mark not in cleared}
    added = marks_of(record)
    return {**marks, **{mark.release.sha256: mark for mark in added}} if added else marks


def marks_of(record: Record) -> list[RollbackMark]:
    """Return the marks that one record adds."""
    order = record.answers and record.answers.unverified(Order)
    act = record.act
    if isinstance(act, RolledBack):
        releases = act.rolled_back
        reason = act.reason
    elif isinstance(act, Withdrawn) and order:
        releases = [order.release]
        reason = order.reason
    else:
        return []
    who = order.recall.by if order and order.recall else record.who
    running = {release.inspection: release for release in record.releases}
    return [
        RollbackMark(
            release=release,
            who=who,
            time=record.time,
            reason=reason,
            instead=running.get(release.inspection),
        )
        for release in releases
    ]


def same_behavior(marks: RollbackMarks, release: Release) -> list[RollbackMark]:
    """Return the marks of the packages that make the same decisions as this package."""
    return [mark for mark in marks.values() if mark.release.behavior == release.behavior]


def check_not_rolled_back(marks: RollbackMarks, release: Release, site: str) -> None:
    """Refuse a package that makes the same decisions as one that the site has rolled back."""
    if found := same_behavior(marks, release):
        mark = found[-1]
        raise RolledBackBefore(
            release,
            site,
            rolled_back=mark.release,
            who=mark.who,
            time=mark.time,
            reason=mark.reason,
        )
