"""Gives each file in a folder one result. The views of a part are inspected together."""

import logging
import math
import threading
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from time import monotonic

from inspkg.line.service.errors import Busy, NotReady
from inspkg.line.service.outcomes import Frame, Labels
from inspkg.line.service.station_service import StationService
from inspkg.line.service.watching.arrivals import Arrival
from inspkg.line.service.watching.done_files import DoneFiles
from inspkg.line.service.watching.scanning import Listings, Stamp
from inspkg_gates.datasets.parts import part_and_view, part_folder
from inspkg_gates.errors import NoResult
from inspkg_gates.images.folders import is_document
from inspkg_packager.base import disk
from inspkg_packager.base.documents import fingerprint
from inspkg_packager.base.errors import InspkgError
from inspkg_packager.base.locks import locked
from inspkg_packager.recipe.schema import PartSpec

log = logging.getLogger("inspkg")

PART_SECONDS = 60  # how long a part waits for its next view
_PAUSE_SECONDS = 0.05
_ROUND_SECONDS = 2  # The folder is listed this often, even while many files wait.

_Views = dict[str, Arrival]


class FolderWatcher:
    """Watches one folder in a thread. Files wait there while the service is not ready."""

    def __init__(self, service: StationService, folder: Path) -> None:
        self._service = service
        self._folder = folder
        done_list = service.folder / "watched" / f"{fingerprint(str(folder))[:16]}.jsonl"
        disk.make_folder(done_list.parent)
        self._cleanup = ExitStack()
        self._cleanup.enter_context(locked(done_list.with_suffix(".lock"), f"watch {folder}", 0))
        self._done = DoneFiles(done_list)
        self._listings = Listings(folder)
        self._waiting: dict[str, Arrival] = {}
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, name="watcher", daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Finish the current file, and stop."""
        self._stop.set()
        self._thread.join()
        self._cleanup.close()

    def _run(self) -> None:
        while not self._stop.wait(_PAUSE_SECONDS):
            try:
                with suppress(Busy, NotReady):
                    if self._listings.is_due:
                        self._look()
                        self._service.input_fault = None
                    self._inspect_due_files()
            except Exception as error:  # A lost share must not end the watching.
                fault = f"The folder {self._folder} cannot be watched: {error}"
                if fault != self._service.input_fault:
                    log.error("%s", fault)
                self._service.input_fault = fault
                self._stop.wait(_ROUND_SECONDS)

    def _look(self) -> None:
        """List the folder, and note which inspection each new file is for."""
        running = self._service.package(0).release.inspection
        before = self._done.inspection or running
        changeover_ns = self._start_of(running) if before != running else -math.inf
        present = self._listings.take(self._done.stamps)
        for name in self._waiting.keys() - present.keys():
            if not self._waiting.pop(name).is_temporary:
                log.warning("%s was removed before it could be inspected.", name)
        for name, stamp in present.items():
            if self._done.stamps.get(name) != stamp:
                is_older = stamp.changed_ns < changeover_ns
                self._note_arrival(name, stamp, before if is_older else running)
        if all(arrival.inspection == running for arrival in self._waiting.values()):
            self._done.note_inspection(running)
        self._done.forget_all_but(present)

    def _start_of(self, inspection: str) -> float:
        """Return when an inspection was started, in nanoseconds like a file's time."""
        for product in self._service.status().active:
            if product.inspection == inspection and product.since:
                return product.since.timestamp() * 1e9
        return math.inf

    def _note_arrival(self, name: str, stamp: Stamp, inspection: str) -> None:
        known = self._waiting.get(name)
        if known and known.stamp == stamp:
            return
        if known and known.is_due:
            log.warning("%s was replaced before it could be inspected.", name)
        self._done.stamps.pop(name, None)  # Each listing must now read its stamp.
        self._waiting[name] = Arrival(name, self._folder / name, stamp, inspection)

    def _inspect_due_files(self) -> None:
        began = monotonic()
        parts: dict[tuple[Path, str], _Views] = {}
        oldest_first = sorted(self._waiting.values(), key=lambda a: (a.stamp.changed_ns, a.name))
        for arrival in oldest_first:
            if self._stop.is_set() or monotonic() - began > _ROUND_SECONDS:
                return
            recipe = self._service.package(0).manifest.recipe
            if is_document(arrival.path):
                self._done.stamps[arrival.name] = self._waiting.pop(arrival.name).stamp
            elif arrival.check(recipe.image):
                self._take(arrival, recipe.part, parts)
        for (_, part), views in parts.items():
            if min(arrival.age for arrival in views.values()) >= PART_SECONDS:
                self._inspect(views, part, is_whole_part=True)

    def _take(
        self, arrival: Arrival, spec: PartSpec, parts: dict[tuple[Path, str], _Views]
    ) -> None:
        """Inspect a file, or add it to its part and inspect the part if it is complete."""
        try:
            if spec.views and not spec.pattern:
                raise NoResult("The recipe has views, but no [part] pattern for file names.")
            part, view = (
                part_and_view(spec.pattern, arrival.path.name) if spec.pattern else ("", "")
            )
        except InspkgError as error:
            self._give_error(str(error), [arrival], None)
            return
        if not spec.views:
            self._inspect({view: arrival}, part, is_whole_part=False)
            return
        key = (part_folder(arrival.path, view), part)
        views = parts.setdefault(key, {})
        views.setdefault(view, arrival)  # A second file for this view stays for the next round.
        if views.keys() >= set(spec.views):
            self._inspect(parts.pop(key), part, is_whole_part=True)

    def _inspect(self, views: _Views, part: str, *, is_whole_part: bool) -> None:
        arrivals = list(views.values())
        frames = []
        for view, arrival in views.items():
            try:
                data = arrival.read()
            except (NoResult, OSError) as error:
                self._give_error(str(error), arrivals, part)
                return
            if data is None:
                return  # The next listing shows the change.
            frames.append(Frame(data, view=view or None, file=arrival.path))
        labels = Labels(part=part or None, inspection=arrivals[0].inspection)
        if is_whole_part:
            self._service.inspect_part(frames, labels)
        else:
            self._service.inspect(frames[0], labels)
        self._finish(arrivals)

    def _give_error(self, why: str, arrivals: Sequence[Arrival], part: str | None) -> None:
        files = [arrival.path for arrival in arrivals]
        self._service.give_error(why, Labels(part=part or None), files=files)
        self._finish(arrivals)

    def _finish(self, arrivals: Sequence[Arrival]) -> None:
        for arrival in arrivals:
            self._done.add(arrival.name, arrival.stamp)
            del self._waiting[arrival.name]
