"""Hints for errors of the work at a line PC."""

from inspkg.line.errors import StationOnShare
from inspkg_packager.base.errors import InspkgError


def hint(error: InspkgError) -> str | None:
    """Return the command or flag for this error, if it has one."""
    match error:
        case StationOnShare():
            return "If you are at the line PC now, add --this-is-the-line-pc."
    return None
