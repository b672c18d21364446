"""Joins the views of a part that arrive in separate calls."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from inspkg.line.service.outcomes import Inspected
from inspkg.line.service.page.parts import bytes_in_memory

PAUSE_SECONDS = 60  # how long a part waits for its next view
MOST_BYTES = 256 * 2**20
_MOST_PARTS = 1_000


@dataclass
class _OpenPart:
    arrivals: dict[str | None, Inspected] = field(default_factory=dict)  # by view
    last_seen: float = 0


class OpenParts:
    """Holds views until their part ends. A part that stays incomplete ends with what it has."""

    def __init__(self) -> None:
        self._open: dict[tuple[str | None, ...], _OpenPart] = {}  # the longest pause first
        self._bytes = 0

    def add(
        self, view: Inspected, needed: Collection[str], now: float
    ) -> Iterator[list[Inspected]]:
        """Take one view, and yield each part that ends because of it."""
        outcome = view.outcome
        key = (outcome.sha256, outcome.lot, outcome.part)
        if key in self._open and outcome.view in self._open[key].arrivals:
            yield self._end(key)  # A tray has used the name again.
        part = self._open.pop(key, None) or _OpenPart()
        part.arrivals[outcome.view] = view
        part.last_seen = now
        self._open[key] = part
        self._bytes += bytes_in_memory(view)
        if part.arrivals.keys() >= set(needed):
            yield self._end(key)

    def overdue(self, now: float) -> Iterator[list[Inspected]]:
        """Yield the parts that have waited too long, or that must make room."""
        while self._open:
            key, oldest = next(iter(self._open.items()))
            is_crowded = self._bytes > MOST_BYTES or len(self._open) > _MOST_PARTS
            if not is_crowded and now - oldest.last_seen < PAUSE_SECONDS:
                return
            yield self._end(key)

    def _end(self, key: tuple[str | None, ...]) -> list[Inspected]:
        arrivals = list(self._open.pop(key).arrivals.values())
        self._bytes -= sum(map(bytes_in_memory, arrivals))
        return arrivals
