"""Decides whether the records in an evidence file are all that a station wrote in the period.

It uses no disk and no clock.

1. The records of a station have consecutive numbers, and each names the hash of the one before.
   A number may be missing only if the station itself has signed that this record is lost.
2. The first record is record 1, or is older than the period. It says what ran at the start.
3. If the last record is newer than the period, the end is closed. If not, the end is open:
   nothing can prove that no later record exists.
4. Each station that was enrolled during the period has records.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from inspkg.admin.evidence.errors import RecordsMissing, require
from inspkg_packager.base.references import Release
from inspkg_packager.protocol.records import Checked, broken_links
from inspkg_packager.signing.keys import PublicKey
from inspkg_registry.ledger.entries import Receipt, SiteAdded, SiteRemoved
from inspkg_registry.ledger.reading import FoundEntry

SiteChange = FoundEntry[SiteAdded | SiteRemoved]
SITE_CHANGES: tuple[type[SiteAdded | SiteRemoved], ...] = (SiteAdded, SiteRemoved)


class Period(NamedTuple):
    """A period, which includes both of its ends."""

    since: datetime | None
    until: datetime


@dataclass
class Enrollment:
    """The time in which one station served the site."""

    station: str
    start: datetime
    end: datetime | None = None

    def overlaps(self, period: Period) -> bool:
        """Say whether the station served the site at any moment of a period."""
        since, until = period
        return self.start <= until and not (since and self.end and self.end < since)


@dataclass(frozen=True)
class Journal:
    """The records of one station for a period, with their neighbors."""

    enrollment: Enrollment
    before: FoundEntry[Receipt] | None  # None if the journal begins in the period
    inside: list[FoundEntry[Receipt]]
    after: FoundEntry[Receipt] | None  # None if the end is open
    lost: list[int]

    @property
    def known(self) -> list[FoundEntry[Receipt]]:
        """List the records that say what ran in the period."""
        return [self.before, *self.inside] if self.before else self.inside

    @property
    def releases(self) -> list[Release]:
        """List the packages that ran in the period, in the order in which they first ran."""
        running = (each for found in self.known for each in found.event.record.releases)
        return list(dict.fromkeys(running))


def enrollments(changes: Sequence[SiteChange]) -> list[Enrollment]:
    """List the stations of a site, oldest first."""
    stations: dict[str, Enrollment] = {}
    for found in changes:
        for earlier in stations.values():
            earlier.end = earlier.end or found.time
        if isinstance(found.event, SiteAdded):
            station = PublicKey.from_pem(found.event.public_key).id
            stations.setdefault(station, Enrollment(station, found.time)).end = None
    return list(stations.values())


def journals_of(
    site: str,
    changes: Sequence[SiteChange],
    receipts: Sequence[FoundEntry[Receipt]],
    period: Period,
    uncertain: Collection[int],
) -> list[Journal]:
    """Return the journal of each station, or refuse if a record of the period is missing.

    `uncertain` names receipts that may be in the period, although their own time is not.
    """
    journals = []
    for enrollment in enrollments(changes):
        own = [found for found in receipts if found.signer == enrollment.station]
        if own:
            journals.append(_journal(site, enrollment, own, period, uncertain))
        elif enrollment.overlaps(period):
            raise RecordsMissing(site, f"station {enrollment.station[:12]} has no records")
    return journals


def _journal(
    site: str,
    enrollment: Enrollment,
    receipts: Sequence[FoundEntry[Receipt]],
    period: Period,
    uncertain: Collection[int],
) -> Journal:
    since, until = period
    by_number = {found.event.record.number: found for found in receipts}
    require(len(by_number) == len(receipts), "A journal record is in the file twice.")
    signed = {number: found.event.signed for number, found in by_number.items()}
    require(not broken_links(signed), "The journal records contradict each other.")
    records = [by_number[number] for number in sorted(by_number)]
    acts = (found.event.record.act for found in records)
    reported = {number for act in acts if isinstance(act, Checked) for number in act.lost}

    starts_before = since is not None and records[0].time < since
    lost = []
    expected = min(by_number) if starts_before else 1
    for number in sorted(by_number):
        for missing in range(expected, number):
            if missing not in reported:
                raise RecordsMissing(site, f"record {missing} is missing")
            lost.append(missing)
        expected = number + 1
    before = records.pop(0) if starts_before else None
    # The station's report of a loss may come later than the record that closes the period.
    later: list[FoundEntry[Receipt]] = []
    while records and records[-1].time > until and records[-1].number not in uncertain:
        later.append(records.pop())
    after = later[-1] if later else None
    return Journal(enrollment=enrollment, before=before, inside=records, after=after, lost=lost)
