"""Decides who may approve a package, and whether a decline blocks it. It uses no disk and no clock.

1. A package's base is the newest earlier version that was approved or ordered before its export,
   and that was not declined or revoked then. If other versions counted, someone could hide a change
   by exporting twice.
2. A package's authors are its exporter, whoever set a threshold or accepted a decision that differs
   from the base, and whoever weakened the golden set since the base. No author may approve it.
3. A decline blocks a package until the same person approves that package.
4. It also blocks each other version that makes the same decisions, until that person approves it.
   The exceptions are a version that was already in use, and one of which that person is an author.
5. What a compromised key has signed does not count.
"""

from collections.abc import Callable, Iterator, Sequence
from datetime import date
from itertools import takewhile
from typing import cast, get_args

from inspkg_packager.base.references import Release
from inspkg_packager.recipe.thresholds import Decision
from inspkg_packager.signing.signed import Signed
from inspkg_packager.signing.trust import Roster
from inspkg_registry.errors import ApproverIsAuthor, ExportNotRecorded
from inspkg_registry.ledger import entries
from inspkg_registry.ledger.reading import E, FoundEntry

ApprovalEvent = (
    entries.ThresholdsSet
    | entries.GoldenStored
    | entries.GoldenAccepted
    | entries.GoldenExtended
    | entries.Exported
    | entries.Approved
    | entries.PackageDeclined
)
APPROVAL_EVENTS: tuple[type[ApprovalEvent], ...] = get_args(ApprovalEvent)

Export = FoundEntry[entries.Exported]
ThresholdKey = tuple[str, str]  # a pattern of sites, or "" for all others, and a threshold's name
_Setting = tuple[float | None, date | None]  # a value and its end date


class ApprovalRules:
    """The rules for the packages of one inspection.

    `history` has the inspection's entries, oldest first. `was_ordered` says whether an order to
    install a package comes before an entry number.
    """

    def __init__(
        self,
        history: Sequence[FoundEntry[ApprovalEvent]],
        roster: Roster,
        was_ordered: Callable[[Release, int], bool],
    ) -> None:
        self._history = history
        self._roster = roster
        self._was_ordered = was_ordered

    def between(
        self, *kinds: type[E], after: Export | None = None, before: Export | None = None
    ) -> list[FoundEntry[E]]:
        """List the entries of some kinds that lie between two exports, oldest first."""
        return [
            cast(FoundEntry[E], each)
            for each in self._history
            if isinstance(each.event, kinds)
            and (after is None or each.number > after.number)
            and (before is None or each.number < before.number)
        ]

    def base_of(self, export: Export) -> Export | None:
        """Return the version that a package's changes are counted from (rule 1)."""
        for earlier in reversed(self.between(entries.Exported, before=export)):
            release = earlier.event.release
            if self._was_in_use(release, export.number) and not self._was_blocked(release, export):
                return earlier
        return None

    def setters(
        self, export: Export, base: Export | None
    ) -> dict[ThresholdKey, FoundEntry[entries.ThresholdsSet]]:
        """Return the entry that set each threshold in which a package differs from another."""
        new = _settings_in(export.event)
        old = _settings_in(base.event) if base else {}
        changes = self.between(entries.ThresholdsSet, before=export)
        setters = {}
        for key in sorted(new.keys() | old.keys()):
            if new.get(key) != old.get(key) and (setter := self._last_change(key, changes)):
                setters[key] = setter
        return setters

    def check_independent(self, release: Release, key: str) -> None:
        """Refuse the key of a person who is an author of the package (rule 2)."""
        if deed := self._deed_of(release, key):
            raise ApproverIsAuthor(release, self._roster.name(key), deed)

    def open_declines(
        self, release: Release, counts: Callable[[Signed], bool]
    ) -> list[FoundEntry[entries.PackageDeclined]]:
        """List the newest decline of each person who blocks a package (rules 3 and 4).

        `counts` says whether an approval is valid.
        """
        by_person = {}
        for decline in self._declines(release.behavior):
            if self._predates(release, decline):
                continue
            if decline.event.release != release and self._deed_of(release, decline.signer):
                continue
            if not any(counts(each.event.signed) for each in self._answers(decline, release)):
                by_person[self._person(decline.signer)] = decline
        return list(by_person.values())

    def _declines(self, behavior: str) -> list[FoundEntry[entries.PackageDeclined]]:
        declines = self.between(entries.PackageDeclined)
        alike = (each for each in declines if each.event.release.behavior == behavior)
        return [each for each in alike if not self._is_in_doubt(each)]

    def _predates(self, release: Release, decline: FoundEntry[entries.PackageDeclined]) -> bool:
        is_earlier = release.version < decline.event.release.version
        return is_earlier and self._was_in_use(release, decline.number)

    def _answers(
        self, decline: FoundEntry[entries.PackageDeclined], release: Release
    ) -> Iterator[FoundEntry[entries.Approved]]:
        """Yield the later approvals of the same person that allow a package again.

        They are for that package, or for the same decisions in a version between the two.
        """
        for each in self.between(entries.Approved):
            approved = each.event.approval.release
            is_between = decline.event.release.version <= approved.version <= release.version
            if (
                each.number > decline.number
                and self._person(each.event.signed.key) == self._person(decline.signer)
                and (approved == release or (is_between and approved.behavior == release.behavior))
            ):
                yield each

    def _was_in_use(self, release: Release, before: int) -> bool:
        approvals = (each for each in self.between(entries.Approved) if each.number < before)
        was_approved = any(each.event.approval.release == release for each in approvals)
        return was_approved or self._was_ordered(release, before)

    def _was_blocked(self, release: Release, then: Export) -> bool:
        """Say whether a package, or one with the same decisions, was revoked or declined."""
        revocations = self._roster.revoked.items()
        if any(r.behavior == release.behavior and u.entry < then.number for r, u in revocations):
            return True
        return any(
            decline.number < then.number
            and not self._predates(release, decline)
            and not any(each.number < then.number for each in self._answers(decline, release))
            for decline in self._declines(release.behavior)
        )

    def _deed_of(self, release: Release, key: str) -> str | None:
        """Say what makes a key's owner an author of a package, or return None."""
        exports = self.between(entries.Exported)
        export = next((each for each in exports if each.event.release == release), None)
        if export is None:
            raise ExportNotRecorded(release)
        person = self._person(key)
        deeds = self._deeds(export)
        return next((deed for signer, deed in deeds if self._person(signer) == person), None)

    def _deeds(self, export: Export) -> Iterator[tuple[str, str]]:
        yield export.signer, "exported"
        base = self.base_of(export)
        for (_, name), setter in self.setters(export, base).items():
            yield setter.signer, f"set the threshold {name} of"
        first_references: dict[tuple[str | None, str], Decision] = {}
        last_acceptances = {}
        for found in self.between(*APPROVAL_EVENTS, after=base, before=export):
            match event := found.event:
                case entries.GoldenAccepted():
                    for change in event.accepted:
                        first_references.setdefault((event.site, change.image), change.old)
                        last_acceptances[event.site, change.image] = (change.new, found.signer)
                case entries.GoldenStored(weakens=True) | entries.ThresholdsSet(given_up=[_, *_]):
                    yield found.signer, "weakened the golden set of"
        for key, (decision, signer) in last_acceptances.items():
            if decision != first_references[key]:
                yield signer, "accepted changed decisions of"

    def _last_change(
        self, key: ThresholdKey, changes: Sequence[FoundEntry[entries.ThresholdsSet]]
    ) -> FoundEntry[entries.ThresholdsSet] | None:
        """Return the trusted entry since which a threshold has had its last value and end date."""
        pattern, name = key
        own = [each for each in reversed(changes) if (each.event.site or "") == pattern]

        def is_the_same(found: FoundEntry[entries.ThresholdsSet]) -> bool:
            now, then = ((e.event.new.get(name), e.event.until.get(name)) for e in (own[0], found))
            return now == then and not self._is_in_doubt(found)

        unchanged = list(takewhile(is_the_same, own))
        return unchanged[-1] if unchanged else None

    def _is_in_doubt(self, found: FoundEntry[ApprovalEvent]) -> bool:
        return self._roster.keys[found.signer].in_doubt(found.number)

    def _person(self, key: str) -> str:
        return self._roster.name(key).casefold()


def _settings_in(export: entries.Exported) -> dict[ThresholdKey, _Setting]:
    return {
        (pattern, name): (value, export.until.get(pattern, {}).get(name))
        for pattern, values in {"": export.thresholds, **export.site_thresholds}.items()
        for name, value in values.items()
    }
