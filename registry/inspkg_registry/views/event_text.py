"""Says in plain words what a person did in a ledger entry. The text follows the person's name."""

from collections.abc import Sequence

from inspkg_packager.base.text import counted, listing
from inspkg_packager.protocol.orders import Order
from inspkg_packager.protocol.summary import Summary
from inspkg_packager.recipe.thresholds import as_text, changes_as_text
from inspkg_packager.signing import updates
from inspkg_packager.signing.trust import Roster
from inspkg_registry.ledger import entries
from inspkg_registry.views.inspections import GateEvent

_DatasetEvent = entries.DatasetAdded | entries.DatasetUsed
_SiteEvent = entries.SiteInvited | entries.SiteAdded | entries.SiteRemoved

# The most items that a text names. The others are only counted.
_MOST_PACKAGES = 100
_MOST_DEFECTS = 1000
_MOST_EXAMPLES = 3


def event_in_words(event: entries.Event, roster: Roster) -> str:
    """Describe an event that a person signed."""
    match event:
        case entries.Ordered():
            return _order(event.order)
        case entries.Approved():
            return f"approved {event.approval.release}"
        case entries.PackageDeclined():
            return f"declined {event.release}"
        case entries.Updated():
            return _update(event, roster)
        case entries.KeyConfirmed():
            confirmed = _key_and_owner(event.confirmation.key, roster)
            return f"confirmed {confirmed}, signing with {_key_and_owner(event.signed.key, roster)}"
        case entries.GoldenStored():
            return _golden_stored(event)
        case entries.GoldenAccepted():
            return _golden_accepted(event) + (f", only for {event.site}" if event.site else "")
        case entries.GoldenExtended():
            return f"added to the golden set of {event.inspection}: {event.feedback}"
        case entries.DatasetAdded() | entries.DatasetUsed():
            return _dataset(event)
        case entries.ThresholdsSet():
            return _thresholds_set(event)
        case entries.Gated() | entries.ExportRefused() | entries.Exported():
            return _gate_run(event)
        case entries.SiteInvited() | entries.SiteAdded() | entries.SiteRemoved():
            return _site(event)
        case entries.SummariesImported():
            return f"imported the results of {event.site} for {days_of(event.summaries)}"
        case entries.ViewerAdded():
            return f"issued a console token to {event.name}"
        case entries.ViewerRemoved():
            return f"canceled the console token of {event.name}"
        case entries.Resumed():
            return _resumed(event)
    return "created the registry"


def change_in_words(change: updates.TrustChange, roster: Roster) -> str:
    """Describe a change to the keys, the revocations or the approval rule."""
    match change:
        case updates.Enroll(person=person):
            text = f"enrolled {person.name} as {person.role}, with {key_label(person.key.id)}"
            if change.replaces:
                text += f", which replaces {key_label(change.replaces)}"
            return text
        case updates.Retire():
            return f"retired {_key_and_owner(change.key, roster)}"
        case updates.Compromise():
            key = _key_and_owner(change.key, roster)
            text = f"marked {key} as compromised from entry {change.since}"
            if change.releases:
                text += f", which revoked {listing(change.releases, _MOST_PACKAGES)}"
            return text
        case updates.RequireApproval():
            return f"switched approval {'on' if change.required else 'off'}"
        case updates.Revoke():
            return f"revoked {change.release}"


def key_label(key_id: str) -> str:
    """Name a key by the start of its id."""
    return f"key {key_id[:12]}"


def days_of(summaries: Sequence[Summary]) -> str:
    """List the days that these summaries cover."""
    return listing(sorted({str(summary.day) for summary in summaries}), _MOST_EXAMPLES)


def _key_and_owner(key_id: str, roster: Roster) -> str:
    if key_id in roster.keys:
        return f"{key_label(key_id)} of {roster.name(key_id)}"
    return key_label(key_id)


def _order(order: Order) -> str:
    text = f"ordered {order} for {order.site}"
    if order.changeover == "replace":
        text += ", to replace the other inspections there"
    elif order.changeover == "add":
        text += ", to run together with the other inspections there"
    if order.again:
        text += ", even if it was rolled back before"
    return text


def _update(event: entries.Updated, roster: Roster) -> str:
    text = change_in_words(event.update.change, roster)
    if event.signed.hash in roster.passed_over:
        text += " (this had no effect, because the signer's key was no longer valid)"
    if event.recovered:
        return f"recovered a lost change from a station: {roster.name(event.signed.key)} {text}"
    return text


def _image_counts(event: entries.GoldenStored | entries.DatasetAdded) -> str:
    return f"{event.good} good and {event.defective} defective images"


def _golden_stored(event: entries.GoldenStored) -> str:
    scores = counted(event.scores, "reference score")
    text = f"set the golden set of {event.inspection}: {_image_counts(event)}, with {scores}"
    if event.dropped:
        text += f", dropping {counted(len(event.dropped), 'good image')}"
    if event.given_up:
        defects = listing(event.given_up, _MOST_DEFECTS)
        text += f"; these defects were caught before, and may now pass: {defects}"
    return text


def _thresholds_set(event: entries.ThresholdsSet) -> str:
    where = f" for {event.site}" if event.site else ""
    details = [changes_as_text(event.old, event.new) or as_text(event.new)]
    details += [f"{name} until {day}" for name, day in event.until.items()]
    details += [str(event.tuning)] if event.tuning else []
    return f"set {event.inspection}{where} {', '.join(details)}"


def _golden_accepted(event: entries.GoldenAccepted) -> str:
    escapes = sum(change.escape for change in event.accepted)
    escapes_first = sorted(event.accepted, key=lambda change: not change.escape)
    images = (f"{change.image} {change.old} -> {change.new}" for change in escapes_first)
    return (
        f"accepted {counted(len(event.accepted), 'changed decision')} of {event.inspection}, "
        f"with {counted(escapes, 'new escape')}: {listing(images, max(escapes, _MOST_EXAMPLES))}"
    )


def _dataset(event: _DatasetEvent) -> str:
    if isinstance(event, entries.DatasetUsed):
        return f"used {event.name} to {event.purpose} {event.inspection}"
    if event.feedback is not None:
        return f"added to the set {event.name} of {event.inspection}: {event.feedback}"
    purpose = f"the {event.role} of {event.inspection}"
    return f"registered {event.name} for {purpose}: {_image_counts(event)}"


def _gate_run(event: GateEvent) -> str:
    match event:
        case entries.Gated():
            return f"ran the gate of {event.inspection}: {' '.join(event.refusals) or 'passed'}"
        case entries.ExportRefused():
            return f"export of {event.inspection} refused: {' '.join(event.refusals)}"
        case entries.Exported(release=release):
            new = ", with a new model or pipeline" if event.new_model else ""
            return f"exported {release} ({release.sha256[:12]}){new}"


def _site(event: _SiteEvent) -> str:
    if isinstance(event, entries.SiteRemoved):
        if event.heard:
            return f"removed the site {event.site}"
        return (
            f"removed the site {event.site}; its station could not be reached, so its newest "
            "records may be missing"
        )
    link = "with an agent" if event.agent else "with no network"
    if isinstance(event, entries.SiteInvited):
        journal = ", with a new journal" if event.replaces else ""
        return f"invited a station {link} to enroll as {event.site}{journal}"
    if event.replaces is not None:
        old_key = key_label(event.replaces)
        return f"reset the site {event.site}: a new station replaces the one with {old_key}"
    place = f"at {event.folder}" if event.folder else link
    return f"added the site {event.site}, {place}"


def _resumed(event: entries.Resumed) -> str:
    if not event.orders and not event.releases:
        return "resumed work from a restored backup; the entries after that backup are lost"
    text = f"recovered {counted(len(event.orders), 'lost order')}"
    if event.releases:
        return f"{text}; the export of {listing(event.releases, _MOST_PACKAGES)} is lost"
    return f"{text}; no export is lost"
