"""Finds the proxy between the agent and its server, from HTTPS_PROXY, HTTP_PROXY and NO_PROXY."""

import re
from base64 import b64encode
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from ipaddress import ip_address, ip_network
from urllib.parse import SplitResult, unquote_to_bytes, urlsplit
from urllib.request import getproxies_environment

from inspkg_packager.base.errors import BadInput
from inspkg_packager.protocol.network import is_loopback

_HIGHEST_PORT = 65_535
_PROXY_URL = re.compile(
    r"""
    (?: (?P<scheme> https? ) :// | (?! \w+ :// ) )
    (?: (?P<user> [^:]* ) (?: : (?P<password> .* ) )? @ )?  # up to the last @
    (?P<place> (?: [\w.-]+ | \[ [\da-f:.]+ \] ) (?: : (?P<port> \d+ ) )? ) /?
    """,
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)


@dataclass(frozen=True)
class Proxy:
    """An HTTP proxy. The URL has no credentials, so that no library can print them."""

    url: str
    headers: dict[str, str] = field(repr=False)


def proxy_for(server_url: str) -> Proxy | None:
    """Return the proxy that the environment names for a server, if there is one."""
    server = urlsplit(server_url)
    settings = getproxies_environment()
    # A proxy could not reach this PC's loopback, and would get the calls without encryption.
    if is_loopback(server.hostname or "") or server.scheme not in settings:
        return None
    exceptions = re.split(r"[,;\s]+", settings.get("no", "").lower())
    if any(_covers(exception, server) for exception in exceptions):
        return None
    parts = _PROXY_URL.fullmatch(settings[server.scheme].strip())
    if parts is None or int(parts["port"] or 0) > _HIGHEST_PORT:
        raise BadInput(
            f"The agent cannot use the proxy in {server.scheme.upper()}_PROXY.",
            "Write it like http://HOST:3128 or http://USER:PASSWORD@HOST:3128.",
        )
    headers = {}
    if parts["user"]:
        credentials = unquote_to_bytes(f"{parts['user']}:{parts['password'] or ''}")
        headers["Proxy-Authorization"] = f"Basic {b64encode(credentials).decode()}"
    return Proxy(url=f"{parts['scheme'] or 'http'}://{parts['place']}", headers=headers)


def _covers(exception: str, server: SplitResult) -> bool:
    """Return whether one item of NO_PROXY means the server.

    Python's own function knows neither 10.0.0.0/8 nor *.example.com, which plants often write.
    """
    host = server.hostname or ""
    with suppress(ValueError):
        return ip_address(host) in ip_network(exception.strip("[]"), strict=False)
    domain = exception.lstrip("*.")
    names = (host, server.netloc.lower())  # without and with the port
    return any(
        fnmatchcase(name, exception) or (domain and f".{name}".endswith(f".{domain}"))
        for name in names
    )
