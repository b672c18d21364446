"""Reads and writes the three files that are carried to and from a station with no network."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, TypeVar

import msgspec

from inspkg_packager.base import disk, limits
from inspkg_packager.base.documents import Document, Sha256, decode, encode, sha256
from inspkg_packager.base.errors import Refused
from inspkg_packager.base.names import site_name
from inspkg_packager.package.archive import ArchiveReader, write_archive
from inspkg_packager.protocol.errors import BadDelivery
from inspkg_packager.protocol.orders import Order
from inspkg_packager.signing.signed import Signed
from inspkg_packager.signing.trust import Roster
from inspkg_packager.signing.updates import Person

T = TypeVar("T")

# The files inside a delivery.
_DELIVERY = "delivery.json"
_PACKAGE = "package.inspkg"

_RECORD_START = b'{"payload":'  # the first bytes of a journal record


class _Founded(msgspec.Struct):
    founders: tuple[Person, Person]


class _FirstEntry(msgspec.Struct):
    event: _Founded


class Invitation(Document, frozen=True, tag="inspkg invitation 1"):
    """Lets a station enroll. The hash of `first_entry` is the registry's id, which confirms it."""

    site: str
    code: Sha256
    first_entry: bytes
    replaces: Sha256 | None = None  # the key of a station that must start again in its folder

    @property
    def roster(self) -> Roster:
        """Return the keys that the new station trusts at first: the registry's founders."""
        founders = decode(self.first_entry, _FirstEntry, "The invitation").event.founders
        return Roster(sha256(self.first_entry), founders)


class Delivery(Document, frozen=True, tag="inspkg delivery 1"):
    """All of the registry's updates, and usually an order. The order's package is sent with it."""

    site: str
    updates: tuple[Signed, ...]
    order: Signed | None
    records: tuple[Signed, ...] = ()  # journal records that the station has reported lost


class Receipts(Document, frozen=True, tag="inspkg receipts 1"):
    """Journal records that are carried from a station to the registry."""

    records: Annotated[tuple[Signed, ...], msgspec.Meta(min_length=1)]


def read_invitation(path: Path) -> Invitation:
    """Read an invitation file, and check its site name."""
    invitation = _read(path, Invitation)
    site_name(invitation.site)
    return invitation


def read_receipts(path: Path) -> Sequence[Signed]:
    """Read the records in a receipts file, or in one file of a station's journal."""
    with path.open("rb") as file:
        is_record = file.read(len(_RECORD_START)) == _RECORD_START
    return [_read(path, Signed)] if is_record else _read(path, Receipts).records


def write_delivery(path: Path, delivery: Delivery, package: Path | None, scratch: Path) -> None:
    """Write a delivery file, with its package if there is one. `scratch` is an empty folder."""
    (scratch / _DELIVERY).write_bytes(encode(delivery))
    names = [_DELIVERY]
    if package:
        disk.copy(package, scratch / _PACKAGE)
        names.append(_PACKAGE)
    write_archive(scratch, names, path)


def read_delivery(path: Path, scratch: Path) -> tuple[Delivery, Path]:
    """Unpack a delivery to `scratch`. Return it with its package's path; neither is verified."""
    try:
        _unpack_delivery(path, scratch)
        delivery = _read(scratch / _DELIVERY, Delivery)
        installs = delivery.order is not None and delivery.order.unverified(Order).installs
        if installs != (scratch / _PACKAGE).exists():
            raise Refused("The file contains an order to install or a package, but not both.")
    except Refused as error:
        raise BadDelivery(path, error.cause) from error
    return delivery, scratch / _PACKAGE


def _unpack_delivery(path: Path, scratch: Path) -> None:
    with path.open("rb") as file:
        archive = ArchiveReader(file)
        names = [member.name for member in archive.members]
        if names not in ([_DELIVERY], [_DELIVERY, _PACKAGE]):
            raise Refused("The archive contains other files than a delivery does.")
        for member in archive.members:
            with (scratch / member.name).open("xb") as copy:
                copy.writelines(archive.chunks(member))


def _read(path: Path, kind: type[T]) -> T:
    if path.stat().st_size > limits.CARRIED_BYTES:
        raise Refused(f"{path} has more than {limits.CARRIED_BYTES:,} bytes, which is the limit.")
    return decode(path.read_bytes(), kind, f"{path.name} is another kind of file, or it")
