"""What an agent and a server say to each other. Each side ignores keys that it does not know."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from datetime import datetime, timedelta
from typing import Annotated, ClassVar

from msgspec import Meta, Struct

from inspkg_packager.base.documents import Sha256, Time, decode, encode, sha256, showable
from inspkg_packager.base.errors import Refused
from inspkg_packager.signing.keys import PrivateKey
from inspkg_packager.signing.signed import Signable, Signed

SCHEME = "Station"
PASS_LIFE = timedelta(minutes=5)
TROUBLE_CHARACTERS = 1000
RECORDS_A_CALL = 500


class Pass(Signable, frozen=True):
    """Proves that one request comes from one station."""

    KIND: ClassVar[str] = "pass"
    registry: Sha256
    request: str  # such as "POST /v1/poll"
    body: Sha256
    time: Time  # by the server's clock, since a station's may be lost


class Poll(Struct):
    interval: Annotated[float, Meta(gt=0, le=86_400)]  # seconds until the next
    trouble: Annotated[str, Meta(max_length=TROUBLE_CHARACTERS)] | None = None
    damaged: Annotated[tuple[int, ...], Meta(max_length=RECORDS_A_CALL)] = ()  # journal records


class Briefing(Struct):
    newest: int  # the last journal record that the registry has
    newest_hash: Sha256 | None
    unbroken_until: int  # it wants all records after this one
    updates: tuple[Signed, ...]  # that the station is not known to have
    order: Signed | None  # the next to carry out
    records: tuple[Signed, ...] = ()  # its copies of the damaged ones


class Answer(Struct):
    """To an invitation."""

    code: Sha256
    first_record: Signed


class Sent(Struct):
    records: Annotated[tuple[Signed, ...], Meta(min_length=1, max_length=1000)]


class Taken(Struct):
    new: int


class Failure(Struct):
    error: str
    next_step: str = ""


def authorization(key: PrivateKey, registry: str, request: str, body: bytes, time: datetime) -> str:
    signed = Signed.by(key, Pass(registry, request, sha256(body), showable(time)))
    return f"{SCHEME} {urlsafe_b64encode(encode(signed)).decode()}"


def pass_in(header: str) -> Signed:
    scheme, _, text = header.partition(" ")
    try:
        return decode(urlsafe_b64decode(text if scheme == SCHEME else ""), Signed, "The pass")
    except (ValueError, Refused) as error:
        raise Refused("This takes a station's pass.") from error
