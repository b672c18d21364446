"""Models and tokens cross a network in the clear only where someone has said that they may."""

from ipaddress import ip_address
from urllib.parse import urlsplit

from inspkg_packager.base.errors import BadInput


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def check_server_url(url: str, *, allow_http: bool) -> None:
    try:
        parts = urlsplit(url)
        host, _ = parts.hostname, parts.port
    except ValueError:
        host = None
    if "@" in url:
        raise BadInput("The server's address takes no user or password: a station signs its calls.")
    if not host or parts.scheme not in ("http", "https"):
        raise BadInput(f"{url!r} is not a server's address.", "Write it like https://HOST:8443.")
    if parts.scheme == "http" and not is_loopback(host) and not allow_http:
        raise BadInput(
            f"Over {url}, anyone on the way could read the models.",
            "Use https. On a network that is itself protected, add --allow-http.",
        )


def check_listening(host: str, *, has_tls: bool, allow_http: bool) -> None:
    if not is_loopback(host) and not has_tls and not allow_http:
        raise BadInput(
            f"On {host} with no TLS, anyone on the way could read the tokens and the models.",
            "Give --cert and --cert-key. Behind a proxy that does TLS, add --allow-http.",
        )
