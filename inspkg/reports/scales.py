"""A chart's axis of numbers."""

from dataclasses import dataclass
from math import ceil, floor, log10


@dataclass(frozen=True)
class NumberAxis:
    label: str
    low: float
    high: float
    start: float  # in the drawing's units
    end: float

    def __call__(self, value: float) -> float:
        share = (value - self.low) / (self.high - self.low)
        return round(float(self.start + share * (self.end - self.start)), 1)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        rough = (self.high - self.low) / 5
        power = 10.0 ** floor(log10(rough))
        step = next(power * m for m in (1, 2, 5, 10) if power * m >= rough * 0.999)
        steps = range(ceil(self.low / step - 1e-9), floor(self.high / step + 1e-9) + 1)
        return [(self(n * step), f"{n * step:g}") for n in steps]
