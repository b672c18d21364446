"""Loads the OPC UA server's certificate, and creates one at the first start."""

import logging
import socket
from dataclasses import dataclass
from datetime import UTC, datetime
from ipaddress import ip_address

from asyncua.crypto import cert_gen
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, load_pem_private_key
from cryptography.x509.oid import ExtendedKeyUsageOID

from inspkg.line.service.settings import PlcSecurity
from inspkg_packager.base import disk
from inspkg_packager.base.errors import BadInput

log = logging.getLogger("inspkg")

_VALID_DAYS = 20 * 365  # A line must not stop because a certificate has ended.
_KEY_BITS = range(2048, 4097)  # what OPC UA's security policies allow
_NEXT_STEP = "To get a new certificate, name two files that do not exist yet."


@dataclass(frozen=True)
class Identity:
    """How a server proves who it is."""

    certificate: x509.Certificate
    key: RSAPrivateKey
    uri: str  # Clients refuse a server whose own URI is not in its certificate.


def load_identity(files: PlcSecurity, host: str, new_uri: str) -> Identity:
    """Read a certificate and its key. If neither exists, first create both for this host."""
    if not files.certificate.exists() and not files.key.exists():
        _create(files, host, new_uri)
    try:
        certificate = _parsed(files.certificate.read_bytes())
        key = load_pem_private_key(files.key.read_bytes(), password=None)
    except (FileNotFoundError, TypeError, ValueError) as error:
        raise BadInput(
            f"{files.certificate} and {files.key} are not a certificate and a PEM key with no "
            "passphrase.",
            _NEXT_STEP,
        ) from error
    if key.public_key() != certificate.public_key():
        raise BadInput(f"{files.key} is not the key of {files.certificate}.", _NEXT_STEP)
    uri = _uri_in(certificate)
    if not isinstance(key, RSAPrivateKey) or key.key_size not in _KEY_BITS or not uri:
        raise BadInput(
            f"{files.certificate} is not a certificate for OPC UA. It needs an RSA key with 2048 "
            "to 4096 bits, and a URI among its alternative names.",
            _NEXT_STEP,
        )
    if certificate.not_valid_after_utc < datetime.now(UTC):
        log.warning("%s has expired, so PLCs may refuse it. %s", files.certificate, _NEXT_STEP)
    return Identity(certificate, key, uri)


def _create(files: PlcSecurity, host: str, uri: str) -> None:
    key = cert_gen.generate_private_key()
    certificate = cert_gen.generate_self_signed_app_certificate(
        key,
        common_name="inspkg",
        names={},
        subject_alt_names=[x509.UniformResourceIdentifier(uri), *_host_names(host)],
        extended=[ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH],
        days=_VALID_DAYS,
    )
    disk.write(files.key, cert_gen.dump_private_key_as_pem(key), mode=0o600)
    disk.write(files.certificate, certificate.public_bytes(Encoding.DER))
    log.info("Created %s. Add it to the trusted certificates of each PLC.", files.certificate)


def _host_names(host: str) -> list[x509.GeneralName]:
    this_pc = _dns_name(socket.gethostname())
    try:
        address = ip_address(host)
    except ValueError:
        return [this_pc, _dns_name(host)]
    return [this_pc] if address.is_unspecified else [this_pc, x509.IPAddress(address)]


def _dns_name(name: str) -> x509.DNSName:
    """Windows allows a PC's name in any script, but a certificate allows only ASCII."""
    return x509.DNSName(name.encode("idna").decode())


def _parsed(data: bytes) -> x509.Certificate:
    if b"-----BEGIN" in data:
        return x509.load_pem_x509_certificate(data)
    return x509.load_der_x509_certificate(data)


def _uri_in(certificate: x509.Certificate) -> str | None:
    try:
        names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    except x509.ExtensionNotFound:
        return None
    return next(iter(names.get_values_for_type(x509.UniformResourceIdentifier)), None)
