"""The newest trouble of each kind in a journal that nothing has since put behind."""

from __future__ import annotations

from msgspec.structs import replace

from inspkg_packager.documents import Document
from inspkg_packager.station.records import (
    Applied,
    Checked,
    Declined,
    Order,
    Record,
    Restored,
    RolledBack,
    Withdrawn,
)


class Troubles(Document, frozen=True, omit_defaults=True):
    check: Record | None = None
    failing: frozenset[str] = frozenset()  # the inspections that the check still speaks of
    declined: Record | None = None
    restored: Record | None = None

    def after(self, record: Record) -> Troubles:
        match act := record.act:
            case Applied():
                return self._switched(act.order.unverified(Order).release.inspection, record)
            case RolledBack():
                return self._switched(act.inspection, record)
            case Withdrawn():
                return replace(self, declined=None)
            case Checked(problems=()):
                return Troubles()
            case Checked():
                return replace(self, check=record, failing=frozenset(act.failed))
            case Declined():
                return replace(self, declined=record)
            case Restored():
                return replace(self, restored=record)
        return self

    def _switched(self, inspection: str, record: Record) -> Troubles:
        failing = self.failing - {inspection, *record.stopped}
        return Troubles(self.check if failing else None, failing)
