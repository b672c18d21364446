"""Reads and writes typed JSON documents. The same value is always written as the same bytes.

The rules for extending a stored format:

1. A new key has a default value, and the key is not written while it has that value. So hashes do
   not change, and an older inspkg can read every document that does not use the key.
2. A reader refuses a key that it does not know, because the key could change a decision.
3. Data that changes no decision goes under `extra`. Every reader of format 2 ignores `extra`.
"""

import hashlib
import re
from copy import copy
from datetime import UTC, datetime
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta

from inspkg_packager.base.errors import NeedsNewerInspkg, Refused

T = TypeVar("T")


Sha256 = Annotated[str, Meta(pattern=r"\A[0-9a-f]{64}\Z")]
Time = Annotated[datetime, Meta(tz=True)]

# Every system can show the times in this range, in every time zone.
EARLIEST = datetime(1971, 1, 1, tzinfo=UTC)
_LATEST = datetime(3000, 1, 1, tzinfo=UTC)

# How msgspec reports a key or a keyword that the type does not have.
_UNKNOWN = re.compile(r"(?:Object contains unknown field|Invalid (?:enum )?value) [`'](.*?)[`']")


class Document(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A JSON object that follows the three rules above."""


def always_stored(default: T) -> T:
    """Declare the default of a format 1 key, which is written even when it has that default."""
    return msgspec.field(default_factory=lambda: copy(default))


class Dated(Document, frozen=True):
    """A document whose times can be shown in every time zone, on Windows too."""

    def __post_init__(self) -> None:
        for name in ("time", "since"):
            time = getattr(self, name, None)
            if isinstance(time, datetime) and time != showable(time):
                raise ValueError(f"`{name}` is out of range")


class Extensible(Dated, frozen=True, kw_only=True):
    """A complete stored document, with a place for data that changes no decision."""

    extra: dict[str, Any] = {}


def showable(time: datetime) -> datetime:
    """Return the nearest time that every system can show."""
    return min(max(time, EARLIEST), _LATEST)


def encode(value: object) -> bytes:
    """Return compact JSON with sorted keys, for hashing and signing."""
    return msgspec.json.encode(value, order="deterministic")


def readable(value: object) -> bytes:
    """Return indented JSON with sorted keys, for a file that people may open."""
    return msgspec.json.format(encode(value), indent=2) + b"\n"


def decode(data: bytes | msgspec.Raw, kind: type[T], what: str) -> T:
    """Parse JSON as the given type, or refuse it. `what` names the document in the message."""
    try:
        return msgspec.json.decode(data, type=kind)
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise Refused(f"{what} is damaged, or comes from a newer inspkg: {error}.") from error


def decode_intact(data: bytes, kind: type[T], what: str) -> T:
    """Parse JSON that a signature or a hash has already confirmed.

    Such bytes are not damaged, so an unknown key means that a newer inspkg wrote them.
    """
    try:
        return decode(data, kind, what)
    except Refused as error:
        if unknown := _UNKNOWN.match(str(error.__cause__)):
            raise NeedsNewerInspkg(what, f"`{unknown[1]}`") from error
        raise


def sha256(data: bytes) -> str:
    """Return the SHA-256 of some bytes, in hexadecimal."""
    return hashlib.sha256(data).hexdigest()


def fingerprint(*values: object) -> str:
    """Return a hash that is equal only when the values are equal."""
    return sha256(encode(values))
