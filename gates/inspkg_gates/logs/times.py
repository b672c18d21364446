"""Reads the times in a log. A time that could be read in two ways is refused."""

import re
from datetime import UTC, datetime, timedelta

from inspkg_gates.errors import UnreadableTime
from inspkg_gates.tables.table import Table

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
_HALF_DAY_WORDS = {"오전": "AM", "오후": "PM", "上午": "AM", "下午": "PM"}  # before the hour
_CLOCK_START = re.compile(rf"\d\d?:|{'|'.join(_HALF_DAY_WORDS)}")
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

    def of(self, table: Table) -> list[datetime]:
        """Return the time of each row. A date such as 14/03/2026 shows how to read 01/04/2026."""
        dates = table.column("date")
        texts = table.column("time")
        if any(dates):
            texts = list(map(_date_and_time, dates, texts))
        for start in {text[: len("14/03/2026")] for text in texts}:
            if found := _EITHER_ORDER.match(start):
                first, second = int(found[1]), int(found[2])
                if max(first, second) > len(_MONTHS):
                    self._orders.add(first > second)
        times = []
        for at, text in enumerate(texts):
            try:
                if self._format:
                    time = datetime.strptime(text, self._format)  # noqa: DTZ007
                else:
                    time = self._unambiguous(text, dates[at])
            except (ValueError, re.error) as error:
                raise UnreadableTime(table.place(at), text, self._format) from error
            if time.year not in _POSSIBLE_YEARS:  # The other rows are useful after a clock reset.
                time = _LOST_TIME
            elif text[-1] == "Z":  # Days are in local time.
                time = time.astimezone()
            times.append(time)
        return times

    def _unambiguous(self, text: str, date_cell: str) -> datetime:
        if text[4:5] == "-" or text[8:9] == "T":
            try:  # `suppress` would take longer than reading the time.
                return datetime.fromisoformat(text)
            except ValueError:
                pass
        if len(text) == _COMPACT_LENGTH and text.isdecimal():
            return datetime.fromisoformat(f"{text[:8]}T{text[8:]}")
        if _EXCEL_NUMBER.fullmatch(text) and not date_cell:  # Beside a date, it may be seconds.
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


def _date_and_time(day: str, text: str) -> str:
    if day and (not text or _CLOCK_START.match(text)):  # Excel adds midnight to a date.
        return f"{day.removesuffix(' 00:00:00')} {text}".strip()
    return text


def _clock(text: str) -> str:
    """Return a time of day in the ISO form."""
    clock = "".join(text.lstrip(" T,").split())
    if half := _HALF_DAY_WORDS.get(clock[:2]):
        clock = clock[2:] + half
    if found := _HALF_DAY.fullmatch(clock):
        hour = int(found[1]) % 12 + (12 if found[3].upper() == "P" else 0)
        clock = f"{hour}{found[2]}"
    return re.sub(r"^\d:", r"0\g<0>", clock) or "00:00"
