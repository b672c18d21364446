"""Where and when a package ran, for containing lots. In doubt, a window errs on the wide side."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime

from inspkg_packager.base.references import Release
from inspkg_packager.protocol.orders import Order
from inspkg_packager.protocol.records import Installed, Record, Restored, Switching
from inspkg_registry.views.stations.history import StationHistory


@dataclass
class Window:
    site: str
    start: datetime
    end: datetime | None = None  # None while it still runs, as far as is known
    certain: bool = True
    notes: list[str] = field(default_factory=list)
    package: str = ""  # NAME@VERSION

    def doubt(self, why: str) -> "Window":
        self.certain = False
        self.notes = [*dict.fromkeys([*self.notes, why])]
        return self

    def covers(self, time: datetime) -> bool:
        return self.start <= time and (self.end is None or time < self.end)


def windows_of(history: StationHistory, release: Release, *, up_to_date: bool) -> list[Window]:
    """`up_to_date` says that the station was heard just now."""
    found = [*_heard(history, release), *_unanswered(history, release), *_forked(history, release)]
    found += [] if up_to_date else _since_last_heard(history, release, found)
    if reset := history.replaced_at:
        found = [_ended(window, reset) for window in found]
    merged: list[Window] = []
    for window in sorted(found, key=lambda window: window.start):
        if not merged or not merged[-1].covers(window.start):
            merged.append(window)
            continue
        merged[-1].end = merged[-1].end and window.end and max(merged[-1].end, window.end)
        for note in window.notes:
            merged[-1].doubt(note)
    return merged


def _ended(window: Window, reset: datetime) -> Window:
    if window.end is None:
        window.end = max(reset, window.start)
        window.doubt("It ends when the site was reset.")
    return window


def _heard(history: StationHistory, release: Release) -> list[Window]:
    windows: list[Window] = []
    last: Record | None = None
    ended_by_last_switch = was_installed = False
    for record in history.records:
        span = history.spans[record.number]
        gap = last is not None and record.number > last.number + 1
        is_open = bool(windows) and windows[-1].end is None
        # In a gap, a switch may have started anything that the station held.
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
                windows[-1].end, ended_by_last_switch = span.latest, True
        elif isinstance(record.act, Switching):
            ended_by_last_switch = False
        elif isinstance(record.act, Restored) and record.act.cut_short and ended_by_last_switch:
            windows[-1].end = span.latest
            windows[-1].doubt("active.json still showed it after the switch, until this end.")
        if isinstance(record.act, Installed):
            was_installed |= record.act.order.unverified(Order).release == release
        last = record
    return windows


def _unanswered(history: StationHistory, release: Release) -> Iterator[Window]:
    """An order with no receipt may have been carried out: in a gap, or after the last record."""
    answered = {record.answers for record in history.records}
    for signed in history.orders:
        order = signed.unverified(Order)
        if order.release == release and not order.recall and signed not in answered:
            pending = history.is_open(signed)
            if pending or history.gaps:
                end = None if pending else history.spans[history.records[-1].number].latest
                why = "It was ordered then, and no receipt says whether it was installed."
                yield Window(order.site, history.ordered_from(order), end).doubt(why)


def _forked(history: StationHistory, release: Release) -> Iterator[Window]:
    """From the last record that both sides share, a copy may have run anything that it held."""
    if forks := sorted(history.view.forks, key=lambda record: record.number):
        shared = [record for record in history.records if record.number < forks[0].number]
        held = history.state_after(shared).within_reach(len(shared))
        if release in held or any(release in (*r.before, *r.releases) for r in forks):
            since = history.spans[shared[-1].number].earliest if shared else forks[0].time
            why = "The station was restored from an old copy or cloned, so a copy may have run it."
            yield Window(history.site.name, since).doubt(why)


def _since_last_heard(
    history: StationHistory, release: Release, known: list[Window]
) -> list[Window]:
    """Unheard, it may have stopped, or a rollback may have brought it back."""
    last, state = history.last(), history.state
    if last is None or not (release in state.within_reach(last.number) if state else known):
        return []
    since = history.spans[last.number].earliest
    why = f"Nothing is known of the station after {since.astimezone():%Y-%m-%d %H:%M %z}"
    if release not in last.releases:
        why += ", and a rollback may have brought it back"
    return [Window(last.site, since).doubt(f"{why}.")]
