"""Reads the times that people type, and writes times for people to read."""

import re
from datetime import UTC, datetime, timedelta

from inspkg_packager.base.documents import showable
from inspkg_packager.base.errors import BadInput

_SPACE_BEFORE_OFFSET = re.compile(r" (?=[+-]\d\d:?\d\d$)")  # as `when` writes it
_CLOCK_FIELDS = re.compile(r"[\d-]+(?:[T ](\d\d):?(\d\d)?:?(\d\d)?([.,]\d)?)?")

# The period that a text names, by how many of hour, minute and second it has.
_PERIODS = (timedelta(days=1), timedelta(hours=1), timedelta(minutes=1), timedelta(seconds=1))


def parse_time(text: str, *, end: bool) -> datetime:
    """Read an ISO date or time, and return it in UTC.

    With `end`, return the last instant of the day, hour, minute or second that the text names.
    """
    try:
        time = datetime.fromisoformat(_SPACE_BEFORE_OFFSET.sub("", text.strip()))
        if end and (given := _CLOCK_FIELDS.match(text.strip())):
            fields = sum(group is not None for group in given.groups())
            if fields < len(_PERIODS):
                time += _PERIODS[fields] - timedelta(microseconds=1)
        in_utc = time.replace(tzinfo=UTC)
        if showable(in_utc) != in_utc:  # Windows has no local time for such a year.
            return showable(in_utc)
        return time.astimezone(UTC)
    except (ValueError, OverflowError, OSError) as error:
        raise BadInput(
            f"{text!r} is not a date or time in a supported form.",
            'Write 2026-03-14, "2026-03-14 03:00" (local time) or 2026-03-14T03:00+09:00.',
        ) from error


def when(time: datetime) -> str:
    """Return a local time with its offset, such as "2026-03-14 03:00:00 +09:00"."""
    local = time.astimezone().isoformat(" ", "seconds")
    return f"{local[:19]} {local[19:]}"
