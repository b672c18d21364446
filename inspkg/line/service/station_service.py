"""Inspects with a station's active package, switches the station, and tells who is listening."""

import logging
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path

from msgspec.structs import asdict

from inspkg.line.inspecting.follower import Follower
from inspkg.line.inspecting.inspector import Inspector
from inspkg.line.inspecting.loaded_release import Result
from inspkg.line.inspecting.recorder import LogSettings
from inspkg.line.operating import previews
from inspkg.line.operating.operator_switch import Answers, StationTarget
from inspkg.line.service.errors import NotReady, StillLoading
from inspkg.line.service.loader import Loader
from inspkg.line.service.outcomes import Frame, Inspected, Labels, Outcome, Tally, file_name
from inspkg.line.service.station_facts import StationFacts, facts_of, unreadable_facts
from inspkg.line.service.status import Readiness, Status, Switched
from inspkg_packager.base.errors import InspkgError
from inspkg_packager.package.verification import Package
from inspkg_packager.protocol.orders import Changeover
from inspkg_packager.protocol.records import Record, RolledBack
from inspkg_packager.recipe.schema import PartSpec
from inspkg_packager.recipe.thresholds import Decision
from inspkg_packager.station.errors import ChangeoverNotAsPreviewed, SwitchedBySomeoneElse
from inspkg_packager.station.snapshot import StationSnapshot

log = logging.getLogger("inspkg")

LOADING_SECONDS = 60  # how long a start or a switch waits for the self-test
_GLANCE_SECONDS = 0.2  # A journal record that switches nothing must not show as "loading".

# It gets each outcome, in the order of the counter. The line waits for it, so it must be quick.
Listener = Callable[[Inspected], None]


class StationService:
    """One `Inspector` at one station. Threads may share it.

    It also starts if the station has no usable package, because someone must be able to roll back.
    """

    def __init__(
        self, folder: Path, name: str | None, logs: LogSettings | None, spare_mb: float
    ) -> None:
        self.folder = folder
        self.listeners: list[Listener] = []
        self.input_fault: str | None = None  # why images cannot arrive, such as a missing folder
        self._name = name
        self.follower = Follower(folder, name, spare_mb)
        self._inspector = Inspector(self.follower, ExitStack(), logs, self.follower.site)
        self._loader = Loader(self.follower)
        self._tally = Tally()
        self._last: Outcome | None = None
        self._outcome_lock = threading.Lock()
        self._facts: StationFacts | None = None
        self._facts_lock = threading.Lock()

    def close(self) -> None:
        """Write what remains of the log, and release the model."""
        self._loader.close()
        self._inspector.close()

    # Inspections

    def package(self, seconds: float) -> Package:
        """Return the package that will inspect. Raise StillLoading after `seconds`, or NotReady."""
        return self._loader.package(seconds)

    def inspect(self, frame: Frame, labels: Labels) -> Inspected:
        """Inspect one image."""
        loaded = self.follower.loaded
        result = self._inspector.inspect(
            frame.content,
            color=frame.color,
            saved_as=frame.file,
            part=labels.part,
            view=frame.view,
            lot=labels.lot,
            inspection=labels.inspection,
        )
        is_partial = not any(
            each.package.release.sha256 == result.sha256
            and _is_whole_part(frame.view, each.package.manifest.recipe.part)
            for each in (loaded, self.follower.loaded)  # The station may have switched.
            if each
        )
        views = [(frame, result)]
        return self._publish(
            result, labels, views, frame.file, view=frame.view, is_partial=is_partial
        )

    def inspect_part(self, frames: Sequence[Frame], labels: Labels) -> Inspected:
        """Inspect all views of one part with one package. Color pixels must have one order."""
        by_view = {frame.view or "": frame for frame in frames}
        part = self._inspector.inspect_part(
            {view: frame.content for view, frame in by_view.items()},
            color=next((frame.color for frame in frames if frame.color), None),
            part=labels.part,
            saved_as={view: frame.file for view, frame in by_view.items() if frame.file},
            lot=labels.lot,
            inspection=labels.inspection,
        )
        views = [(by_view[view], result) for view, result in part.views.items()]
        return self._publish(
            part.deciding_result, labels, views, frames[0].file if frames else None
        )

    def give_error(
        self,
        why: str,
        labels: Labels,
        view: str | None = None,
        files: Sequence[Path | None] = (None,),
    ) -> Inspected:
        """Record ERROR for a part that was offered, but could not be inspected."""
        for file in files:
            self._inspector.log_error(
                why, saved_as=file, part=labels.part, view=view, lot=labels.lot
            )
        return self._publish(Result(Decision.ERROR, error=why), labels, [], files[0], view=view)

    def _publish(
        self,
        deciding: Result,
        labels: Labels,
        views: Sequence[tuple[Frame, Result]],
        file: Path | None,
        *,
        view: str | None = None,
        is_partial: bool = False,
    ) -> Inspected:
        with self._outcome_lock:
            self._last = Outcome(
                counter=self._last.counter + 1 if self._last else 1,
                time=datetime.now().astimezone(),
                decision=deciding.decision,
                error=deciding.error,
                image=file_name(file) if file else None,
                part=labels.part,
                view=view,
                is_partial=is_partial,
                lot=labels.lot,
                score=deciding.score,
                defect=deciding.defect,
                inspection=deciding.inspection,
                version=deciding.version,
                sha256=deciding.sha256,
            )
            self._tally.add(self._last)
            inspected = Inspected(self._last, views)
            for listener in self.listeners:
                try:
                    listener(inspected)
                except Exception:  # The sender must still get its answer.
                    log.exception("A result could not be shown. The inspection continues.")
        return inspected

    # Status

    @property
    def site(self) -> str:
        """Return the name of the station's site."""
        return self.follower.site

    def readiness(self, seconds: float = _GLANCE_SECONDS) -> Readiness:
        """Say whether a part can be inspected now. Wait up to `seconds` for a loading package."""
        try:
            release = self.package(seconds).release
        except StillLoading as error:
            return Readiness(ready=False, state="loading", why=str(error))
        except NotReady as error:
            is_idle = not self.follower.is_behind and not self._station_facts().active
            return Readiness(
                ready=False, state="nothing-runs" if is_idle else "fault", why=str(error)
            )
        fault = self.input_fault
        return Readiness(
            ready=not fault,
            state="fault" if fault else "ready",
            why=fault,
            inspection=release.inspection,
            version=release.version,
            sha256=release.sha256,
            revoked=self.follower.is_revoked(release),
        )

    def status(self) -> Status:
        """Describe the service and its station."""
        readiness = self.readiness()
        facts = self._station_facts()
        return Status(
            **asdict(readiness),
            site=facts.site,
            active=facts.active,
            installed=facts.installed,
            rollback=facts.rollback,
            warnings=facts.warnings,
            counts=self._tally.counts(readiness.sha256),
            last=self._last,
        )

    def _station_facts(self) -> StationFacts:
        with self._facts_lock:
            if self._facts is None or self._facts.is_outdated:
                try:
                    station = StationSnapshot(self.folder)
                    self._facts = facts_of(station, self._own_inspection(station), self._name)
                except (InspkgError, OSError) as error:
                    self._facts = unreadable_facts(self.site, error)
            return self._facts

    def _own_inspection(self, station: StationSnapshot) -> str | None:
        """Return the inspection that this service follows. None means the only one that runs."""
        followed = self.follower.name
        return self._name or (followed if followed in station.state.active else None)

    # Switches

    def roll_back(
        self,
        answers: Answers,
        *,
        name: str | None = None,
        to: int | None = None,
        running: str | None = None,
    ) -> Switched:
        """Roll back, and wait for the self-test.

        With `running`, refuse unless the package with that hash runs. A request that is sent twice
        then goes back only once.
        """
        station = StationSnapshot(self.folder)
        state = station.state
        name = name or self._own_inspection(station)
        own = (each.sha256 for each in state.releases if name in (None, each.inspection))
        if running and running not in own:
            raise SwitchedBySomeoneElse(state.site, state.releases)
        record = StationTarget(self.folder).roll_back(name, to, answers, seen=state.last_switch)
        return self._switched(record)

    def change_over(
        self,
        name: str,
        answers: Answers,
        *,
        mode: Changeover | None = None,
        starting: str | None = None,
    ) -> Switched:
        """Change over, and wait for the self-test. `starting` is the hash of the wanted package."""
        would_run = None
        if starting:
            preview = previews.of_changeover(StationSnapshot(self.folder), name, mode)
            would_run = preview.would_run
            if starting not in (release.sha256 for release in would_run):
                raise ChangeoverNotAsPreviewed(preview.site, would_run)
        record = StationTarget(self.folder).change_over(name, mode, answers, previewed=would_run)
        return self._switched(record)

    def _switched(self, record: Record) -> Switched:
        readiness = self.readiness(LOADING_SECONDS)
        undone = record.act.rolled_back if isinstance(record.act, RolledBack) else ()
        return Switched(
            **asdict(readiness),
            site=record.site,
            active=self._station_facts().active,
            stopped=[str(each) for each in record.stopped],
            backed_out=[str(release) for release in undone],
        )


def _is_whole_part(view: str | None, spec: PartSpec) -> bool:
    """Say whether one image is all that its part needs. A named view suggests other views."""
    return set(spec.views) == ({view} if view else set())
