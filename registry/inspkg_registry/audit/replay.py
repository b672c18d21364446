"""Checks a whole ledger from its first entry, trusting no index."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from inspkg_packager.base.errors import InspkgError, Refused
from inspkg_packager.base.progress import Progress
from inspkg_packager.base.references import Head
from inspkg_packager.base.text import counted
from inspkg_packager.protocol.orders import Order
from inspkg_packager.protocol.records import Learned, Record
from inspkg_packager.signing.keys import PublicKey
from inspkg_packager.signing.signed import Signed
from inspkg_packager.signing.trust import Roster
from inspkg_packager.signing.updates import Approval
from inspkg_registry.audit.signature_checks import proven_walk
from inspkg_registry.ledger import entries, rules
from inspkg_registry.ledger.reading import FoundEntry, Ledger
from inspkg_registry.views.confirmations import Confirmations
from inspkg_registry.views.history import HistoryItem, history_item

REBUILD = "`inspkg audit --rebuild-index` repairs that."


@dataclass
class LedgerAudit:
    entries: int = 0
    head: Head | None = None
    roster: Roster | None = None
    problems: list[str] = field(default_factory=list)
    findings: list[str] = field(default_factory=list)  # that break no rule of their time
    golden_sets: set[str] = field(default_factory=set)
    datasets: set[str] = field(default_factory=set)
    borrowed_sets: set[str] = field(default_factory=set)  # measured on, but its images not kept
    files: dict[str, str] = field(default_factory=dict)  # SHA-256: what it is


def audit_ledger(ledger: Ledger, progress: Progress, cores: int = 1) -> LedgerAudit:
    wrong: list[str] = []

    def checking_the_index() -> Iterator[entries.StoredEntry]:
        for stored, is_indexed in proven_walk(ledger, total, cores):
            yield stored
            if not is_indexed:
                wrong.append(f"The index is wrong about entry {stored.number}. {REBUILD}")

    total = head.number if (head := ledger.head) else 0
    audit = audit_entries(progress(checking_the_index(), "Checking entries", total))
    if stray := ledger.stray_index_rows():
        wrong.append(f"The index has {counted(stray, 'row')} for entries that are gone.")
    audit.problems += wrong
    return audit


def audit_entries(ledger: Iterable[entries.StoredEntry]) -> LedgerAudit:
    audit = LedgerAudit()
    story: _Story | None = None
    for stored in ledger:
        try:
            story = story or _Story(rules.founding_roster(stored), audit)
            entry = rules.authenticate(stored, story.roster, story.station_key)
            try:
                story.add(entry)
            finally:  # A broken link is the cause of whatever else is wrong, so it speaks last.
                rules.check_link(entry, audit.head)
        except InspkgError as error:
            audit.problems.append(f"Entry {stored.number}: {error.cause}")
            if story is None:
                return audit  # Without the founders, no other entry can be checked.
        audit.entries, audit.head, audit.roster = audit.entries + 1, stored.head, story.roster
    if story is None:
        audit.problems.append("The ledger is empty.")
    else:
        audit.findings += story.unconfirmed_approvals()
    return audit


def signed_in_doubt(ledger: Iterable[entries.StoredEntry], roster: Roster) -> Iterator[HistoryItem]:
    """What compromised keys signed, from a ledger that has passed its audit."""
    if any(standing.in_doubt_since for standing in roster.keys.values()):
        for entry in map(rules.parse, ledger):
            if (standing := roster.keys.get(entry.signer)) and standing.in_doubt(entry.number):
                yield history_item(
                    FoundEntry(entry.number, entry.time, entry.signer, entry.event), roster
                )


class _Journal:
    """The links of a station's records. It forgets those that have both their neighbors."""

    def __init__(self) -> None:
        self._unbroken_until = 0
        self._links: dict[int, tuple[str | None, str]] = {}

    def add(self, record: Record, digest: str) -> None:
        links, is_new = self._links, record.number > self._unbroken_until
        _require(
            is_new and record.number not in links,
            f"Record {record.number} of {record.site} stands twice.",
        )
        links[record.number] = (record.previous, digest)
        pairs = [n for n in (record.number, record.number + 1) if n in links and n - 1 in links]
        forks = any(links[number][0] not in (None, links[number - 1][1]) for number in pairs)
        while self._unbroken_until + 1 in links:
            links.pop(self._unbroken_until, None)
            self._unbroken_until += 1
        _require(not forks, f"{record.site}'s journal forks.")


class _Story:
    """What the entries so far have said, which the next must agree with."""

    def __init__(self, roster: Roster, audit: LedgerAudit) -> None:
        self.roster, self._audit = roster, audit
        self._stations: dict[tuple[str, str], PublicKey] = {}
        self._links: dict[str, _Journal] = defaultdict(_Journal)
        self._open_orders: set[Signed] = set()
        self._approvals: dict[str, Signed] = {}
        self._confirmations = Confirmations(roster)
        self._exporters: dict[str, tuple[str, int]] = {}
        self._format_1: set[str] = set()
        self._thresholds: dict[str, dict[str, float]] = {}
        self._versions: dict[str, int] = defaultdict(int)

    def station_key(self, site: str, key_id: str) -> PublicKey | None:
        return self._stations.get((site, key_id))

    def add(self, entry: entries.Entry) -> None:
        if run := getattr(entry.event, "run", None):
            self._audit.files[run.evidence] = "a gate run's evidence"
            self._audit.files[run.samples] = "a gate run's set"
            self._audit.borrowed_sets.add(run.samples)
        match event := entry.event:
            case entries.Updated():
                self.roster.take(event.signed, entry.number)
            case entries.GoldenStored() | entries.GoldenAccepted() | entries.GoldenExtended():
                self._audit.files[event.golden_set] = f"a golden set of {event.inspection}"
                self._audit.golden_sets.add(event.golden_set)
            case entries.DatasetAdded():
                self._audit.files[event.samples] = f"the data set {event.name}"
                self._audit.datasets.add(event.samples)
            case entries.DatasetUsed():
                self._audit.files.setdefault(event.samples, f"the data set {event.name}")
                self._audit.borrowed_sets.add(event.samples)
            case entries.ThresholdsSet():
                before = self._thresholds.get(event.inspection, {})
                self._thresholds[event.inspection] = event.new
                _require(event.old == before, "Its old thresholds are not those set before it.")
            case entries.Exported():
                self._add_export(event, entry)
            case entries.Approved():
                self._approvals[event.signed.hash] = event.signed
                approval = self.roster.verified(event.signed, Approval, "change")
                _require(approval.entry == entry.number, "The approval claims another time.")
                exporter, _ = self._export_of(approval.release.sha256)
                self.roster.check_approval(approval.release, exporter, event.signed)
            case entries.KeyConfirmed():
                self._confirmations.take(event.signed, entry.number)
            case entries.SiteAdded():
                key = PublicKey.from_pem(event.public_key)
                self._stations[event.site, key.id] = key
            case entries.Ordered():
                self._add_order(event)
            case entries.Receipt():
                self._add_receipt(event)
            case entries.Resumed():
                self._open_orders |= set(event.orders)
                for lost in event.releases:
                    self._versions[lost.inspection] = max(
                        self._versions[lost.inspection], lost.version
                    )

    def unconfirmed_approvals(self) -> Iterator[str]:
        for signed in self._approvals.values():
            with suppress(Refused):  # A faulty approval is a problem already.
                release = self.roster.verified(signed, Approval, "change", at=0).release
                exporter, _ = self._export_of(release.sha256)
                try:
                    self._confirmations.check(signed.key, exporter)
                except Refused as error:
                    yield f"{release}: {error.cause}"

    def _add_export(self, event: entries.Exported, entry: entries.Entry) -> None:
        name, release = event.inspection, event.release
        self._audit.files[release.sha256] = f"the package {release}"
        self._exporters[release.sha256] = (entry.signer, entry.number)
        if event.format == 1:
            self._format_1.add(release.sha256)
        before, self._versions[name] = self._versions[name], release.version
        _require(release.version == before + 1, f"{release} does not follow version {before}.")
        recorded = self._thresholds.get(name)
        _require(event.thresholds == recorded, f"{release} has thresholds that nobody set.")

    def _export_of(self, package: str) -> tuple[str, int]:
        _require(package in self._exporters, "It names a package whose export is not on record.")
        return self._exporters[package]

    def _add_order(self, event: entries.Ordered) -> None:
        self._open_orders.add(event.signed)
        order = self.roster.verified(event.signed, Order, "apply")
        if order.recall:
            return  # Nothing stands in the way of a rollback.
        exporter, entry = self._export_of(order.release.sha256)
        if order.start:
            return  # It starts only what an earlier order installed.
        # A package that only decides as a revoked one was allowed until format 2.
        if order.release.sha256 in self._format_1 and order.release not in self.roster.revoked:
            self.roster.check_signature(exporter, entry, str(order.release))
        else:
            self.roster.check_release(order.release, exporter, entry)
        if self.roster.approval_required:
            self.roster.check_approval(order.release, exporter, order.approval)
            on_record = order.approval is not None and order.approval.hash in self._approvals
            _require(on_record, "Its approval is not on record.")
            if order.approval and order.release.sha256 not in self._format_1:
                self._confirmations.check(order.approval.key, exporter)

    def _add_receipt(self, event: entries.Receipt) -> None:
        record = event.record
        self._links[event.signed.key].add(record, event.signed.hash)
        if order := record.answers:
            _require(order in self._open_orders, "The station had an order that the ledger lacks.")
            self._open_orders.remove(order)
        if isinstance(record.act, Learned):
            lacking = self.roster.lacking(record.act.updates)
            _require(not lacking, "The station had an update that the ledger lacks.")


def _require(holds: bool, otherwise: str) -> None:
    if not holds:
        raise Refused(otherwise)
