"""Finds what differs between two packages' gate runs, and who is responsible. It reads no file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from inspkg.measure.pictures import Picture, changed_since, most_serious_first
from inspkg_packager.base.text import listing
from inspkg_packager.base.times import when
from inspkg_packager.package.evidence import Outcome
from inspkg_packager.package.verification import Package
from inspkg_packager.recipe.thresholds import Decision
from inspkg_packager.signing.trust import Roster
from inspkg_registry.ledger import entries
from inspkg_registry.ledger.reading import FoundEntry
from inspkg_registry.views.approval_rules import ApprovalEvent

Found = FoundEntry[ApprovalEvent]


@dataclass(frozen=True)
class GoldenChanges:
    """How the golden set of one package differs from that of another package."""

    added: list[Outcome]
    removed: list[Outcome]  # with the decisions of the other package
    relabeled: list[Outcome]
    lost_defects: list[Picture]  # the removed defects that the other package catches
    notes: list[str]  # who replaced or extended the set, when and why


class Changes:
    """Compares two packages, each with the thresholds of the same sites.

    `since` has the entries that lead from the old package to the new one.
    """

    def __init__(
        self, old: Package | None, new: Package, since: Sequence[Found], roster: Roster
    ) -> None:
        self._old = old
        self._new = new
        self._roster = roster
        self._earlier = {each.sha256: each for each in old.evidence.outcomes} if old else {}
        self._set_changes: list[Found] = []  # They can change references without naming them.
        # These are by the image's name, because an entry has no hash of an image.
        self._first_references: dict[str, Decision | None] = {}  # None for "not OK"
        self._accepted: dict[tuple[str, Decision], Found] = {}
        self._given_up: dict[str, Found] = {}
        for found in since:
            self._take(found)

    def decisions(self, *, old_was_used: bool) -> list[Picture]:
        """List each decision that is new for the sites, with who accepted it and why.

        If nobody has used or approved the old package, its accepted changes are new too.
        """
        before: dict[str, Decision | None] = {}
        for outcome in self._new.evidence.outcomes:
            earlier = self._earlier.get(outcome.sha256)
            is_escape = (outcome.label, outcome.decision) == ("defective", Decision.OK)
            if is_escape and earlier and (earlier.label, earlier.decision) == ("good", Decision.OK):
                before[outcome.sha256] = None  # A new label has shown that this defect passes.
            elif outcome.image in self._first_references and not (old_was_used and earlier):
                before[outcome.sha256] = self._first_references[outcome.image]
            elif earlier:
                before[outcome.sha256] = earlier.decision
            elif self._old and is_escape:
                before[outcome.sha256] = None  # A new image needs no acceptance to escape.
        part = self._new.manifest.recipe.part
        changed = changed_since(before, self._new.evidence.outcomes, part)
        return most_serious_first(map(self._with_cause, changed))

    def golden(self) -> GoldenChanges | None:
        """Compare the two golden sets, if there is an old package."""
        if self._old is None:
            return None
        earlier = self._earlier
        now = {outcome.sha256: outcome for outcome in self._new.evidence.outcomes}
        removed = [outcome for image, outcome in earlier.items() if image not in now]
        kept = [(earlier[image], now[image]) for image in now if image in earlier]
        return GoldenChanges(
            added=[outcome for image, outcome in now.items() if image not in earlier],
            removed=removed,
            relabeled=[new for old, new in kept if old.label != new.label],
            lost_defects=[
                Picture(
                    outcome, "removed defect", note=self._note(self._given_up.get(outcome.image))
                )
                for outcome in removed
                if outcome.label == "defective" and outcome.decision != Decision.OK
            ],
            notes=[self._note(found) for found in self._set_changes],
        )

    def _take(self, found: Found) -> None:
        match event := found.event:
            case entries.GoldenAccepted() if event.site in (None, self._new.pattern):
                for change in event.accepted:
                    self._first_references.setdefault(change.image, change.old)
                    self._accepted[change.image, change.new] = found
            case entries.GoldenStored():
                self._set_changes.append(found)
                self._give_up(event.given_up, found)
            case entries.GoldenExtended():
                self._set_changes.append(found)
            case entries.ThresholdsSet(site=str(site)) if not event.new:
                if self._old and site == self._old.pattern:
                    self._set_changes.append(found)
                    self._give_up(event.given_up, found)

    def _give_up(self, images: Sequence[str], found: Found) -> None:
        for image in images:
            self._given_up[image] = found
            if self._old is None:
                self._first_references.setdefault(image, None)

    def _with_cause(self, picture: Picture) -> Picture:
        outcome = picture.outcome
        earlier = self._earlier.get(outcome.sha256)
        passes = outcome.decision == Decision.OK
        given_up = self._given_up.get(outcome.image) if passes else None
        if passes and earlier and (earlier.label, outcome.label) == ("defective", "good"):
            return replace(picture, kind="relabeled", note=self._note(given_up))
        causes = filter(None, (self._accepted.get((outcome.image, outcome.decision)), given_up))
        last = max(causes, key=lambda found: found.number, default=None)
        return replace(picture, note=self._note(last))

    def _note(self, found: Found | None) -> str:
        """Describe an entry. With None, say which entries can be the cause."""
        if self._old and self._old.release.version > self._new.release.version:
            return f"The newer {self._old.release} differs in this."
        possible = [found] if found else self._set_changes
        if len(possible) > 1:
            people = dict.fromkeys(self._roster.name(each.signer) for each in possible)
            changes = f"{len(possible)} changes to the golden set"
            return f"The cause is one of {changes}, by {listing(people)}."
        return "".join(attribution(each, self._roster) for each in possible)


def attribution(found: Found, roster: Roster) -> str:
    """Say who did something, when and why."""
    match event := found.event:
        case entries.GoldenStored():
            action = "replaced the golden set"
        case entries.GoldenExtended():
            action = "added golden images"
        case entries.ThresholdsSet():
            action = "set this" if event.new else f"ended the own thresholds of {event.site}"
        case _:
            action = "accepted this"
    reason = getattr(event, "reason", "")
    return f'{roster.name(found.signer)} {action} on {when(found.time)}: "{reason}".'
