"""Finds when a package ran at a site, to contain lots. An uncertain window is made wider."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime

from inspkg_packager.base.references import Release
from inspkg_packager.base.times import when
from inspkg_packager.protocol.orders import Order
from inspkg_packager.protocol.records import Installed, Record, Restored, Switching
from inspkg_registry.views.stations.history import StationHistory


@dataclass
class Window:
    """A period in which a package ran, or may have run, at a site."""

    site: str
    start: datetime
    end: datetime | None = None  # None while it still runs, as far as is known
    certain: bool = True
    notes: list[str] = field(default_factory=list)
    package: str = ""  # NAME@VERSION

    def doubt(self, why: str) -> "Window":
        """Mark the window as uncertain, with a reason, and return it."""
        self.certain = False
        self.notes = list(dict.fromkeys([*self.notes, why]))
        return self

    def covers(self, time: datetime) -> bool:
        """Say whether a time is inside the window."""
        return self.start <= time and (self.end is None or time < self.end)


def windows_of(history: StationHistory, release: Release, *, up_to_date: bool) -> list[Window]:
    """List when a package ran at a station. `up_to_date` means that no newer record exists."""
    found = [
        *_from_records(history, release),
        *_from_unanswered_orders(history, release),
        *_from_forks(history, release),
    ]
    if not up_to_date:
        found += _since_last_contact(history, release, found)
    if reset := history.replaced_at:
        for window in found:
            if window.end is None:
                window.end = max(reset, window.start)
                window.doubt("The window ends at the time when the site was reset.")
    return _merged(found)


def _merged(windows: list[Window]) -> list[Window]:
    """Join windows that overlap."""
    merged: list[Window] = []
    for window in sorted(windows, key=lambda window: window.start):
        if not merged or not merged[-1].covers(window.start):
            merged.append(window)
            continue
        last = merged[-1]
        last.end = max(last.end, window.end) if last.end and window.end else None
        for note in window.notes:
            last.doubt(note)
    return merged


def _from_records(history: StationHistory, release: Release) -> list[Window]:
    """List the windows that the station's records show."""
    windows: list[Window] = []
    last: Record | None = None
    ended_by_last_switch = False
    was_installed = False
    for record in history.records:
        span = history.spans[record.number]
        gap = last is not None and record.number > last.number + 1
        is_open = bool(windows) and windows[-1].end is None
        # A missing record may have started any package that the station had.
        could_run = was_installed or bool(windows) or release in (*record.before, *record.releases)
        if gap and last and not is_open and could_run:
            windows.append(Window(record.site, history.spans[last.number].earliest))
        elif not is_open and release in record.releases:
            windows.append(Window(record.site, span.earliest))
        if windows and windows[-1].end is None:
            if gap:
                windows[-1].doubt(f"Journal records before {record.number} are missing.")
            starts_or_ends = not is_open or release not in record.releases
            if starts_or_ends and not span.is_certain:
                windows[-1].doubt("The clocks of the PCs disagreed, so the window is widened.")
            if release not in record.releases:
                windows[-1].end = span.latest
                ended_by_last_switch = True
        elif isinstance(record.act, Switching):
            ended_by_last_switch = False
        elif isinstance(record.act, Restored) and record.act.cut_short and ended_by_last_switch:
            windows[-1].end = span.latest
            windows[-1].doubt(
                "After the switch, active.json still showed the package until this end time."
            )
        if isinstance(record.act, Installed):
            was_installed |= record.act.order.unverified(Order).release == release
        last = record
    return windows


def _from_unanswered_orders(history: StationHistory, release: Release) -> Iterator[Window]:
    """An order with no receipt may have been carried out: in a gap, or after the last record."""
    answered = {record.answers for record in history.records}
    for signed in history.orders:
        order = signed.unverified(Order)
        if order.release == release and not order.recall and signed not in answered:
            pending = history.is_open(signed)
            if pending or history.gaps:
                end = None if pending else history.spans[history.records[-1].number].latest
                why = (
                    "The package was ordered at this time, and no receipt says if it was installed."
                )
                yield Window(order.site, history.ordered_from(order), end).doubt(why)


def _from_forks(history: StationHistory, release: Release) -> Iterator[Window]:
    """After the last record that both copies share, a copy may have run any package it had."""
    if forks := sorted(history.view.forks, key=lambda record: record.number):
        shared = [record for record in history.records if record.number < forks[0].number]
        installed = history.state_after(shared).within_reach(len(shared))
        ran_in_fork = any(release in (*record.before, *record.releases) for record in forks)
        if release in installed or ran_in_fork:
            since = history.spans[shared[-1].number].earliest if shared else forks[0].time
            why = (
                "The station was restored from an old copy or cloned, so a copy may have run "
                "the package."
            )
            yield Window(history.site.name, since).doubt(why)


def _since_last_contact(
    history: StationHistory, release: Release, known: list[Window]
) -> list[Window]:
    """After the last contact, the package may have stopped, or a rollback may have started it."""
    last = history.last()
    if last is None:
        return []
    state = history.state
    could_run = release in state.within_reach(last.number) if state else bool(known)
    if not could_run:
        return []
    since = history.spans[last.number].earliest
    why = f"Nothing is known about the station after {when(since)}"
    if release not in last.releases:
        why += ", and a rollback may have started the package again"
    return [Window(last.site, since).doubt(f"{why}.")]
