"""Reads the times in a log. A time that could be read in two ways is refused."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from inspkg_gates.errors import UnreadableTime
from inspkg_gates.tables.table import Row

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]*\.?"
_DATES = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(?P<year>\d{4})[-/.] ?(?P<month>\d\d?)[-/.] ?(?P<day>\d\d?)\.?",
        r"(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>\d{4})",
        rf"(?P<day>\d\d?)[ -]{_MONTH}[ -](?P<year>\d{{4}})",
        rf"{_MONTH} (?P<day>\d\d?),? (?P<year>\d{{4}})",
    )
]
_EITHER_ORDER = re.compile(r"(\d\d?)[/-](\d\d?)[/-](\d{4})")
_HALF_DAY = re.compile(r"(0?[1-9]|1[0-2])(:[\d:.]+)([AP])M", re.IGNORECASE)
_EXCEL_NUMBER = re.compile(r"[45]\d{4}([.,]\d+)?")  # days since 1899, for the years 2009 to 2064
_EXCEL_ZERO = datetime(1899, 12, 30)  # noqa: DTZ001 (Excel has no time zones)
_COMPACT_LENGTH = len("20260314030500")
_POSSIBLE_YEARS = range(1972, 2999)
_LOST_TIME = datetime(1972, 1, 1, tzinfo=UTC)


class LogTimes:
    """Reads the times in one file, piece by piece."""

    def __init__(self, time_format: str | None) -> None:
        self._format = time_format
        self._orders: set[bool] = set()  # True if a date has shown that the day comes first

    def of(self, rows: Sequence[Row]) -> list[datetime]:
        """Return the time of each row. A date such as 14/03/2026 shows how to read 01/04/2026."""
        texts = [_date_and_time(row) for row in rows]
        for start in {text[: len("14/03/2026")] for text in texts}:
            if found := _EITHER_ORDER.match(start):
                first, second = int(found[1]), int(found[2])
                if max(first, second) > len(_MONTHS):
                    self._orders.add(first > second)
        return [self._read(text, row) for text, row in zip(texts, rows, strict=True)]

    def _read(self, text: str, row: Row) -> datetime:
        try:
            if self._format:
                time = datetime.strptime(text, self._format)  # noqa: DTZ007
            else:
                time = self._unambiguous(text, has_date=bool(row["date"]))
        except (ValueError, re.error) as error:
            raise UnreadableTime(row.place, text, self._format) from error
        if time.year not in _POSSIBLE_YEARS:  # The rest of the log is useful after a clock reset.
            return _LOST_TIME
        return time.astimezone() if text.endswith("Z") else time  # Days are in local time.

    def _unambiguous(self, text: str, *, has_date: bool) -> datetime:
        with suppress(ValueError):
            if text[4:5] == "-" or text[8:9] == "T":
                return datetime.fromisoformat(text)
        if len(text) == _COMPACT_LENGTH and text.isdecimal():
            return datetime.fromisoformat(f"{text[:8]}T{text[8:]}")
        if _EXCEL_NUMBER.fullmatch(text) and not has_date:  # Beside a date, it may be seconds.
            return _EXCEL_ZERO + timedelta(seconds=round(float(text.replace(",", ".")) * 86_400))
        if found := _EITHER_ORDER.match(text):
            first, second, year = found.groups()
            if len(self._orders) != 1:
                raise ValueError
            day, month = (first, second) if True in self._orders else (second, first)
        elif found := next(filter(None, (pattern.match(text) for pattern in _DATES)), None):
            year, month, day = found.group("year", "month", "day")
            month = month if month.isdigit() else str(_MONTHS.index(month.lower()) + 1)
        else:
            raise ValueError
        return datetime.fromisoformat(f"{year}-{month:0>2}-{day:0>2}T{_clock(text[found.end() :])}")


def _date_and_time(row: Row) -> str:
    day = row["date"]
    text = row["time"]
    if day and (not text or re.match(r"\d\d?:", text)):  # Excel adds midnight to a date.
        return f"{day.removesuffix(' 00:00:00')} {text}".strip()
    return text


def _clock(text: str) -> str:
    """Return a time of day in the ISO form."""
    clock = "".join(text.lstrip(" T,").split())
    if found := _HALF_DAY.fullmatch(clock):
        hour = int(found[1]) % 12 + (12 if found[3].upper() == "P" else 0)
        clock = f"{hour}{found[2]}"
    return re.sub(r"^\d:", r"0\g<0>", clock) or "00:00"
