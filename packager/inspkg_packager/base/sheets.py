"""Rows for a spreadsheet. Text that a user typed never becomes a formula."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass

_FORMULA = r"(?=[\s\"]*[=+\-@\uff1d\uff0b\uff0d\uff20])"

# Where the list separator is a semicolon, Excel starts a new cell after each one.
_UNGUARDED, _GUARDED = re.compile(f"(^|;){_FORMULA}"), re.compile(f"(^|;)'{_FORMULA}")


def guarded(text: str) -> str:
    return _UNGUARDED.sub(r"\1'", text)


def unguarded(text: str) -> str:
    return _GUARDED.sub(r"\1", text) if "'" in text else text


Cell = str | float | None


@dataclass(frozen=True)
class Sheet:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]


def csv_bytes(sheet: Sheet) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(
        [guarded(cell) if isinstance(cell, str) else cell for cell in row]
        for row in (sheet.header, *sheet.rows)
    )
    return text.getvalue().encode("utf-8-sig")  # Without the mark, Excel assumes a code page.
