"""Decides whether a ledger entry is valid. It uses no database and no clock.

1. Its hash is the SHA-256 of its bytes, and it names this registry.
2. It names the entry before it.
3. A person's entry is signed by an enrolled key, whose role allowed that event at that time.
4. A receipt is signed by the key of the site's station, and adds nothing to what that key signed.
"""

from collections.abc import Callable
from functools import lru_cache

from inspkg_packager.base.documents import decode_intact, sha256
from inspkg_packager.base.errors import Refused
from inspkg_packager.base.references import Head
from inspkg_packager.protocol.records import Record
from inspkg_packager.signing.keys import Proofs, PublicKey
from inspkg_packager.signing.trust import Roster
from inspkg_registry.ledger.entries import FORMAT, Entry, Founded, StationSigned, StoredEntry

StationKeys = Callable[[str, str], PublicKey | None]
"""Takes a site and a key id, and returns that key if it was enrolled for that site."""


def no_stations(_site: str, _key_id: str) -> None:
    """Find no key. These are the StationKeys for an entry that only a person may sign."""


@lru_cache(maxsize=1)  # Several checks read one entry in turn.
def parse(stored: StoredEntry) -> Entry:
    """Decode an entry, after checking its hash and its number but not its signature."""
    if sha256(stored.payload) != stored.hash:
        raise Refused("The entry's content does not match its hash.")
    entry = decode_intact(stored.payload, Entry, "The entry")
    if entry.number != stored.number:
        raise Refused(f"The entry was written as entry {entry.number}.")
    return entry


def founding_roster(first: StoredEntry) -> Roster:
    """Check the first entry, and return the roster that has only the founders."""
    event = parse(first).event
    if not isinstance(event, Founded) or event.format != FORMAT:
        raise Refused("The entry does not create a registry that this inspkg can read.")
    roster = Roster(first.hash, event.founders)
    if authenticate(first, roster, no_stations).signer != event.founders[0].key.id:
        raise Refused("The entry is not signed by the first admin.")
    return roster


def check_link(entry: Entry, previous: Head | None) -> None:
    """Refuse an entry that does not directly follow `previous`."""
    expected_number = previous.number + 1 if previous else 1
    expected_hash = previous.hash if previous else None
    if entry.number != expected_number:
        raise Refused(f"The entries before it are missing, from {expected_number} on.")
    if entry.previous != expected_hash:
        raise Refused("The entry does not follow the entry before it.")


def authenticate(
    stored: StoredEntry, roster: Roster, station_keys: StationKeys, proofs: Proofs | None = None
) -> Entry:
    """Decode an entry, and refuse it unless a key with the right to do so has signed it."""
    entry = parse(stored)
    event = entry.event
    is_first = entry.number == 1
    if entry.registry != (None if is_first else roster.registry):
        raise Refused("The entry belongs to another registry.")
    if isinstance(event, Founded) != is_first:
        raise Refused("Only the first entry can create a registry.")
    if not isinstance(event, StationSigned):
        person = roster.person(entry.signer, event.right, at=entry.number)
        return stored.signed_by(entry.signer).verified(Entry, person.key, proofs)
    key = station_keys(event.record.site, entry.signer)
    if key is None:
        raise Refused(f"The entry is not signed by a station of {event.record.site}.")
    record = event.signed.verified(Record, key, proofs)
    if record.registry != roster.registry or record.time != entry.time or stored.signature != b"":
        raise Refused("The entry differs from what the station signed.")
    return entry
