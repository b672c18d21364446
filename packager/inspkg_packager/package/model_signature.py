"""Writes and reads model.sig, a signed list of file hashes in OpenSSF Model Signing format."""

from collections.abc import Callable, Mapping

import msgspec

from inspkg_packager.base.documents import Sha256, decode, encode, sha256
from inspkg_packager.base.errors import Refused
from inspkg_packager.package.manifest import SIGNATURE
from inspkg_packager.signing.keys import PrivateKey, PublicKey
from inspkg_packager.signing.signed import dsse_message

_PAYLOAD_TYPE = "application/vnd.in-toto+json"

Trust = Callable[[str], PublicKey | None]
"""Returns the public key for a key id, or raises Refused if that key may not sign packages.

It may return None only if the caller compares the bundle's own hash with a signed record.
"""


def only(key: PublicKey) -> Trust:
    """Return a `Trust` that accepts only this key."""

    def trust(key_id: str) -> PublicKey:
        if key_id != key.id:
            raise Refused(
                f"The package was signed by key {key_id[:12]}, not by your key, {key.id[:12]}."
            )
        return key

    return trust


def sign_files(digests: Mapping[str, str], key: PrivateKey) -> bytes:
    """Return the content of model.sig for these file names and hashes."""
    statement = _statement(digests)
    return _bundle(key.public.id, statement, key.sign(dsse_message(_PAYLOAD_TYPE, statement)))


def signed_files(bundle: bytes, trust: Trust) -> tuple[dict[str, str], str]:
    """Verify model.sig, and return the signed file hashes and the id of the signing key."""
    parsed = decode(bundle, _Bundle, SIGNATURE)
    key_id = parsed.verification_material.public_key.hint
    statement = parsed.dsse_envelope.payload
    (signature,) = parsed.dsse_envelope.signatures
    if bundle != _bundle(key_id, statement, signature.sig):
        raise Refused(f"{SIGNATURE} was changed.")
    key = trust(key_id)
    if key and not key.signed(dsse_message(_PAYLOAD_TYPE, statement), signature.sig):
        raise Refused(f"The signature in {SIGNATURE} is not valid.")
    resources = decode(statement, _Statement, SIGNATURE).predicate.resources
    digests = {resource.name: resource.digest for resource in resources}
    if statement != _statement(digests):
        raise Refused(f"{SIGNATURE} was not made for an inspkg package.")
    return digests, key_id


def _statement(digests: Mapping[str, str]) -> bytes:
    names = sorted(digests)
    root = sha256(b"".join(bytes.fromhex(digests[name]) for name in names))
    return encode(
        {
            "_type": "https://in-toto.io/Statement/v1",
            "subject": [{"name": "inspkg-package", "digest": {"sha256": root}}],
            "predicateType": "https://model_signing/signature/v1.0",
            "predicate": {
                "serialization": {
                    "method": "files",
                    "hash_type": "sha256",
                    "allow_symlinks": False,
                    "ignore_paths": [SIGNATURE],
                },
                "resources": [
                    {"name": name, "algorithm": "sha256", "digest": digests[name]} for name in names
                ],
            },
        }
    )


def _bundle(key_id: str, statement: bytes, signature: bytes) -> bytes:
    return encode(
        {
            "mediaType": "application/vnd.dev.sigstore.bundle.v0.3+json",
            "verificationMaterial": {"publicKey": {"hint": key_id}, "tlogEntries": []},
            "dsseEnvelope": {
                "payloadType": _PAYLOAD_TYPE,
                "payload": statement,
                "signatures": [{"sig": signature}],
            },
        }
    )


# Only the parts that vary are parsed. The rest is checked by writing it again and comparing.
class _Hint(msgspec.Struct):
    hint: Sha256


class _Material(msgspec.Struct, rename="camel"):
    public_key: _Hint


class _Signature(msgspec.Struct):
    sig: bytes


class _Envelope(msgspec.Struct):
    payload: bytes
    signatures: tuple[_Signature]


class _Bundle(msgspec.Struct, rename="camel"):
    verification_material: _Material
    dsse_envelope: _Envelope


class _Resource(msgspec.Struct):
    name: str
    digest: Sha256


class _Predicate(msgspec.Struct):
    resources: list[_Resource]


class _Statement(msgspec.Struct):
    predicate: _Predicate
