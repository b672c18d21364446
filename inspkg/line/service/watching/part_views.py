"""Collects the files of each part. When in doubt, it never joins two files.

A tray uses its part names again. If one view is lost, the others must not join the next part:

1. A second file for a view ends the part before it.
2. A view must follow the one before it within PART_SECONDS.
3. If the name was used before, the views must be much closer to each other than to that use.
"""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from inspkg.line.service.watching.arrivals import Arrival

PART_SECONDS = 60
_NAMES_REMEMBERED = 10_000

Key = tuple[Path, str]  # a folder, and the name of a part in it


@dataclass
class PartFiles:
    """The files of one part, by view."""

    name: str
    pause_ns: float  # the longest time between two of its views
    views: dict[str, Arrival] = field(default_factory=dict)

    @property
    def written_ns(self) -> int:
        """Return the time of the newest file."""
        return max(arrival.stamp.written_ns for arrival in self.views.values())


class PartViews:
    """Holds the views of incomplete parts. A part that it gives back may still be incomplete."""

    def __init__(self) -> None:
        self._open: dict[Key, PartFiles] = {}
        self._last_use_ns: dict[Key, int] = {}

    def add(
        self, key: Key, view: str, arrival: Arrival, needed: Collection[str]
    ) -> Iterator[PartFiles]:
        """Take one file, and yield each part that ends because of it."""
        written_ns = arrival.stamp.written_ns
        part = self._open.get(key)
        if part and (view in part.views or abs(written_ns - part.written_ns) > part.pause_ns):
            yield self._end(key)
        if key not in self._open:
            since_last_use = abs(written_ns - self._last_use_ns.get(key, -math.inf)) or math.inf
            self._open[key] = PartFiles(key[1], min(PART_SECONDS * 1e9, since_last_use / 2))
        self._open[key].views[view] = arrival
        if self._open[key].views.keys() >= set(needed):
            yield self._end(key)

    def overdue(self) -> Iterator[PartFiles]:
        """Yield the parts that have waited too long for a view."""
        for key, part in list(self._open.items()):
            if min(arrival.age for arrival in part.views.values()) >= PART_SECONDS:
                yield self._end(key)

    def _end(self, key: Key) -> PartFiles:
        part = self._open.pop(key)
        self._last_use_ns.pop(key, None)
        self._last_use_ns[key] = part.written_ns
        if len(self._last_use_ns) > _NAMES_REMEMBERED:
            del self._last_use_ns[next(iter(self._last_use_ns))]
        return part
