"""Writes tables as CSV, xlsx or HTML. User text stays text, and is never a formula or markup."""

from collections.abc import Sequence

from inspkg.reports.pages import render
from inspkg.reports.workbook import xlsx_bytes
from inspkg_packager.base.sheets import Sheet, csv_bytes
from inspkg_packager.base.times import when
from inspkg_packager.recipe.thresholds import shown_value
from inspkg_registry.views.history import HistoryItem
from inspkg_registry.views.threshold_history import ThresholdChange

# Programs may read these headers, so they must not change.
_HISTORY_HEADER = ("Entry", "Time", "Kind", "Inspection", "Site", "Who", "What", "Reason")
_THRESHOLD_HEADER = (
    "Entry",
    "Time",
    "Inspection",
    "Threshold",
    "Old",
    "New",
    "Who",
    "Reason",
    "Method",
    "Packages",
    "Sites",
    "Rolled back at",
    "Only for",
    "Until",
)


def threshold_sheet(changes: Sequence[ThresholdChange]) -> Sheet:
    """Return a table with one row for each threshold in each change."""
    rows = [
        (
            change.entry,
            when(change.time),
            change.inspection,
            name,
            shown_value(change.old, name),
            shown_value(change.new, name),
            change.who,
            change.reason,
            str(change.tuning or ""),
            ", ".join(f"{change.inspection}@{version}" for version in change.versions),
            ", ".join(change.sites),
            ", ".join(
                sorted({each.site for each in change.rollouts if each.kind == "rolled back"})
            ),
            change.site,
            str(change.until.get(name, "")),
        )
        for change in changes
        for name in change.names
    ]
    return Sheet("Threshold history", _THRESHOLD_HEADER, rows)


def history_sheet(items: Sequence[HistoryItem]) -> Sheet:
    """Return a table with one row for each history item."""
    rows = [
        (
            item.entry,
            when(item.time),
            item.kind,
            item.inspection,
            item.site,
            item.who,
            item.what,
            item.reason,
        )
        for item in items
    ]
    return Sheet("History", _HISTORY_HEADER, rows)


def sheet_bytes(suffix: str, sheet: Sheet, scope: str) -> bytes:
    """Return a table as a .csv or .xlsx file, or as HTML for any other suffix.

    `scope` says which registry and filters the rows come from.
    """
    match suffix.lower():
        case ".csv":
            return csv_bytes(sheet)
        case ".xlsx":
            return xlsx_bytes(sheet, scope)
    return render("sheet.html", title=sheet.title, sheet=sheet, scope=scope)
