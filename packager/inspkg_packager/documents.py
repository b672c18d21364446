"""Typed JSON documents: one spelling when written, checked against their type when read."""

import hashlib
from typing import TypeVar

import msgspec

from inspkg_packager.errors import Refused

T = TypeVar("T")


class Document(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A key that is ignored could change a decision, so unknown keys are errors."""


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
