"""How things stand: the ledger, checked entry by entry and folded into the present.

Each reader keeps their own beside their key, so they check each entry once. That makes opening a
registry quick, and leaves an edit to the database no way to change what a site seems to run.
"""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Self, get_args

import msgspec
from msgspec.structs import replace

from inspkg_packager.base.documents import Document, decode, encode, sha256
from inspkg_packager.base.errors import BadInput, Refused
from inspkg_packager.base.progress import Progress, silent
from inspkg_packager.base.references import Head
from inspkg_packager.base.text import suggestion
from inspkg_packager.protocol.orders import Order
from inspkg_packager.protocol.records import NEGLIGIBLE, Record
from inspkg_packager.signing.keys import PublicKey
from inspkg_packager.signing.signed import Signed
from inspkg_packager.signing.trust import Roster
from inspkg_packager.station.rules.rolled_back import RollbackMarks, marks_after, marks_of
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
from inspkg_registry.ledger.reading import E, FoundEntry, IndexRow, Ledger, LedgerDamaged
from inspkg_registry.views.sites import Site
from inspkg_registry.views.stations.view import JournalSummary, StationView

# Nearly all of a large ledger. Every other entry is read again at each opening.
TRAFFIC: tuple[type[Ordered | Receipt | SummariesImported], ...] = (
    Ordered,
    Receipt,
    SummariesImported,
)
_TRAFFIC_KINDS = {kind.kind() for kind in TRAFFIC}
_WORTH_SAVING, _WORTH_SHOWING = 20, 5000  # new entries


class Viewer(Document, frozen=True):
    name: str
    issuer: str
    entry: int


class _Folded(msgspec.Struct, forbid_unknown_fields=True, tag="inspkg snapshot 3"):
    head: Head | None = None
    rest: str = ""  # a running hash of the entries that are not traffic, and their index rows
    tally: dict[str, dict[str, int]] = {}  # traffic by site, then by kind and inspection
    sites: dict[str, Site] = {}
    invitations: dict[str, SiteInvited] = {}
    enrolled: dict[str, Site] = {}  # by station, removed ones too
    stations: dict[str, StationView] = {}
    marks: dict[str, RollbackMarks] = {}  # by site: they outlive its station
    updates: list[str] = []
    viewers: dict[str, Viewer] = {}  # by the SHA-256 of their token
    least_counter: int = 0
    unsealed: dict[str, datetime] = {}  # each station's latest receipt since a person last signed
    clocks_in_doubt: set[str] = set()
    replaced: dict[str, datetime] = {}  # stations that were made anew, and when
    late: set[str] = set()  # sites with receipts that came out of order


class LedgerSnapshot:
    def __init__(self, ledger: Ledger, memory: Path, progress: Progress = silent) -> None:
        self.ledger, self._memory, self._progress = ledger, memory, progress
        self._now = self._recall()
        self._saved = self._now.head
        self._roster: Roster | None = None

    def current(self) -> Self:
        """Take in what has been added since."""
        head = self.ledger.head
        if head != self._now.head:
            if self._now.head and not self.ledger.holds(self._now.head):
                self._now = self._recall()  # A transaction was undone, or the registry restored.
                self._saved = self._now.head
            news = self.ledger.linked(self._now.head)
            count = (head.number if head else 0) - (self._now.head.number if self._now.head else 0)
            shown = self._progress if count > _WORTH_SHOWING else silent
            for stored, index in shown(news, "Checking new entries", count):
                self._take(self.ledger.authenticated(stored, self.station_key), stored, index)
        while self._now.late:
            self._refold(min(self._now.late))
        return self

    def to_save(self) -> bytes | None:
        """Return what the reader should keep for the next opening, if enough of it is new."""
        head = self._now.head
        saved = self._saved
        is_due = head and (not saved or not 0 <= head.number - saved.number < _WORTH_SAVING)
        if not is_due or self.ledger.database.in_transaction:
            return None
        self._saved = head
        return encode(self._now)

    @property
    def head(self) -> Head | None:
        return self._now.head

    @property
    def roster(self) -> Roster:
        """The ledger's, with no query while no update has come."""
        if self._roster is None or list(self._roster.updates) != self._now.updates:
            self._roster = self.ledger.roster()
        return self._roster

    @property
    def sites(self) -> dict[str, Site]:
        return dict(sorted(self._now.sites.items()))

    @property
    def invitations(self) -> dict[str, SiteInvited]:
        """Sites that wait for their station to answer."""
        return self._now.invitations

    @property
    def viewers(self) -> dict[str, Viewer]:
        """By the SHA-256 of their token. None that a compromised key issued."""
        keys = self.roster.keys
        return {t: v for t, v in self._now.viewers.items() if not keys[v.issuer].in_doubt(v.entry)}

    def site(self, name: str) -> Site:
        if site := self._now.sites.get(name):
            return site
        if invited := self.invitations.get(name):
            raise BadInput(
                f"The station of {name} has yet to answer its invitation, or to be accepted.",
                f"Start its agent, and then: inspkg site accept {name}"
                if invited.agent
                else "Run `inspkg station enroll` there, and bring its file to `inspkg receipts`.",
            )
        first = f"Add it with: inspkg site add {name} --dir DIR"
        raise BadInput(f"There is no site {name}.", suggestion(name, self._now.sites) or first)

    def site_of(self, station: str) -> Site | None:
        """Only while the site is on record with this very station."""
        site = self._now.enrolled.get(station)
        return site if site and self._now.sites.get(site.name) == site else None

    def all_stations(self, name: str | None = None) -> list[Site]:
        """Those of removed sites too, oldest first."""
        return [site for site in self._now.enrolled.values() if name in (None, site.name)]

    def view_of(self, site: Site) -> StationView:
        return self._now.stations[site.station]

    def is_plain(self, site: Site) -> bool:
        """Whether its switches tell its whole past, with no doubt about any record or time."""
        view = self.view_of(site)
        journal = view.journal
        ahead = journal.last and journal.last.clock_is_off
        in_doubt = view.forks or site.station in self._now.clocks_in_doubt
        return not (journal.gaps or journal.irregular or ahead or in_doubt)

    def replaced_at(self, site: Site) -> datetime | None:
        """When a new station took this one's place in its folder."""
        return self._now.replaced.get(site.station)

    def marks(self, site: str) -> RollbackMarks:
        return self._now.marks.get(site, {})

    def next_counter(self, site: Site) -> int:
        return max(self.view_of(site).counter, self._now.least_counter) + 1

    def traffic(
        self, kind: type[E], site: str | None = None, inspection: str | None = None
    ) -> list[FoundEntry[E]]:
        """Entries of one kind of TRAFFIC, counted so that the index cannot hide one."""
        until = self._now.head.number if self._now.head else 0
        found = self.ledger.find(kind, site=site, inspection=inspection)
        tallies = self._now.tally.values() if site is None else [self._now.tally.get(site, {})]
        wanted = f"{kind.kind()}/" + (f"{inspection}/" if inspection else "")
        count = sum(n for tally in tallies for key, n in tally.items() if key.startswith(wanted))
        if len(found := [each for each in found if each.number <= until]) != count:
            self.ledger.check_links()  # which names the entry
            raise LedgerDamaged("The index has hidden an entry.", "Run: inspkg audit")
        return found

    def _recall(self) -> _Folded:
        """What was saved, if the database still agrees with it."""
        with suppress(OSError, Refused):
            saved, rest = decode(self._memory.read_bytes(), _Folded, "It"), ""
            if saved.head and self.ledger.holds(saved.head):
                rows = self.ledger.of_kinds(kind for kind in get_args(Event) if kind not in TRAFFIC)
                rows = [row for row in rows if row[0].number <= saved.head.number]
                for stored, index in rows:
                    rest = _chained(rest, stored, index)
                if rest == saved.rest:
                    self.ledger.checked_before = {stored for stored, _ in rows}
                    return saved
        return _Folded()

    def station_key(self, name: str, station: str) -> PublicKey | None:
        site = self._now.enrolled.get(station)
        return site.key if site and site.name == name else None

    def _take(self, entry: Entry, stored: StoredEntry, index: IndexRow) -> None:
        now = self._now
        if isinstance(entry.event, entries.StationSigned):
            now.unsealed[entry.signer] = max(entry.time, now.unsealed.get(entry.signer, entry.time))
        else:
            late = entry.time + NEGLIGIBLE
            now.clocks_in_doubt |= {
                station for station, time in now.unsealed.items() if time > late
            }
            now.unsealed = {}
        match event := entry.event:
            case Receipt():
                self._take_receipt(event)
            case entries.Forked():
                self._take_fork(entry.signer, event.record)
            case Ordered():
                self._take_order(event.signed)
            case entries.Resumed():
                now.least_counter = max(now.least_counter, event.counter)
                for order in event.orders:
                    self._take_order(order)
            case entries.Updated():
                now.updates.append(event.signed.hash)
                for station, view in now.stations.items():
                    lacking = view.lacking | {event.signed.hash}
                    now.stations[station] = replace(view, lacking=lacking)
            case SiteInvited():
                now.invitations[event.site] = event
            case entries.SiteAdded():
                site = now.sites[event.site] = Site.added_by(event)
                now.enrolled[site.station] = site
                if event.replaces:
                    now.replaced[event.replaces] = entry.time
                now.stations.setdefault(site.station, StationView(frozenset(now.updates)))
                now.invitations.pop(event.site, None)
            case entries.SiteRemoved():
                now.sites.pop(event.site, None)
                now.invitations.pop(event.site, None)
            case entries.ViewerAdded():
                now.viewers[event.token] = Viewer(event.name, entry.signer, entry.number)
            case entries.ViewerRemoved():
                now.viewers.pop(event.token, None)
        if index["kind"] in _TRAFFIC_KINDS:
            tally, key = (
                now.tally.setdefault(index["site"], {}),
                f"{index['kind']}/{index['inspection'] or ''}/",
            )
            tally[key] = tally.get(key, 0) + 1
        else:
            now.rest = _chained(now.rest, stored, index)
        now.head = stored.head

    def _take_order(self, signed: Signed) -> None:
        stations, station = self._now.stations, signed.unverified(Order).station
        if station in stations:
            stations[station] = stations[station].ordered(signed)

    def _take_receipt(self, receipt: Receipt) -> None:
        now, record, station = self._now, receipt.record, receipt.signed.key
        view = now.stations[station].heard(record)
        is_current = (site := now.sites.get(record.site)) and site.station == station
        if is_current and record.number > view.journal.newest:
            view = replace(view, journal=view.journal.after(record, receipt.signed.hash))
            now.marks[record.site] = marks_after(self.marks(record.site), record)
        else:
            now.late.add(record.site)
        now.stations[station] = view

    def _take_fork(self, station: str, record: Record) -> None:
        view = self._now.stations[station]
        self._now.stations[station] = replace(view, forks=(*view.forks, record))
        self._now.marks[record.site] = _with_marks_of(self.marks(record.site), [record])

    def _refold(self, name: str) -> None:
        receipts = sorted(
            (found.event for found in self.traffic(Receipt, name)), key=lambda r: r.record.number
        )
        marks: RollbackMarks = {}
        for site in self.all_stations(name):
            journal = JournalSummary()
            for receipt in (r for r in receipts if r.signed.key == site.station):
                if (record := receipt.record).number > journal.newest:
                    journal = journal.after(record, receipt.signed.hash)
                    marks = marks_after(marks, record)
            marks = _with_marks_of(marks, self.view_of(site).forks)
            self._now.stations[site.station] = replace(self.view_of(site), journal=journal)
        self._now.marks[name] = marks
        self._now.late.remove(name)


def _with_marks_of(marks: RollbackMarks, forks: Sequence[Record]) -> RollbackMarks:
    """A rollback counts on either side of a fork."""
    return {**marks, **{m.release.sha256: m for record in forks for m in marks_of(record)}}


def _chained(before: str, stored: StoredEntry, index: IndexRow | None) -> str:
    return sha256(msgspec.msgpack.encode((before, stored, index)))
