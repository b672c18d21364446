"""Finds when each journal record can have been written, when the clocks may disagree.

The order of events is proven: an order comes before its record, a record before the next one, and
a record before the entry that a person signed after its receipt. Where clock readings contradict
that order, nobody can tell which clock was wrong. The span then covers both possibilities.
"""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import accumulate

from inspkg_packager.protocol.records import CLOCK_SLACK, NEGLIGIBLE

# No time zone explains an error this large. Such a reading is ignored.
_LARGEST_ERROR = timedelta(days=2)


@dataclass(frozen=True)
class Readings:
    """What the clocks said about one record."""

    before: Sequence[datetime]  # of events that led to it, such as its order
    own: datetime
    after: datetime  # of the next entry that a person signed, or now


@dataclass(frozen=True)
class TimeSpan:
    """The earliest and the latest time at which a record can have been written."""

    earliest: datetime
    latest: datetime
    is_certain: bool

    def including(self, reading: datetime | None) -> "TimeSpan":
        """Return the span, widened for a second clock that was read at the same moment."""
        if reading is None:
            return self
        earliest = min(self.earliest, reading - NEGLIGIBLE)
        return TimeSpan(earliest, max(self.latest, reading), is_certain=False)


def spans_of(journal: Sequence[Readings], founded: datetime, now: datetime) -> list[TimeSpan]:
    """Return a span for each record. `founded` is when the registry was created."""

    def credible(*times: datetime) -> list[datetime]:
        return [time for time in times if founded - _LARGEST_ERROR <= time <= now + _LARGEST_ERROR]

    earlier = [credible(*each.before, each.own) for each in journal]
    later = [credible(each.own, each.after) for each in journal]
    # For each record: the latest reading up to it, and the earliest reading from it on.
    floors = list(
        accumulate((max(times, default=founded - _LARGEST_ERROR) for times in earlier), max)
    )
    ceilings = list(accumulate((min(times, default=now) for times in later[::-1]), min))[::-1]
    spans = []
    # Sorted, to find the nearest reading on each side that no other one contradicts.
    ends = sorted(time for times in later for time in times)
    starts: list[datetime] = []
    for each, floor, ceiling in zip(journal, floors, ceilings, strict=True):
        for time in credible(*each.before):
            insort(starts, time)
        for time in credible(each.own):
            del ends[bisect_left(ends, time)]
        margin = max(floor - ceiling, timedelta())
        if credible(each.own) and margin <= CLOCK_SLACK:
            earliest = min(each.own, ceiling) - margin
            latest = max(each.own, floor) + margin
            spans.append(TimeSpan(earliest, latest, is_certain=margin <= NEGLIGIBLE))
        else:
            below = bisect_right(starts, ceiling)
            above = bisect_left(ends, floor)
            earliest = starts[below - 1] if below else min(ceiling - margin, founded)
            latest = ends[above] if above < len(ends) else max(floor, now)
            spans.append(TimeSpan(earliest, latest, is_certain=False))
        for time in credible(each.after):
            del ends[bisect_left(ends, time)]
        for time in credible(each.own):
            insort(starts, time)
    return spans
