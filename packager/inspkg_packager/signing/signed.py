"""A signed document. Its bytes are kept exactly as signed, and stay readable in a text editor."""

from functools import lru_cache
from typing import ClassVar, Self, TypeVar, cast

import msgspec

from inspkg_packager.base.documents import Document, Extensible, decode_intact, encode, sha256
from inspkg_packager.base.errors import Refused
from inspkg_packager.signing.keys import PrivateKey, Proofs, PublicKey


class BadSignature(Refused):
    """A document was changed after it was signed, or was signed with another key."""

    def __init__(self, kind: str) -> None:
        super().__init__(f"The signature on the {kind} is not valid.")
        self.kind = kind


class Signable(Extensible, frozen=True):
    """A document that can be signed. The signature covers its kind, so kinds cannot be swapped."""

    KIND: ClassVar[str]

    @classmethod
    def message(cls, payload: bytes) -> bytes:
        """Return the bytes that are signed for a payload of this kind."""
        return dsse_message(f"application/vnd.inspkg.{cls.KIND}.v1+json", payload)


S = TypeVar("S", bound=Signable)


class Signed(Document, frozen=True):
    """A document's bytes, the id of the key that signed them, and the signature."""

    payload: msgspec.Raw
    key: str
    signature: bytes

    @classmethod
    def by(cls, key: PrivateKey, document: Signable) -> Self:
        """Sign a document with a key."""
        payload = encode(document)
        return cls(msgspec.Raw(payload), key.public.id, key.sign(document.message(payload)))

    @property
    def hash(self) -> str:
        """Return the SHA-256 of the document's bytes."""
        return sha256(bytes(self.payload))

    def __hash__(self) -> int:
        return hash(self.signature)

    def verified(self, kind: type[S], key: PublicKey, proofs: Proofs | None = None) -> S:
        """Return the document, or refuse if this key did not sign it as a document of this kind."""
        message = kind.message(bytes(self.payload))
        if self.key != key.id or not key.signed(message, self.signature, proofs):
            raise BadSignature(kind.KIND)
        return self.unverified(kind)

    def unverified(self, kind: type[S]) -> S:
        """Return the document without checking its signature.

        Use this for a document inside a verified one, or to learn which key to check.
        """
        return cast(S, _decoded(bytes(self.payload), kind))


@lru_cache(maxsize=64)  # The rules read the same few documents many times.
def _decoded(payload: bytes, kind: type[Signable]) -> Signable:
    return decode_intact(payload, kind, f"The {kind.KIND}")


def dsse_message(payload_type: str, payload: bytes) -> bytes:
    """Return the bytes to sign: the pre-authentication encoding of the DSSE standard."""
    return b"DSSEv1 %d %b %d %b" % (len(payload_type), payload_type.encode(), len(payload), payload)
