"""Hints for errors about recipes, packages, keys and stations."""

from inspkg_packager.base.errors import InspkgError


def hint(error: InspkgError) -> str | None:
    """Return the command or flag for this error, if it has one."""
    return None
