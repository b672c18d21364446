"""ECDSA P-256 keys, whose signatures have exactly one valid spelling."""

import hashlib
from collections.abc import Iterable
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

Claim = tuple[str, bytes, bytes]
"""A key's id, the hash of a message, and a signature."""

# One command meets the same record in a journal, a receipt and a query.
_proven: set[Claim] = set()
_PROOFS_KEPT = 20_000


@dataclass(frozen=True)
class PublicKey:
    _key: ec.EllipticCurvePublicKey

    @classmethod
    def from_pem(cls, pem: str, what: str = "The key") -> Self:
        try:
            key = serialization.load_pem_public_key(pem.encode())
        except (ValueError, UnsupportedAlgorithm):
            key = None
        if not isinstance(key, ec.EllipticCurvePublicKey) or key.curve.name != "secp256r1":
            raise BadInput(
                f"{what} is not a P-256 public key in PEM form.",
                "Its owner can write one with: inspkg key show -o key.pem",
            )
        return cls(key)

    @classmethod
    def read(cls, path: Path) -> Self:
        # PEM is ASCII. Dropping the rest undoes the UTF-16 that PowerShell's `>` writes.
        text = path.read_bytes().replace(b"\0", b"").decode("ascii", errors="ignore")
        return cls.from_pem(text, str(path))

    @cached_property
    def pem(self) -> str:
        return self._key.public_bytes(
            serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
        ).decode()

    @cached_property
    def id(self) -> str:
        return sha256(self.pem.encode())

    def signed(self, message: bytes, signature: bytes) -> bool:
        if (claim := self.claim(message, signature)) in _proven:
            return True
        try:
            self._key.verify(signature, claim[1], ec.ECDSA(utils.Prehashed(hashes.SHA256())))
        except InvalidSignature:
            return False
        if is_the_one_spelling := signature == _with_low_s(signature):
            take_as_proven([claim])
        return is_the_one_spelling

    def claim(self, message: bytes, signature: bytes) -> Claim:
        return self.id, hashlib.sha256(message).digest(), signature


@dataclass(frozen=True)
class PrivateKey:
    _key: ec.EllipticCurvePrivateKey

    @classmethod
    def generate(cls) -> Self:
        return cls(ec.generate_private_key(ec.SECP256R1()))

    @classmethod
    def read(cls, path: Path, passphrase: str | None = None) -> Self:
        try:
            password = passphrase.encode() if passphrase else None
            key = serialization.load_pem_private_key(path.read_bytes(), password)
        except (ValueError, TypeError, UnsupportedAlgorithm):
            key = None
        if key is None and is_encrypted(path):
            raise Refused(f"That is not the passphrase of {path}.")
        if not isinstance(key, ec.EllipticCurvePrivateKey) or key.curve.name != "secp256r1":
            raise BadInput(f"{path} is not a P-256 private key.", "Restore it from your backup.")
        return cls(key)

    def write(self, path: Path, mode: int = 0o600, passphrase: str = "") -> None:
        pem = self._key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.BestAvailableEncryption(passphrase.encode())
            if passphrase
            else serialization.NoEncryption(),
        )
        disk.write(path, pem, mode)

    @cached_property
    def public(self) -> PublicKey:
        return PublicKey(self._key.public_key())

    def sign(self, message: bytes) -> bytes:
        algorithm = ec.ECDSA(hashes.SHA256(), deterministic_signing=True)
        return _with_low_s(self._key.sign(message, algorithm))


def is_encrypted(path: Path) -> bool:
    return b"BEGIN ENCRYPTED PRIVATE KEY" in path.read_bytes()


def take_as_proven(claims: Iterable[Claim]) -> None:
    if len(_proven) > _PROOFS_KEPT:
        _proven.clear()
    _proven.update(claims)


def _with_low_s(signature: bytes) -> bytes:
    r, s = utils.decode_dss_signature(signature)
    return utils.encode_dss_signature(r, min(s, CURVE_ORDER - s))
