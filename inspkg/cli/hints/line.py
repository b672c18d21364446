"""Hints for errors of the work at a line PC."""

from inspkg.line.errors import (
    NoSecureConnection,
    NotAcceptedYet,
    NotEnoughSpace,
    StationForked,
    StationOnShare,
)
from inspkg_packager.base.errors import InspkgError


def hint(error: InspkgError) -> str | None:
    """Return the command or flag for this error, if it has one."""
    match error:
        case StationOnShare():
            return "If you are at the line PC now, add --this-is-the-line-pc."
        case NoSecureConnection(is_issuer_unknown=True):
            return "Give that certificate with --ca FILE."
        case NotAcceptedYet(site=site):
            return f"The engineer runs: inspkg site accept {site}"
        case StationForked(site=site):
            return f"The engineer runs: inspkg site reset {site}"
        case NotEnoughSpace():
            return "To delete old packages, run: inspkg station prune"
    return None
