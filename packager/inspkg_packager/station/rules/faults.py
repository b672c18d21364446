"""Finds the problems in a journal that no later record has solved."""

from __future__ import annotations

from msgspec.structs import replace

from inspkg_packager.base.documents import Document
from inspkg_packager.protocol.orders import Order
from inspkg_packager.protocol.records import (
    Applied,
    ChangedOver,
    Checked,
    Declined,
    Installed,
    Record,
    Restored,
    RolledBack,
    Withdrawn,
)


class Faults(Document, frozen=True):
    """The newest record of each kind of problem that is still open at a station."""

    check: Record | None = None
    failing: frozenset[str] = frozenset()  # the inspections for which that check still counts
    declined: Record | None = None
    restored: Record | None = None
    refused_withdrawal: Record | None = None  # kept for as long as the withdrawn package runs

    def after(self, record: Record) -> Faults:
        """Return the faults that are still open after one more record."""
        order = record.answers.unverified(Order) if record.answers else None
        if order and order.recall and isinstance(record.act, Declined):
            return replace(self, refused_withdrawal=record)
        refused = self.refused_withdrawal
        if refused and refused.answers:
            release = refused.answers.unverified(Order).release
            kept_on_purpose = isinstance(record.act, Applied) and order and order.release == release
            if kept_on_purpose or release not in record.releases:
                refused = None
        return replace(self._others_after(record), refused_withdrawal=refused)

    def _others_after(self, record: Record) -> Faults:
        act = record.act
        match act:
            case Applied():
                return self._switched(act.order.unverified(Order).release.inspection, record)
            case RolledBack():
                return self._switched(act.inspection, record)
            case ChangedOver():  # It repairs nothing, but it may stop the inspection that failed.
                failing = self.failing.difference(record.stopped)
                is_over = bool(self.failing) and not failing
                return replace(self, check=None if is_over else self.check, failing=failing)
            case Installed():
                return replace(self, declined=None)
            case Withdrawn() if self.declined and self.declined.answers:
                declined = self.declined.answers.unverified(Order).release
                withdrawn = act.order.unverified(Order).release
                return replace(self, declined=None) if declined == withdrawn else self
            case Checked(problems=()):
                return Faults()
            case Checked():
                return replace(self, check=record, failing=frozenset(act.failed))
            case Declined():
                return replace(self, declined=record)
            case Restored():
                return replace(self, restored=record)
        return self

    def _switched(self, inspection: str, record: Record) -> Faults:
        failing = self.failing - {inspection, *record.stopped}
        return Faults(check=self.check if failing else None, failing=failing)
