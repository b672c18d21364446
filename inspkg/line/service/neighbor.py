"""Finds out whether a station's service already runs on this PC."""

from contextlib import suppress

import urllib3

from inspkg.line.service.settings import ServiceSettings
from inspkg_packager.protocol.network import LOOPBACK
from inspkg_packager.station.snapshot import StationSnapshot

_SECONDS = 30  # The first status after a switch verifies each package.


def running_service(settings: ServiceSettings) -> str | None:
    """Return the URL of a service for the same site, if one answers on the port of the settings."""
    if not settings.port or settings.host != LOOPBACK or settings.tls or settings.token:
        return None
    url = f"http://{LOOPBACK}:{settings.port}"
    with suppress(urllib3.exceptions.HTTPError, ValueError, LookupError, TypeError):
        status = urllib3.request("GET", f"{url}/v1/status", timeout=_SECONDS, retries=False).json()
        if status["site"] == StationSnapshot(settings.station).state.site:
            return url
    return None
