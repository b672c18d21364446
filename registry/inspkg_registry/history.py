"""The ledger in plain words."""

from dataclasses import dataclass
from datetime import datetime, timedelta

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

    @property
    def names(self) -> set[str]:
        """Who did it, as proven or as claimed."""
        act = self.details.act if isinstance(self.details, records.Record) else None
        claimed = {act.by} if isinstance(act, records.RolledBack) and act.by else set()
        return {self.who, self.who.partition(" (")[0], *claimed}


def happening(found: Found[entries.Event], roster: Roster) -> Happening:
    event = found.event
    if isinstance(event, entries.Receipt):
        return _at_station(found, event.record, roster)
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
            lost = f", giving up the caught {listing(event.given_up)}" if event.given_up else ""
            counts = f"{event.good} good and {event.defective} defective images"
            scores = counted(event.scores, "reference score")
            return f"set the golden set of {event.inspection}: {counts}, with {scores}{lost}"
        case entries.GoldenAccepted(accepted=accepted):
            changes = counted(len(accepted), "changed decision")
            escapes = counted(sum(change.escape for change in accepted), "new escape")
            images = listing((f"{c.image} {c.old} -> {c.new}" for c in accepted), 3)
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
            return f"removed the site {event.site}"
    return "created the registry"


def _at_station(found: Found[entries.Event], record: records.Record, roster: Roster) -> Happening:
    who, inspection, reason = record.who, None, ""
    match act := record.act:
        case records.Enrolled():
            kind, what = "station", f"{record.site} made its station key"
        case records.Applied() | records.Declined():
            order = act.order.unverified(records.Order)
            who = roster.person(act.order.key).name
            inspection, reason = order.release.inspection, order.reason
            if isinstance(act, records.Applied):
                kind, what = "apply", f"applied {order.release} to {record.site}"
            else:
                kind, what = "apply-refused", f"{record.site} refused {order.release}: {act.cause}"
        case records.RolledBack():
            running = listing(active.release for active in record.active)
            kind = "rollback"
            what = f"rolled {record.site} back from {listing(act.undone)} to {running}"
            who, inspection, reason = (
                _roller(record, act, roster),
                act.undone[0].inspection,
                act.reason,
            )
    if record.time - record.clock > timedelta(minutes=1):
        what += (
            f" (at this time or later; the station's clock said {record.clock:%Y-%m-%d %H:%M} UTC)"
        )
    return Happening(
        found.number, found.time, kind, who, inspection, record.site, what, reason, record
    )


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
