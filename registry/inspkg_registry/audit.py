"""Checks the whole ledger from its first entry, trusting no index."""

from dataclasses import dataclass, field

from inspkg_packager.errors import InspkgError, Refused, counted
from inspkg_packager.keys import PublicKey
from inspkg_packager.manifest import Head
from inspkg_packager.people import Roster
from inspkg_packager.progress import Progress
from inspkg_packager.signed import Signed
from inspkg_packager.station.journal import follows
from inspkg_packager.station.records import Applied, Declined, Order
from inspkg_registry import entries, rules
from inspkg_registry.ledger import Ledger
from inspkg_registry.tables import index_of

REBUILD = "`inspkg audit --rebuild-index` repairs that."


@dataclass
class LedgerAudit:
    entries: int = 0
    head: Head | None = None
    problems: list[str] = field(default_factory=list)
    golden_sets: set[str] = field(default_factory=set)
    datasets: set[str] = field(default_factory=set)
    borrowed_sets: set[str] = field(default_factory=set)  # measured on, but its images not kept
    files: dict[str, str] = field(default_factory=dict)  # SHA-256: what it is


def audit_ledger(ledger: Ledger, progress: Progress) -> LedgerAudit:
    audit, head = LedgerAudit(), ledger.head
    story: _Story | None = None
    for stored, index in progress(ledger.walk(), "Checking entries", head.number if head else 0):
        try:
            story = story or _Story(rules.founding_roster(stored), audit)
            entry = rules.authenticate(stored, story.roster, story.station_key)
            if index != index_of(entry):
                audit.problems.append(f"The index is wrong about entry {entry.number}. {REBUILD}")
            try:
                story.add(entry.event)
            finally:  # A broken link is the cause of whatever else is wrong, so it speaks last.
                rules.check_link(entry, audit.head)
        except InspkgError as error:
            audit.problems.append(f"Entry {stored.number}: {error.cause}")
            if story is None:
                return audit  # Without the founders, no other entry can be checked.
        audit.entries, audit.head = audit.entries + 1, stored.head
    if head is None:
        audit.problems.append("The ledger is empty.")
    if stray := ledger.stray_index_rows():
        audit.problems.append(f"The index has {counted(stray, 'row')} for entries that are gone.")
    return audit


class _Story:
    """What the entries so far have said, which the next must agree with."""

    def __init__(self, roster: Roster, audit: LedgerAudit) -> None:
        self.roster, self._audit = roster, audit
        self._stations: dict[tuple[str, str], PublicKey] = {}
        self._last_receipt: dict[str, Signed] = {}
        self._open_orders: set[bytes] = set()
        self._thresholds: dict[str, dict[str, float]] = {}
        self._versions: dict[str, int] = {}

    def station_key(self, site: str, key_id: str) -> PublicKey | None:
        return self._stations.get((site, key_id))

    def add(self, event: entries.Event) -> None:
        if run := getattr(event, "run", None):
            self._audit.files[run.evidence] = "a gate run's evidence"
        match event:
            case entries.PersonAdded():
                self.roster.enroll(event.grant)
            case entries.GoldenStored() | entries.GoldenAccepted():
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
                self._add_export(event)
            case entries.SiteAdded():
                key = PublicKey.from_pem(event.public_key)
                self._stations[event.site, key.id] = key
            case entries.Ordered():
                self.roster.verified(event.signed, Order, "operator")
                self._open_orders.add(event.signed.signature)
            case entries.Receipt():
                self._add_receipt(event)

    def _add_export(self, event: entries.Exported) -> None:
        name, release = event.inspection, event.release
        self._audit.files[release.sha256] = f"the package {release}"
        before, self._versions[name] = self._versions.get(name, 0), release.version
        _require(release.version == before + 1, f"{release} does not follow version {before}.")
        recorded = self._thresholds.get(name)
        _require(event.thresholds == recorded, f"{release} has thresholds that nobody set.")

    def _add_receipt(self, event: entries.Receipt) -> None:
        station = event.signed.key
        before, self._last_receipt[station] = self._last_receipt.get(station), event.signed
        record = follows(event.signed, before, self._stations[event.record.site, station])
        if isinstance(record.act, Applied | Declined):
            order = record.act.order.signature
            _require(order in self._open_orders, "The station had an order that the ledger lacks.")
            self._open_orders.remove(order)


def _require(holds: bool, otherwise: str) -> None:
    if not holds:
        raise Refused(otherwise)
