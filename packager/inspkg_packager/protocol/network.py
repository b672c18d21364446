"""Refuses to send models and tokens without encryption, unless someone has allowed it."""

from ipaddress import ip_address
from urllib.parse import urlsplit

from inspkg_packager.base.errors import BadInput
from inspkg_packager.protocol.errors import ListeningWithoutTls, UnencryptedServerAddress

LOOPBACK = "127.0.0.1"


def is_loopback(host: str) -> bool:
    """Return whether a host name or address always means this PC."""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def check_server_url(url: str, *, allow_http: bool) -> None:
    """Refuse a server address that is not valid, or that uses http without permission."""
    try:
        parts = urlsplit(url)
        host = parts.hostname
        _ = parts.port  # Reading the port checks it.
    except ValueError:
        host = None
    if "@" in url:
        raise BadInput(
            "The server's address must not contain a user name or a password.",
            "Remove them. A station signs its calls with its own key.",
        )
    if not host or parts.scheme not in ("http", "https"):
        raise BadInput(f"{url!r} is not a server's address.", "Write it like https://HOST:8443.")
    if parts.scheme == "http" and not is_loopback(host) and not allow_http:
        raise UnencryptedServerAddress(url)


def check_listening(host: str, *, has_tls: bool, allow_http: bool) -> None:
    """Refuse to listen on the network without TLS, unless that is allowed."""
    if not is_loopback(host) and not has_tls and not allow_http:
        raise ListeningWithoutTls(host)
