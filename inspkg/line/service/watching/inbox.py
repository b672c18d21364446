"""Follows the files of a watched folder from their first listing to their result."""

import logging
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from inspkg.line.service.watching.arrivals import Arrival
from inspkg.line.service.watching.done_files import Done, DoneFiles
from inspkg.line.service.watching.scanning import Listings, Stamp
from inspkg_gates.images.folders import is_document

log = logging.getLogger("inspkg")


class Inbox:
    """The files that have no result yet, by their path from the watched folder."""

    def __init__(self, folder: Path, done: DoneFiles) -> None:
        self.listings = Listings(folder)
        self.waiting: dict[str, Arrival] = {}
        self._folder = folder
        self._done = done
        # What the last listing showed of the files that need nothing more.
        self._settled = {name: file.stamp for name, file in done.files.items()}
        self._listed_ns = 0

    def look(self, running: str, inspection_at: Callable[[int], str]) -> None:
        """List the folder. `inspection_at` says which inspection ran at a time in nanoseconds."""
        began_ns = time.time_ns()
        present = self.listings.take(self._settled)
        changed = {name: now for name, now in present.items() if self._settled.get(name) != now}
        moved = self._take_gone(self._settled.keys() - present.keys())
        renamed = [self.waiting.pop(name) for name in self.waiting.keys() - present.keys()]
        for arrival in renamed:
            if not arrival.is_temporary and not arrival.has_its_result:
                log.warning("%s was removed or renamed before its inspection.", arrival.name)
        of_earlier_product = next((a.inspection for a in renamed if a.inspection != running), None)
        for name, stamp in changed.items():
            known = self.waiting.get(name)
            if known and known.stamp == stamp:
                continue
            if _is_document(self._folder / name):
                self._settled[name] = stamp
                self.waiting.pop(name, None)
                continue
            # A file keeps its product while it grows, and when it gets its final name.
            inspection = known.inspection if known and not known.is_held else of_earlier_product
            # A copy can have an old time, but it was not here at the last listing.
            appeared_ns = max(stamp.written_ns, self._listed_ns)
            same_name = [self._done.files[name]] if name in self._done.files else []
            self._settled.pop(name, None)
            self.waiting[name] = Arrival(
                name=name,
                path=self._folder / name,
                stamp=stamp,
                inspection=inspection or inspection_at(appeared_ns),
                earlier=[*same_name, *moved.get(_as_moved(stamp), ())],
            )
        self._done.forget_all_but(present)
        self._listed_ns = began_ns

    def finish(self, arrivals: Iterable[Arrival]) -> None:
        """Note that files have their result."""
        for arrival in arrivals:
            self._done.add(arrival.name, Done(arrival.stamp, arrival.sha256))
            if self.waiting.get(arrival.name) is arrival:
                del self.waiting[arrival.name]
                self._settled[arrival.name] = arrival.stamp

    def _take_gone(self, names: Iterable[str]) -> dict[tuple[int, int], list[Done]]:
        """Return the finished files that have just gone. They may be back under another name."""
        gone: dict[tuple[int, int], list[Done]] = {}
        for name in names:
            stamp = self._settled.pop(name)
            if name in self._done.files:
                gone.setdefault(_as_moved(stamp), []).append(self._done.files[name])
        return gone


def _as_moved(stamp: Stamp) -> tuple[int, int]:
    """Return what stays the same when a file is moved."""
    return stamp.size, stamp.written_ns


def _is_document(path: Path) -> bool:
    try:
        return is_document(path)
    except OSError:  # Only a document's name makes it open the file, such as the camera's own log.
        return True
