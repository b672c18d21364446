"""The three files that are carried to and from a station with no network."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, TypeVar

import msgspec

from inspkg_packager.base import disk, limits
from inspkg_packager.base.documents import Document, Sha256, decode, encode, sha256
from inspkg_packager.base.errors import Refused
from inspkg_packager.base.names import site_name
from inspkg_packager.package.archive import ArchiveReader, write_archive
from inspkg_packager.protocol.orders import Order
from inspkg_packager.signing.signed import Signed
from inspkg_packager.signing.trust import Roster
from inspkg_packager.signing.updates import Person

T = TypeVar("T")

_DELIVERY, _PACKAGE = "delivery.json", "package.inspkg"


class _Founded(msgspec.Struct):
    founders: tuple[Person, Person]


class _FirstEntry(msgspec.Struct):
    event: _Founded


class Invitation(Document, frozen=True, tag="inspkg invitation 1"):
    """Lets a station enroll. The registry's id, as the hash of `first_entry`, vouches for it."""

    site: str
    code: Sha256
    first_entry: bytes
    replaces: Sha256 | None = None  # the key of a station that is to start anew in its folder

    @property
    def roster(self) -> Roster:
        founders = decode(self.first_entry, _FirstEntry, "The invitation").event.founders
        return Roster(sha256(self.first_entry), founders)


class Delivery(Document, frozen=True, tag="inspkg delivery 1"):
    """All of the registry's updates and, as a rule, an order. Its package travels beside it."""

    site: str
    updates: tuple[Signed, ...]
    order: Signed | None
    records: tuple[Signed, ...] = ()  # journal records that the station has reported lost


class Receipts(Document, frozen=True, tag="inspkg receipts 1"):
    records: Annotated[tuple[Signed, ...], msgspec.Meta(min_length=1)]


def read_invitation(path: Path) -> Invitation:
    invitation = _read(path, Invitation)
    site_name(invitation.site)
    return invitation


def read_receipts(path: Path) -> Sequence[Signed]:
    """From a receipts file, or from one file of a station's journal."""
    with path.open("rb") as file:
        is_record = file.read(11) == b'{"payload":'
    return [_read(path, Signed)] if is_record else _read(path, Receipts).records


def write_delivery(path: Path, delivery: Delivery, package: Path | None, scratch: Path) -> None:
    (scratch / _DELIVERY).write_bytes(encode(delivery))
    if package:
        disk.copy(package, scratch / _PACKAGE)
    write_archive(scratch, [_DELIVERY, *[_PACKAGE] * bool(package)], path)


def read_delivery(path: Path, scratch: Path) -> tuple[Delivery, Path]:
    """Unpacks to `scratch`, and returns where the package lies. Nothing in it is trusted yet."""
    try:
        with path.open("rb") as file:
            archive = ArchiveReader(file)
            if [member.name for member in archive.members] not in (
                [_DELIVERY],
                [_DELIVERY, _PACKAGE],
            ):
                raise Refused("It holds other files.")
            for member in archive.members:
                with (scratch / member.name).open("xb") as copy:
                    copy.writelines(archive.chunks(member))
        delivery = _read(scratch / _DELIVERY, Delivery)
        installs = delivery.order is not None and delivery.order.unverified(Order).installs
        if installs != (scratch / _PACKAGE).exists():
            raise Refused("It has an order or a package, but not both.")
    except Refused as error:
        raise Refused(
            f"{path} is not a sound delivery. {error.cause}",
            "Copy again the file that `inspkg apply` wrote. A package alone cannot be installed.",
        ) from error
    return delivery, scratch / _PACKAGE


def _read(path: Path, kind: type[T]) -> T:
    if path.stat().st_size > limits.CARRIED_BYTES:
        raise Refused(f"{path} has more than {limits.CARRIED_BYTES:,} bytes, which is the limit.")
    return decode(path.read_bytes(), kind, f"{path.name} is of another kind, or it")
