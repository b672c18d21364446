"""Writes and reads the ledger as text, with one entry on each line, for any database."""

from collections.abc import Iterable, Iterator
from itertools import count
from typing import IO

from inspkg_packager.base import limits
from inspkg_packager.base.documents import Document, decode, encode, sha256
from inspkg_registry.ledger.entries import StoredEntry


class _Line(Document, frozen=True):
    number: int
    payload: str  # as text, so that its bytes come back exactly as they were signed
    signature: bytes


def write_entries(entries: Iterable[StoredEntry], file: IO[bytes]) -> None:
    """Write entries to a file."""
    for stored in entries:
        line = _Line(stored.number, stored.payload.decode(), stored.signature)
        file.write(encode(line) + b"\n")


def read_entries(file: IO[bytes]) -> Iterator[StoredEntry]:
    """Yield the entries of a file, unchecked."""
    for number in count(1):
        text = file.readline(limits.DOCUMENT_BYTES)
        if not text:
            return
        line = decode(text, _Line, f"Line {number} of the ledger")
        payload = line.payload.encode()
        yield StoredEntry(
            number=line.number, hash=sha256(payload), payload=payload, signature=line.signature
        )
