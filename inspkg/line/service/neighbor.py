"""Finds out whether a station's service already runs on this PC."""

from contextlib import suppress

import urllib3

from inspkg.line.service.settings import ServiceSettings
from inspkg_packager.protocol.network import LOOPBACK
from inspkg_packager.station.snapshot import StationSnapshot

_SECONDS = 30  # The first status after a switch verifies each package.


def running_service(settings: ServiceSettings) -> str | None:
    """Return the URL of a service for the same site and inspection, if one has the port."""
    if not settings.port or settings.host != LOOPBACK or settings.tls or settings.token:
        return None
    url = f"http://{LOOPBACK}:{settings.port}"
    with suppress(urllib3.exceptions.HTTPError, ValueError, LookupError, TypeError):
        status = urllib3.request("GET", f"{url}/v1/status", timeout=_SECONDS, retries=False).json()
        is_same_site = status["site"] == StationSnapshot(settings.station).state.site
        if is_same_site and settings.name in (None, status["inspection"] or settings.name):
            return url
    return None
