"""Checks names and reasons. Names are used in paths, so each must also be safe on Windows."""

import re
import unicodedata

from inspkg_packager.base import limits
from inspkg_packager.base.errors import BadInput

_NAME = re.compile(r"\w(?:[\w.-]{0,62}\w)?")
_FILE_NAME = re.compile(r"\w(?:[\w .()+=,-]{0,126}[\w)])?")
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com[\d¹²³]|lpt[\d¹²³]) *(\..*)?", re.IGNORECASE)
_NAME_RULE = (
    "Use up to 64 letters, digits and underscores. "
    "Dots and hyphens are allowed, but not at the start or the end."
)
_MEMBER_CHARACTERS = 200
_PERSON_CHARACTERS = 100


def inspection_name(name: str) -> str:
    """Return the name of an inspection, or refuse a name that is not allowed."""
    return _plain_name(name, "an inspection")


def dataset_name(name: str) -> str:
    """Return the name of an image set, or refuse a name that is not allowed."""
    return _plain_name(name, "a set")


def site_name(name: str) -> str:
    """Return the name of a site, or refuse a name that is not allowed."""
    if not all(_fits(_NAME, level) for level in name.split("/")):
        raise BadInput(
            f"{name!r} cannot be the name of a site.",
            f"{_NAME_RULE} Separate the levels with a slash, as in ulsan/line2/cam1.",
        )
    return name


def is_member_name(name: str) -> bool:
    """Return whether a file inside a package may have this path."""
    levels = name.split("/")
    return len(name) <= _MEMBER_CHARACTERS and all(_fits(_FILE_NAME, level) for level in levels)


def person_name(name: str) -> str:
    """Return a person's name on one line, or refuse a blank or very long name."""
    return _one_line(name, "name", _PERSON_CHARACTERS)


def checked_reason(reason: str) -> str:
    """Return a reason on one line, or refuse a blank or very long reason."""
    return _one_line(reason, "reason", limits.REASON_CHARACTERS)


def _plain_name(name: str, what: str) -> str:
    if not _fits(_NAME, name):
        raise BadInput(f"{name!r} cannot be the name of {what}.", _NAME_RULE)
    return name


def _fits(pattern: re.Pattern[str], name: str) -> bool:
    return bool(
        pattern.fullmatch(name)
        and not _WINDOWS_DEVICE.fullmatch(name)
        and unicodedata.is_normalized("NFC", name)
    )


def _one_line(text: str, what: str, longest: int) -> str:
    line = " ".join(text.split())
    if not any(character.isalnum() for character in line):
        raise BadInput(f"The {what} is blank.", "Write it in words, because it is recorded.")
    if len(line) > longest:
        raise BadInput(f"The {what} has {len(line):,} characters; the limit is {longest:,}.")
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in line):
        raise BadInput(f"The {what} {line!r} contains a control character.", "Type it again.")
    return line
