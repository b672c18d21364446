"""Keeps the frames of the last NG parts in memory. It copies and decodes nothing."""

import threading

from inspkg.line.service.outcomes import Inspected
from inspkg.line.service.page.parts import bytes_in_memory, part_id
from inspkg_packager.recipe.thresholds import Decision

SHOWN = 4
MOST_BYTES = 256 * 2**20  # for the newest parts, and again for those that a page has listed
_LISTED = 3 * SHOWN


class LastNg:
    """The newest NG parts. Threads may share it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._newest: dict[int, Inspected] = {}  # by their counter
        # A fast line replaces the newest parts before an operator has tapped one of them.
        self._listed: dict[int, Inspected] = {}
        self.too_large = 0

    def add(self, inspected: Inspected) -> None:
        """Keep an outcome if it is NG."""
        if inspected.outcome.decision != Decision.NG:
            return
        with self._lock:
            if bytes_in_memory(inspected) > MOST_BYTES:
                self.too_large += 1
                return
            self._newest[inspected.outcome.counter] = inspected
            _forget_oldest(self._newest, SHOWN)

    def listing(self) -> list[Inspected]:
        """Return the newest parts, the newest first, and keep them for some more time."""
        with self._lock:
            self._listed.update(self._newest)
            _forget_oldest(self._listed, _LISTED)
            return list(reversed(self._newest.values()))

    def find(self, wanted_id: str) -> Inspected | None:
        """Return a part that was listed, if it is still kept."""
        with self._lock:
            listed = self._listed.values()
            return next((each for each in listed if part_id(each.outcome) == wanted_id), None)


def _forget_oldest(kept: dict[int, Inspected], most: int) -> None:
    while len(kept) > most or sum(map(bytes_in_memory, kept.values())) > MOST_BYTES:
        del kept[next(iter(kept))]
