"""Checks the signatures of a long ledger on all cores, ahead of a reader that takes it in order.

A worker only proves that a key signed some bytes. The rules still decide whether that key counts,
and the reader itself checks every signature that no worker has proven.
"""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from multiprocessing import get_context

from inspkg_packager.base.errors import InspkgError
from inspkg_packager.base.progress import Progress
from inspkg_packager.base.references import Head
from inspkg_packager.protocol.orders import Order
from inspkg_packager.protocol.records import Record
from inspkg_packager.signing.keys import Proofs, PublicKey
from inspkg_packager.signing.signed import Signable, Signed
from inspkg_packager.signing.updates import Enroll
from inspkg_registry.ledger import rules
from inspkg_registry.ledger.entries import (
    Entry,
    Event,
    Founded,
    Ordered,
    SiteAdded,
    StationSigned,
    StoredEntry,
    Updated,
)
from inspkg_registry.ledger.index import IndexValues, index_of
from inspkg_registry.ledger.reading import IndexedEntry, Ledger

ALL_CORES = min(os.cpu_count() or 1, 8)  # One reader cannot keep more workers busy.

_LEAST_ENTRIES_FOR_WORKERS = 20_000  # A shorter ledger is done before the workers have started.
_LEAST_ENTRIES_FOR_PROGRESS = 5000
_BATCH = 1000
_BATCHES_AHEAD = 2  # for each worker


@dataclass(frozen=True)
class PrecheckedEntry:
    """An entry and its row in the index, with what was found out about them beforehand."""

    stored: StoredEntry
    index: IndexValues | None = None
    index_is_right: bool | None = None  # None if that is not known
    proofs: Proofs | None = None


@dataclass(frozen=True)
class _BatchResult:
    index_is_right: list[bool | None]  # for each entry
    proofs: Proofs


def prechecked_entries(
    ledger: Ledger, after: Head | None, progress: Progress, cores: int
) -> Iterable[PrecheckedEntry]:
    """Yield the entries after one entry, or all of them, in order."""
    newest = ledger.head
    count = (newest.number if newest else 0) - (after.number if after else 0)
    workers = cores if count >= _LEAST_ENTRIES_FOR_WORKERS and cores > 1 else 0
    entries = _entries_after(after.number if after else None, ledger, workers)
    if count < _LEAST_ENTRIES_FOR_PROGRESS:
        return entries
    return progress(entries, "Checking entries", count)


def _entries_after(number: int | None, ledger: Ledger, workers: int) -> Iterator[PrecheckedEntry]:
    if workers:
        # If a worker cannot start or is killed, this process checks the remaining entries.
        with suppress(BrokenExecutor, NotImplementedError, OSError):
            for entry in _checked_by_workers(ledger.walk(number), _enrolled_pems(ledger), workers):
                yield entry
                number = entry.stored.number
            return
    for stored, index in ledger.walk(number):
        _, index_is_right = _parse(stored, index)
        yield PrecheckedEntry(stored, index, index_is_right, ledger.proofs)


def _checked_by_workers(
    rows: Iterator[IndexedEntry], pems: dict[str, str], cores: int
) -> Iterator[PrecheckedEntry]:
    running = deque[tuple[list[IndexedEntry], Future[_BatchResult]]]()
    with ProcessPoolExecutor(cores, get_context("spawn")) as pool:
        while batch := list(islice(rows, _BATCH)):
            signers = {index["signer"] for _, index in batch if index}
            needed = [pems[signer] for signer in signers if signer in pems]
            running.append((batch, pool.submit(_check_batch, batch, needed)))
            if len(running) > _BATCHES_AHEAD * cores:
                yield from _results(*running.popleft())
        while running:
            yield from _results(*running.popleft())


def _results(batch: list[IndexedEntry], work: Future[_BatchResult]) -> Iterator[PrecheckedEntry]:
    result = work.result()
    for (stored, index), index_is_right in zip(batch, result.index_is_right, strict=True):
        yield PrecheckedEntry(stored, index, index_is_right, result.proofs)


def _enrolled_pems(ledger: Ledger) -> dict[str, str]:
    """Return all public keys by their ids. This needs no check, because an id is the key's hash."""
    pems = {}
    for stored, _ in ledger.of_kinds((Founded, Updated, SiteAdded)):
        with suppress(InspkgError):
            for pem in _pems_in(rules.parse(stored).event):
                pems[PublicKey.from_pem(pem).id] = pem
    return pems


def _pems_in(event: Event) -> list[str]:
    match event:
        case Founded():
            return [person.public_key for person in event.founders]
        case Updated() if isinstance(event.update.change, Enroll):
            return [event.update.change.person.public_key]
        case SiteAdded():
            return [event.public_key]
    return []


def _check_batch(batch: list[IndexedEntry], pems: list[str]) -> _BatchResult:
    """Check the index rows of a batch, and the signatures of these keys. It runs in a worker."""
    keys = {key.id: key for key in map(PublicKey.from_pem, pems)}
    result = _BatchResult([], Proofs())
    for stored, index in batch:
        entry, index_is_right = _parse(stored, index)
        result.index_is_right.append(index_is_right)
        if entry is None:
            continue
        for signed, kind in _signatures(stored, entry):
            if key := keys.get(signed.key):
                key.signed(kind.message(bytes(signed.payload)), signed.signature, result.proofs)
    return result


def _parse(stored: StoredEntry, index: IndexValues | None) -> tuple[Entry | None, bool | None]:
    """Return the entry if it can be read, and whether the index is right about it."""
    try:
        entry = rules.parse(stored)
        return entry, index == index_of(entry)
    except InspkgError:
        return None, None  # The reader reports the entry itself.


def _signatures(stored: StoredEntry, entry: Entry) -> Iterator[tuple[Signed, type[Signable]]]:
    if isinstance(entry.event, StationSigned):
        yield entry.event.signed, Record
    else:
        yield stored.signed_by(entry.signer), Entry
    if isinstance(entry.event, Ordered):
        yield entry.event.signed, Order
