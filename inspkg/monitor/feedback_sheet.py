"""Makes a sheet of the line's NG and REVIEW images, for people to judge."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from datetime import date
from pathlib import Path, PureWindowsPath

from inspkg.monitor.errors import TooManyItemsToJudge
from inspkg.monitor.line_results import LineResults, Logs
from inspkg.monitor.replay.frames import proven_frame
from inspkg.workspace.workspace import Workspace
from inspkg_gates.errors import NoResult
from inspkg_gates.logs.rows import LogRow
from inspkg_gates.sources.verdicts import SHOWN, TO_FILL_IN, file_hash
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
    """Return a sheet with every view of each NG or REVIEW part, and notes.

    If `parts` is given, the sheet has those parts or images instead.
    """
    results = LineResults(workspace, name)
    first_day = since or date.min
    last_day = until or date.max

    def is_wanted(row: LogRow) -> bool:
        if row.time and not first_day <= row.time.date() <= last_day:
            return False
        if parts:
            return not _names(row).isdisjoint(parts)
        return row.decision in (Decision.NG, Decision.REVIEW)

    wanted = {row.item for row in results.rows(logs, "decision") if is_wanted(row)}
    if len(wanted) > limits.SHEET_ITEMS:
        raise TooManyItemsToJudge(len(wanted), limits.SHEET_ITEMS)
    notes = results.notes  # Take them now. The second reading counts the same rows again.
    rows = [row for row in results.rows(logs, "decision") if row.item in wanted]
    found_names = {name for row in rows for name in _names(row)}
    if missing := sorted(set(parts) - found_names):
        raise BadInput(f"The logs have no part or image {listing(missing)}.")
    with_images = []
    left_out: Counter[str] = Counter()
    for row in sorted(rows, key=lambda row: row.item):
        try:
            with_images.append((row, _image_path(row)))
        except NoResult as error:
            left_out[str(error)] += row.decision != Decision.ERROR
    notes += [f"Left out {counted(n, 'result')}. {why}" for why, n in left_out.items() if n]
    return Sheet("Feedback", (*SHOWN, *TO_FILL_IN), list(_sheet_rows(with_images))), notes


def _names(row: LogRow) -> set[str]:
    """Return the names that a person may use for a row: its part and its image file."""
    return {row.part, PureWindowsPath(row.image).name}


def _sheet_rows(rows: Sequence[tuple[LogRow, str]]) -> Iterator[list[Cell]]:
    """Fill the sheet. A part name that is used again gets a number, to keep the verdicts apart."""
    numbers_by_name: dict[str, dict[int, int]] = {}
    empty_cells = [None] * len(TO_FILL_IN)
    for row, image in rows:
        numbers = numbers_by_name.setdefault(row.part, {})
        number = numbers.setdefault(row.item, len(numbers) + 1)
        part = f"{row.part} ({number})" if row.part and number > 1 else row.part
        time = row.time.isoformat(" ", "seconds") if row.time else None
        result = (row.decision, row.score, row.defect)
        yield [image, part, row.view, time, row.site, *result, file_hash(Path(image)), *empty_cells]


def _image_path(row: LogRow) -> str:
    """Return the file of the frame that the line saw. A camera may have used its name again."""
    if not (row.image or row.saved_frame):
        raise NoResult("The line saved no image file. It can save one with `save_frames`.")
    return str(proven_frame(row)[0]) if row.image_sha256 else row.image_path
