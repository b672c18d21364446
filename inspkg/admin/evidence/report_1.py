"""The readable report of format 1.

An audit builds the report again from the signed records, and compares every byte. So this file and
report_1.html are a stored format: they use no shared wording or style, and their output never
changes. For other wording, copy both files and add a format in `check.py`.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from functools import cached_property
from importlib.resources import files

from jinja2 import Environment, StrictUndefined

from inspkg.admin.evidence import site_scope
from inspkg.admin.evidence.contents import PackageExtract, UnansweredOrder
from inspkg.admin.evidence.journals import Journal
from inspkg.admin.evidence.proof import Proof
from inspkg_packager.base.errors import Refused
from inspkg_packager.base.references import Release
from inspkg_packager.package.figures import Rate
from inspkg_packager.protocol import records
from inspkg_packager.protocol.orders import Witness
from inspkg_packager.signing import updates
from inspkg_registry.ledger import entries
from inspkg_registry.ledger.reading import FoundEntry

Row = tuple[str, ...]

_CLOCK_SLACK = timedelta(minutes=5)
_OTHER_PRODUCT = "A record about a product that did not run in this period."
_PLAIN_ACTS = {
    "enrolled": "The station created its key.",
    "learned": "The station received changes to keys, rules or revocations.",
    "pruned": "Old packages were deleted.",
    "summarized": "The station recorded daily summaries.",
    "upgraded": "The station was upgraded to a newer format.",
    "restored": "active.json did not match the journal, and was corrected.",
}


@dataclass
class _Run:
    release: Release
    start: datetime
    end: str = ""


class Report:
    """Words what a proof contains. It shows no product that did not run in the period."""

    def __init__(self, proof: Proof) -> None:
        self.proof = proof
        self.contents = proof.contents
        self._zone = timezone(timedelta(minutes=self.contents.utc_offset_minutes))
        self._products = {release.inspection for release in proof.releases}

    def page(self) -> bytes:
        """Return the report as one HTML page."""
        source = files("inspkg.admin.evidence").joinpath("report_1.html").read_text("utf-8")
        template = Environment(autoescape=True, undefined=StrictUndefined).from_string(source)
        page = template.render(
            report=self, contents=self.contents, label=_label, rate=_rate, values=_values
        )
        return page.encode(errors="backslashreplace")

    def when(self, time: datetime) -> str:
        """Return a time in the report's time zone."""
        text = time.astimezone(self._zone).isoformat(" ", "seconds")
        return f"{text[:19]} {text[19:]}"

    def who(self, key: str, entry: int) -> str:
        """Name the owner of a key, and say if the key was not trusted at this entry."""
        status = self.proof.roster.keys[key]
        return status.person.name + (" (compromised key)" if status.in_doubt(entry) else "")

    # What ran

    def runs(self) -> Iterator[Row]:
        """Yield each time that a package ran: the package, its start, its end and thresholds."""
        exports = {package.release: package.export for package in self.contents.packages}
        for journal in self.proof.journals:
            for run in self._runs(journal):
                export = exports[run.release]
                thresholds = _values(export.thresholds) if export else "not known"
                yield _label(run.release), self.when(run.start), run.end, thresholds

    def _runs(self, journal: Journal) -> list[_Run]:
        runs = []
        running: dict[Release, _Run] = {}
        for found in journal.known:
            record = found.event.record
            for release in running.keys() - set(record.releases):
                running.pop(release).end = self.when(record.time)
            for active in record.active:
                if active.release not in running:
                    running[active.release] = _Run(active.release, active.since)
                    runs.append(running[active.release])
        ended = journal.enrollment.end
        for run in running.values():
            if journal.after:
                run.end = "the end of the period"
                continue
            run.end = f"at least {self.when(journal.known[-1].time)}; the end is open"
            if ended:
                run.end += f"; the station was replaced or removed on {self.when(ended)}"
        return runs

    def events(self) -> Iterator[Row]:
        """Yield each record of the period: its number, its time, what happened, who and why."""
        for journal in self.proof.journals:
            for found in journal.inside:
                record = found.event.record
                yield str(record.number), self.when(record.time), *self._event(found)

    def _event(self, found: FoundEntry[entries.Receipt]) -> Row:
        record = found.event.record
        act = record.act
        who = f"{record.account}@{record.host}"
        reason = getattr(act, "reason", "")
        package = ""
        if record.answers:
            order = self.proof.orders[record.answers]
            if order.release.inspection not in self._products:
                return _OTHER_PRODUCT, "", ""
            who = self.who(record.answers.key, order.ledger_head.number + 1)
            reason = reason or order.reason
            package = _label(order.release)
        match act:
            case records.Applied():
                what = f"{package} was applied."
            case records.Installed():
                what = f"{package} was put on standby."
            case records.Declined():
                what = f"The station refused an order for {package}."
            case records.Withdrawn():
                what = f"{package} was blocked while it was not running."
            case records.ChangedOver():
                what = f"Changeover to {_label(act.release)}."
            case records.RolledBack():
                undone = [each for each in act.undone if each.inspection == act.inspection]
                what = f"Rollback of {', '.join(map(_label, undone)) or 'a changeover'}."
            case records.Checked():
                what = f"The check of the station {'failed' if act.problems else 'passed'}."
                reason = " ".join(act.problems)
            case records.Configured():
                what = f"The provider was set to {act.provider or 'that of each package'}."
            case _:
                tag = str(act.__struct_config__.tag)
                what = _PLAIN_ACTS.get(tag, f"A record of the kind {tag}.")
        if isinstance(act, records.RolledBack | records.ChangedOver) and not record.answers:
            claimed = f"{act.by} (name not verified, at {who})" if act.by else who
            who = self._witness(act, found) or claimed
        return what, who, reason

    def _witness(
        self, act: records.RolledBack | records.ChangedOver, found: FoundEntry[entries.Receipt]
    ) -> str | None:
        """Name the person whose key has signed exactly this switch."""
        if act.witness is None:
            return None
        try:
            witness = self.proof.roster.verified(act.witness, Witness, "apply", at=found.number)
        except Refused:
            return None
        record = found.event.record
        if (witness.registry, witness.previous) != (record.registry, record.previous):
            return None
        name = self.who(act.witness.key, found.number)
        return name if act.by in (None, name) else f"{name} (for {act.by}, not verified)"

    # The packages

    def approvals(self, package: PackageExtract) -> Iterator[str]:
        """Describe each approval of a package."""
        for signed, approval in self.proof.approvals(package.release).items():
            who = self.who(signed.key, approval.entry)
            text = f"{who}, {self.when(approval.time)}: {approval.meaning}"
            is_void = signed.hash in package.void_approvals
            yield f"{text} (The registry does not count this approval.)" if is_void else text

    def declines(self, package: PackageExtract) -> list[str]:
        """Describe each decline of a package, also if that person approved it later."""
        return [
            f"{self.who(found.signer, found.number)}, {self.when(found.time)}: {found.event.reason}"
            for found in self.proof.ledger.of(entries.PackageDeclined)
            if found.event.release == package.release
        ]

    def orders(self, package: PackageExtract) -> Iterator[str]:
        """Describe each order that was to install a package."""
        for signed, order in self.proof.orders.items():
            if order.release == package.release and not (order.recall or order.start):
                who = self.who(signed.key, order.ledger_head.number + 1)
                yield f"{who}, {self.when(order.time)}: {order.reason}"

    def changes(self) -> dict[str, list[Row]]:
        """List, by product, the changes that led to its packages: entry, time, what, who, why."""
        rows: dict[str, list[Row]] = {}
        for found in self.proof.ledger.found:
            event = found.event
            if what := _change(event):
                if pattern := site_scope.site_pattern(event):
                    what = f"For {pattern}: {what}"
                who = self.who(found.signer, found.number)
                row = (str(found.number), self.when(found.time), what, who)
                product = getattr(event, "inspection", "")
                rows.setdefault(product, []).append((*row, getattr(event, "reason", "")))
        return rows

    def approval_rule(self) -> Iterator[str]:
        """Describe each time that the need for an approval was switched on or off."""
        for found in self.proof.ledger.of(entries.Updated):
            change = found.event.update.change
            if isinstance(change, updates.RequireApproval) and found.time <= self.contents.until:
                who = self.who(found.event.signed.key, found.number)
                state = "on" if change.required else "off"
                yield f"{who}, {self.when(found.time)}: switched {state}"

    def keys(self) -> Iterator[Row]:
        """Yield each key in the file: its owner, role, id and state."""
        for key, status in self.proof.roster.keys.items():
            state = f"ended at entry {status.ended_at}" if status.ended_at else "valid"
            if status.in_doubt_since:
                state = f"compromised from entry {status.in_doubt_since}"
            yield status.person.name, status.person.role, key[:12], state

    # What a reader must know

    @cached_property
    def findings(self) -> list[str]:
        """List what the records show to be wrong or doubtful."""
        found = [*self._revocations(), *self._station_findings()]
        found += map(self._unanswered, self.contents.unanswered_orders)
        for entry in self.proof.ledger.found:
            status = self.proof.roster.keys.get(entry.signer)
            if status and status.in_doubt(entry.number):
                found.append(
                    f"Entry {entry.number} was signed while the key of {status.person.name} "
                    "was compromised."
                )
        return found

    def _unanswered(self, order: UnansweredOrder) -> str:
        package = _label(order.release) if order.release else "another product"
        return (
            f"An order for {package} from {self.when(order.time)} has no answer. "
            "The station may have carried it out."
        )

    def _revocations(self) -> Iterator[str]:
        for found in self.proof.ledger.of(entries.Updated):
            update = found.event.update
            change = update.change
            if found.event.signed.hash in self.proof.roster.passed_over:
                continue
            for release in self.proof.releases:
                if isinstance(change, updates.Revoke):
                    is_revoked = change.release.behavior == release.behavior
                else:
                    is_revoked = release in getattr(change, "releases", ())
                if is_revoked:
                    time = self.when(found.time)
                    yield f"{_label(release)} counts as revoked since {time}: {update.reason}"

    def _station_findings(self) -> Iterator[str]:
        for fork in self.proof.ledger.of(entries.Forked):
            yield (
                f"The station was cloned, or restored from an old copy. From record "
                f"{fork.event.record.number} on, a second journal exists, which is not shown."
            )
        for journal in self.proof.journals:
            if journal.lost:
                yield f"The station reports that these records are lost: {_ranges(journal.lost)}."
            uncertain = []
            for found in journal.inside:
                record = found.event.record
                if isinstance(record.act, records.Restored):
                    yield (
                        f"Before {self.when(record.time)}, active.json did not match the journal. "
                        "The line may have run another package."
                    )
                is_behind = record.time - record.clock > _CLOCK_SLACK
                if is_behind or found.number in self.contents.uncertain_times:
                    uncertain.append(record.number)
            if uncertain:
                numbers = _ranges(uncertain)
                yield f"The clocks disagreed, so these records have uncertain times: {numbers}."

    @cached_property
    def unproven(self) -> list[str]:
        """List what the signed records cannot prove."""
        lines = [self._open_end(journal) for journal in self.proof.journals if not journal.after]
        if self.contents.signer is None:
            lines.append("Nobody has signed this file, so anyone can have changed its statements.")
        lines += self._only_stated()
        if self.contents.restored:
            lines.append("The registry was once restored from a backup. Entries may be lost.")
        return [
            *lines,
            "The file has only a part of the ledger. Its writer could have added an entry with "
            "their own key, or left out an entry that no other entry names, such as a revocation. "
            "Only a comparison with the whole ledger can show that.",
            "The times come from each PC's clock. Only the order of the records is proven.",
            "The records say what the station had switched on. They cannot prove that the line "
            "inspected each part with it.",
        ]

    def _only_stated(self) -> Iterator[str]:
        """Name the packages whose facts have no signed entry in the file."""
        names: dict[str, list[str]] = {}
        for package in self.contents.packages:
            if package.export is None:
                text = "The export entry of {} was lost when the registry was restored."
            elif package.withheld:
                text = (
                    "The thresholds, export and gate figures of {} are a statement of the writer. "
                    "The signed entries name other sites, so they are not in this file."
                )
            elif not self.proof.has_gate_run(package):
                text = (
                    "The gate figures of {} are a statement of the writer. "
                    "The gate runs may name other sites, so they are not in this file."
                )
            else:
                continue
            names.setdefault(text, []).append(_label(package.release))
        return (text.format(", ".join(packages)) for text, packages in names.items())

    def _open_end(self, journal: Journal) -> str:
        last = journal.known[-1].event.record
        text = (
            f"The end is open for station {journal.enrollment.station[:12]}. Its last record in "
            f"this file is record {last.number}, from {self.when(last.time)}. "
            "Nothing proves what ran after that time."
        )
        if journal.enrollment.end:
            return f"{text} It was replaced or removed on {self.when(journal.enrollment.end)}."
        if self.contents.up_to_date:
            return f"{text} The writer states that the station had no newer record."
        return f"{text} The station may have newer records that the registry has not received."


def _change(event: entries.Event) -> str | None:
    match event:
        case entries.ThresholdsSet():
            dates = (f" The end date of {name} is {day}." for name, day in event.until.items())
            return f"Thresholds: from {_values(event.old)} to {_values(event.new)}.{''.join(dates)}"
        case entries.GoldenAccepted():
            images = (
                f"{each.image} from {each.old.value} to {each.new.value}"
                + (" (a new escape)" if each.escape else "")
                for each in event.accepted
            )
            return f"Accepted changed decisions: {', '.join(images)}."
        case entries.GoldenStored():
            text = f"New golden set: {event.good} good and {event.defective} defective images."
            if event.given_up:
                text += f" These defects may now pass: {', '.join(event.given_up)}."
            return text
        case entries.GoldenExtended(feedback=added):
            return f"Added to the golden set: {added.good} good and {added.defective} defective."
        case entries.Exported():
            model = ", with a new model" if event.new_model else ""
            return f"Export of {_label(event.release)}{model}."
    return None


def _label(release: Release) -> str:
    return f"{release.inspection}@{release.version}"


def _ranges(numbers: Sequence[int]) -> str:
    """Return rising numbers as text, such as "4, 7 to 9"."""
    known = set(numbers)
    starts = (number for number in numbers if number - 1 not in known)
    ends = (number for number in numbers if number + 1 not in known)
    pairs = zip(starts, ends, strict=True)
    return ", ".join(f"{low}" if low == high else f"{low} to {high}" for low, high in pairs)


def _values(thresholds: Mapping[str, float]) -> str:
    pairs = (f"{name}={_value(name, thresholds[name])}" for name in sorted(thresholds))
    return " ".join(pairs) or "none"


def _value(name: str, value: float) -> str:
    # A [frames] key is stored only if its check is switched off.
    return "any" if name.startswith("frames.") else repr(float(value)).removesuffix(".0")


def _rate(rate: Rate) -> str:
    if rate.rate is None or rate.upper is None:
        return f"{rate.count} / {rate.of}"
    percent = f"{rate.rate * 100:.2f} % (upper 95 % limit: {rate.upper * 100:.2f} %)"
    return f"{rate.count} / {rate.of} = {percent}"
