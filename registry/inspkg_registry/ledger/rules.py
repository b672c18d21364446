"""Whether an entry is to be believed. No database and no clock.

1. Its hash is the SHA-256 of its bytes, and it names this registry.
2. It names the entry before it.
3. A person's entry is signed by an enrolled key, whose role then allowed that kind of event.
4. A receipt is signed by the key of the site's station, and adds nothing to what that key signed.
"""

from collections.abc import Callable

from msgspec import Raw

from inspkg_packager.base.documents import decode_intact, sha256
from inspkg_packager.base.errors import Refused
from inspkg_packager.base.references import Head
from inspkg_packager.protocol.records import Record
from inspkg_packager.signing.keys import PublicKey
from inspkg_packager.signing.signed import Signed
from inspkg_packager.signing.trust import Roster
from inspkg_registry.ledger.entries import FORMAT, Entry, Founded, StationSigned, StoredEntry

StationKeys = Callable[[str, str], PublicKey | None]
"""From a site and a key id to that key, if it was enrolled for that site."""


def parse(stored: StoredEntry) -> Entry:
    if sha256(stored.payload) != stored.hash:
        raise Refused("Its content does not match its hash.")
    entry = decode_intact(stored.payload, Entry, "It")
    if entry.number != stored.number:
        raise Refused(f"It was written as entry {entry.number}.")
    return entry


def founding_roster(first: StoredEntry) -> Roster:
    event = parse(first).event
    if not isinstance(event, Founded) or event.format != FORMAT:
        raise Refused("It does not found a registry that this inspkg can read.")
    roster = Roster(first.hash, event.founders)
    if authenticate(first, roster, lambda _site, _key: None).signer != event.founders[0].key.id:
        raise Refused("It is not signed by the first admin.")
    return roster


def check_link(entry: Entry, previous: Head | None) -> None:
    expected = (previous.number + 1, previous.hash) if previous else (1, None)
    if entry.number != expected[0]:
        raise Refused(f"The entries before it are missing, from {expected[0]} on.")
    if entry.previous != expected[1]:
        raise Refused("It does not follow the entry before it.")


def authenticate(stored: StoredEntry, roster: Roster, station_keys: StationKeys) -> Entry:
    entry = parse(stored)
    event, is_first = entry.event, entry.number == 1
    if entry.registry != (None if is_first else roster.registry):
        raise Refused("It belongs to another registry.")
    if isinstance(event, Founded) != is_first:
        raise Refused("Only the first entry founds a registry.")
    if not isinstance(event, StationSigned):
        signed = Signed(Raw(stored.payload), entry.signer, stored.signature)
        return roster.verified(signed, Entry, event.right, at=entry.number)
    key = station_keys(event.record.site, entry.signer)
    if key is None:
        raise Refused(f"It is not signed by a station of {event.record.site}.")
    record = event.signed.verified(Record, key)
    if (record.registry, record.time, b"") != (roster.registry, entry.time, stored.signature):
        raise Refused("It differs from what the station signed.")
    return entry
