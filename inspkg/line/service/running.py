"""Starts the station service with all that reaches it, and stops them in order."""

import signal
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import ExitStack, asynccontextmanager, closing, contextmanager

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect

from inspkg.line.service.api.access import Access
from inspkg.line.service.api.calls import Calls, answer_failure
from inspkg.line.service.api.queue import Queue
from inspkg.line.service.page.routes import operator_page
from inspkg.line.service.settings import ServiceSettings
from inspkg.line.service.station_service import LOADING_SECONDS, StationService
from inspkg.line.service.watching.watcher import FolderWatcher
from inspkg.web import listening
from inspkg.web.messages import FixedHeaders
from inspkg_packager.base.errors import InspkgError, needing_extra

_SECURITY_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; form-action 'self'; "
    "frame-ancestors 'none'; base-uri 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_HANDLED = (InspkgError, OSError, HTTPException, ClientDisconnect)


def serve_station(settings: ServiceSettings, ready: Callable[[str], None]) -> None:
    """Answer requests until the process is stopped. `ready` gets the URL."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # The log must be closed then too.
    with station_app(settings) as app:
        listening.serve(app, settings.host, settings.port, settings.tls, ready)


@contextmanager
def station_app(settings: ServiceSettings) -> Iterator[Starlette]:
    """Start the service, and return the application that answers its HTTP requests."""
    with ExitStack() as stack:
        service = StationService(settings.station, settings.name, settings.logs, settings.spare_mb)
        stack.enter_context(closing(service))
        service.readiness(LOADING_SECONDS)
        page_routes = stack.enter_context(operator_page(service, settings.name))
        if settings.plc:
            with needing_extra("opcua", "OPC UA"):
                from inspkg.line.service.plc.link import serving_plcs  # noqa: PLC0415 (an extra)
            stack.enter_context(serving_plcs(service, settings.plc))
        # What brings images stops first, so that the page and the PLC get the last result.
        queue = stack.enter_context(closing(Queue(settings.wait_seconds)))
        watcher = None
        if settings.watch:
            watcher = stack.enter_context(closing(FolderWatcher(service, settings.watch)))

        @asynccontextmanager
        async def once_listening(_: Starlette) -> AsyncIterator[None]:
            if watcher:  # A start that fails must not take any file.
                watcher.start()
            yield

        yield Starlette(
            routes=[*Calls(service, queue).routes, *page_routes],
            lifespan=once_listening,
            middleware=[
                Middleware(FixedHeaders, _SECURITY_HEADERS),
                Middleware(Access, settings.token),
            ],
            exception_handlers=dict.fromkeys(_HANDLED, answer_failure),
        )
