"""Checks a whole ledger by replaying it from its first entry. It does not trust the index."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace

from inspkg_packager.base.errors import InspkgError, Refused
from inspkg_packager.base.references import Head, Release
from inspkg_packager.protocol.orders import Order
from inspkg_packager.protocol.records import Learned, Record
from inspkg_packager.signing.keys import Proofs, PublicKey
from inspkg_packager.signing.signed import Signed
from inspkg_packager.signing.trust import Roster
from inspkg_packager.signing.updates import Approval
from inspkg_registry.ledger import entries, rules
from inspkg_registry.ledger.index import index_of
from inspkg_registry.ledger.reading import FoundEntry
from inspkg_registry.ledger.signature_checks import PrecheckedEntry
from inspkg_registry.views.approval_rules import APPROVAL_EVENTS, ApprovalEvent, ApprovalRules
from inspkg_registry.views.confirmations import Confirmations
from inspkg_registry.views.history import HistoryItem, history_item


@dataclass
class LedgerAudit:
    """What an audit found in a ledger, and the stored files that the ledger names."""

    entries: int = 0
    head: Head | None = None
    roster: Roster | None = None
    problems: list[str] = field(default_factory=list)
    findings: list[str] = field(default_factory=list)  # These broke no rule when they happened.
    index_is_wrong: bool = False  # The index can be built again from the entries.
    golden_sets: set[str] = field(default_factory=set)
    datasets: set[str] = field(default_factory=set)
    borrowed_sets: set[str] = field(default_factory=set)  # used, but their images are not stored
    files: dict[str, str] = field(default_factory=dict)  # a description for each SHA-256


class LedgerAuditor:
    """Checks a ledger's entries in order. It can continue when the ledger has grown."""

    def __init__(self) -> None:
        self._audit = LedgerAudit()
        self._replay: _Replay | None = None
        self._index_problems: list[str] = []

    def check(self, next_entries: Iterable[PrecheckedEntry]) -> LedgerAudit:
        """Check the next entries, and return what was found in all entries so far."""
        audit = self._audit
        for prechecked in next_entries:
            stored = prechecked.stored
            try:
                self._replay = self._replay or _Replay(rules.founding_roster(stored), audit)
                self._replay.check(stored, prechecked.proofs)
            except InspkgError as error:
                audit.problems.append(f"Entry {stored.number}: {error.cause}")
                if self._replay is None:
                    return audit  # Without the founders, no other entry can be checked.
            if prechecked.index_is_right is False:
                self._index_problems.append(f"The index is wrong about entry {stored.number}.")
            audit.entries += 1
            audit.head = stored.head
        if self._replay is None:
            return LedgerAudit(problems=["The ledger is empty."])
        return replace(
            audit,
            roster=self._replay.roster,
            problems=[*audit.problems, *self._index_problems],
            findings=list(self._replay.unconfirmed_approvals()),
            index_is_wrong=bool(self._index_problems),
        )


def audit_entries(ledger: Iterable[entries.StoredEntry]) -> LedgerAudit:
    """Check entries that come without an index, such as those of a backup."""
    return LedgerAuditor().check(map(PrecheckedEntry, ledger))


def signed_while_compromised(
    ledger: Iterable[entries.StoredEntry], roster: Roster
) -> Iterator[HistoryItem]:
    """Yield what keys signed while they were compromised. The ledger must have passed its audit."""
    if not any(status.in_doubt_since for status in roster.keys.values()):
        return
    for entry in map(rules.parse, ledger):
        status = roster.keys.get(entry.signer)
        if status and status.in_doubt(entry.number):
            found = FoundEntry(
                number=entry.number, time=entry.time, signer=entry.signer, event=entry.event
            )
            yield history_item(found, roster)


class _JournalLinks:
    """Checks the chain of one station's records. It forgets a record that has both neighbors."""

    def __init__(self) -> None:
        self._unbroken_until = 0
        self._links: dict[int, tuple[str | None, str]] = {}  # the previous hash, and its own

    def add(self, record: Record, digest: str) -> None:
        number = record.number
        is_new = number > self._unbroken_until and number not in self._links
        _require(is_new, f"Record {number} of {record.site} is in the ledger twice.")
        self._links[number] = (record.previous, digest)
        is_forked = self._is_broken_before(number) or self._is_broken_before(number + 1)
        while self._unbroken_until + 1 in self._links:
            self._links.pop(self._unbroken_until, None)
            self._unbroken_until += 1
        _require(
            not is_forked, f"The journal of {record.site} forks: its records contradict each other."
        )

    def _is_broken_before(self, number: int) -> bool:
        if number not in self._links or number - 1 not in self._links:
            return False
        claimed, _ = self._links[number]
        _, actual = self._links[number - 1]
        return claimed not in (None, actual)


class _Replay:
    """What the entries so far have said. The next entry must agree with it."""

    def __init__(self, roster: Roster, audit: LedgerAudit) -> None:
        self.roster = roster
        self._audit = audit
        self._stations: dict[tuple[str, str], PublicKey] = {}
        self._journals: dict[str, _JournalLinks] = defaultdict(_JournalLinks)
        self._open_orders: set[Signed] = set()
        self._approvals: dict[str, Signed] = {}
        self._confirmations = Confirmations(roster)
        self._exports: dict[str, tuple[str, int]] = {}  # the signer and entry, by package
        self._format_1_packages: set[str] = set()
        self._thresholds: dict[str, dict[str, dict[str, float]]] = {}
        self._versions: dict[str, int] = defaultdict(int)
        self._approval_history: dict[str, list[FoundEntry[ApprovalEvent]]] = defaultdict(list)
        self._with_declines: set[str] = set()  # inspections
        self._first_ordered: dict[Release, int] = {}

    def check(self, stored: entries.StoredEntry, proofs: Proofs | None) -> None:
        """Add the next entry, and refuse if it breaks a rule."""
        entry = rules.authenticate(stored, self.roster, self._station_key, proofs)
        try:
            self._note_files(entry.event)
            self._note_for_approvals(entry)
            self._add(entry, proofs)
        finally:  # A broken link causes the other errors, so its error replaces them.
            rules.check_link(entry, self._audit.head)

    def unconfirmed_approvals(self) -> Iterator[str]:
        """Describe each approval whose key nobody but the exporter has confirmed."""
        for signed in self._approvals.values():
            with suppress(Refused):  # An approval that is not valid was already reported.
                release = self.roster.verified(signed, Approval, "approve", at=0).release
                exporter, _ = self._export_of(release.sha256)
                try:
                    self._confirmations.check(signed.key, exporter)
                except Refused as error:
                    yield f"{release}: {error.cause}"

    def _station_key(self, site: str, key_id: str) -> PublicKey | None:
        return self._stations.get((site, key_id))

    def _note_files(self, event: entries.Event) -> None:
        audit = self._audit
        if run := getattr(event, "run", None):
            audit.files[run.evidence] = "the evidence of a gate run"
            audit.files[run.samples] = "the image list of a gate run"
            audit.borrowed_sets.add(run.samples)
        match event:
            case entries.GoldenStored() | entries.GoldenAccepted() | entries.GoldenExtended():
                audit.files[event.golden_set] = f"a golden set of {event.inspection}"
                audit.golden_sets.add(event.golden_set)
            case entries.DatasetAdded():
                audit.files[event.samples] = f"the data set {event.name}"
                audit.datasets.add(event.samples)
            case entries.DatasetUsed():
                audit.files.setdefault(event.samples, f"the data set {event.name}")
                audit.borrowed_sets.add(event.samples)
            case entries.Exported():
                audit.files[event.release.sha256] = f"the package {event.release}"

    def _note_for_approvals(self, entry: entries.Entry) -> None:
        if isinstance(event := entry.event, APPROVAL_EVENTS):
            found = FoundEntry(
                number=entry.number, time=entry.time, signer=entry.signer, event=event
            )
            self._approval_history[index_of(entry)["inspection"]].append(found)

    def _approval_rules(self, inspection: str) -> ApprovalRules:
        def was_ordered(release: Release, before: int) -> bool:
            return self._first_ordered.get(release, before) < before

        return ApprovalRules(self._approval_history[inspection], self.roster, was_ordered)

    def _add(self, entry: entries.Entry, proofs: Proofs | None) -> None:
        match event := entry.event:
            case entries.Receipt():
                self._add_receipt(event)
            case entries.Ordered():
                self._add_order(event.signed, entry.number, proofs)
            case entries.Updated():
                self.roster.take(event.signed, entry.number)
            case entries.ThresholdsSet():
                self._add_thresholds(event)
            case entries.Exported():
                self._add_export(event, entry)
            case entries.Approved():
                self._add_approval(event.signed, entry.number)
            case entries.PackageDeclined(release=release):
                self._with_declines.add(release.inspection)
                self._approval_rules(release.inspection).check_independent(release, entry.signer)
            case entries.KeyConfirmed():
                self._confirmations.take(event.signed, entry.number)
            case entries.SiteAdded():
                key = PublicKey.from_pem(event.public_key)
                self._stations[event.site, key.id] = key
            case entries.Resumed():
                self._open_orders |= set(event.orders)
                for lost in event.releases:
                    name = lost.inspection
                    self._versions[name] = max(self._versions[name], lost.version)

    def _add_thresholds(self, event: entries.ThresholdsSet) -> None:
        sets = self._thresholds.setdefault(event.inspection, {})
        before = sets.pop(event.site or "", {})
        if event.new:
            sets[event.site or ""] = event.new
        _require(
            event.old == before, "The entry's old thresholds are not those that were last set."
        )

    def _add_export(self, event: entries.Exported, entry: entries.Entry) -> None:
        release = event.release
        self._exports[release.sha256] = (entry.signer, entry.number)
        if event.format == 1:
            self._format_1_packages.add(release.sha256)
        before = self._versions[event.inspection]
        self._versions[event.inspection] = release.version
        _require(release.version == before + 1, f"{release} does not follow version {before}.")
        recorded = self._thresholds.get(event.inspection)
        exported = {"": event.thresholds, **event.site_thresholds}
        _require(exported == recorded, f"{release} has thresholds that nobody set.")

    def _export_of(self, package: str) -> tuple[str, int]:
        _require(
            package in self._exports, "The entry names a package whose export is not recorded."
        )
        return self._exports[package]

    def _add_approval(self, signed: Signed, number: int) -> None:
        self._approvals[signed.hash] = signed
        approval = self.roster.verified(signed, Approval, "approve")
        _require(approval.entry == number, "The approval was signed for another ledger entry.")
        exporter, _ = self._export_of(approval.release.sha256)
        release = approval.release
        self.roster.check_approval(release, exporter, signed)
        # Before format 2, only the exporter was excluded.
        if release.sha256 not in self._format_1_packages:
            self._approval_rules(release.inspection).check_independent(release, signed.key)

    def _approval_counts(self, signed: Signed) -> bool:
        release = signed.unverified(Approval).release
        with suppress(Refused):
            exporter, _ = self._export_of(release.sha256)
            self.roster.check_approval(release, exporter, signed)
            self._confirmations.check(signed.key, exporter)
            return True
        return False

    def _add_order(self, signed: Signed, number: int, proofs: Proofs | None) -> None:
        self._open_orders.add(signed)
        order = signed.verified(Order, self.roster.person(signed.key, "apply").key, proofs)
        if order.recall:
            return  # No rule may block a rollback.
        release = order.release
        exporter, exported_at = self._export_of(release.sha256)
        if order.start:
            return  # It only starts a package that an earlier order installed.
        self._first_ordered.setdefault(release, number)
        if release.inspection in self._with_declines:
            approval_rules = self._approval_rules(release.inspection)
            declines = approval_rules.open_declines(release, self._approval_counts)
            _require(not declines, f"{release} was ordered, although it was declined.")
        is_format_1 = release.sha256 in self._format_1_packages
        # Before format 2, a package was allowed even if it decided exactly as a revoked one did.
        if is_format_1 and release not in self.roster.revoked:
            self.roster.check_signature(exporter, exported_at, str(release))
        else:
            self.roster.check_release(release, exporter, exported_at)
        if self.roster.approval_required:
            self.roster.check_approval(release, exporter, order.approval)
            is_recorded = order.approval is not None and order.approval.hash in self._approvals
            _require(is_recorded, "The order's approval is not recorded in the ledger.")
            if order.approval and not is_format_1:
                self._confirmations.check(order.approval.key, exporter)

    def _add_receipt(self, event: entries.Receipt) -> None:
        record = event.record
        self._journals[event.signed.key].add(record, event.signed.hash)
        if order := record.answers:
            is_open = order in self._open_orders
            _require(is_open, "The station received an order that is not in the ledger.")
            self._open_orders.remove(order)
        if isinstance(record.act, Learned):
            missing = self.roster.lacking(record.act.updates)
            _require(not missing, "The station received an update that is not in the ledger.")


def _require(condition: bool, otherwise: str) -> None:
    if not condition:
        raise Refused(otherwise)
