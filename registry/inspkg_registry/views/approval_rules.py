"""Decides who may approve a package, and whether a decline blocks it. It uses no disk and no clock.

1. A package's base is the newest earlier version that was approved or ordered before its export.
   Other versions do not count. If they did, someone could hide a change by exporting twice.
2. A package's authors are its exporter, whoever set a threshold that differs from the base, and
   whoever accepted decisions or weakened the golden set since the base. No author may approve it.
3. A decline blocks a package until the same person approves that package.
4. It also blocks later versions that make the same decisions, until that person approves one of
   them. The exception is a version of which that person is an author.
"""

from collections.abc import Callable, Iterator, Sequence
from datetime import date
from itertools import takewhile
from typing import get_args

from inspkg_packager.base.references import Release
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
            FoundEntry(number=each.number, time=each.time, signer=each.signer, event=each.event)
            for each in self._history
            if isinstance(each.event, kinds)
            and (after is None or each.number > after.number)
            and (before is None or each.number < before.number)
        ]

    def base_of(self, export: Export) -> Export | None:
        """Return the version that a package's changes are counted from (rule 1)."""
        approvals = self.between(entries.Approved, before=export)
        approved = {each.event.approval.release for each in approvals}
        for earlier in reversed(self.between(entries.Exported, before=export)):
            release = earlier.event.release
            if release in approved or self._was_ordered(release, export.number):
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
            if new.get(key) != old.get(key) and (setter := _last_change(key, changes)):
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
        approvals = self.between(entries.Approved)
        by_person = {}
        for decline in self.between(entries.PackageDeclined):
            declined = decline.event.release
            if not _passes_to(declined, release):
                continue
            if declined != release and self._deed_of(release, decline.signer):
                continue
            is_answered = any(
                each.number > decline.number
                and self._person(each.event.signed.key) == self._person(decline.signer)
                and _passes_to(declined, each.event.approval.release)
                and _passes_to(each.event.approval.release, release)
                and counts(each.event.signed)
                for each in approvals
            )
            if not is_answered:
                by_person[self._person(decline.signer)] = decline
        return list(by_person.values())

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
        for found in self.between(*APPROVAL_EVENTS, after=base, before=export):
            match found.event:
                case entries.GoldenAccepted():
                    yield found.signer, "accepted changed decisions of"
                case entries.GoldenStored(weakens=True) | entries.ThresholdsSet(given_up=[_, *_]):
                    yield found.signer, "weakened the golden set of"

    def _person(self, key: str) -> str:
        return self._roster.name(key).casefold()


def _passes_to(earlier: Release, later: Release) -> bool:
    is_later = earlier.behavior == later.behavior and earlier.version < later.version
    return earlier == later or is_later


def _settings_in(export: entries.Exported) -> dict[ThresholdKey, _Setting]:
    return {
        (pattern, name): (value, export.until.get(pattern, {}).get(name))
        for pattern, values in {"": export.thresholds, **export.site_thresholds}.items()
        for name, value in values.items()
    }


def _last_change(
    key: ThresholdKey, changes: Sequence[FoundEntry[entries.ThresholdsSet]]
) -> FoundEntry[entries.ThresholdsSet] | None:
    """Return the entry since which a threshold has had its last value and end date."""
    pattern, name = key

    def setting(found: FoundEntry[entries.ThresholdsSet]) -> _Setting:
        return found.event.new.get(name), found.event.until.get(name)

    newest_first = [each for each in reversed(changes) if (each.event.site or "") == pattern]
    unchanged = list(takewhile(lambda e: setting(e) == setting(newest_first[0]), newest_first))
    return unchanged[-1] if unchanged else None
