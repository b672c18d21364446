"""Takes an operator through a rollback or a changeover: preview it, ask, and then switch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from inspkg.line.operating import previews
from inspkg.line.operating.previews import Preview
from inspkg_packager.base.references import Release
from inspkg_packager.protocol.orders import Changeover
from inspkg_packager.protocol.records import Record
from inspkg_packager.station.rules.journal_state import RunningSet
from inspkg_packager.station.rules.state import StationState
from inspkg_packager.station.snapshot import StationSnapshot
from inspkg_packager.station.switching import changeover_station, rollback_station


@dataclass(frozen=True)
class Answers:
    """Who makes a switch, and why."""

    by: str | None
    reason: str


# Shows a preview to a person, and asks for the answers.
Dialog = Callable[[Preview], Answers]


class Target(Protocol):
    """A station that can be switched. A switch returns None if the station has not answered yet."""

    def look(self, *, dry_run: bool) -> StationSnapshot | StationState:
        """Return the station, or what is known about it, for a preview."""

    def preview_rollback(self, name: str | None, to: int | None, *, dry_run: bool) -> Preview:
        """Return what a rollback would do."""

    def roll_back(
        self, name: str | None, to: int | None, answers: Answers, seen: RunningSet | None
    ) -> Record | None:
        """Roll the station back. Refuse if it has switched since `seen`."""

    def change_over(
        self,
        name: str,
        mode: Changeover | None,
        answers: Answers,
        previewed: Sequence[Release] | None,
    ) -> Record | None:
        """Start another inspection that is installed at the station."""


@dataclass(frozen=True)
class StationTarget:
    """A station that is switched in its own folder, with no registry, network or key."""

    folder: Path

    def look(self, *, dry_run: bool) -> StationSnapshot:
        """Read the station without changing it."""
        return StationSnapshot(self.folder)

    def preview_rollback(self, name: str | None, to: int | None, *, dry_run: bool) -> Preview:
        """Return what a rollback would do."""
        return previews.of_rollback(self.look(dry_run=dry_run), name, to)

    def roll_back(
        self, name: str | None, to: int | None, answers: Answers, seen: RunningSet | None
    ) -> Record:
        """Roll the station back. Refuse if it has switched since `seen`."""
        return rollback_station(
            self.folder, name, to=to, by=answers.by, reason=answers.reason, seen=seen
        )

    def change_over(
        self,
        name: str,
        mode: Changeover | None,
        answers: Answers,
        previewed: Sequence[Release] | None,
    ) -> Record:
        """Start another inspection that is installed at the station."""
        return changeover_station(
            self.folder,
            name,
            changeover=mode,
            by=answers.by,
            reason=answers.reason,
            previewed=previewed,
        )


def roll_back(
    target: Target, name: str | None, to: int | None, answers: Answers | Dialog
) -> Record | None:
    """Roll back at once if the answers are given, or else after a dialog.

    If the station switches during the dialog, the rollback is refused, because it would no longer
    do what the person has seen.
    """
    if isinstance(answers, Answers):
        return target.roll_back(name, to, answers, seen=None)
    preview = target.preview_rollback(name, to, dry_run=False)
    return target.roll_back(name, to, answers(preview), seen=preview.seen)


def require_name(target: Target, name: str | None) -> str:
    """Return the inspection to change over to. If none is named, fail and list the choices."""
    if name is None:
        raise previews.no_inspection_named(target.look(dry_run=True))
    return name


def preview_changeover(target: Target, name: str, mode: Changeover | None) -> Preview:
    """Return what a changeover would do, and change nothing."""
    return previews.of_changeover(target.look(dry_run=True), name, mode)


def change_over(
    target: Target, name: str, mode: Changeover | None, answers: Answers | Dialog
) -> Record | None:
    """Change over at once if the answers are given, or else after a dialog.

    After a dialog, the changeover is refused if it would start other packages than it showed.
    """
    if isinstance(answers, Answers):
        return target.change_over(name, mode, answers, previewed=None)
    preview = previews.of_changeover(target.look(dry_run=False), name, mode)
    return target.change_over(name, mode, answers(preview), previewed=preview.would_run)
