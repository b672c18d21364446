"""Lists the line's doubtful images, for people to judge."""

from collections.abc import Collection, Iterator, Sequence
from datetime import date
from pathlib import Path, PureWindowsPath

from inspkg.monitor.line_results import LineResults, Logs
from inspkg.workspace.workspace import Workspace
from inspkg_gates.datasets.verdicts import SHOWN, TO_FILL_IN, file_hash
from inspkg_gates.drift.logs import LogRow
from inspkg_packager.base import limits
from inspkg_packager.base.errors import BadInput
from inspkg_packager.base.sheets import Cell, Sheet
from inspkg_packager.base.text import counted, listing
from inspkg_packager.recipe.thresholds import Decision


def feedback_sheet(
    workspace: Workspace,
    name: str | Path,
    logs: Logs,
    *,
    since: date | None = None,
    until: date | None = None,
    parts: Collection[str] = (),
) -> tuple[Sheet, list[str]]:
    """Every view of each part that was NG or REVIEW, or else of the named `parts`. And notes."""
    results, first, last = LineResults(workspace, name), since or date.min, until or date.max

    def is_wanted(entry: LogRow) -> bool:
        if entry.time and not first <= entry.time.date() <= last:
            return False
        if parts:
            return not _names(entry).isdisjoint(parts)
        return entry.decision in (Decision.NG, Decision.REVIEW)

    wanted = {entry.item for entry in results.entries(logs, "decision") if is_wanted(entry)}
    if len(wanted) > limits.SHEET_ITEMS:
        raise BadInput(
            f"That is {len(wanted):,} items to judge; the limit is {limits.SHEET_ITEMS:,}.",
            "Narrow it with --since, --until or --site.",
        )
    notes = results.notes
    entries = [entry for entry in results.entries(logs, "decision") if entry.item in wanted]
    seen = {name for entry in entries for name in _names(entry)}
    if absent := sorted(set(parts) - seen):
        raise BadInput(f"The logs have no part or image {listing(absent)}.")
    if unsaved := sum(not entry.image and entry.decision != Decision.ERROR for entry in entries):
        notes.append(f"Left out {counted(unsaved, 'result')} with no image file.")
    rows = _rows(sorted((entry for entry in entries if entry.image), key=lambda entry: entry.item))
    return Sheet("Feedback", (*SHOWN, *TO_FILL_IN), list(rows)), notes


def _names(entry: LogRow) -> set[str]:
    """What a complaint may call it by."""
    return {entry.part, PureWindowsPath(entry.image).name}


def _rows(entries: Sequence[LogRow]) -> Iterator[list[Cell]]:
    """A part's name that comes round again gets a number, so that its verdict stays its own."""
    turns: dict[str, dict[int, int]] = {}
    for entry in entries:
        items = turns.setdefault(entry.part, {})
        turn = items.setdefault(entry.item, len(items) + 1)
        part = f"{entry.part} ({turn})" if entry.part and turn > 1 else entry.part
        typed = entry.image.replace("\\", "/")
        image = (
            entry.image
            if ":" in typed or typed.startswith("/")
            else str(entry.file.parent.absolute() / typed)
        )
        time = entry.time.isoformat(" ", "seconds") if entry.time else None
        shown = (entry.decision, entry.score, entry.defect, file_hash(Path(image)))
        yield [image, part, entry.view, time, entry.site, *shown, *[None] * len(TO_FILL_IN)]
