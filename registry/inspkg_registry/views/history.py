"""Turns ledger entries and journal records into the lines of a history."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from inspkg_packager.base.errors import Refused
from inspkg_packager.base.text import counted, listing
from inspkg_packager.base.times import when
from inspkg_packager.protocol import records
from inspkg_packager.protocol.orders import Order, Witness
from inspkg_packager.signing import updates
from inspkg_packager.signing.signed import Signed
from inspkg_packager.signing.trust import Roster
from inspkg_packager.station.snapshot import StationSnapshot
from inspkg_registry.ledger import entries
from inspkg_registry.ledger.reading import FoundEntry
from inspkg_registry.views.event_text import change_in_words, days_of, event_in_words, key_label

_ALARMING_KINDS = {
    "rollback",
    "export-refused",
    "apply-refused",
    "check-failed",
    "revoke",
    "decline",
    "fork",
}

_Answer = records.Applied | records.Installed | records.Declined | records.Withdrawn
_SwitchByPerson = records.RolledBack | records.ChangedOver
_Maintenance = (
    records.Enrolled
    | records.Learned
    | records.Checked
    | records.Configured
    | records.Summarized
    | records.Pruned
    | records.Restored
    | records.Upgraded
)


@dataclass(frozen=True)
class HistoryItem:
    """One line of a history: who did what, when and why."""

    entry: int
    time: datetime
    kind: str
    who: str
    inspection: str | None
    site: str | None
    what: str
    reason: str
    details: entries.Event | records.Record | Order

    def concerns(self, inspection: str) -> bool:
        """Say whether this is about an inspection, or a switch that stopped or started it."""
        if inspection == self.inspection:
            return True
        record = self.details
        return isinstance(record, records.Record) and inspection in record.stopped + record.started

    @property
    def is_alarming(self) -> bool:
        """Say whether this is a failure, a rollback, a revocation, a decline or a fork."""
        return self.kind in _ALARMING_KINDS

    @property
    def names(self) -> set[str]:
        """Return the names of who did this, whether proven or only claimed."""
        names = {self.who, self.who.partition(" (")[0]}
        act = self.details.act if isinstance(self.details, records.Record) else None
        if isinstance(act, _SwitchByPerson) and act.by:
            names.add(act.by)
        return names


def history_item(found: FoundEntry[entries.Event], roster: Roster) -> HistoryItem:
    """Describe a ledger entry."""
    event = found.event
    if isinstance(event, entries.Receipt):
        return at_station(found.number, event.record, roster)
    if isinstance(event, entries.Forked):
        item = at_station(found.number, event.record, roster)
        return replace(item, kind="fork", what=f"in a restored or cloned journal: {item.what}")
    item = HistoryItem(
        entry=found.number,
        time=found.time,
        kind=event.kind(),
        who=roster.name(found.signer),
        inspection=getattr(event, "inspection", None),
        site=getattr(event, "site", None),
        what=event_in_words(event, roster),
        reason=getattr(event, "reason", ""),
        details=event,
    )
    # These events keep their facts in a signed document of their own.
    match event:
        case entries.Ordered(order=order):
            name = order.release.inspection
            return replace(
                item, inspection=name, site=order.site, reason=order.reason, details=order
            )
        case entries.Approved(approval=approval):
            return replace(item, inspection=approval.release.inspection, reason=approval.meaning)
        case entries.PackageDeclined(release=release):
            return replace(item, inspection=release.inspection)
        case entries.KeyConfirmed(confirmation=confirmation):
            return replace(item, reason=confirmation.reason)
        case entries.Updated(update=update):
            change = update.change
            revoked = change.release.inspection if isinstance(change, updates.Revoke) else None
            kind = str(change.__struct_config__.tag)
            return replace(item, kind=kind, inspection=revoked, reason=update.reason)
    return item


def lost_in_words(orders: Sequence[Signed], lost: Sequence[Signed], roster: Roster) -> list[str]:
    """Describe the orders and updates that only a station still has, oldest first."""
    lines = []
    for signed in orders:
        order = signed.unverified(Order)
        what = f"ordered {order} for {order.site} on {when(order.time)}"
        lines.append((order.ledger_head.number + 1, roster.name(signed.key), what, order.reason))
    for signed in lost:
        update = signed.unverified(updates.Update)
        what = change_in_words(update.change, roster)
        lines.append((update.entry, roster.name(signed.key), what, update.reason))
    return [f'Entry {entry}: {who} {what}: "{why}"' for entry, who, what, why in sorted(lines)]


def journal_history(station: StationSnapshot) -> list[HistoryItem]:
    """Describe a station's own journal, with the numbers that its records have there."""
    return [at_station(record.number, record, station.roster) for record in station.journal.records]


def at_station(entry: int, record: records.Record, roster: Roster) -> HistoryItem:
    """Describe a journal record. `entry` is the number that the line gets."""
    act = record.act
    inspection = None
    if isinstance(act, _Answer):
        order = act.order.unverified(Order)
        kind, what = _answer(act, order, record.site)
        who = _owner(act.order.key, roster)
        inspection = order.release.inspection
        reason = order.reason
    elif isinstance(act, _SwitchByPerson):
        kind, what = _switch(act, record)
        who = _who_switched(entry, record, act, roster)
        inspection = (
            act.inspection if isinstance(act, records.RolledBack) else act.release.inspection
        )
        reason = act.reason
    else:
        kind, what = _maintenance(act, record.site)
        who = record.who
        reason = act.reason if isinstance(act, records.Configured) else ""
    if record.stopped:
        what += f"; the site no longer inspects {listing(record.stopped)}"
    if record.clock_is_off:
        what += f" (the time is uncertain: the PC's clock said {record.clock:%Y-%m-%d %H:%M} UTC)"
    return HistoryItem(
        entry=entry,
        time=record.time,
        kind=kind,
        who=who,
        inspection=inspection,
        site=record.site,
        what=what,
        reason=reason,
        details=record,
    )


def _answer(act: _Answer, order: Order, site: str) -> tuple[str, str]:
    """Return the kind and the text for a station's answer to an order."""
    match act:
        case records.Applied():
            return "apply", f"applied {order.release} to {site}"
        case records.Installed():
            return "standby", f"put {order.release} on standby at {site}"
        case records.Withdrawn():
            return "withdrawn", f"blocked {order.release} at {site}, where it was not running"
        case records.Declined():
            return "apply-refused", f"{site} refused {order}: {act.cause}"


def _switch(act: _SwitchByPerson, record: records.Record) -> tuple[str, str]:
    """Return the kind and the text for a changeover or a rollback."""
    if isinstance(act, records.ChangedOver):
        return "changeover", f"made a changeover to {act.release} at {record.site}"
    undone = listing(act.rolled_back) or "a changeover"
    running = listing(record.releases)
    return "rollback", f"rolled back {undone} at {record.site}; the site now runs {running}"


def _maintenance(act: _Maintenance, site: str) -> tuple[str, str]:
    """Return the kind and the text for a record that does not change which packages run."""
    match act:
        case records.Enrolled():
            return "station", f"{site} created its station key"
        case records.Learned(updates=()):
            return "station", f"{site} answered an invitation"
        case records.Learned():
            text = f"{site} received {counted(len(act.updates), 'update')} to keys or rules"
            if act.revoked:
                text += f", which revoked {listing(act.revoked)}"
            return "learned", text
        case records.Checked() if act.problems:
            return "check-failed", f"checked {site}: {' '.join(act.problems)}"
        case records.Checked():
            return "check", f"checked {site}: passed"
        case records.Configured():
            provider = act.provider or "the provider of each package"
            return "provider", f"switched {site} to {provider}"
        case records.Summarized():
            return "summaries", f"{site} summarized its results for {days_of(act.summaries)}"
        case records.Pruned():
            return "prune", f"deleted {listing(act.releases)} at {site}"
        case records.Restored() if act.cut_short:
            fault = "still showed the state before the last switch"
            return "restored", f"active.json at {site} {fault}, and was corrected"
        case records.Restored():
            return "restored", f"active.json at {site} had been edited, and was corrected"
        case records.Upgraded():
            return "upgrade", f"upgraded {site} to station format {act.format}"


def _owner(key_id: str, roster: Roster) -> str:
    """Name a key's owner. A station with a damaged journal may know only the key."""
    return roster.name(key_id) if key_id in roster.keys else key_label(key_id)


def _who_switched(entry: int, record: records.Record, act: _SwitchByPerson, roster: Roster) -> str:
    """Name the person. A name that no signature proves is marked "not verified"."""
    if act.order:
        name = _owner(act.order.key, roster)
    elif act.witness and _proves_who(act.witness, entry, record, roster):
        name = roster.name(act.witness.key)
    else:
        login = f"{record.account}@{record.host}"
        return f"{act.by} (name not verified, at {login})" if act.by else login
    return name if act.by in (None, name) else f"{name} (for {act.by}, not verified)"


def _proves_who(signed: Signed, entry: int, record: records.Record, roster: Roster) -> bool:
    """Say whether a trusted key signed this witness for exactly this record."""
    try:
        witness = roster.verified(signed, Witness, "apply", at=entry)
    except Refused:
        return False
    if roster.keys[signed.key].in_doubt(entry):
        return False
    return witness.registry == record.registry and witness.previous == record.previous
