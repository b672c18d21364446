"""Lays out charts over time. templates/timechart.html draws them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import count, takewhile
from typing import TYPE_CHECKING

from inspkg.reports.scales import NumberAxis
from inspkg_packager.base.references import Release
from inspkg_packager.base.times import when
from inspkg_packager.protocol.records import Record, RolledBack

if TYPE_CHECKING:
    from inspkg_registry.views.threshold_history import ThresholdChange

_WIDTH, _LEFT, _RIGHT, _TOP, _BOTTOM = 1100, 56, 24, 26, 30
_LANE = 40
_MINUTE, _HOUR, _DAY = 60, 3600, 86_400
_STEPS = (1, 5, 15, _MINUTE, 5 * _MINUTE, 15 * _MINUTE, _HOUR, 3 * _HOUR, 6 * _HOUR, 12 * _HOUR)
_DAY_STEPS = tuple(days * _DAY for days in (1, 2, 7, 14, 30, 91, 365, 3650, 365_000))


@dataclass(frozen=True)
class TimeScale:
    first: datetime
    last: datetime
    start: float = _LEFT
    end: float = _WIDTH - _RIGHT

    def __call__(self, time: datetime) -> float:
        share = (time - self.first) / max(self.last - self.first, timedelta(seconds=1))
        return round(self.start + share * (self.end - self.start), 1)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        seconds = (self.last - self.first).total_seconds()
        step = next(step for step in _STEPS + _DAY_STEPS if seconds / step <= 9)
        form = "%Y-%m-%d" if step >= _DAY else "%m-%d %H:%M" if step >= _MINUTE else "%H:%M:%S"
        midnight = self.first.astimezone().replace(hour=0, minute=0, second=0, microsecond=0)
        times = (midnight + timedelta(seconds=step * n) for n in count())
        inside = (t for t in takewhile(lambda t: t <= self.last, times) if t >= self.first)
        return [(self(time), f"{time:{form}}") for time in inside]


@dataclass(frozen=True)
class Shape:
    """Drawn with the CSS class `look`. Pointing at it shows `hint`."""

    look: str
    points: Sequence[tuple[float, float]]
    label: str = ""
    hint: str = ""


@dataclass
class TimeChart:
    title: str
    height: int
    x: TimeScale
    y: NumberAxis | None = None
    width: int = _WIDTH
    bands: list[Shape] = field(default_factory=list)  # two corners each
    lines: list[Shape] = field(default_factory=list)
    dots: list[Shape] = field(default_factory=list)
    events: list[Shape] = field(default_factory=list)  # marked on the time axis

    @property
    def floor(self) -> float:
        return self.height - _BOTTOM

    @property
    def legend(self) -> dict[str, str]:
        return {shape.label: shape.look for shape in (*self.lines, *self.events) if shape.label}

    def at(self, time: datetime, value: float) -> tuple[float, float]:
        assert self.y is not None
        return self.x(time), self.y(value)

    def mark(self, look: str, time: datetime, label: str, hint: str) -> None:
        self.events.append(Shape(look, [(self.x(time), _TOP - 8)], label, f"{when(time)} {hint}"))


def value_chart(title: str, x: TimeScale, low: float, high: float, height: int = 260) -> TimeChart:
    return TimeChart(title, height, x, NumberAxis("", low, high, height - _BOTTOM, _TOP))


def thresholds(changes: Sequence["ThresholdChange"]) -> TimeChart | None:
    """Only those on the scale of scores: `reject`, `review` and their classes."""
    drawn = [c for c in changes if any(name.startswith(("reject", "review")) for name in c.names)]
    if not drawn:
        return None
    values = [value for change in drawn for value in change.new.values()]
    room = max((max(values) - min(values)) / 6, abs(max(values)) / 50, 1e-6)
    span = _until_now(change.time for change in drawn)
    chart = value_chart("Thresholds", span, min(values) - room, max(values) + room, 300)
    assert chart.y is not None
    ends = [*(change.time for change in drawn[1:]), span.last]
    for number, name in enumerate(sorted({name for change in drawn for name in change.new})):
        look, points = f"series-{number % 6}", list[tuple[float, float]]()
        for change, end in zip(drawn, ends, strict=True):
            if name not in change.new:
                points = []
                continue
            if not points:
                chart.lines.append(Shape(look, points, name))
            level = chart.y(change.new[name])
            points += [(span(change.time), level), (span(end), level)]
            if name in change.names:
                hint = f"{name}={change.new[name]:g}, by {change.who}: {change.reason}"
                chart.dots.append(Shape(look, [points[-2]], hint=hint))
    return chart


def releases(records: Sequence[Record]) -> TimeChart | None:
    """A lane for each inspection, with a band for each time that a release ran."""
    switches = [record for record in records if record.active]
    if not switches:
        return None
    lanes = list(dict.fromkeys(r.inspection for record in switches for r in record.releases))
    span = _until_now(record.time for record in switches)
    chart = TimeChart("What ran when", _TOP + _LANE * len(lanes) + _BOTTOM, span)
    began: dict[Release, datetime] = {}

    def end(release: Release, time: datetime, look: str) -> None:
        start, top = began.pop(release), _TOP + _LANE * lanes.index(release.inspection)
        corners = [(span(start), top), (max(span(time), span(start) + 2), top + _LANE - 8)]
        chart.bands.append(Shape(look, corners, str(release), f"{release} from {when(start)}"))

    for record in records:
        undone = record.act.backed_out if isinstance(record.act, RolledBack) else ()
        for release in [release for release in began if release not in record.releases]:
            end(release, record.time, "undone" if release in undone else "past")
        began = dict.fromkeys(record.releases, record.time) | began
        if isinstance(record.act, RolledBack):
            chart.mark("rollback", record.time, "rollback", f"{record.who}: {record.act.reason}")
    for release in list(began):
        end(release, span.last, "current")
    return chart


def _until_now(times: Iterable[datetime]) -> TimeScale:
    known = [*times, datetime.now(UTC)]
    return TimeScale(min(known), max(known) + (max(known) - min(known)) / 20)
