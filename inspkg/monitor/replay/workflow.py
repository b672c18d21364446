"""Replays result logs with a package, for containment or as a trial before a switch."""

from collections import OrderedDict
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice
from pathlib import Path

from inspkg.monitor.line_results import LineResults, Logs
from inspkg.monitor.replay.candidate import Candidate
from inspkg.monitor.replay.findings import Replay
from inspkg.monitor.replay.unchanged import UnchangedParts
from inspkg.workspace.packages import open_package
from inspkg.workspace.workspace import Workspace
from inspkg_gates.logs.folder import Dropped, read_dropped
from inspkg_gates.logs.items import OPEN_PARTS
from inspkg_gates.logs.rows import LogRow
from inspkg_packager.base import disk
from inspkg_packager.base.errors import BadInput, Refused
from inspkg_packager.base.text import counted, listing

_LOTS_NAMED = 5
_PARTS_AT_ONCE = 100  # This keeps all cores busy with frames, and more only costs memory.


def replay(
    workspace: Workspace,
    package: str | Path,
    logs: Logs,
    *,
    lots: Collection[str] = (),
    since: datetime | None = None,
    until: datetime | None = None,
    provider: str | None = None,
) -> Replay:
    """Say how a package would have decided the parts in some logs."""
    selection = _Selection(
        lots={lots} if isinstance(lots, str) else set(lots),
        since=since and since.astimezone(),
        until=until and until.astimezone(),
    )
    with disk.scratch() as folder:
        opened = open_package(workspace, package, folder)
        results = LineResults(workspace, opened.release.inspection)
        found = Replay(opened.release)
        parts = filter(selection.keeps, _parts(results.rows(logs, for_replay=True)))
        with closing(Candidate(workspace, results, opened, folder, provider)) as candidate:
            _decide(parts, candidate, found)
    found.finish()
    found.notes += results.notes
    if selection.without_lot:
        found.notes.append(f"Left out {counted(selection.without_lot, 'part')} with no lot.")
    _add_dropped(found, selection)
    # An empty list of changes must never come from a mistyped lot or time.
    if missing := sorted(selection.lots - found.lots.keys()):
        cause = f"The selected rows have no part of the lot {listing(missing)}."
        if selection.other_lots:
            cause += f" They have lots such as {listing(sorted(selection.other_lots))}."
        raise BadInput(cause, " ".join(found.notes))
    if not found.total.parts:
        cause = f"The selected rows have no result of {results.inspection}."
        raise BadInput(cause, " ".join(found.notes))
    return found


def _decide(parts: Iterator[list[LogRow]], candidate: Candidate, found: Replay) -> None:
    """Count each part. The candidate gets only the parts that are not known to stay the same."""
    unchanged = UnchangedParts()
    while some := list(islice(parts, _PARTS_AT_ONCE)):
        unknown = []
        for rows in some:
            if decision := unchanged.decision_of(rows):
                found.add_unchanged(rows[0], decision)
            else:
                unknown.append(rows)
        for rows, part in zip(unknown, candidate.decide(unknown), strict=True):
            unchanged.learn(rows, part)
            found.add(part)


@dataclass
class _Selection:
    lots: set[str]
    since: datetime | None
    until: datetime | None
    folders: set[Path] = field(default_factory=set)
    without_lot: int = 0
    other_lots: set[str] = field(default_factory=set)  # the first few, as examples
    _last_file: Path | None = None

    def keeps(self, rows: list[LogRow]) -> bool:
        """Select a part with all its views, if any of them is in the period."""
        first = rows[0]
        if first.file is not self._last_file:
            self._last_file = first.file
            self.folders.add(first.file.parent)
        if (self.since or self.until) and not any(map(self._is_in_period, rows)):
            return False
        if not self.lots or first.lot in self.lots:
            return True
        if not first.lot:
            self.without_lot += 1
        elif len(self.other_lots) < _LOTS_NAMED:
            self.other_lots.add(first.lot)
        return False

    def has_day(self, day: str) -> bool:
        """Return whether a part of a day, such as "2026-03-14", is in the period."""
        is_early = self.since and day < f"{self.since:%Y-%m-%d}"
        return not (is_early or (self.until and day > f"{self.until:%Y-%m-%d}"))

    def _is_in_period(self, row: LogRow) -> bool:
        if row.time is None:
            raise BadInput(f"{row.file} has rows with no time, so no period can be selected.")
        time = row.time if row.time.tzinfo else row.time.astimezone()
        return (self.since or time) <= time <= (self.until or time)


def _parts(rows: Iterable[LogRow]) -> Iterator[list[LogRow]]:
    """Yield the rows of each part. The views of several parts may be mixed in a log."""
    open_parts: OrderedDict[int, list[LogRow]] = OrderedDict()
    for row in rows:
        if not row.part:
            yield [row]
            continue
        open_parts.setdefault(row.item, []).append(row)
        open_parts.move_to_end(row.item)
        if len(open_parts) > 2 * OPEN_PARTS:
            yield open_parts.popitem(last=False)[1]
    yield from open_parts.values()


def _add_dropped(found: Replay, selection: _Selection) -> None:
    """Name the logs that a quota has deleted. Their parts cannot even be counted."""
    for folder in sorted(selection.folders):
        days: dict[str, Dropped] = {}
        try:
            days = {day: d for day, d in read_dropped(folder).items() if selection.has_day(day)}
        except Refused as error:
            found.notes.append(f"It is not known whether logs were deleted. {error.cause}")
        if days:
            found.dropped[str(folder)] = days
        deleted = [name for dropped in days.values() for name in dropped.logs_deleted]
        if gone := [name for name in deleted if not (folder / name).exists()]:
            found.notes.append(
                f"The quota of {folder} has deleted {listing(sorted(gone, reverse=True), 5)}. "
                "The parts in those logs are not counted here."
            )
