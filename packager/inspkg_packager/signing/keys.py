"""ECDSA P-256 keys. A signature is accepted in only one of its two possible forms."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, utils

from inspkg_packager.base import disk
from inspkg_packager.base.documents import sha256
from inspkg_packager.base.errors import BadInput, Refused

# (r, s) and (r, order - s) both verify. Only the one with the lower s is made or accepted.
CURVE_ORDER = 0xFFFFFFFF00000000FFFFFFFFFFFFFFFFBCE6FAADA7179E84F3B9CAC2FC632551

_CURVE_NAME = "secp256r1"

Proof = tuple[str, bytes, bytes]
"""The id of a key, the hash of a message, and that key's valid signature on the message."""


class NotAPublicKey(BadInput):
    """A file or a text is not a public key that inspkg can use."""

    def __init__(self, what: str, *, is_private: bool) -> None:
        super().__init__(
            f"{what} is a private key, which only its owner may have."
            if is_private
            else f"{what} is not a P-256 public key in PEM format.",
            "Ask the owner of the key for a new copy of the public key.",
        )
        self.what = what


class WrongPassphrase(Refused):
    """A passphrase does not open a private key."""

    def __init__(self, path: Path) -> None:
        super().__init__(f"That is not the passphrase of {path}.")
        self.path = path


class Proofs:
    """Signatures that were found valid, so that the owner of this object checks each only once.

    A proof says that a key signed some bytes. It does not say that the key is trusted.
    """

    _MOST = 20_000

    def __init__(self) -> None:
        self._proofs: set[Proof] = set()

    def __contains__(self, proof: Proof) -> bool:
        return proof in self._proofs

    def add(self, proof: Proof) -> None:
        """Keep a proof. When there are too many, forget all earlier ones."""
        if len(self._proofs) >= self._MOST:
            self._proofs.clear()
        self._proofs.add(proof)


@dataclass(frozen=True)
class PublicKey:
    """Checks the signatures of one person or station."""

    _key: ec.EllipticCurvePublicKey

    @classmethod
    def from_pem(cls, pem: str, what: str = "The key") -> Self:
        """Read a key from PEM text. `what` names the text in an error."""
        try:
            key = serialization.load_pem_public_key(pem.encode())
        except (ValueError, UnsupportedAlgorithm):
            key = None
        if not isinstance(key, ec.EllipticCurvePublicKey) or key.curve.name != _CURVE_NAME:
            raise NotAPublicKey(what, is_private="PRIVATE KEY" in pem)
        return cls(key)

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read a key from a PEM file."""
        # PEM is ASCII. PowerShell's `>` writes UTF-16, which is ASCII without its other bytes.
        text = path.read_bytes().replace(b"\0", b"").decode("ascii", errors="ignore")
        return cls.from_pem(text, str(path))

    @cached_property
    def pem(self) -> str:
        """Return the key as PEM text."""
        return self._key.public_bytes(
            serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
        ).decode()

    @cached_property
    def id(self) -> str:
        """Return the SHA-256 of the key's PEM text."""
        return sha256(self.pem.encode())

    def signed(self, message: bytes, signature: bytes, proofs: Proofs | None = None) -> bool:
        """Say whether this key signed the message. A valid signature is added to `proofs`."""
        digest = hashlib.sha256(message).digest()
        if proofs is None:
            return self._verifies(digest, signature)
        proof = (self.id, digest, signature)
        if proof not in proofs:
            if not self._verifies(digest, signature):
                return False
            proofs.add(proof)
        return True

    def _verifies(self, digest: bytes, signature: bytes) -> bool:
        try:
            self._key.verify(signature, digest, ec.ECDSA(utils.Prehashed(hashes.SHA256())))
        except InvalidSignature:
            return False
        return signature == _with_low_s(signature)


@dataclass(frozen=True)
class PrivateKey:
    """Signs for one person or station."""

    _key: ec.EllipticCurvePrivateKey

    @classmethod
    def generate(cls) -> Self:
        """Create a new random key."""
        return cls(ec.generate_private_key(ec.SECP256R1()))

    @classmethod
    def read(cls, path: Path, passphrase: str | None = None) -> Self:
        """Read a key from a PEM file."""
        try:
            password = passphrase.encode() if passphrase else None
            key = serialization.load_pem_private_key(path.read_bytes(), password)
        except (ValueError, TypeError, UnsupportedAlgorithm):
            key = None
        if key is None and is_encrypted(path):
            raise WrongPassphrase(path)
        if not isinstance(key, ec.EllipticCurvePrivateKey) or key.curve.name != _CURVE_NAME:
            raise BadInput(
                f"{path} is not a P-256 private key.", "Restore the key from your backup."
            )
        return cls(key)

    def write(self, path: Path, mode: int = 0o600, passphrase: str = "") -> None:
        """Write the key to a PEM file, encrypted if there is a passphrase."""
        encryption: serialization.KeySerializationEncryption = serialization.NoEncryption()
        if passphrase:
            encryption = serialization.BestAvailableEncryption(passphrase.encode())
        pem = self._key.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, encryption
        )
        disk.write(path, pem, mode)

    @cached_property
    def public(self) -> PublicKey:
        """Return the public key that checks this key's signatures."""
        return PublicKey(self._key.public_key())

    def sign(self, message: bytes) -> bytes:
        """Sign a message. The same message always gets the same signature."""
        algorithm = ec.ECDSA(hashes.SHA256(), deterministic_signing=True)
        return _with_low_s(self._key.sign(message, algorithm))


def is_encrypted(path: Path) -> bool:
    """Say whether a private key file needs a passphrase."""
    return b"BEGIN ENCRYPTED PRIVATE KEY" in path.read_bytes()


def _with_low_s(signature: bytes) -> bytes:
    r, s = utils.decode_dss_signature(signature)
    return utils.encode_dss_signature(r, min(s, CURVE_ORDER - s))
