"""Notes which journal records had valid signatures, so that a long journal opens quickly.

The note is signed by the station, and has one hash of all these records with their signatures. If
one of them changes, or if the note is lost, every signature is checked again.
"""

from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import ClassVar

from inspkg_packager.base import disk
from inspkg_packager.base.documents import Sha256, decode, encode, sha256
from inspkg_packager.base.errors import Refused
from inspkg_packager.signing.keys import PrivateKey, PublicKey
from inspkg_packager.signing.signed import Signable, Signed

CHECKPOINT_FILE = "checkpoint.json"


class Checkpoint(Signable, frozen=True):
    """Says that the records up to `last` had valid signatures, except the damaged ones."""

    KIND: ClassVar[str] = "checkpoint"
    last: int
    damaged: tuple[int, ...]
    sha256: Sha256


def write_checkpoint(station: Path, verified: Mapping[int, Signed], key: PrivateKey) -> None:
    """Write the checkpoint of these records, which must be in the order of their numbers."""
    last = max(verified)
    checkpoint = Checkpoint(
        last=last,
        damaged=tuple(number for number in range(1, last) if number not in verified),
        sha256=sha256(encode(list(verified.values()))),
    )
    # `disk.write` would wait for a file that is in use, and a rollback must not wait for this one.
    path = station / CHECKPOINT_FILE
    path.unlink(missing_ok=True)
    with disk.create(path) as file:
        file.write(encode(Signed.by(key, checkpoint)))


def already_verified(
    station: Path, files: Mapping[int, Signed | None], key: PublicKey
) -> Collection[int]:
    """Return the numbers of the checkpoint's records, if none of them has changed."""
    with suppress(OSError, Refused):
        signed = decode((station / CHECKPOINT_FILE).read_bytes(), Signed, CHECKPOINT_FILE)
        checkpoint = signed.verified(Checkpoint, key)
        numbers = set(range(1, checkpoint.last + 1)).difference(checkpoint.damaged)
        if sha256(encode([files.get(number) for number in sorted(numbers)])) == checkpoint.sha256:
            return numbers
    return ()
