"""Typed JSON documents: one spelling when written, checked against their type when read.

How a stored format grows:

1. A new key has a default, and is not written while it has that default. So hashes stay the same,
   and an older inspkg reads every document that does not use the key.
2. A reader refuses a key that it does not know, because the key could change a decision.
3. Data that decides nothing goes under `extra`, which every reader of format 2 passes over.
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


EARLIEST, _LATEST = datetime(1971, 1, 1, tzinfo=UTC), datetime(3000, 1, 1, tzinfo=UTC)


_UNKNOWN = re.compile(r"(?:Object contains unknown field|Invalid (?:enum )?value) [`'](.*?)[`']")


class Document(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A JSON object that follows the three rules above."""


def always_stored(default: T) -> T:
    """Declare the default of a format 1 key that is written even while it has that default."""
    return msgspec.field(default_factory=lambda: copy(default))


class Dated(Document, frozen=True):
    """A document whose times can be shown in every time zone, on Windows too."""

    def __post_init__(self) -> None:
        for name in ("time", "since"):
            if isinstance(time := getattr(self, name, None), datetime) and time != showable(time):
                raise ValueError(f"`{name}` is out of range")


class Extensible(Dated, frozen=True, kw_only=True):
    """A whole stored document, with a place for data that decides nothing."""

    extra: dict[str, Any] = {}


def showable(time: datetime) -> datetime:
    return min(max(time, EARLIEST), _LATEST)


def encode(value: object) -> bytes:
    return msgspec.json.encode(value, order="deterministic")


def readable(value: object) -> bytes:
    return msgspec.json.format(encode(value), indent=2) + b"\n"


def decode(data: bytes | msgspec.Raw, kind: type[T], what: str) -> T:
    try:
        return msgspec.json.decode(data, type=kind)
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise Refused(f"{what} is damaged, or from a newer inspkg: {error}.") from error


def decode_intact(data: bytes, kind: type[T], what: str) -> T:
    """Decode bytes that a signature or hash covers. An unknown name in them is not damage."""
    try:
        return decode(data, kind, what)
    except Refused as error:
        if unknown := _UNKNOWN.match(str(error.__cause__)):
            raise NeedsNewerInspkg(what, f"`{unknown[1]}`") from error
        raise


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def fingerprint(*values: object) -> str:
    """A hash that is equal exactly when the values are."""
    return sha256(encode(values))


Sha256 = Annotated[str, Meta(pattern=r"\A[0-9a-f]{64}\Z")]

Time = Annotated[datetime, Meta(tz=True)]
