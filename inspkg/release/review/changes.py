"""Finds what differs between two gate runs, and who is responsible. It reads no file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from inspkg.measure.pictures import Picture, changed_since, most_serious_first
from inspkg_packager.base.times import when
from inspkg_packager.package.evidence import Outcome
from inspkg_packager.package.verification import Package
from inspkg_packager.recipe.thresholds import Decision
from inspkg_packager.signing.trust import Roster
from inspkg_registry.ledger import entries
from inspkg_registry.ledger.reading import FoundEntry
from inspkg_registry.views.approval_rules import ApprovalEvent

Entries = Sequence[FoundEntry[ApprovalEvent]]


@dataclass(frozen=True)
class GoldenChanges:
    """How the golden set of one package differs from that of an earlier package."""

    added: list[Outcome]
    removed: list[Outcome]  # with the decisions of the earlier package
    relabeled: list[Outcome]
    notes: list[str]  # who replaced or extended the set, when and why


def golden_changes(old: Package, new: Package, since: Entries, roster: Roster) -> GoldenChanges:
    """Compare the golden sets of two packages. `since` has the entries between their exports."""
    before = {outcome.sha256: outcome for outcome in old.evidence.outcomes}
    now = {outcome.sha256: outcome for outcome in new.evidence.outcomes}
    actions = {
        entries.GoldenStored: "replaced the golden set",
        entries.GoldenExtended: "added images",
    }
    return GoldenChanges(
        added=[outcome for image, outcome in now.items() if image not in before],
        removed=[outcome for image, outcome in before.items() if image not in now],
        relabeled=[
            now[key] for key in now if key in before and before[key].label != now[key].label
        ],
        notes=[
            attribution(found, action, roster)
            for found in since
            for kind, action in actions.items()
            if isinstance(found.event, kind)
        ],
    )


def changed_decisions(
    old: Package | None, new: Package, since: Entries, roster: Roster, *, old_was_used: bool
) -> list[Picture]:
    """List each decision that is new for the sites, with who accepted it and why.

    If nobody has used or approved the old package, its accepted changes are new too.
    """
    earlier = {outcome.sha256: outcome for outcome in old.evidence.outcomes} if old else {}
    first_references: dict[str, Decision] = {}  # by the image's name, as are the notes
    notes = {}
    for found in since:
        event = found.event
        if isinstance(event, entries.GoldenAccepted) and event.site in (None, new.pattern):
            for change in event.accepted:
                first_references.setdefault(change.image, change.old)
                notes[change.image, change.new] = attribution(found, "accepted this", roster)

    before: dict[str, Decision | None] = {}
    for outcome in new.evidence.outcomes:
        image = outcome.sha256
        if outcome.image in first_references and not (old_was_used and image in earlier):
            before[image] = first_references[outcome.image]
        elif image in earlier:
            before[image] = earlier[image].decision
        elif old and (outcome.label, outcome.decision) == ("defective", Decision.OK):
            before[image] = None  # A new image that escapes from the start needs no acceptance.

    otherwise = _other_cause(since, roster)
    pictures = []
    for picture in changed_since(before, new.evidence.outcomes, new.manifest.recipe.part):
        outcome = picture.outcome
        was_defective = outcome.sha256 in earlier and earlier[outcome.sha256].label == "defective"
        is_relabeled = was_defective and outcome.label == "good"
        kind = "relabeled" if is_relabeled and outcome.decision == Decision.OK else picture.kind
        note = notes.get((outcome.image, outcome.decision), otherwise)
        pictures.append(replace(picture, kind=kind, note=note))
    return most_serious_first(pictures)


def attribution(found: FoundEntry[ApprovalEvent], action: str, roster: Roster) -> str:
    """Say who did something, when and why."""
    reason = getattr(found.event, "reason", "")
    return f'{roster.name(found.signer)} {action} on {when(found.time)}: "{reason}".'


def _other_cause(since: Entries, roster: Roster) -> str:
    """Name the newest entry that can change references without accepting single images."""
    for found in reversed(since):
        match found.event:
            case entries.GoldenStored():
                return attribution(found, "replaced the golden set", roster)
            case entries.ThresholdsSet(site=str(site), new=values) if not values:
                return attribution(found, f"ended the own thresholds of {site}", roster)
    return ""
