"""The ledger in plain words."""

from dataclasses import dataclass
from datetime import datetime

from inspkg_packager.errors import Refused, counted, listing
from inspkg_packager.people import Roster
from inspkg_packager.station import records
from inspkg_packager.thresholds import changes_as_text
from inspkg_registry import entries
from inspkg_registry.ledger import Found


@dataclass(frozen=True)
class Happening:
    entry: int
    time: datetime
    kind: str
    who: str
    inspection: str | None
    site: str | None
    what: str
    reason: str
    details: entries.Event | records.Record | records.Order

    def concerns(self, inspection: str) -> bool:
        """Another inspection's changeover concerns the one that it stops or starts."""
        record = self.details if isinstance(self.details, records.Record) else None
        return inspection in (self.inspection, *(record.stopped + record.started if record else ()))

    @property
    def names(self) -> set[str]:
        """Who did it, as proven or as claimed."""
        act = self.details.act if isinstance(self.details, records.Record) else None
        claimed = {act.by} if isinstance(act, records.RolledBack) and act.by else set()
        return {self.who, self.who.partition(" (")[0], *claimed}


def happening(found: Found[entries.Event], roster: Roster) -> Happening:
    event = found.event
    if isinstance(event, entries.Receipt):
        return at_station(found.number, event.record, roster)
    head = (found.number, found.time, event.kind(), roster.people[found.signer].name)
    if isinstance(event, entries.Ordered):
        order = event.order
        flags = [f"--{order.changeover}"] * bool(order.changeover) + ["--again"] * order.again
        what = " ".join([f"ordered {order.release} for {order.site}", *flags])
        return Happening(*head, order.release.inspection, order.site, what, order.reason, order)
    inspection, site = getattr(event, "inspection", None), getattr(event, "site", None)
    return Happening(*head, inspection, site, _what(event), getattr(event, "reason", ""), event)


def _what(event: entries.Event) -> str:
    match event:
        case entries.PersonAdded(person=person):
            return f"enrolled {person.name} as {person.role}, with key {person.key.id[:12]}"
        case entries.GoldenStored():
            lost = (
                f", giving up the caught {listing(event.given_up, 1000)}" if event.given_up else ""
            )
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
        case entries.SiteAdded():
            return f"added the site {event.site}, at {event.folder}"
        case entries.SiteRemoved():
            unheard = "" if event.heard else ", out of reach: its newest records may be missing"
            return f"removed the site {event.site}{unheard}"
    return "created the registry"


def at_station(entry: int, record: records.Record, roster: Roster) -> Happening:
    who, inspection, reason, site = record.who, None, "", record.site
    match act := record.act:
        case records.Enrolled():
            kind, what = "station", f"{site} made its station key"
        case records.Restored():
            fault = "still showed the state before" if act.cut_short else "had been edited"
            kind, what = "restored", f"active.json at {site} {fault}, and was put right"
        case records.Applied() | records.Declined():
            order = act.order.unverified(records.Order)
            who = roster.person(act.order.key).name
            inspection, reason = order.release.inspection, order.reason
            if isinstance(act, records.Applied):
                kind, what = "apply", f"applied {order.release} to {site}"
            else:
                kind, what = "apply-refused", f"{site} refused {order.release}: {act.cause}"
        case records.RolledBack():
            who, inspection, reason = _roller(record, act, roster), act.inspection, act.reason
            undone, running = listing(act.undone) or "a changeover", listing(record.releases)
            kind, what = "rollback", f"rolled {site} back from {undone}; it runs {running}"
    if record.stopped:
        what += f", and no longer inspects {listing(record.stopped)}"
    if record.clock_is_off:
        what += f" (the time is in doubt: its clock said {record.clock:%Y-%m-%d %H:%M} UTC)"
    return Happening(entry, record.time, kind, who, inspection, site, what, reason, record)


def _roller(record: records.Record, act: records.RolledBack, roster: Roster) -> str:
    """A name stands alone only if a key proves it."""
    login = f"{record.account}@{record.host}"
    claimed = f"{act.by} (as claimed, at {login})" if act.by else login
    if act.witness is None:
        return claimed
    try:
        witness = roster.verified(act.witness, records.Witness, "operator")
    except Refused:
        return claimed
    if (witness.registry, witness.previous) != (record.registry, record.previous):
        return claimed
    name = roster.person(act.witness.key).name
    return f"{name} (for {act.by}, as claimed)" if act.by not in (None, name) else name
