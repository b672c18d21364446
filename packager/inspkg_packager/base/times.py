"""Times as people type them and read them."""

import re
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

from inspkg_packager.base.errors import BadInput

if TYPE_CHECKING:
    pass


def parse_time(text: str, *, end: bool) -> datetime:
    """With `end`, the last instant of the day, minute or second that the text names."""
    try:
        time = datetime.fromisoformat(re.sub(r" (?=[+-]\d\d:?\d\d$)", "", text.strip()))
        shown = re.match(r"[\d-]+(?:[T ](\d\d):?(\d\d)?:?(\d\d)?([.,]\d)?)?", text.strip())
        fields = sum(group is not None for group in shown.groups()) if shown else 4
        if end and fields < 4:
            time += timedelta(seconds=(86400, 3600, 60, 1)[fields], microseconds=-1)
        return time.astimezone(UTC)
    except (ValueError, OverflowError, OSError) as error:
        raise BadInput(
            f"{text!r} is not a time that can be read in only one way.",
            'Write 2026-03-14, "2026-03-14 03:00" (local time) or 2026-03-14T03:00+09:00.',
        ) from error


def when(time: datetime) -> str:
    local = time.astimezone().isoformat(" ", "seconds")
    return f"{local[:19]} {local[19:]}"
