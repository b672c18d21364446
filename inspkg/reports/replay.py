"""Lays out the result of `replay` for the terminal, a page and a workbook."""

import base64
import io
from collections.abc import Mapping, Sequence
from itertools import groupby

from xlsxwriter import Workbook

from inspkg.monitor.replay.findings import ChangedPart, Counts, Replay
from inspkg.reports.pages import render
from inspkg.reports.wording import percent
from inspkg_packager.base.errors import BadInput
from inspkg_packager.base.sheets import Cell, Sheet
from inspkg_packager.base.text import counted
from inspkg_packager.recipe.thresholds import Decision

NO_LOT = "(no lot)"
_PAGE_ROWS = 5_000
_SHEET_ROWS = 1_048_575  # Excel's limit, below the header
_PICTURE_SCALE = 0.5
_PICTURE_CELL = 164  # pixels
_WIDEST_COLUMN = 500
_LOADS = (Decision.NG, Decision.REVIEW, Decision.ERROR)


def summary(found: Replay) -> list[str]:
    """Say in a few sentences what has changed, and what is not known."""
    total = found.total
    checked = total.parts - total.unchecked
    sentences = [
        f"Checked {checked:,} of {counted(total.parts, 'part')}: "
        f"{found.sources['score']:,} from scores, and {found.sources['image']:,} from images."
    ]
    if checked:
        sentences.append(f"{found.release} decides {total.changed:,} of them differently.")
    if total.escapes:
        sentences.append(
            f"The line passed {counted(total.escapes, 'part')} that {found.release} would not pass."
        )
    return sentences


def doubts(found: Replay) -> list[str]:
    """Say how many parts were not checked, and why."""
    if not found.total.unchecked:
        return []
    return [
        f"NOT CHECKED: {counted(found.total.unchecked, 'part')}. Their decisions may differ too.",
        *(f"{counted(n, 'part')}: {why}" for why, n in found.unchecked_because.most_common()),
    ]


def lot_sheet(found: Replay) -> Sheet:
    """Return a table with one row for each lot."""
    header = ("Lot", "Parts", "Changed", "No longer OK", "Not checked")
    rows = [
        (lot or NO_LOT, counts.parts, counts.changed, counts.escapes, counts.unchecked)
        for lot, counts in found.lots.items()
    ]
    return Sheet("Lots", header, rows)


def day_sheet(found: Replay) -> Sheet:
    """Return each day's load of rejects and reviews, on the line and with the candidate."""
    loads = [f"{decision} {when}" for decision in _LOADS for when in ("was", "now")]
    header = ("Site", "Day", "Checked", "Not checked", *loads, "Not OK now")
    rows = [
        (site, str(day) if day else None, *_day_cells(counts))
        for (site, day), counts in found.days.items()
    ]
    return Sheet("Days", header, rows)


def _day_cells(counts: Counts) -> list[Cell]:
    checked = counts.parts - counts.unchecked
    if not checked:  # A zero would look like a day with no rejects.
        return [0, counts.unchecked, *[None] * (2 * len(_LOADS) + 1)]
    loads = [side[decision] for decision in _LOADS for side in (counts.was, counts.now)]
    return [checked, counts.unchecked, *loads, percent(1 - counts.now[Decision.OK] / checked)]


def now_in_words(part: ChangedPart) -> str:
    """Return the candidate's decision for a part."""
    return f"{part.now} or worse" if part.may_be_worse else part.now


def html_bytes(found: Replay, pictures: Mapping[int, bytes], scope: str) -> bytes:
    """Return the page. `pictures` has a JPEG for some positions in the list of changed parts."""
    listed = [
        (part, base64.b64encode(pictures[index]).decode() if index in pictures else None)
        for index, part in enumerate(found.changed[:_PAGE_ROWS])
    ]
    return render(
        "replay.html",
        title=f"Replay with {found.release}",
        found=found,
        scope=scope,
        summary=summary(found),
        doubts=doubts(found),
        tables=[lot_sheet(found), day_sheet(found)],
        lots=[(lot, list(parts)) for lot, parts in groupby(listed, lambda pair: pair[0].lot)],
        unlisted=len(found.changed) - len(listed),
        now_in_words=now_in_words,
        no_lot=NO_LOT,
    )


def xlsx_bytes(found: Replay, pictures: Mapping[int, bytes], scope: str) -> bytes:
    """Return the workbook, which also lists the parts that were not checked."""
    if max(len(found.changed), len(found.lots)) > _SHEET_ROWS:
        raise BadInput("The result has more rows than an Excel sheet.", "Select a shorter period.")
    lines = [scope, *summary(found), *doubts(found), *found.notes]
    if found.total.unchecked > len(found.unchecked_parts):
        lines.append(f"The sheet Not checked has the first {len(found.unchecked_parts):,} parts.")
    first = Sheet("Summary", [f"Replay with {found.release}"], [[line] for line in lines])
    changed = _changed_sheet(found.changed)
    buffer = io.BytesIO()
    with Workbook(buffer, {"in_memory": True}) as book:
        for sheet in (first, lot_sheet(found), changed, _unchecked_sheet(found), day_sheet(found)):
            _add_sheet(book, sheet, is_table=sheet is not first)
        page = book.get_worksheet_by_name(changed.title)
        column = changed.header.index("Picture")
        page.set_column_pixels(column, column, _PICTURE_CELL)
        for index, jpeg in pictures.items():
            page.set_row_pixels(index + 1, _PICTURE_CELL)
            placing = {"x_scale": _PICTURE_SCALE, "y_scale": _PICTURE_SCALE, "object_position": 1}
            page.insert_image(index + 1, column, "", {"image_data": io.BytesIO(jpeg), **placing})
    return buffer.getvalue()


def _changed_sheet(changed: Sequence[ChangedPart]) -> Sheet:
    header = (
        *("Lot", "Part", "Was", "Now", "Picture", "Time", "Site", "View"),
        *("Score was", "Score now", "Checked from", "Defect or error", "Image", "Saved frame"),
    )
    rows = [
        (
            *(part.lot, part.part, part.was, now_in_words(part), None),
            *(part.time.isoformat(" ", "seconds") if part.time else None, part.site, part.view),
            *(part.score_was, part.score_now, part.source, part.detail, part.image),
            part.saved_frame,
        )
        for part in changed
    ]
    return Sheet("Changed parts", header, rows)


def _unchecked_sheet(found: Replay) -> Sheet:
    rows = []
    for part in found.unchecked_parts:
        row = part.row
        time = row.time.isoformat(" ", "seconds") if row.time else None
        rows.append((row.lot, row.part, part.was, time, row.site, row.image_path, part.why))
    return Sheet("Not checked", ("Lot", "Part", "Was", "Time", "Site", "Image", "Why"), rows)


def _add_sheet(book: Workbook, sheet: Sheet, *, is_table: bool) -> None:
    page = book.add_worksheet(sheet.title)
    page.write_row(0, 0, sheet.header, book.add_format({"bold": True}))
    for row, cells in enumerate(sheet.rows, start=1):
        for column, cell in enumerate(cells):
            if isinstance(cell, str):
                page.write_string(row, column, cell)  # `write` would make a formula or a link.
            elif cell is not None:
                page.write_number(row, column, cell)
    if is_table:
        page.freeze_panes(1, 0)
        page.autofilter(0, 0, len(sheet.rows), len(sheet.header) - 1)
        page.autofit(_WIDEST_COLUMN)
