"""The errors of the agent at a line PC."""

import ssl
from pathlib import Path

from inspkg_packager.base.errors import BadInput, EnvironmentFailure, Refused
from inspkg_packager.base.references import Release

_BYTES_PER_MB = 10**6

# OpenSSL's numbers for the reasons why a certificate is refused, from x509_vfy.h
_WRONG_TIME = (9, 10)
_UNKNOWN_ISSUER = (2, 7, 18, 19, 20, 21)
_WRONG_NAME = (62, 64)


class AgentAlreadyRunning(BadInput):
    """A second agent was started for one station."""

    def __init__(self, folder: Path) -> None:
        super().__init__(f"Another agent is already running in {folder}.")
        self.folder = folder


class Unreachable(EnvironmentFailure):
    """The server or its database cannot be reached at the moment."""


class NoSecureConnection(Unreachable):
    """The TLS connection to the server failed."""

    def __init__(self, url: str, error: BaseException) -> None:
        code = None
        details = str(error)
        if isinstance(error, ssl.SSLCertVerificationError):
            code = error.verify_code
            details = error.verify_message
        if code in _WRONG_TIME:
            next_step = "Check this PC's clock. If it is right, the certificate must be replaced."
        elif code in _UNKNOWN_ISSUER:
            next_step = (
                "The agent needs the certificate of the authority that issued the server's "
                "certificate."
            )
        elif code in _WRONG_NAME:
            next_step = "Use a name that the certificate lists as a subject alternative name."
        elif code:
            next_step = "Ask your IT department to check the server's certificate and its issuer."
        else:
            next_step = "Check the network and the port, and check that the server uses TLS."
        super().__init__(
            f"The agent could not make a secure connection to {url}: {details.rstrip('.')}.",
            next_step,
        )
        self.url = url
        self.is_issuer_unknown = code in _UNKNOWN_ISSUER


class ProxyFailed(Unreachable):
    """The proxy cannot be reached, or does not pass the agent's calls on to the server."""

    def __init__(self, proxy: str, url: str, details: str) -> None:
        super().__init__(
            f"The proxy {proxy} did not connect the agent to {url}: {details}.",
            f"Check the proxy's address, user and password in {url.partition(':')[0].upper()}"
            "_PROXY, and check that the proxy allows the server and its port. If the server needs "
            "no proxy, add its name to NO_PROXY.",
        )
        self.proxy = proxy
        self.url = url


class NotAdmitted(Refused):
    """The server does not know this station."""


class NotAcceptedYet(NotAdmitted):
    """The station has answered its invitation, and no engineer has accepted it yet."""

    def __init__(self, site: str, key: str) -> None:
        super().__init__(
            f"This station, with key {key[:12]}, waits to be accepted.",
            f"An engineer must accept the station as {site}.",
        )
        self.site = site
        self.key = key


class StationForked(Refused):
    """The agent has found that its journal contradicts the registry's copy."""

    def __init__(self, site: str) -> None:
        super().__init__(
            f"The journal of {site} differs from the registry's copy. The station's folder was "
            "restored from an old copy, cloned or edited.",
            "An engineer must reset the site.",
        )
        self.site = site


class WrongDownload(Refused):
    """A downloaded file does not have the hash that the order names."""

    def __init__(self, release: Release) -> None:
        super().__init__(f"The download of {release} is not the package that was ordered.")
        self.release = release


class NotEnoughSpace(EnvironmentFailure):
    """The station's disk is too full for a download."""

    def __init__(self, release: Release, needed_bytes: int, free_bytes: int) -> None:
        super().__init__(
            f"{release} needs {needed_bytes // _BYTES_PER_MB:,} MB of disk space, but the station "
            f"has only {free_bytes // _BYTES_PER_MB:,} MB free.",
            "Free some disk space on the line PC.",
        )
        self.release = release
        self.needed_bytes = needed_bytes
        self.free_bytes = free_bytes


class StationOnShare(Refused):
    """A station is reached over the network, so this computer may not be its line PC."""

    def __init__(self, folder: Path) -> None:
        super().__init__(
            f"{folder} is on a network share, so this computer may not be the station's line PC. "
            "If the line PC has an older inspkg, it would stop working after the upgrade.",
            "Upgrade the station at its line PC.",
        )
        self.folder = folder
