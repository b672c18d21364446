"""Hints for errors about models, images, tables and golden sets."""

from inspkg_packager.base.errors import InspkgError


def hint(error: InspkgError) -> str | None:
    """Return the command or flag for this error, if it has one."""
    return None
