"""The messages between an agent and a server. Each side ignores keys that it does not know."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from datetime import datetime, timedelta
from typing import Annotated, ClassVar

from msgspec import Meta, Struct

from inspkg_packager.base.documents import Sha256, Time, decode, encode, sha256, showable
from inspkg_packager.base.errors import Refused
from inspkg_packager.package.pieces import Piece
from inspkg_packager.signing.keys import PrivateKey
from inspkg_packager.signing.signed import Signable, Signed

SCHEME = "Station"
PASS_LIFE = timedelta(minutes=5)
PROBLEM_CHARACTERS = 1000
RECORDS_PER_CALL = 500


class Pass(Signable, frozen=True):
    """Proves that one request comes from one station."""

    KIND: ClassVar[str] = "pass"
    registry: Sha256
    request: str  # such as "POST /v1/poll"
    body: Sha256
    time: Time  # by the server's clock, because a station's clock may be wrong


class Poll(Struct):
    """An agent's regular call, which reports problems and asks for work."""

    interval: Annotated[float, Meta(gt=0, le=86_400)]  # seconds until the next poll
    trouble: Annotated[str, Meta(max_length=PROBLEM_CHARACTERS)] | None = None
    damaged: Annotated[tuple[int, ...], Meta(max_length=RECORDS_PER_CALL)] = ()  # journal records


class Briefing(Struct):
    """The server's answer to a poll."""

    newest: int  # the last journal record that the registry has
    newest_hash: Sha256 | None
    unbroken_until: int  # the registry wants all records after this one
    updates: tuple[Signed, ...]  # that the station may not have yet
    order: Signed | None  # the next order to carry out
    records: tuple[Signed, ...] = ()  # the registry's copies of the damaged records


class Answer(Struct):
    """A new station's answer to an invitation."""

    code: Sha256
    first_record: Signed


class Sent(Struct):
    """Journal records that an agent sends as receipts."""

    records: Annotated[tuple[Signed, ...], Meta(min_length=1, max_length=1000)]


class Taken(Struct):
    """The server's answer to receipts: how many of them were new."""

    new: int


class Pieces(Struct):
    """The pieces of a package in their order, or none if the registry has it as one file."""

    pieces: tuple[Piece, ...]


class Failure(Struct):
    """The server's answer to a request that failed."""

    error: str
    next_step: str = ""


def authorization(key: PrivateKey, registry: str, request: str, body: bytes, time: datetime) -> str:
    """Return the Authorization header for one request, signed with the station's key."""
    proof = Pass(registry=registry, request=request, body=sha256(body), time=showable(time))
    signed = Signed.by(key, proof)
    return f"{SCHEME} {urlsafe_b64encode(encode(signed)).decode()}"


def pass_in(header: str) -> Signed:
    """Return the pass in an Authorization header. Its signature is not verified yet."""
    scheme, _, text = header.partition(" ")
    try:
        return decode(urlsafe_b64decode(text if scheme == SCHEME else ""), Signed, "The pass")
    except (ValueError, Refused) as error:
        raise Refused("This request needs a pass that is signed by a station.") from error
