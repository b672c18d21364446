"""Histories as CSV, xlsx or HTML. A reason or a file name stays text: never a formula or markup."""

import io
from collections.abc import Sequence

from inspkg_packager.base.sheets import Sheet, csv_bytes
from inspkg_packager.base.times import when
from inspkg_packager.recipe.thresholds import shown_value
from inspkg_registry.views.history import HistoryItem
from inspkg_registry.views.threshold_history import ThresholdChange


def threshold_sheet(changes: Sequence[ThresholdChange]) -> Sheet:
    header = ("Entry", "Time", "Inspection", "Threshold", "Old", "New", "Who", "Reason")
    rows = [
        (
            *(c.entry, when(c.time), c.inspection, name),
            *(shown_value(c.old, name), shown_value(c.new, name)),
            *(c.who, c.reason, str(c.tuning or "")),
            *(", ".join(f"{c.inspection}@{v}" for v in c.versions), ", ".join(c.sites)),
            ", ".join(sorted({r.site for r in c.rollouts if r.kind == "rolled back"})),
        )
        for c in changes
        for name in c.names
    ]
    return Sheet(
        "Threshold history", (*header, "Method", "Packages", "Sites", "Rolled back at"), rows
    )


def history_sheet(items: Sequence[HistoryItem]) -> Sheet:
    header = ("Entry", "Time", "Kind", "Inspection", "Site", "Who", "What", "Reason")
    rows = [
        (h.entry, when(h.time), h.kind, h.inspection, h.site, h.who, h.what, h.reason)
        for h in items
    ]
    return Sheet("History", header, rows)


def sheet_bytes(suffix: str, sheet: Sheet, scope: str) -> bytes:
    """`scope` says which registry and filters the rows come from."""
    match suffix.lower():
        case ".csv":
            return csv_bytes(sheet)
        case ".xlsx":
            return _xlsx(sheet, scope)
    from inspkg.reports.pages import render

    return render("sheet.html", title=sheet.title, sheet=sheet, scope=scope)


def _xlsx(sheet: Sheet, scope: str) -> bytes:
    from xlsxwriter import Workbook

    buffer = io.BytesIO()
    with Workbook(buffer, {"in_memory": True}) as book:
        book.set_properties({"title": sheet.title, "comments": scope})
        page = book.add_worksheet(sheet.title)
        page.write_row(0, 0, sheet.header, book.add_format({"bold": True}))
        for row, cells in enumerate(sheet.rows, start=1):
            for column, cell in enumerate(cells):
                if cell is not None:
                    write = page.write_string if isinstance(cell, str) else page.write_number
                    write(row, column, cell)
        page.freeze_panes(1, 0)
        page.autofilter(0, 0, len(sheet.rows), len(sheet.header) - 1)
        page.autofit(500)
    return buffer.getvalue()
