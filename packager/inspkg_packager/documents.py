"""Typed JSON documents: one spelling when written, checked against their type when read."""

import hashlib
from datetime import UTC, datetime
from typing import TypeVar

import msgspec

from inspkg_packager.errors import Refused

T = TypeVar("T")

EARLIEST, _LATEST = datetime(1971, 1, 1, tzinfo=UTC), datetime(3000, 1, 1, tzinfo=UTC)


class Document(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A key that is ignored could change a decision, so unknown keys are errors."""


class Dated(Document, frozen=True):
    """A document whose times can be shown in every time zone, on Windows too."""

    def __post_init__(self) -> None:
        for name in ("time", "since"):
            if isinstance(time := getattr(self, name, None), datetime) and time != showable(time):
                raise ValueError(f"`{name}` is out of range")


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


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def fingerprint(*values: object) -> str:
    """A hash that is equal exactly when the values are."""
    return sha256(encode(values))
