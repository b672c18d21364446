"""The present state of all sites, computed by checking the ledger entry by entry.

Each person keeps a saved snapshot next to their key, so they check each entry only once. That makes
a registry quick to open. And an edit to the database cannot change what a site seems to run.
"""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Self, get_args

import msgspec
from msgspec.structs import replace

from inspkg_packager.base.documents import Document, decode, sha256
from inspkg_packager.base.errors import InspkgError, Refused
from inspkg_packager.base.progress import Progress, silent
from inspkg_packager.base.references import Head
from inspkg_packager.base.text import listing, suggestion
from inspkg_packager.protocol.orders import Order
from inspkg_packager.protocol.records import NEGLIGIBLE, Record
from inspkg_packager.recipe.site_thresholds import matches
from inspkg_packager.signing.keys import PublicKey
from inspkg_packager.signing.signed import Signed
from inspkg_packager.signing.trust import Roster
from inspkg_packager.station.rules.rolled_back import RollbackMarks, marks_after, marks_of
from inspkg_registry.errors import EntryHidden, NoSitesYet, SiteNotEnrolled, UnknownSite
from inspkg_registry.ledger import entries
from inspkg_registry.ledger.entries import (
    Entry,
    Event,
    Ordered,
    Receipt,
    SiteInvited,
    StoredEntry,
    SummariesImported,
)
from inspkg_registry.ledger.index import IndexValues
from inspkg_registry.ledger.reading import E, FoundEntry, Ledger, checked_index
from inspkg_registry.ledger.signature_checks import PrecheckedEntry, prechecked_entries
from inspkg_registry.views.sites import Site
from inspkg_registry.views.stations.view import JournalSummary, StationView

# These kinds are nearly all of a large ledger. All other entries are read again at each opening.
TRAFFIC: tuple[type[Ordered | Receipt | SummariesImported], ...] = (
    Ordered,
    Receipt,
    SummariesImported,
)
_TRAFFIC_KINDS = {kind.kind() for kind in TRAFFIC}
_NEW_ENTRIES_TO_SAVE = 20


class Viewer(Document, frozen=True):
    """Someone who has a token for the console."""

    name: str
    issuer: str
    entry: int


class _State(msgspec.Struct, forbid_unknown_fields=True, tag="inspkg snapshot 4"):
    """What the entries up to `head` add up to. This is what is saved."""

    head: Head | None = None
    other_entries_hash: str = ""  # of all entries that are not TRAFFIC, and their index rows
    traffic_counts: dict[str, dict[str, int]] = {}  # by site, then by "kind/inspection/"
    sites: dict[str, Site] = {}
    invitations: dict[str, SiteInvited] = {}
    enrolled: dict[str, Site] = {}  # by station, including removed ones
    stations: dict[str, StationView] = {}
    marks: dict[str, RollbackMarks] = {}  # by site, because they stay when a station is replaced
    updates: list[str] = []
    viewers: dict[str, Viewer] = {}  # by the SHA-256 of their token
    least_counter: int = 0
    # The latest time in each station's receipts since the last entry that a person signed.
    recent_receipt_times: dict[str, datetime] = {}
    uncertain_clocks: set[str] = set()  # stations whose receipts were dated in the future
    replaced: dict[str, datetime] = {}  # when each replaced station was replaced
    out_of_order: set[str] = set()  # sites with receipts that did not arrive in their order


class LedgerSnapshot:
    """The sites, stations and viewers of a ledger. `saved_at` is the file of a saved snapshot."""

    def __init__(
        self, ledger: Ledger, saved_at: Path, progress: Progress = silent, cores: int = 1
    ) -> None:
        self.ledger = ledger
        self._path = saved_at
        self._progress = progress
        self._cores = cores
        self._state = self._load()
        self._saved_head = self._state.head
        self._roster: Roster | None = None

    def current(self) -> Self:
        """Read the entries that were added since the last call, and return this snapshot."""
        newest = self.ledger.head
        if newest != self.head:
            if self.head and not self.ledger.holds(self.head):
                # A transaction was rolled back, or the registry was restored.
                self._state = self._load()
                self._saved_head = self._state.head
            for each in prechecked_entries(self.ledger, self.head, self._progress, self._cores):
                self._check_and_add(each)
        while self._state.out_of_order:
            self._replay_receipts(min(self._state.out_of_order))
        return self

    def read_along(self, prechecked: PrecheckedEntry) -> None:
        """Add an entry that an audit has just read, if it is the next one."""
        if prechecked.stored.number == _number_of(self.head) + 1:
            with suppress(InspkgError):  # `current` will meet this entry again, and refuse it.
                self._check_and_add(prechecked)

    def to_save(self) -> bytes | None:
        """Return what the person should keep for the next opening, if enough of it is new."""
        head = self.head
        saved = self._saved_head
        if head is None or self.ledger.database.in_transaction:
            return None
        if saved and 0 <= head.number - saved.number < _NEW_ENTRIES_TO_SAVE:
            return None
        self._saved_head = head
        # `documents.encode` would sort the keys, and the stations must stay oldest first.
        return msgspec.json.encode(self._state)

    @property
    def head(self) -> Head | None:
        """Return the newest entry that this snapshot has read."""
        return self._state.head

    @property
    def roster(self) -> Roster:
        """Return the ledger's roster. It needs no query until a new update arrives."""
        if self._roster is None or list(self._roster.updates) != self._state.updates:
            self._roster = self.ledger.roster()
        return self._roster

    @property
    def sites(self) -> dict[str, Site]:
        """Return the enrolled sites by name, in alphabetical order."""
        return dict(sorted(self._state.sites.items()))

    @property
    def invitations(self) -> dict[str, SiteInvited]:
        """Return the invitations that no station has answered yet, by site."""
        return self._state.invitations

    @property
    def viewers(self) -> dict[str, Viewer]:
        """Return the viewers by the SHA-256 of their token, except those from a compromised key."""
        keys = self.roster.keys
        return {
            token: viewer
            for token, viewer in self._state.viewers.items()
            if not keys[viewer.issuer].in_doubt(viewer.entry)
        }

    def site(self, name: str) -> Site:
        """Return the enrolled site with this name, or raise BadInput."""
        if site := self._state.sites.get(name):
            return site
        if invited := self.invitations.get(name):
            raise SiteNotEnrolled(name, has_agent=invited.agent)
        if not self._state.sites:
            raise NoSitesYet(name)
        if below := sorted(site for site in self._state.sites if matches(site, name)):
            raise UnknownSite(name, f"Give the full name of one site: {listing(below)}.")
        raise UnknownSite(name, suggestion(name, self._state.sites))

    def site_of(self, station: str) -> Site | None:
        """Return the site of a station, but only while this station is the one enrolled there."""
        site = self._state.enrolled.get(station)
        return site if site and self._state.sites.get(site.name) == site else None

    def all_stations(self, name: str | None = None) -> list[Site]:
        """List every station that was ever enrolled, at one site or at all, oldest first."""
        return [site for site in self._state.enrolled.values() if name in (None, site.name)]

    def view_of(self, site: Site) -> StationView:
        """Return the present state of a site's station."""
        return self._state.stations[site.station]

    def has_certain_history(self, site: Site) -> bool:
        """Say whether a station's switches give its past, with no uncertain record or time."""
        view = self.view_of(site)
        journal = view.journal
        clock_is_off = journal.last and journal.last.clock_is_off
        is_uncertain = view.forks or site.station in self._state.uncertain_clocks
        return not (journal.gaps or journal.irregular or clock_is_off or is_uncertain)

    def replaced_at(self, site: Site) -> datetime | None:
        """Return when a new station replaced this one, if that has happened."""
        return self._state.replaced.get(site.station)

    def marks(self, site: str) -> RollbackMarks:
        """Return the packages that were rolled back at a site."""
        return self._state.marks.get(site, {})

    def next_counter(self, site: Site) -> int:
        """Return the counter for the next order to a site."""
        return max(self.view_of(site).counter, self._state.least_counter) + 1

    def traffic(
        self, kind: type[E], site: str | None = None, inspection: str | None = None
    ) -> list[FoundEntry[E]]:
        """List the entries of one kind of TRAFFIC. Refuse if the index hides one of them."""
        until = _number_of(self.head)
        found = self.ledger.find(kind, site=site, inspection=inspection)
        found = [each for each in found if each.number <= until]
        if len(found) != self._count_traffic(kind.kind(), site, inspection):
            self.ledger.check_links()  # Its error is better, because it names the entry.
            raise EntryHidden
        return found

    def station_key(self, name: str, station: str) -> PublicKey | None:
        """Return a station's key, if the station was ever enrolled for the site with this name."""
        site = self._state.enrolled.get(station)
        return site.key if site and site.name == name else None

    def _count_traffic(self, kind: str, site: str | None, inspection: str | None) -> int:
        by_site = self._state.traffic_counts
        chosen = by_site.values() if site is None else [by_site.get(site, {})]
        prefix = f"{kind}/{inspection}/" if inspection else f"{kind}/"
        return sum(
            count for counts in chosen for key, count in counts.items() if key.startswith(prefix)
        )

    def _load(self) -> _State:
        """Return the saved state if the database still agrees with it, or else an empty one."""
        with suppress(OSError, Refused):
            saved = decode(self._path.read_bytes(), _State, "The saved snapshot")
            if saved.head and self.ledger.holds(saved.head):
                rows = self.ledger.of_kinds(kind for kind in get_args(Event) if kind not in TRAFFIC)
                rows = [
                    (stored, index) for stored, index in rows if stored.number <= saved.head.number
                ]
                digest = ""
                for stored, index in rows:
                    digest = _chained(digest, stored, index)
                if digest == saved.other_entries_hash:
                    self.ledger.checked_before = {stored for stored, _ in rows}
                    return saved
        return _State()

    def _check_and_add(self, prechecked: PrecheckedEntry) -> None:
        state = self._state
        stored = prechecked.stored
        is_right = bool(prechecked.index_is_right)
        index = checked_index(stored, prechecked.index, state.head, is_right=is_right)
        entry = self.ledger.authenticated(stored, self.station_key, prechecked.proofs)
        self._compare_clocks(entry)
        self._add_event(entry)
        if index["kind"] in _TRAFFIC_KINDS:
            counts = state.traffic_counts.setdefault(index["site"], {})
            key = f"{index['kind']}/{index['inspection'] or ''}/"
            counts[key] = counts.get(key, 0) + 1
        else:
            state.other_entries_hash = _chained(state.other_entries_hash, stored, index)
        state.head = stored.head

    def _compare_clocks(self, entry: Entry) -> None:
        """Note each station whose receipt has a later time than the person's entry after it."""
        times = self._state.recent_receipt_times
        if isinstance(entry.event, entries.StationSigned):
            times[entry.signer] = max(entry.time, times.get(entry.signer, entry.time))
            return
        limit = entry.time + NEGLIGIBLE
        self._state.uncertain_clocks |= {station for station, time in times.items() if time > limit}
        times.clear()

    def _add_event(self, entry: Entry) -> None:
        state = self._state
        match event := entry.event:
            case Receipt():
                self._add_receipt(event)
            case entries.Forked():
                self._add_fork(entry.signer, event.record)
            case Ordered():
                self._add_order(event.signed)
            case entries.Resumed():
                state.least_counter = max(state.least_counter, event.counter)
                for order in event.orders:
                    self._add_order(order)
            case entries.Updated():
                self._add_update(event.signed.hash)
            case SiteInvited():
                state.invitations[event.site] = event
            case entries.SiteAdded():
                self._add_site(event, entry.time)
            case entries.SiteRemoved():
                state.sites.pop(event.site, None)
                state.invitations.pop(event.site, None)
            case entries.ViewerAdded():
                state.viewers[event.token] = Viewer(event.name, entry.signer, entry.number)
            case entries.ViewerRemoved():
                state.viewers.pop(event.token, None)

    def _add_update(self, digest: str) -> None:
        stations = self._state.stations
        self._state.updates.append(digest)
        for station, view in stations.items():
            stations[station] = replace(view, lacking=view.lacking | {digest})

    def _add_site(self, event: entries.SiteAdded, time: datetime) -> None:
        state = self._state
        site = Site.added_by(event)
        state.sites[site.name] = site
        state.enrolled[site.station] = site
        if event.replaces:
            state.replaced[event.replaces] = time
        state.stations.setdefault(site.station, StationView(lacking=frozenset(state.updates)))
        state.invitations.pop(site.name, None)

    def _add_order(self, signed: Signed) -> None:
        stations = self._state.stations
        station = signed.unverified(Order).station
        if station in stations:
            stations[station] = stations[station].after_order(signed)

    def _add_receipt(self, receipt: Receipt) -> None:
        state = self._state
        record = receipt.record
        station = receipt.signed.key
        view = state.stations[station].after_receipt(record)
        site = state.sites.get(record.site)
        if site and site.station == station and record.number > view.journal.newest:
            view = replace(view, journal=view.journal.after(record, receipt.signed.hash))
            state.marks[record.site] = marks_after(self.marks(record.site), record)
        else:
            state.out_of_order.add(record.site)
        state.stations[station] = view

    def _add_fork(self, station: str, record: Record) -> None:
        view = self._state.stations[station]
        self._state.stations[station] = replace(view, forks=(*view.forks, record))
        self._state.marks[record.site] = _with_marks_of(self.marks(record.site), [record])

    def _replay_receipts(self, name: str) -> None:
        """Compute a site's journals and marks again, with its receipts in their own order."""
        receipts = [found.event for found in self.traffic(Receipt, name)]
        receipts.sort(key=lambda receipt: receipt.record.number)
        marks: RollbackMarks = {}
        for site in self.all_stations(name):
            journal = JournalSummary()
            for receipt in (each for each in receipts if each.signed.key == site.station):
                record = receipt.record
                if record.number > journal.newest:
                    journal = journal.after(record, receipt.signed.hash)
                    marks = marks_after(marks, record)
            marks = _with_marks_of(marks, self.view_of(site).forks)
            self._state.stations[site.station] = replace(self.view_of(site), journal=journal)
        self._state.marks[name] = marks
        self._state.out_of_order.remove(name)


def _with_marks_of(marks: RollbackMarks, forks: Sequence[Record]) -> RollbackMarks:
    """Add the rollbacks in forked records. A rollback counts on either side of a fork."""
    return {**marks, **{mark.release.sha256: mark for record in forks for mark in marks_of(record)}}


def _number_of(head: Head | None) -> int:
    return head.number if head else 0


def _chained(before: str, stored: StoredEntry, index: IndexValues | None) -> str:
    return sha256(msgspec.msgpack.encode((before, stored, index)))
