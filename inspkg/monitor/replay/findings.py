"""What a replay has found: the changed parts, and the counts for each lot and day."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import date, datetime

from inspkg.monitor.replay.bounds import SEVERITY
from inspkg.monitor.replay.candidate import Replayed, ReplayedPart, Source
from inspkg_gates.logs.folder import Dropped
from inspkg_gates.logs.rows import LogRow
from inspkg_packager.base import limits
from inspkg_packager.base.references import Release
from inspkg_packager.recipe.thresholds import Decision

# The lot, site and day of a part, and its decisions at the line and now.
_Kind = tuple[str | None, str | None, date | None, Decision | None, Decision | None]


@dataclass(frozen=True)
class ChangedPart:
    """A part that the candidate decides differently, with the view that shows the change."""

    lot: str | None
    part: str | None
    image: str | None
    was: Decision
    now: Decision
    may_be_worse: bool  # `now` is only the best that is possible
    saved_frame: str | None  # A camera may have used the name of `image` again.
    view: str | None
    site: str | None
    time: datetime | None
    source: Source
    score_was: float | None
    score_now: float | None
    detail: str
    row: LogRow = field(repr=False)


@dataclass(frozen=True)
class UncheckedPart:
    """A part whose decision by the candidate is not known."""

    row: LogRow
    was: Decision | None
    why: str


@dataclass
class Counts:
    """The parts of one lot or day. `was` and `now` count the same parts: the checked ones."""

    parts: int = 0
    changed: int = 0
    escapes: int = 0  # were OK, and are no longer OK
    unchecked: int = 0
    was: Counter[Decision] = field(default_factory=Counter)
    now: Counter[Decision] = field(default_factory=Counter)

    def add(self, was: Decision | None, now: Decision | None, parts: int) -> None:
        """Count parts that have the same decisions. They are unchecked if one is not known."""
        self.parts += parts
        if was is None or now is None:
            self.unchecked += parts
            return
        self.was[was] += parts
        self.now[now] += parts
        if was != now:
            self.changed += parts
            if was == Decision.OK:
                self.escapes += parts


@dataclass
class Replay:
    """How a package would have decided the parts in some logs."""

    release: Release
    total: Counts = field(default_factory=Counts)
    changed: list[ChangedPart] = field(default_factory=list)
    lots: dict[str | None, Counts] = field(default_factory=dict)
    days: dict[tuple[str | None, date | None], Counts] = field(default_factory=dict)  # with site
    sources: Counter[Source] = field(default_factory=Counter)  # of the checked parts
    unchecked_because: Counter[str] = field(default_factory=Counter)
    unchecked_parts: list[UncheckedPart] = field(default_factory=list)  # up to the sheet's limit
    dropped: dict[str, dict[str, Dropped]] = field(default_factory=dict)  # by folder and day
    notes: list[str] = field(default_factory=list)
    _tally: Counter[_Kind] = field(default_factory=Counter, repr=False)

    def add(self, part: ReplayedPart) -> None:
        """Count a part. In doubt, it is changed only if it is worse in every case."""
        row = part.views[0].row
        was = part.was
        is_worse = was is not None and SEVERITY[part.at_least] > SEVERITY[was]
        now = part.at_least if is_worse or not part.doubt else None
        self._count(row, was, now)
        if was is None or now is None:
            self.unchecked_because[part.doubt] += 1
            if len(self.unchecked_parts) < limits.SHEET_ITEMS:
                self.unchecked_parts.append(UncheckedPart(row=row, was=was, why=part.doubt))
            return
        self.sources["image" if any(v.source == "image" for v in part.views) else "score"] += 1
        if was != now:
            self.changed.append(_changed(part, was, is_worse=is_worse))

    def add_unchanged(self, row: LogRow, decision: Decision) -> None:
        """Count a part whose scores prove that it keeps its decision."""
        self._count(row, decision, decision)
        self.sources["score"] += 1

    def _count(self, row: LogRow, was: Decision | None, now: Decision | None) -> None:
        self._tally[row.lot or None, row.site, row.time.date() if row.time else None, was, now] += 1

    def finish(self) -> None:
        """Add up the counts. Sort the lots by name, and the days of each site by date."""
        for (lot, site, day, was, now), parts in self._tally.items():
            self.total.add(was, now, parts)
            self.lots.setdefault(lot, Counts()).add(was, now, parts)
            self.days.setdefault((site, day), Counts()).add(was, now, parts)
        self._tally.clear()
        self.lots = dict(sorted(self.lots.items(), key=lambda item: item[0] or ""))
        days = sorted(self.days, key=lambda key: (key[0] or "", key[1] or date.min))
        self.days = {day: self.days[day] for day in days}
        self.changed.sort(key=lambda part: (part.lot or "", part.row.item))


def _changed(part: ReplayedPart, was: Decision, *, is_worse: bool) -> ChangedPart:
    def severity(view: Replayed) -> int:
        return SEVERITY[view.bounds.best if is_worse else view.was or was]

    shown = max(part.views, key=severity)
    row = shown.row
    saved_frame = str(row.saved_path) if row.saved_path else None
    return ChangedPart(
        lot=row.lot or None,
        part=row.part or None,
        image=row.image_path or saved_frame,
        saved_frame=saved_frame,
        was=was,
        now=part.at_least,
        may_be_worse=bool(part.doubt),
        view=row.view or None,
        site=row.site,
        time=row.time,
        source=shown.source,
        score_was=row.score,
        score_now=shown.score,
        detail=shown.detail,
        row=row,
    )
