"""Describes what the service was asked to inspect, and what it has decided."""

import threading
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from msgspec import Struct

from inspkg.line.inspecting.loaded_release import Result
from inspkg_gates.images.decoding import Color
from inspkg_gates.images.pixels import Array
from inspkg_packager.recipe.thresholds import Decision


@dataclass(frozen=True)
class Frame:
    """One image: the bytes of a file, or pixels."""

    content: bytes | Array
    color: Color | None = None  # the order of the channels in pixels
    view: str | None = None
    file: Path | None = None


@dataclass(frozen=True)
class Labels:
    """What the sender knows about a part."""

    part: str | None = None
    lot: str | None = None
    inspection: str | None = None  # If another inspection runs, the result is ERROR.


class Outcome(Struct, frozen=True, kw_only=True):
    """The decision for one image, or for one part with all its views."""

    counter: int  # 1 for the first result after the service has started
    time: datetime
    decision: Decision
    error: str | None
    image: str | None  # the name of a watched file
    part: str | None
    view: str | None  # only if a single view was inspected
    is_partial: bool  # The part may have other views, so it is not decided.
    lot: str | None
    score: float | None  # of the view that decided, as is the defect
    defect: str | None
    inspection: str | None
    version: int | None
    sha256: str | None


@dataclass(frozen=True)
class Inspected:
    """An outcome, with each frame and its result. A part that was not inspected has no views."""

    outcome: Outcome
    views: Sequence[tuple[Frame, Result]]


class Counts(Struct, frozen=True):
    """The number of outcomes since the service has started, or since its package has changed."""

    since: datetime
    decisions: dict[Decision, int]


class Tally:
    """Counts the outcomes of the package that runs. Threads may share it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._package: str | None = None
        self._since = datetime.now().astimezone()
        self._decisions: Counter[Decision] = Counter()

    def add(self, outcome: Outcome) -> None:
        """Count one outcome."""
        with self._lock:
            self._restart_for(outcome.sha256)
            self._decisions[outcome.decision] += 1

    def counts(self, package: str | None) -> Counts:
        """Return the counts of the package with this hash, which runs now."""
        with self._lock:
            self._restart_for(package)
            return Counts(self._since, {each: self._decisions[each] for each in Decision})

    def _restart_for(self, package: str | None) -> None:
        if package and self._package not in (None, package):
            self._since = datetime.now().astimezone()
            self._decisions.clear()
        self._package = package or self._package


def file_name(file: Path) -> str:
    """Return a file's name as valid text, even if a camera wrote it in another encoding."""
    return file.name.encode(errors="backslashreplace").decode()
