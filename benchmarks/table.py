"""The table of docs/speed.md: one ratio in each row, beside its target."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

_HEADER = "| Job | inspkg | Compared with | Ratio | Target |\n| --- | --- | --- | --- | --- |\n"


@dataclass(frozen=True)
class Row:
    job: str
    ours: float
    other: str
    theirs: float
    unit: str = "s"
    at_most: float | None = None  # ours / theirs
    times_as_fast: float | None = None  # theirs / ours
    counts: bool = True  # False if the result misses its target at any speed

    def __str__(self) -> str:
        ratio = self.ours / self.theirs
        shown, target, is_met = _short(ratio), "", True
        if self.at_most:
            target, is_met = f"at most {self.at_most:g}", ratio <= self.at_most
        if self.times_as_fast:
            shown = f"{_short(1 / ratio)} times as fast"
            target, is_met = f"at least {self.times_as_fast:g}", 1 / ratio >= self.times_as_fast
        cells = (
            self.job,
            f"{_short(self.ours)} {self.unit}",
            f"{self.other}, {_short(self.theirs)} {self.unit}",
            shown,
            target if is_met and self.counts else f"{target}: **missed**",
        )
        return f"| {' | '.join(cells)} |"


def write_table(page: Path, rows: Iterable[Row]) -> None:
    """Replace the first table with these columns on a page."""
    table = _HEADER + "".join(f"{row}\n" for row in rows)
    old_table = re.escape(_HEADER) + r"(\|.*\n)*"
    page.write_text(re.sub(old_table, lambda _: table, page.read_text(), count=1))


def _short(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{Decimal(f'{number:.3g}'):f}"
