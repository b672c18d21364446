"""A signed document. Its bytes are kept verbatim, and stay readable in a text editor."""

from functools import lru_cache
from typing import ClassVar, Self, TypeVar, cast

import msgspec

from inspkg_packager.base.documents import Document, Extensible, decode_intact, encode, sha256
from inspkg_packager.base.errors import Refused
from inspkg_packager.signing.keys import PrivateKey, PublicKey


class Signable(Extensible, frozen=True):
    """Each kind is signed under its own payload type, so one cannot pass as another."""

    KIND: ClassVar[str]

    @classmethod
    def message(cls, payload: bytes) -> bytes:
        return dsse_message(f"application/vnd.inspkg.{cls.KIND}.v1+json", payload)


S = TypeVar("S", bound=Signable)


class Signed(Document, frozen=True):
    payload: msgspec.Raw
    key: str
    signature: bytes

    @classmethod
    def by(cls, key: PrivateKey, document: Signable) -> Self:
        payload = encode(document)
        return cls(msgspec.Raw(payload), key.public.id, key.sign(document.message(payload)))

    @property
    def hash(self) -> str:
        return sha256(bytes(self.payload))

    def __hash__(self) -> int:
        return hash(self.signature)

    def verified(self, kind: type[S], key: PublicKey) -> S:
        if self.key != key.id or not key.signed(kind.message(bytes(self.payload)), self.signature):
            raise Refused(f"The signature on the {kind.KIND} is not valid.")
        return self.unverified(kind)

    def unverified(self, kind: type[S]) -> S:
        """For a document inside one that was verified, or to learn which key to check."""
        return cast(S, _decoded(bytes(self.payload), kind))


@lru_cache(maxsize=64)  # Each rule asks for the same few again.
def _decoded(payload: bytes, kind: type[Signable]) -> Signable:
    return decode_intact(payload, kind, f"The {kind.KIND}")


def dsse_message(payload_type: str, payload: bytes) -> bytes:
    """What is signed: the pre-authentication encoding of the DSSE standard."""
    return b"DSSEv1 %d %b %d %b" % (len(payload_type), payload_type.encode(), len(payload), payload)
