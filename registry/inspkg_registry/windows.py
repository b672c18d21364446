"""Where and when a package ran, for containing lots. In doubt, a window errs on the wide side."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime

from inspkg_packager.errors import listing
from inspkg_packager.manifest import Release
from inspkg_packager.station.records import Applied, Declined, Order, Record, Restored, RolledBack
from inspkg_registry.hearing import Hearing


@dataclass
class Window:
    site: str
    start: datetime
    end: datetime | None = None  # None while it still runs, as far as is known
    certain: bool = True
    notes: list[str] = field(default_factory=list)

    def doubt(self, why: str) -> None:
        self.certain = False
        self.notes = [*dict.fromkeys([*self.notes, why])]


def windows_of(hearing: Hearing, release: Release) -> list[Window]:
    merged: list[Window] = []
    for window in sorted(
        [*_heard(hearing, release), *_unheard(hearing, release)], key=lambda w: w.start
    ):
        if not merged or ((end := merged[-1].end) and end <= window.start):
            merged.append(window)
            continue
        merged[-1].end = end and window.end and max(end, window.end)
        for note in window.notes:
            merged[-1].doubt(note)
    return merged


def _heard(hearing: Hearing, release: Release) -> list[Window]:
    windows: list[Window] = []
    last: Record | None = None
    ended_by_last_switch, has_run = False, False
    for record in hearing.records:
        gap = last is not None and record.number > last.number + 1
        is_open = bool(windows) and windows[-1].end is None
        # In a gap, a rollback may have brought back anything that ran before.
        if gap and last and not is_open and (has_run or release in record.before):
            windows.append(Window(record.site, last.time))
        elif not is_open and release in record.releases:
            windows.append(Window(record.site, record.time))
        if windows and windows[-1].end is None:
            has_run = True
            if gap:
                windows[-1].doubt(f"Journal records are missing: {listing(hearing.gaps)}.")
            if record.clock_is_off:
                windows[-1].doubt("The station's clock was wrong.")
            if release not in record.releases:
                windows[-1].end, ended_by_last_switch = record.time, True
        elif isinstance(record.act, Applied | RolledBack):
            ended_by_last_switch = False
        elif isinstance(record.act, Restored) and record.act.cut_short and ended_by_last_switch:
            windows[-1].end = record.time
            windows[-1].doubt("active.json still showed it after the switch, until this end.")
        last = record
    return windows


def _unheard(hearing: Hearing, release: Release) -> Iterator[Window]:
    """An order with no receipt may have been carried out: in a gap, or after the last record."""
    acts = (record.act for record in hearing.records)
    answered = {act.order.hash for act in acts if isinstance(act, Applied | Declined)}
    for signed in hearing.orders:
        order = signed.unverified(Order)
        pending = order in hearing.pending
        if order.release == release and signed.hash not in answered and (pending or hearing.gaps):
            window = Window(order.site, order.time, None if pending else hearing.records[-1].time)
            window.doubt("It was ordered then, and no receipt says whether it was installed.")
            yield window
