"""Writes rows for a spreadsheet, so that text from a user never becomes a formula."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass

_FORMULA = r"(?=[\s\"]*[=+\-@\uff1d\uff0b\uff0d\uff20])"

# Where the list separator is a semicolon, Excel starts a new cell after each one.
_UNGUARDED = re.compile(f"(^|;){_FORMULA}")
_GUARDED = re.compile(f"(^|;)'{_FORMULA}")


def guarded(text: str) -> str:
    """Put an apostrophe before text that Excel would read as a formula."""
    return _UNGUARDED.sub(r"\1'", text)


def unguarded(text: str) -> str:
    """Remove the apostrophes that `guarded` added."""
    return _GUARDED.sub(r"\1", text) if "'" in text else text


Cell = str | float | None


@dataclass(frozen=True)
class Sheet:
    """One table, with a title and a header row."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]


def csv_bytes(sheet: Sheet) -> bytes:
    """Return a sheet as a CSV file that Excel opens correctly."""
    text = io.StringIO()
    csv.writer(text).writerows(
        [guarded(cell) if isinstance(cell, str) else cell for cell in row]
        for row in (sheet.header, *sheet.rows)
    )
    return text.getvalue().encode("utf-8-sig")  # Excel needs the byte order mark to read UTF-8.
