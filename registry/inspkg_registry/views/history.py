"""The ledger in plain words."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from inspkg_packager.base.errors import Refused
from inspkg_packager.base.text import counted, listing
from inspkg_packager.protocol import records
from inspkg_packager.protocol.orders import Order, Witness
from inspkg_packager.protocol.summary import Summary
from inspkg_packager.recipe.thresholds import changes_as_text
from inspkg_packager.signing import updates
from inspkg_packager.signing.signed import Signed
from inspkg_packager.signing.trust import Roster
from inspkg_packager.station.snapshot import StationSnapshot
from inspkg_registry.ledger import entries
from inspkg_registry.ledger.reading import FoundEntry


@dataclass(frozen=True)
class HistoryItem:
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
        """Another inspection's changeover concerns the one that it stops or starts."""
        record = self.details if isinstance(self.details, records.Record) else None
        return inspection in (self.inspection, *(record.stopped + record.started if record else ()))

    @property
    def is_alarming(self) -> bool:
        return self.kind in (
            "rollback",
            "export-refused",
            "apply-refused",
            "check-failed",
            "revoke",
            "fork",
        )

    @property
    def names(self) -> set[str]:
        """Who did it, as proven or as claimed."""
        act = self.details.act if isinstance(self.details, records.Record) else None
        by = act.by if isinstance(act, records.RolledBack | records.ChangedOver) else None
        claimed = {by} if by else set()
        return {self.who, self.who.partition(" (")[0], *claimed}


def history_item(found: FoundEntry[entries.Event], roster: Roster) -> HistoryItem:
    event = found.event
    if isinstance(event, entries.Receipt):
        return at_station(found.number, event.record, roster)
    if isinstance(event, entries.Forked):
        done = at_station(found.number, event.record, roster)
        return replace(done, kind="fork", what=f"in a restored or cloned journal: {done.what}")
    head = (found.number, found.time, event.kind(), roster.name(found.signer))
    if isinstance(event, entries.Ordered):
        order = event.order
        flags = [f"--{order.changeover}"] * bool(order.changeover) + ["--again"] * order.again
        what = " ".join([f"ordered {order} for {order.site}", *flags])
        return HistoryItem(*head, order.release.inspection, order.site, what, order.reason, order)
    if isinstance(event, entries.Approved):
        release, meaning = event.approval.release, event.approval.meaning
        return HistoryItem(*head, release.inspection, None, f"approved {release}", meaning, event)
    if isinstance(event, entries.KeyConfirmed):
        key, by = (_owned(each, roster) for each in (event.confirmation.key, event.signed.key))
        what = f"confirmed {key}, with {by}"
        return HistoryItem(*head, None, None, what, event.confirmation.reason, event)
    if isinstance(event, entries.Updated):
        change, signer = event.update.change, roster.name(event.signed.key)
        what = change_in_words(change, roster)
        what += ", to no effect: that key had ended" * (event.signed.hash in roster.passed_over)
        what = f"recovered from a station that {signer} had {what}" if event.recovered else what
        revoked = change.release.inspection if isinstance(change, updates.Revoke) else None
        kind = str(change.__struct_config__.tag)
        return HistoryItem(
            *head[:2], kind, head[3], revoked, None, what, event.update.reason, event
        )
    inspection, site = getattr(event, "inspection", None), getattr(event, "site", None)
    return HistoryItem(*head, inspection, site, _what(event), getattr(event, "reason", ""), event)


def lost_in_words(orders: Sequence[Signed], lost: Sequence[Signed], roster: Roster) -> list[str]:
    """Orders and updates that only a station still has, in the order that they were made."""
    said = []
    for signed in orders:
        order = signed.unverified(Order)
        what = f"ordered {order} for {order.site} on {order.time:%Y-%m-%d %H:%M} UTC"
        said.append((order.ledger_head.number + 1, roster.name(signed.key), what, order.reason))
    for signed in lost:
        update = signed.unverified(updates.Update)
        said.append(
            (
                update.entry,
                roster.name(signed.key),
                change_in_words(update.change, roster),
                update.reason,
            )
        )
    return [f'as entry {entry}, {who} {what}: "{why}"' for entry, who, what, why in sorted(said)]


def change_in_words(change: updates.TrustChange, roster: Roster) -> str:
    match change:
        case updates.Enroll(person=person):
            instead = f", in place of {change.replaces[:12]}" if change.replaces else ""
            return (
                f"enrolled {person.name} as {person.role}, with key {person.key.id[:12]}{instead}"
            )
        case updates.Retire():
            return f"retired {_owned(change.key, roster)}"
        case updates.Compromise():
            revoked = f", revoking {listing(change.releases, 100)}" if change.releases else ""
            key = _owned(change.key, roster)
            return f"marked {key} compromised from entry {change.since}{revoked}"
        case updates.RequireApproval():
            return f"switched approval {'on' if change.required else 'off'}"
        case updates.Revoke():
            return f"revoked {change.release}"


def _owned(key: str, roster: Roster) -> str:
    return f"key {key[:12]}" + (f" of {roster.name(key)}" if key in roster.keys else "")


def _what(event: entries.Event) -> str:
    match event:
        case entries.Resumed() if event.orders or event.releases:
            packages = listing(event.releases, 100) or "no package"
            orders = counted(len(event.orders), "lost order")
            return f"recovered {orders}; lost the export of {packages}"
        case entries.Resumed():
            return "carried on from a restored backup; what had followed it is lost"
        case entries.SiteInvited():
            how = "an agent" if event.agent else "no network"
            anew = ", with a new journal" if event.replaces else ""
            return f"invited a station with {how} to be {event.site}{anew}"
        case entries.ViewerAdded():
            return f"issued a token for the console to {event.name}"
        case entries.ViewerRemoved():
            return f"withdrew the console token of {event.name}"
        case entries.GoldenStored():
            lost = (
                f", giving up the caught {listing(event.given_up, 1000)}" if event.given_up else ""
            )
            if event.dropped:
                lost += f", dropping {counted(len(event.dropped), 'good image')}"
            counts = f"{event.good} good and {event.defective} defective images"
            scores = counted(event.scores, "reference score")
            return f"set the golden set of {event.inspection}: {counts}, with {scores}{lost}"
        case entries.GoldenAccepted(accepted=accepted):
            changes = counted(len(accepted), "changed decision")
            count = sum(change.escape for change in accepted)
            escapes, gravest = (
                counted(count, "new escape"),
                sorted(accepted, key=lambda c: not c.escape),
            )
            images = listing((f"{c.image} {c.old} -> {c.new}" for c in gravest), max(count, 3))
            return f"accepted {changes} of {event.inspection}, with {escapes}: {images}"
        case entries.GoldenExtended():
            return f"added to the golden set of {event.inspection}: {event.feedback}"
        case entries.DatasetAdded(feedback=entries.Feedback()):
            return f"added to the set {event.name} of {event.inspection}: {event.feedback}"
        case entries.SummariesImported():
            return f"imported the results of {event.site} on {_days(event.summaries)}"
        case entries.DatasetAdded():
            counts = f"{event.good} good and {event.defective} defective images"
            return f"registered {event.name} for the {event.role} of {event.inspection}: {counts}"
        case entries.DatasetUsed():
            return f"used {event.name} to {event.purpose} {event.inspection}"
        case entries.ThresholdsSet(tuning=tuning):
            how = f", {tuning}" if tuning else ""
            return f"set {event.inspection} {changes_as_text(event.old, event.new)}{how}"
        case entries.Gated():
            return f"ran the gate of {event.inspection}: {' '.join(event.refusals) or 'passed'}"
        case entries.ExportRefused():
            return f"export of {event.inspection} refused: {' '.join(event.refusals)}"
        case entries.Exported(release=release):
            new = ", with a new model or pipeline" if event.new_model else ""
            return f"exported {release} ({release.sha256[:12]}){new}"
        case entries.SiteAdded(replaces=str(key)):
            return f"reset the site {event.site}: a new station takes the place of key {key[:12]}"
        case entries.SiteAdded():
            link = "with an agent" if event.agent else "with no network"
            return f"added the site {event.site}, {f'at {event.folder}' if event.folder else link}"
        case entries.SiteRemoved():
            unheard = "" if event.heard else ", out of reach: its newest records may be missing"
            return f"removed the site {event.site}{unheard}"
    return "created the registry"


def journal_history(station: StationSnapshot) -> list[HistoryItem]:
    """Describe a station's own journal, numbered as it is there."""
    return [at_station(record.number, record, station.roster) for record in station.journal.records]


def at_station(entry: int, record: records.Record, roster: Roster) -> HistoryItem:
    who, inspection, reason, site = record.who, None, "", record.site
    match act := record.act:
        case records.Enrolled():
            kind, what = "station", f"{site} made its station key"
        case records.Learned(updates=()):
            kind, what = "station", f"{site} answered an invitation"
        case records.Learned():
            revoked = f", revoking {listing(act.revoked)}" if act.revoked else ""
            kind, what = (
                "learned",
                f"{site} learned of {counted(len(act.updates), 'update')}{revoked}",
            )
        case records.Checked():
            kind = "check-failed" if act.problems else "check"
            what = f"checked {site}: {' '.join(act.problems) or 'passed'}"
        case records.Configured():
            chosen = act.provider or "the provider of each package"
            kind, what, reason = "provider", f"switched {site} to {chosen}", act.reason
        case records.Summarized():
            kind, what = "summaries", f"{site} summed up its results of {_days(act.summaries)}"
        case records.Pruned():
            kind, what = "prune", f"deleted {listing(act.releases)} at {site}"
        case records.Restored():
            fault = "still showed the state before" if act.cut_short else "had been edited"
            kind, what = "restored", f"active.json at {site} {fault}, and was put right"
        case records.Upgraded():
            kind, what = "upgrade", f"upgraded {site} to station format {act.format}"
        case records.ChangedOver():
            who = _switcher(entry, record, act, roster)
            inspection, reason = act.release.inspection, act.reason
            kind, what = "changeover", f"changed {site} over to {act.release}"
        case records.Applied() | records.Installed() | records.Declined() | records.Withdrawn():
            order = act.order.unverified(Order)
            who = _owner(act.order.key, roster)
            inspection, reason = order.release.inspection, order.reason
            if isinstance(act, records.Applied):
                kind, what = "apply", f"applied {order.release} to {site}"
            elif isinstance(act, records.Installed):
                kind, what = "standby", f"put {order.release} on standby at {site}"
            elif isinstance(act, records.Withdrawn):
                kind, what = "withdrawn", f"barred {order.release} at {site}, where it did not run"
            else:
                kind, what = "apply-refused", f"{site} refused {order}: {act.cause}"
        case records.RolledBack():
            who, inspection, reason = (
                _switcher(entry, record, act, roster),
                act.inspection,
                act.reason,
            )
            undone, running = listing(act.backed_out) or "a changeover", listing(record.releases)
            kind, what = "rollback", f"rolled {site} back from {undone}; it runs {running}"
    if record.stopped:
        what += f", and no longer inspects {listing(record.stopped)}"
    if record.clock_is_off:
        what += f" (the time is in doubt: its clock said {record.clock:%Y-%m-%d %H:%M} UTC)"
    return HistoryItem(entry, record.time, kind, who, inspection, site, what, reason, record)


def _owner(key: str, roster: Roster) -> str:
    """A station whose journal is damaged may no longer know whose key that is."""
    return roster.name(key) if key in roster.keys else f"key {key[:12]}"


def _days(summaries: Sequence[Summary]) -> str:
    return listing(sorted({str(summary.day) for summary in summaries}), 3)


def _switcher(
    entry: int,
    record: records.Record,
    act: records.RolledBack | records.ChangedOver,
    roster: Roster,
) -> str:
    """A name stands alone only if a key proves it."""
    login = f"{record.account}@{record.host}"
    claimed = f"{act.by} (as claimed, at {login})" if act.by else login
    if act.order:
        return _on_behalf(_owner(act.order.key, roster), act.by)
    if act.witness is None:
        return claimed
    try:
        witness = roster.verified(act.witness, Witness, "apply", at=entry)
    except Refused:
        return claimed
    in_doubt = roster.keys[act.witness.key].in_doubt(entry)
    if in_doubt or (witness.registry, witness.previous) != (record.registry, record.previous):
        return claimed
    return _on_behalf(roster.name(act.witness.key), act.by)


def _on_behalf(name: str, claimed: str | None) -> str:
    return name if claimed in (None, name) else f"{name} (for {claimed}, as claimed)"
