"""What a station writes in its journal."""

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

CLOCK_SLACK = timedelta(minutes=5)


NEGLIGIBLE = timedelta(seconds=30)  # Clocks that are this close count as agreeing.


FOLDER_CLOCK = "folder_clock"  # a key under `extra`


class _Act(Document, frozen=True, tag_field="kind"):
    pass


class Enrolled(_Act, frozen=True, tag="enrolled"):
    format: int
    public_key: str
    founders: tuple[Person, ...]
    invitation: Sha256 | None  # its code, where the station enrolled by file


class Applied(_Act, frozen=True, tag="applied"):
    order: Signed
    self_test: str  # the runtime and processor that it passed on


class Installed(_Act, frozen=True, tag="standby"):
    """A release passed its self-test, and waits for a changeover."""

    order: Signed
    self_test: str


class ChangedOver(_Act, frozen=True, tag="changed-over"):
    release: Release
    by: str | None  # as claimed
    witness: Signed | None
    reason: str
    order: Signed | None = None  # unless someone changed over at the station


class Upgraded(_Act, frozen=True, tag="upgraded"):
    """From here on, the line PC's own inspkg reads this format."""

    format: int


class Declined(_Act, frozen=True, tag="declined"):
    order: Signed
    cause: str


class RolledBack(_Act, frozen=True, tag="rolled-back"):
    inspection: str
    undone: tuple[Release, ...]  # newest first
    by: str | None  # as claimed
    witness: Signed | None
    reason: str
    order: Signed | None = always_stored(None)  # the recall, if one asked for this

    @property
    def backed_out(self) -> list[Release]:
        """In format 1, `undone` also lists other products that the rollback passed over."""
        return [release for release in self.undone if release.inspection == self.inspection]


class Withdrawn(_Act, frozen=True, tag="withdrawn"):
    """A recall found its release not running. It is barred here all the same."""

    order: Signed


class Restored(_Act, frozen=True, tag="restored"):
    """active.json disagreed with the journal until now, so a line may have run something else."""

    cut_short: bool  # it still showed the state before the last switch; else it was edited


class Learned(_Act, frozen=True, tag="learned"):
    updates: tuple[Signed, ...]
    revoked: tuple[Release, ...]  # by them


class Checked(_Act, frozen=True, tag="checked"):
    problems: tuple[str, ...]
    failed: tuple[str, ...]  # the inspections that they concern
    lost: tuple[int, ...] = ()  # journal records that the station can no longer send


class Pruned(_Act, frozen=True, tag="pruned"):
    releases: tuple[Release, ...]


class Configured(_Act, frozen=True, tag="configured"):
    provider: str | None  # for every release from here on; None for the one it was gated with
    self_test: str
    reason: str


class Summarized(_Act, frozen=True, tag="summarized"):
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
    release: Release
    since: Time


class Record(Signable, frozen=True):
    """One line of the journal. In the registry's hands it is a receipt."""

    KIND: ClassVar[str] = "record"
    registry: Sha256
    site: str
    number: Annotated[int, Meta(ge=1, lt=2**31)]
    previous: Sha256 | None  # None in the first record, and after one that could not be read
    clock: Time  # what this machine's clock said
    time: Time  # the same, but never before its order or the record before: clocks get lost
    account: str
    host: str
    act: Act
    before: tuple[Release, ...]
    active: tuple[Active, ...]  # all that runs from here on

    @property
    def answers(self) -> Signed | None:
        return answered_by(self.act)

    @property
    def releases(self) -> list[Release]:
        return [active.release for active in self.active]

    @property
    def stopped(self) -> list[str]:
        """The inspections that no longer run here."""
        return sorted(_names(self.before) - _names(self.releases))

    @property
    def started(self) -> list[str]:
        return sorted(_names(self.releases) - _names(self.before))

    @property
    def clock_is_off(self) -> bool:
        return self.time - self.clock > CLOCK_SLACK or self.time - datetime.now(UTC) > CLOCK_SLACK

    @property
    def folder_clock(self) -> datetime | None:
        """What the PC with the folder said, if another PC wrote this and their clocks differed."""
        with suppress(KeyError, ValidationError):
            return showable(convert(self.extra[FOLDER_CLOCK], Time))
        return None

    @property
    def who(self) -> str:
        """Who did it, as far as the station could tell."""
        login = f"{self.account}@{self.host}"
        claimed = self.act.by if isinstance(self.act, RolledBack | ChangedOver) else None
        return f"{claimed} ({login})" if claimed else login


def answered_by(act: Act) -> Signed | None:
    """The order that an act answers."""
    return act.order if isinstance(act, Switching | Installed | Declined | Withdrawn) else None


def _names(releases: Iterable[Release]) -> set[str]:
    return {release.inspection for release in releases}


def broken_links(records: dict[int, Signed]) -> Sequence[int]:
    """The numbers of the records that name another one as the record before them."""
    return [
        number
        for number, signed in sorted(records.items())
        if number - 1 in records
        and signed.unverified(Record).previous not in (None, records[number - 1].hash)
    ]
