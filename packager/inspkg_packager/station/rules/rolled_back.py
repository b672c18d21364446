"""What a site has backed out must not come back unnoticed."""

from collections.abc import Mapping

from inspkg_packager.base.documents import Dated, Time
from inspkg_packager.base.errors import Refused
from inspkg_packager.base.references import Release
from inspkg_packager.protocol.orders import Order
from inspkg_packager.protocol.records import Applied, Installed, Record, RolledBack, Withdrawn


class RollbackMark(Dated, frozen=True):
    release: Release
    who: str
    time: Time
    reason: str
    instead: Release | None  # the version of that inspection which ran after it


RollbackMarks = Mapping[str, RollbackMark]
"""By the SHA-256 of the package."""


def marks_after(marks: RollbackMarks, record: Record) -> RollbackMarks:
    order = record.answers and record.answers.unverified(Order)
    if isinstance(record.act, Applied | Installed) and order:
        cleared = same_behavior(marks, order.release)
        return {key: mark for key, mark in marks.items() if mark not in cleared}
    return {**marks, **{mark.release.sha256: mark for mark in marks_of(record)}}


def marks_of(record: Record) -> list[RollbackMark]:
    """Those that one record sets."""
    order = record.answers and record.answers.unverified(Order)
    if isinstance(act := record.act, RolledBack):
        releases, reason = act.backed_out, act.reason
    elif isinstance(act, Withdrawn) and order:
        releases, reason = [order.release], order.reason
    else:
        return []
    who = order.recall.by if order and order.recall else record.who
    running = {release.inspection: release for release in record.releases}
    return [RollbackMark(r, who, record.time, reason, running.get(r.inspection)) for r in releases]


def same_behavior(marks: RollbackMarks, release: Release) -> list[RollbackMark]:
    """Those whose release decides just as this one does."""
    return [mark for mark in marks.values() if mark.release.behavior == release.behavior]


def check_not_rolled_back(marks: RollbackMarks, release: Release, site: str) -> None:
    if not (found := same_behavior(marks, release)):
        return
    mark, old = found[-1], found[-1].release
    twin = "" if old == release else f"{release} has the same model and thresholds as {old}. "
    raise Refused(
        f"{twin}{mark.who} rolled {site} back from {old} on "
        f'{mark.time.astimezone():%Y-%m-%d %H:%M %z}: "{mark.reason}".',
        "If that is dealt with, apply it with --again.",
    )
