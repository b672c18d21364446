"""Gives each file in a folder one result. The views of a part are inspected together."""

import logging
import threading
from collections.abc import Collection, Mapping
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from pathlib import Path
from time import monotonic

from inspkg.line.service.errors import AlreadyWatched, Busy, NotReady
from inspkg.line.service.outcomes import Frame, Labels, file_name
from inspkg.line.service.station_service import StationService
from inspkg.line.service.watching.arrivals import Arrival
from inspkg.line.service.watching.done_files import DoneFiles
from inspkg.line.service.watching.inbox import Inbox
from inspkg.line.service.watching.part_views import PartFiles, PartViews
from inspkg_gates.datasets.parts import part_and_view, part_folder
from inspkg_gates.errors import NoResult
from inspkg_packager.base import disk
from inspkg_packager.base.documents import sha256
from inspkg_packager.base.errors import InspkgError
from inspkg_packager.base.locks import LockHeld, locked
from inspkg_packager.recipe.schema import PartSpec

log = logging.getLogger("inspkg")

_PAUSE_SECONDS = 0.05
_ROUND_SECONDS = 2  # The folder is listed this often, even while many files wait.


class FolderWatcher:
    """Watches one folder in a thread. Files wait there while the service is not ready."""

    def __init__(self, service: StationService, folder: Path) -> None:
        self._service = service
        self._folder = folder
        done_list = service.folder / "watched" / f"{sha256(bytes(folder))[:16]}.jsonl"
        disk.make_folder(done_list.parent)
        self._cleanup = ExitStack()
        try:
            self._cleanup.enter_context(locked(done_list.with_suffix(".lock"), "watch", 0))
        except LockHeld as error:
            raise AlreadyWatched(folder) from error
        self._inbox = Inbox(folder, DoneFiles(done_list))
        self._parts = PartViews()
        self._last_switch: int | None = None  # at the last listing
        self._stop = threading.Event()

    def start(self) -> None:
        """Begin to inspect the files."""
        thread = threading.Thread(target=self._run, name="watcher", daemon=True)
        thread.start()
        self._cleanup.callback(thread.join)

    def close(self) -> None:
        """Finish the current file, and stop."""
        self._stop.set()
        self._cleanup.close()

    def _run(self) -> None:
        while not self._stop.wait(_PAUSE_SECONDS):
            try:
                with suppress(Busy, NotReady):
                    if self._inbox.listings.is_due:
                        self._look()
                    self._inspect_due_files()
            except Exception as error:  # A lost share must not end the watching.
                fault = f"The folder {self._folder} cannot be watched: {error}"
                if fault != self._service.input_fault:
                    log.error("%s", fault)
                self._service.input_fault = fault
                self._stop.wait(_ROUND_SECONDS)

    def _look(self) -> None:
        """List the folder. Clocks can differ, so a file's time counts only across a switch."""
        running = self._service.package(0).release.inspection
        history = self._service.follower
        switch = history.last_switch

        def inspection_at(time_ns: int) -> str:
            if switch == self._last_switch:
                return running
            then = history.inspections_at(datetime.fromtimestamp(time_ns / 1e9, UTC))
            return running if running in then or not then else then[0]

        self._inbox.look(running, inspection_at)
        self._last_switch = switch
        self._service.input_fault = None

    def _inspect_due_files(self) -> None:
        began = monotonic()
        waiting = (arrival for arrival in self._inbox.waiting.values() if not arrival.is_held)
        for arrival in sorted(waiting, key=lambda each: (each.stamp.written_ns, each.name)):
            if self._stop.is_set() or monotonic() - began > _ROUND_SECONDS:
                return
            recipe = self._service.package(0).manifest.recipe
            if not arrival.is_due(recipe.image):
                continue
            if arrival.has_its_result:
                self._inbox.finish([arrival])
            else:
                self._take(arrival, recipe.part)
        for part in self._parts.overdue():
            self._inspect_part(part)

    def _take(self, arrival: Arrival, spec: PartSpec) -> None:
        """Inspect a file, or add it to its part."""
        try:
            part, view = _part_and_view(arrival.path, spec)
        except InspkgError as error:
            self._give_error(str(error), [arrival], None)
            return
        if spec.views and part and view:
            arrival.is_held = True
            key = (part_folder(arrival.path, view), part)
            for ended in self._parts.add(key, view, arrival, spec.views):
                self._inspect_part(ended)
        elif frames := self._frames({view: arrival}, part):
            self._service.inspect(frames[0], Labels(part=part, inspection=arrival.inspection))
            self._inbox.finish([arrival])

    def _inspect_part(self, part: PartFiles) -> None:
        arrivals = list(part.views.values())
        products = {arrival.inspection for arrival in arrivals}
        if len(products) > 1:
            self._give_error("The product was changed between the views.", arrivals, part.name)
        elif frames := self._frames(dict(part.views.items()), part.name):
            self._service.inspect_part(frames, Labels(part=part.name, inspection=products.pop()))
            self._inbox.finish(arrivals)

    def _frames(self, views: Mapping[str | None, Arrival], part: str | None) -> list[Frame]:
        """Read the files. If one cannot be read, give ERROR to all and return nothing."""
        frames = []
        try:
            for view, arrival in views.items():
                data = arrival.read()
                if data is None and not arrival.is_held:
                    return []  # It is still being written, as the next listing will show.
                if data is None:
                    raise NoResult(
                        f"The view {view} was replaced or removed while its part waited."
                    )
                frames.append(Frame(data, view=view, file=arrival.path))
        except (NoResult, OSError) as error:
            self._give_error(str(error), views.values(), part)
            return []
        return frames

    def _give_error(self, why: str, arrivals: Collection[Arrival], part: str | None) -> None:
        files = [arrival.path for arrival in arrivals]
        self._service.give_error(why, Labels(part=part), files=files)
        self._inbox.finish(arrivals)


def _part_and_view(file: Path, spec: PartSpec) -> tuple[str | None, str | None]:
    if spec.pattern:
        return part_and_view(spec.pattern, file_name(file))
    if spec.views:
        raise NoResult("The recipe has views, but no [part] pattern for file names.")
    return None, None
