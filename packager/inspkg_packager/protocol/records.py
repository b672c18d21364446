"""The records that a station writes in its journal, with one class for each kind of event."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Annotated, ClassVar

from msgspec import Meta, ValidationError, convert

from inspkg_packager.base.documents import (
    Dated,
    Document,
    Sha256,
    Time,
    always_stored,
    showable,
)
from inspkg_packager.base.references import Release
from inspkg_packager.protocol.summary import Summary
from inspkg_packager.signing.signed import Signable, Signed
from inspkg_packager.signing.updates import Person

CLOCK_SLACK = timedelta(minutes=5)  # A clock that differs by more than this is reported as wrong.
NEGLIGIBLE = timedelta(seconds=30)  # Clocks that are this close count as equal.
FOLDER_CLOCK = "folder_clock"  # a key under `extra`


class _Act(Document, frozen=True, tag_field="kind"):
    """The event that a record reports."""


class Enrolled(_Act, frozen=True, tag="enrolled"):
    """The station was created with a new key. This is always the first record."""

    format: int
    public_key: str
    founders: tuple[Person, ...]
    invitation: Sha256 | None  # its code, where the station enrolled by file


class Applied(_Act, frozen=True, tag="applied"):
    """A package passed its self-test and was started."""

    order: Signed
    self_test: str  # the runtime and processor that it passed on


class Installed(_Act, frozen=True, tag="standby"):
    """A package passed its self-test, and waits on standby for a changeover."""

    order: Signed
    self_test: str


class ChangedOver(_Act, frozen=True, tag="changed-over"):
    """The station started a package that was already installed."""

    release: Release
    by: str | None  # the name that was given, which is not verified
    witness: Signed | None
    reason: str
    order: Signed | None = None  # unless someone changed over at the station


class Upgraded(_Act, frozen=True, tag="upgraded"):
    """From here on, the line PC's own inspkg reads this format."""

    format: int


class Declined(_Act, frozen=True, tag="declined"):
    """The station refused a correctly signed order."""

    order: Signed
    cause: str


class RolledBack(_Act, frozen=True, tag="rolled-back"):
    """An inspection went back to an earlier version, or stopped."""

    inspection: str
    undone: tuple[Release, ...]  # newest first
    by: str | None  # the name that was given, which is not verified
    witness: Signed | None
    reason: str
    order: Signed | None = always_stored(None)  # the withdrawal, if an order asked for this

    @property
    def rolled_back(self) -> list[Release]:
        """Return the packages that were rolled back.

        In format 1, `undone` also lists other products that the rollback skipped.
        """
        return [release for release in self.undone if release.inspection == self.inspection]


class Withdrawn(_Act, frozen=True, tag="withdrawn"):
    """A package was withdrawn while it was not running. It is now blocked at this station."""

    order: Signed


class Restored(_Act, frozen=True, tag="restored"):
    """active.json did not match the journal until now, so a line may have run another package."""

    cut_short: bool  # True: it showed the state before the last switch. False: it was edited.


class Learned(_Act, frozen=True, tag="learned"):
    """The station received trust updates from the registry."""

    updates: tuple[Signed, ...]
    revoked: tuple[Release, ...]  # by these updates


class Checked(_Act, frozen=True, tag="checked"):
    """The station was checked. With no problems, the check passed."""

    problems: tuple[str, ...]
    failed: tuple[str, ...]  # the inspections that have a problem
    lost: tuple[int, ...] = ()  # journal records that the station can no longer send


class Pruned(_Act, frozen=True, tag="pruned"):
    """Old packages were deleted from the station."""

    releases: tuple[Release, ...]


class Configured(_Act, frozen=True, tag="configured"):
    """The station's provider was changed."""

    provider: str | None  # for every release from here on; None for the one it was gated with
    self_test: str
    reason: str


class Summarized(_Act, frozen=True, tag="summarized"):
    """Reports daily summaries of the line's results."""

    summaries: tuple[Summary, ...]


Act = (
    Enrolled
    | Applied
    | Declined
    | RolledBack
    | Withdrawn
    | Restored
    | Learned
    | Checked
    | Pruned
    | Summarized
    | Configured
    | Installed
    | ChangedOver
    | Upgraded
)


Switching = Applied | RolledBack | ChangedOver


class Active(Dated, frozen=True):
    """A running package, and the time at which it was started."""

    release: Release
    since: Time


class Record(Signable, frozen=True):
    """One event in a station's journal. The registry's copy of a record is called a receipt."""

    KIND: ClassVar[str] = "record"
    registry: Sha256
    site: str
    number: Annotated[int, Meta(ge=1, lt=2**31)]
    previous: Sha256 | None  # None in the first record, and after one that could not be read
    clock: Time  # what this machine's clock said
    time: Time  # the same, but never before its order or the previous record: clocks can be wrong
    account: str
    host: str
    act: Act
    before: tuple[Release, ...]
    active: tuple[Active, ...]  # all that runs from here on

    @property
    def answers(self) -> Signed | None:
        """Return the order that this record answers, if there is one."""
        return answered_by(self.act)

    @property
    def releases(self) -> list[Release]:
        """Return the packages that run after this record."""
        return [active.release for active in self.active]

    @property
    def stopped(self) -> list[str]:
        """Return the inspections that this record stopped."""
        return sorted(_names(self.before) - _names(self.releases))

    @property
    def started(self) -> list[str]:
        """Return the inspections that this record started."""
        return sorted(_names(self.releases) - _names(self.before))

    @property
    def clock_is_off(self) -> bool:
        """Return whether the station's clock was clearly behind or ahead."""
        return self.time - self.clock > CLOCK_SLACK or self.time - datetime.now(UTC) > CLOCK_SLACK

    @property
    def folder_clock(self) -> datetime | None:
        """Return the time on the PC that stores the folder, if the writer's clock differed."""
        with suppress(KeyError, ValidationError):
            return showable(convert(self.extra[FOLDER_CLOCK], Time))
        return None

    @property
    def who(self) -> str:
        """Return who did it, as far as the station knows."""
        login = f"{self.account}@{self.host}"
        act = self.act
        if not isinstance(act, RolledBack | ChangedOver) or not act.by:
            return login
        if act.witness or act.order:
            return f"{act.by} ({login})"
        return f"{act.by} (name not verified, at {login})"


def answered_by(act: Act) -> Signed | None:
    """Return the order that an event answers, if there is one."""
    return act.order if isinstance(act, Switching | Installed | Declined | Withdrawn) else None


def _names(releases: Iterable[Release]) -> set[str]:
    return {release.inspection for release in releases}


def broken_links(records: dict[int, Signed]) -> Sequence[int]:
    """Return the numbers of the records whose `previous` is not the record before them."""
    return [
        number
        for number, signed in sorted(records.items())
        if number - 1 in records
        and signed.unverified(Record).previous not in (None, records[number - 1].hash)
    ]
