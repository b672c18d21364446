"""The newest trouble of each kind in a journal that nothing has since put behind."""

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
    check: Record | None = None
    failing: frozenset[str] = frozenset()  # the inspections that the check still speaks of
    declined: Record | None = None
    restored: Record | None = None
    refused_withdrawal: Record | None = None  # a declined recall, for as long as its release runs

    def after(self, record: Record) -> Faults:
        order, refused_withdrawal = (
            record.answers and record.answers.unverified(Order),
            self.refused_withdrawal,
        )
        if order and order.recall and isinstance(record.act, Declined):
            return replace(self, refused_withdrawal=record)
        if refused_withdrawal and refused_withdrawal.answers:
            release = refused_withdrawal.answers.unverified(Order).release
            kept_on_purpose = isinstance(record.act, Applied) and order and order.release == release
            refused_withdrawal = (
                None if kept_on_purpose or release not in record.releases else refused_withdrawal
            )
        return replace(self._others_after(record), refused_withdrawal=refused_withdrawal)

    def _others_after(self, record: Record) -> Faults:
        match act := record.act:
            case Applied():
                return self._switched(act.order.unverified(Order).release.inspection, record)
            case RolledBack():
                return self._switched(act.inspection, record)
            case ChangedOver():  # It repairs nothing, unless it stops what failed.
                failing = self.failing.difference(record.stopped)
                is_over = bool(self.failing) and not failing
                return replace(self, check=None if is_over else self.check, failing=failing)
            case Installed():
                return replace(self, declined=None)
            case Withdrawn() if self.declined and self.declined.answers:
                refused, recalled = (
                    o.unverified(Order) for o in (self.declined.answers, act.order)
                )
                return replace(self, declined=None) if refused.release == recalled.release else self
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
        return Faults(self.check if failing else None, failing)
