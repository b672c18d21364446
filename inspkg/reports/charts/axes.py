"""The axes of a chart: one kind for numbers and one for time."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from math import ceil, floor, log10
from typing import Protocol, TypeVar

Value = TypeVar("Value")

_NUMBER_STEPS = 5  # about this many steps between the ticks of a number axis
_MOST_TIME_STEPS = 9
_TIME_STEPS = (
    *(timedelta(seconds=seconds) for seconds in (1, 5, 15)),
    *(timedelta(minutes=minutes) for minutes in (1, 5, 15)),
    *(timedelta(hours=hours) for hours in (1, 3, 6, 12)),
    *(timedelta(days=days) for days in (1, 2, 7, 14, 30, 91, 365, 3650, 365_000)),
)


class Axis(Protocol[Value]):
    """A range of values along one side of a chart."""

    @property
    def label(self) -> str:
        """Return the text beside the axis, which may be empty."""

    def share(self, value: Value) -> float:
        """Return where a value lies: 0 at the start of the axis, and 1 at its end."""

    def ticks(self) -> list[tuple[Value, str]]:
        """Return the values to mark on the axis, each with its text."""


@dataclass(frozen=True)
class NumberAxis:
    """An axis from one number to another."""

    low: float
    high: float
    label: str = ""
    has_ticks: bool = True

    def share(self, value: float) -> float:
        """Return where a number lies: 0 at `low`, and 1 at `high`."""
        return float((value - self.low) / (self.high - self.low))

    def ticks(self) -> list[tuple[float, str]]:
        """Return round numbers, in steps of 1, 2 or 5 times a power of ten."""
        if not self.has_ticks:
            return []
        rough_step = (self.high - self.low) / _NUMBER_STEPS
        power = 10.0 ** floor(log10(rough_step))
        # The factor 0.999 and the terms 1e-9 allow for rounding errors.
        step = next(power * n for n in (1, 2, 5, 10) if power * n >= rough_step * 0.999)
        first = ceil(self.low / step - 1e-9)
        last = floor(self.high / step + 1e-9)
        return [(n * step, f"{n * step:g}") for n in range(first, last + 1)]


@dataclass(frozen=True)
class TimeAxis:
    """An axis from one time to another, marked in the local time zone."""

    first: datetime
    last: datetime
    label: str = ""

    def share(self, value: datetime) -> float:
        """Return where a time lies: 0 at `first`, and 1 at `last`."""
        return (value - self.first) / max(self.last - self.first, timedelta(seconds=1))

    def ticks(self) -> list[tuple[datetime, str]]:
        """Return round times, in equal steps from the midnight before `first`."""
        length = self.last - self.first
        step = next(step for step in _TIME_STEPS if length / step <= _MOST_TIME_STEPS)
        midnight = self.first.astimezone().replace(hour=0, minute=0, second=0, microsecond=0)
        first = ceil((self.first - midnight) / step)
        last = floor((self.last - midnight) / step)
        times = (midnight + n * step for n in range(first, last + 1))
        return [(time, time.strftime(_time_format(step))) for time in times]


def _time_format(step: timedelta) -> str:
    if step >= timedelta(days=1):
        return "%Y-%m-%d"
    if step >= timedelta(minutes=1):
        return "%m-%d %H:%M"
    return "%H:%M:%S"
