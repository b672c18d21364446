"""Finds the rows of a log that belong to one part.

Trays reuse part names, so a part ends when one of its views appears again, or after a pause.
Parts of different lots are never one part.
"""

from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from itertools import islice

from inspkg_gates.errors import PartRepeated, TooManyViews

OPEN_PARTS = 20_000  # A part ends at the latest when this many others were seen after it.

_LONGEST_PAUSE = timedelta(minutes=10)
_MOST_VIEWS = 1000

PartRow = tuple[str, str, str, str, datetime | None, bool]
"""The site, lot, part, view and time of a row, and whether the row ends its part."""

_OpenPart = tuple[int, tuple[str, ...], datetime | None]  # its number, its views, and its last time


class Items:
    """Numbers the images or parts in a log."""

    def __init__(self) -> None:
        self._count = 0
        self._last: dict[str, str] = {}  # each site's part
        self._open: dict[tuple[str, str, str], _OpenPart] = {}

    def numbers(self, rows: Iterable[PartRow], place: Callable[[int], str]) -> list[int]:
        """Return a number for each of the next rows. The rows of one part get the same number."""
        numbers = []
        for at, (site, lot, part, view, time, is_end) in enumerate(rows):
            self._count += 1
            if not part:
                numbers.append(self._count)
                continue
            key = (site, lot, part)
            number, views, last = self._open.pop(key, (self._count, (), None))
            if views and ((view and view in views) or _is_pause(last, time)):
                number = self._count
                views = ()
            # A row with no view may follow named views later. It says that the part is incomplete.
            if views and not view and not any(views) and self._last.get(site) != part:
                raise PartRepeated(place(at), part)
            if len(views) >= _MOST_VIEWS:
                raise TooManyViews(place(at), part, _MOST_VIEWS)
            self._last[site] = part
            if len(self._open) >= OPEN_PARTS:
                self._open = dict(islice(self._open.items(), OPEN_PARTS // 2, None))
            if not is_end:
                self._open[key] = (number, (*views, view), time)
            numbers.append(number)
        return numbers


def _is_pause(before: datetime | None, after: datetime | None) -> bool:
    """Compare two times as the line's clock showed them, whatever their offsets are."""
    if before is None or after is None:
        return False
    return abs(after.replace(tzinfo=None) - before.replace(tzinfo=None)) > _LONGEST_PAUSE
