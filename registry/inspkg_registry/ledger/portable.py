"""The ledger as text, one entry a line, whatever database it came from."""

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
    for stored in entries:
        file.write(encode(_Line(stored.number, stored.payload.decode(), stored.signature)) + b"\n")


def read_entries(file: IO[bytes]) -> Iterator[StoredEntry]:
    for number in count(1):
        if not (text := file.readline(limits.DOCUMENT_BYTES)):
            return
        line = decode(text, _Line, f"Line {number} of the ledger")
        payload = line.payload.encode()
        yield StoredEntry(line.number, sha256(payload), payload, line.signature)
