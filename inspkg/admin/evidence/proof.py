"""Checks the signed entries of an evidence file against each other. It uses no disk and no clock.

1. Every signer's key leads back to the first admin, and had the right to sign at that entry.
2. No station's record of the period is missing (`journals.py`).
3. The threshold changes of a product form a chain that leads to each export.
4. What contents.json says about a package agrees with the export entry and the gate run.
5. The file has the entry of each order and approval behind a package that ran, unless the registry
   was restored.
6. The file has each change of trust that a station received, if the change concerns the file.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import get_args

from inspkg.admin.evidence import site_scope
from inspkg.admin.evidence.contents import Contents, PackageExtract, gate_member
from inspkg.admin.evidence.errors import RecordsMissing, require
from inspkg.admin.evidence.journals import SITE_CHANGES, Journal, Period, enrollments, journals_of
from inspkg.admin.evidence.trust import PartialRoster, concerns
from inspkg_packager.base.documents import decode_intact, sha256, showable
from inspkg_packager.base.errors import NeedsNewerInspkg, Refused
from inspkg_packager.base.references import Release
from inspkg_packager.package.evidence import Evidence
from inspkg_packager.protocol.orders import Order
from inspkg_packager.protocol.records import Learned
from inspkg_packager.recipe.site_thresholds import thresholds_at
from inspkg_packager.signing.keys import PublicKey
from inspkg_packager.signing.signed import S, Signed
from inspkg_packager.signing.trust import Roster
from inspkg_packager.signing.updates import Approval, Update
from inspkg_registry.ledger import entries, rules
from inspkg_registry.ledger.reading import E, FoundEntry
from inspkg_registry.views.inspections import GoldenEvent


@dataclass(frozen=True)
class SignedEntries:
    """Ledger entries whose signatures were checked, and the keys that follow from them."""

    roster: Roster
    found: list[FoundEntry[entries.Event]]

    def of(self, *kinds: type[E]) -> list[FoundEntry[E]]:
        """List the entries of these kinds, oldest first."""
        return [
            FoundEntry(number=each.number, time=each.time, signer=each.signer, event=each.event)
            for each in self.found
            if isinstance(each.event, kinds)
        ]

    def verified(self, signed: Signed, kind: type[S]) -> S:
        """Return a document from inside an entry, if an enrolled key has signed it."""
        require(signed.key in self.roster.keys, f"The key of a signed {kind.KIND} is missing.")
        return signed.verified(kind, self.roster.keys[signed.key].person.key)


def authenticated(stored: Sequence[entries.StoredEntry]) -> SignedEntries:
    """Check the signature of each entry. The caller must check who founded the registry."""
    require(stored, "The file has no ledger entries.")
    founded = rules.founding_roster(stored[0])
    roster = PartialRoster(founded.registry, founded.founders)
    stations: dict[tuple[str, str], PublicKey] = {}
    found = []
    previous = None
    for each in stored:
        try:
            entry = rules.authenticate(each, roster, lambda site, key: stations.get((site, key)))
            if previous is None or each.number <= previous.number + 1:
                rules.check_link(entry, previous)
            if isinstance(entry.event, entries.Updated):
                roster.take(entry.event.signed, entry.number)
        except NeedsNewerInspkg:
            raise
        except Refused as error:
            raise Refused(f"Entry {each.number}: {error.cause}") from error
        if isinstance(entry.event, entries.SiteAdded):
            key = PublicKey.from_pem(entry.event.public_key)
            stations[entry.event.site, key.id] = key
        found.append(
            FoundEntry(number=entry.number, time=entry.time, signer=entry.signer, event=entry.event)
        )
        previous = each.head
    return SignedEntries(roster, found)


class Proof:
    """The checked content of an evidence file. Creating it refuses a file that breaks a rule."""

    def __init__(
        self, contents: Contents, ledger: SignedEntries, files: Mapping[str, bytes]
    ) -> None:
        self.contents = contents
        self.ledger = ledger
        self.roster = ledger.roster
        self._files = files
        require(contents.registry == self.roster.registry, "The file names another registry.")
        require(contents.until == showable(contents.until), "The period is out of range.")
        is_known = ledger.found[-1].number <= contents.ledger_head.number
        require(is_known, "An entry is newer than the ledger that the file names.")
        self.journals = self._journals()
        self._check_orders()
        require(
            [package.release for package in contents.packages] == self.releases,
            "The list of packages differs from what the stations recorded.",
        )
        self._check_thresholds()
        for package in contents.packages:
            self._check_package(package)
        if not contents.restored:
            self._check_entries_behind_orders()
        self._check_updates()

    @cached_property
    def releases(self) -> list[Release]:
        """List the packages that ran in the period."""
        return list(dict.fromkeys(each for journal in self.journals for each in journal.releases))

    @property
    def end_is_open(self) -> bool:
        """Say whether a station's records stop before the end of the period."""
        return any(journal.after is None for journal in self.journals)

    @cached_property
    def orders(self) -> dict[Signed, Order]:
        """Return the orders in the file's entries and in the records of the period."""
        signed = [found.event.signed for found in self.ledger.of(entries.Ordered)]
        records = (found.event.record for journal in self.journals for found in journal.inside)
        signed += [record.answers for record in records if record.answers]
        return {each: self.ledger.verified(each, Order) for each in dict.fromkeys(signed)}

    def approvals(self, release: Release) -> dict[Signed, Approval]:
        """Return the approvals of a package, also those that only an order still has."""
        signed = [found.event.signed for found in self.ledger.of(entries.Approved)]
        signed += [order.approval for order in self.orders.values() if order.approval]
        own = (each for each in signed if each.unverified(Approval).release == release)
        return {each: self.ledger.verified(each, Approval) for each in own}

    def has_gate_run(self, package: PackageExtract) -> bool:
        """Say whether signed entries prove the gate figures of a package."""
        export = package.export
        return bool(export and not package.withheld and gate_member(export.gate_run) in self._files)

    def _journals(self) -> list[Journal]:
        contents = self.contents
        changes = self.ledger.of(*SITE_CHANGES)
        require(
            {found.event.site for found in changes} == {contents.site},
            f"The stations in the file are not those of {contents.site}.",
        )
        stations = {each.station for each in enrollments(changes)}
        for added in self.ledger.of(entries.SiteAdded):
            if added.event.replaces not in (None, *stations):
                raise RecordsMissing(contents.site, "the station before a reset is missing")
        receipts = self.ledger.of(entries.Receipt)
        period = Period(contents.since, contents.until)
        journals = journals_of(contents.site, changes, receipts, period, contents.uncertain_times)
        require(journals, f"{contents.site} had no station in this period.")
        return journals

    def _check_orders(self) -> None:
        """An order names the newest record that its signer knew, so that record exists."""
        for order in self.orders.values():
            require(order.site == self.contents.site, "An order is for another site.")
            for journal in self.journals:
                if journal.enrollment.station == order.station and journal.after is None:
                    newest = journal.known[-1].event.record.number
                    if order.heard > newest:
                        raise RecordsMissing(order.site, f"record {order.heard} is missing")

    def _check_thresholds(self) -> None:
        current: dict[str, dict[str, dict[str, float]]] = {}  # by product and pattern
        for found in self.ledger.found:
            match event := found.event:
                case entries.ThresholdsSet():
                    sets = current.setdefault(event.inspection, {})
                    is_complete = event.old == sets.pop(event.site or "", {})
                    sets |= {event.site or "": event.new} if event.new else {}
                case entries.Exported():
                    exported = {"": event.thresholds, **event.site_thresholds}
                    is_complete = exported == current.get(event.inspection)
                case _:
                    continue
            require(is_complete, f"A threshold change before entry {found.number} is missing.")

    def _check_package(self, package: PackageExtract) -> None:
        release = package.release
        site = self.contents.site
        self.approvals(release)
        exports = self.ledger.of(entries.Exported)
        signed = [
            site_scope.export_at(each, site) for each in exports if each.event.release == release
        ]
        expected = [package.export] if package.export and not package.withheld else []
        require(signed == expected, f"The export entry of {release} is missing, or differs.")
        if package.export is None:
            require(self.contents.restored, f"The export entry of {release} is missing.")
            return
        require(
            package.export.thresholds == self._thresholds(release.inspection, package.export.entry),
            f"The thresholds of {release} are not those that were set before its export.",
        )
        require(package.export.signer in self.roster.keys, f"The exporter of {release} is unknown.")
        if self.has_gate_run(package):
            data = self._files[gate_member(package.export.gate_run)]
            require(sha256(data) == package.export.gate_run, f"The gate run of {release} differs.")
            run = decode_intact(data, Evidence, "The gate run")
            require(
                package.figures == site_scope.figures_at(run, site),
                f"The figures of {release} differ from those of its gate run.",
            )
            require(
                run.golden_set == self._golden_set(release.inspection, package.export.entry),
                f"A change to the golden set of {release} is missing.",
            )

    def _thresholds(self, inspection: str, entry: int) -> dict[str, float]:
        """Return the values that the signed changes before an entry give to this site."""
        changes = (
            each.event for each in self.ledger.of(entries.ThresholdsSet) if each.number < entry
        )
        sets = {each.site or "": each.new for each in changes if each.inspection == inspection}
        common = sets.pop("", {})
        return thresholds_at(self.contents.site, common, {k: own for k, own in sets.items() if own})

    def _golden_set(self, inspection: str, entry: int) -> str | None:
        """Return the hash of the golden set that an inspection had before an entry."""
        changes: list[FoundEntry[GoldenEvent]] = self.ledger.of(*get_args(GoldenEvent))
        own = (each for each in changes if each.event.inspection == inspection)
        hashes = [each.event.golden_set for each in own if each.number < entry]
        return hashes[-1] if hashes else None

    def _check_entries_behind_orders(self) -> None:
        ordered = {found.event.signed for found in self.ledger.of(entries.Ordered)}
        approved = {found.event.signed for found in self.ledger.of(entries.Approved)}
        ran = set(self.releases)
        for signed, order in self.orders.items():
            if order.release in ran:
                require(signed in ordered, f"The entry of an order for {order.release} is missing.")
                is_there = order.approval is None or order.approval in approved
                require(is_there, f"The entry of an approval of {order.release} is missing.")
        with_order = {order.release for order in self.orders.values()}
        for release in self.releases:
            require(release in with_order, f"The order for {release} is missing.")

    def _check_updates(self) -> None:
        keys = {self.contents.signer or "", *signers(self.ledger.found, self.roster)}
        for found in self.ledger.of(entries.Receipt):
            act = found.event.record.act
            for signed in act.updates if isinstance(act, Learned) else ():
                update = signed.unverified(Update)
                is_needed = concerns(update.change, keys, self.releases)
                require(
                    signed.hash in self.roster.updates or not is_needed,
                    f"Entry {update.entry} is missing. It changed a key, a rule or a revocation.",
                )


def signers(found: Iterable[FoundEntry[entries.Event]], roster: Roster) -> Iterator[str]:
    """Yield each person's key that has signed one of these entries, or a document inside one."""
    for entry in found:
        event = entry.event
        inner: list[Signed | None] = [getattr(event, "signed", None)]
        if isinstance(event, entries.Ordered):
            inner.append(event.order.approval)
        elif isinstance(event, entries.StationSigned):
            record = event.record
            inner += [record.answers, getattr(record.act, "witness", None)]
            if record.answers:
                inner.append(record.answers.unverified(Order).approval)
        keys = [entry.signer, *(each.key for each in inner if each)]
        yield from (key for key in keys if key in roster.keys)
