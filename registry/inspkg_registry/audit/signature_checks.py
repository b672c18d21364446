"""Checks a long ledger's signatures on all cores, ahead of the audit that asks for them in order.

A worker only finds that a key signed some bytes. Whether that key counts is still for the rules.
"""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import suppress
from functools import cache
from itertools import islice
from multiprocessing import get_context

from msgspec import Raw

from inspkg_packager.base.errors import InspkgError
from inspkg_packager.protocol.orders import Order
from inspkg_packager.protocol.records import Record
from inspkg_packager.signing import keys
from inspkg_packager.signing.keys import Claim, PublicKey
from inspkg_packager.signing.signed import Signable, Signed
from inspkg_packager.signing.updates import Enroll
from inspkg_registry.ledger import rules
from inspkg_registry.ledger.entries import (
    Entry,
    Founded,
    Ordered,
    SiteAdded,
    StationSigned,
    StoredEntry,
    Updated,
)
from inspkg_registry.ledger.index import index_of
from inspkg_registry.ledger.reading import IndexRow, Ledger

_WORTH_WORKERS = 20_000
_BATCH = 1000
ALL_CORES = min(os.cpu_count() or 1, 8)  # More could not be kept busy.

Rows = list[tuple[StoredEntry, IndexRow | None]]

_pems: dict[str, str] = {}  # in a worker


def proven_walk(ledger: Ledger, total: int, cores: int) -> Iterator[tuple[StoredEntry, bool]]:
    """Every entry, and whether the index is right about it."""
    rows = ledger.walk()
    if total < _WORTH_WORKERS or cores < 2:
        yield from ((stored, _check(stored, index)[0]) for stored, index in rows)
        return
    ahead = deque[tuple[Rows, Future[tuple[list[bool], list[Claim]]]]]()
    with ProcessPoolExecutor(
        cores, get_context("spawn"), _learn, (dict(_keys_in(ledger)),)
    ) as pool:
        while (batch := list(islice(rows, _BATCH))) or ahead:
            if batch:
                ahead.append((batch, pool.submit(_prove, batch)))
            if not batch or len(ahead) > 2 * cores:
                batch, done = ahead.popleft()
                indexed, claims = done.result()
                keys.take_as_proven(claims)
                yield from zip((stored for stored, _ in batch), indexed, strict=True)


def _keys_in(ledger: Ledger) -> Iterator[tuple[str, str]]:
    """Unchecked, which does no harm: a key's id is its hash."""
    for stored, _ in ledger.of_kinds((Founded, Updated, SiteAdded)):
        with suppress(InspkgError):
            match event := rules.parse(stored).event:
                case Founded():
                    pems = [person.public_key for person in event.founders]
                case Updated() if isinstance(change := event.update.change, Enroll):
                    pems = [change.person.public_key]
                case _:
                    pems = [event.public_key] if isinstance(event, SiteAdded) else []
            yield from ((PublicKey.from_pem(pem).id, pem) for pem in pems)


def _learn(pems: dict[str, str]) -> None:
    _pems.update(pems)


@cache
def _key(key_id: str) -> PublicKey:
    return PublicKey.from_pem(_pems[key_id])


def _check(stored: StoredEntry, index: IndexRow | None) -> tuple[bool, Entry | None]:
    try:
        entry = rules.parse(stored)
        return index == index_of(entry), entry
    except InspkgError:
        return True, None  # The entry itself will be reported.


def _prove(batch: Rows) -> tuple[list[bool], list[Claim]]:
    checked, claims = [_check(*row) for row in batch], []
    for (stored, _), (_, entry) in zip(batch, checked, strict=True):
        for signed, kind in _signatures(stored, entry) if entry else ():
            if signed.key in _pems:
                key, message = _key(signed.key), kind.message(bytes(signed.payload))
                claims += [key.claim(message, signed.signature)] * key.signed(
                    message, signed.signature
                )
    return [indexed for indexed, _ in checked], claims


def _signatures(stored: StoredEntry, entry: Entry) -> Iterable[tuple[Signed, type[Signable]]]:
    if isinstance(entry.event, StationSigned):
        return [(entry.event.signed, Record)]
    inner = [(entry.event.signed, Order)] if isinstance(entry.event, Ordered) else []
    return [(Signed(Raw(stored.payload), entry.signer, stored.signature), Entry), *inner]
