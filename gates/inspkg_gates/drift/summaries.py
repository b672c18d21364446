"""Summarizes log rows for each site, package and day or shift."""

import math
from array import array
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import date, datetime, time, timedelta

import numpy as np

from inspkg_gates.drift.psi import scores_of
from inspkg_gates.logs.rows import LogRow
from inspkg_packager.package.figures import Unit
from inspkg_packager.protocol.summary import Summary
from inspkg_packager.recipe.thresholds import Decision

UNNAMED = "not named"
_LARGEST = 1e38  # fits in a float32
_DECISIONS = list(Decision)
_RANKS: dict[Decision | None, int] = {None: -1} | {d: n for n, d in enumerate(_DECISIONS)}
_NG = _RANKS[Decision.NG]
_ERROR = _RANKS[Decision.ERROR]


class _Tally:
    def __init__(self) -> None:
        self.items = array("q")
        self.scores = array("f")
        self.ranks = array("b")
        self.defects: dict[str, array[int]] = {}  # the items that had each
        self.has_parts = False
        self.has_takt = False
        self.over_takt = array("q")  # items

    def add(self, row: LogRow) -> None:
        rank = _RANKS[row.decision]
        self.items.append(row.item)
        self.scores.append(math.nan if row.score is None or rank == _ERROR else row.score)
        self.ranks.append(rank)
        if row.part:
            self.has_parts = True
        if row.over_takt is not None:
            self.has_takt = True
            if row.over_takt:
                self.over_takt.append(row.item)
        if rank == _NG:
            self.defects.setdefault(row.defect or UNNAMED, array("q")).append(row.item)

    def summary(
        self, site: str | None, package: str | None, day: date | None, shift: str | None
    ) -> Summary:
        items = np.asarray(self.items)
        values = np.clip(self.scores, -_LARGEST, _LARGEST)
        distinct, places = np.unique(items, return_inverse=True)
        worst = np.full(len(distinct), -1, np.int8)
        np.maximum.at(worst, places, np.asarray(self.ranks))
        counts = Counter(worst.tolist())
        valid = ~np.isnan(values)
        unit: Unit = "part" if self.has_parts else "image"
        decisions = {d: counts[rank] for rank, d in enumerate(_DECISIONS) if counts[rank]}
        if not decisions and not valid.all():
            # In a log of scores alone, a row with no score is the only sign of a failure.
            # The unit is images, because a summary has no count of parts without a decision.
            unit = "image"
            decisions = {Decision.ERROR: int((~valid).sum())}
        return Summary(
            site=site,
            package=package,
            day=day,
            unit=unit,
            decisions=decisions,
            defects={name: len(np.unique(had)) for name, had in self.defects.items()},
            scores=scores_of(values[valid], items[valid] if self.has_parts else None),
            shift=shift,
            over_takt=len(np.unique(self.over_takt)) if self.has_takt else None,
        )


def summarize(entries: Iterable[LogRow], shifts: Sequence[time] = ()) -> list[Summary]:
    """Return a summary for each site, package and day, or for each shift if `shifts` are given."""
    tallies: dict[tuple[str | None, str | None, date | None, str | None], _Tally] = {}
    starts = sorted(shifts)
    for entry in entries:
        day, shift = _period(entry.time, starts)
        key = (entry.site, entry.package, day, shift)
        if (tally := tallies.get(key)) is None:
            tally = tallies[key] = _Tally()
        tally.add(entry)
    return [tallies.pop(key).summary(*key) for key in list(tallies)]


def _period(moment: datetime | None, starts: Sequence[time]) -> tuple[date | None, str | None]:
    """Return the day and shift by the line's clock. A night shift belongs to the day it began."""
    if moment is None or not starts:
        return moment.date() if moment else None, None
    shift = bisect_right(starts, moment.time()) - 1
    day = moment.date()
    if shift < 0:
        day -= timedelta(days=1)
    return day, starts[shift].isoformat("minutes")
