"""What may be used as a name. Names end up in paths, so each must be safe on Windows too."""

import re
import unicodedata

from inspkg_packager.base import limits
from inspkg_packager.base.errors import BadInput

_NAME = re.compile(r"\w(?:[\w.-]{0,62}\w)?")
_FILE_NAME = re.compile(r"\w(?:[\w .()+=,-]{0,126}[\w)])?")
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com[\d¹²³]|lpt[\d¹²³]) *(\..*)?", re.IGNORECASE)
_NAME_RULE = "Use up to 64 letters, digits and underscores, with dots and hyphens inside."


def inspection_name(name: str) -> str:
    return _plain_name(name, "an inspection")


def dataset_name(name: str) -> str:
    return _plain_name(name, "a set")


def site_name(name: str) -> str:
    if not all(_fits(_NAME, level) for level in name.split("/")):
        raise BadInput(
            f"{name!r} cannot be the name of a site.",
            f"{_NAME_RULE} Join levels with a slash: ulsan/line2/cam1.",
        )
    return name


def is_member_name(name: str) -> bool:
    """Whether a path may stand inside a package."""
    return len(name) <= 200 and all(_fits(_FILE_NAME, level) for level in name.split("/"))


def person_name(name: str) -> str:
    return _one_line(name, "name", 100)


def checked_reason(reason: str) -> str:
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
        raise BadInput(f"The {what} is blank.", "It goes on record, so write it in words.")
    if len(line) > longest:
        raise BadInput(f"The {what} has {len(line):,} characters; the limit is {longest:,}.")
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in line):
        raise BadInput(f"The {what} {line!r} holds a control character.", "Type it again.")
    return line
