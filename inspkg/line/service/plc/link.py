"""Shows the service to PLCs, and carries out their changeovers."""

import asyncio
import itertools
import logging
import secrets
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

from anyio.from_thread import start_blocking_portal

from inspkg.line.service.outcomes import Inspected, Outcome
from inspkg.line.service.plc.handshake import Handshake, Job
from inspkg.line.service.plc.nodes import Result, Station
from inspkg.line.service.plc.server import PlcServer
from inspkg.line.service.plc.variables import Variables
from inspkg.line.service.settings import PlcSettings
from inspkg.line.service.station_service import StationService
from inspkg_packager.base.errors import InspkgError

log = logging.getLogger("inspkg")

_HEARTBEAT_SECONDS = 0.1


@contextmanager
def serving_plcs(service: StationService, settings: PlcSettings) -> Iterator[None]:
    """Run an OPC UA server in a thread of its own, until the block ends."""
    with (
        start_blocking_portal(name="opcua") as portal,
        portal.wrap_async_context_manager(_serving(service, settings)) as link,
    ):
        service.listeners.append(link.hand_over)
        try:
            yield
        finally:
            service.listeners.remove(link.hand_over)


class Link:
    """Connects one service with one server's nodes. Only `hand_over` is for other threads."""

    def __init__(self, service: StationService, variables: Variables) -> None:
        self._service = service
        self._variables = variables
        self._loop = asyncio.get_running_loop()
        self._start_id = secrets.token_hex(8)
        self._newest: Outcome | None = None
        self._is_awake = False
        self._has_result = asyncio.Event()
        self._handshake = Handshake()
        self._running: str | None = None
        self._heartbeats = itertools.count(1)
        self._station_lock = asyncio.Lock()

    def hand_over(self, inspected: Inspected) -> None:
        """Take an outcome without waiting. It replaces one that is not shown yet."""
        self._newest = inspected.outcome
        if not self._is_awake:
            self._is_awake = True
            self._loop.call_soon_threadsafe(self._has_result.set)

    async def after_write(self, user: str | None) -> None:
        """Answer before a write returns, so that a PLC never reads the answer to an old request."""
        written = self._variables.request()
        self._handshake.note(written, user)
        await self._variables.show(written)  # This cuts a long text, so that it is not kept.
        await self._show_answer()

    async def run(self) -> None:
        """Keep the nodes up to date. If one task fails, all stop, and so does the heartbeat."""
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._follow_results())
                tasks.create_task(self._follow_station())
                tasks.create_task(self._follow_requests())
        except Exception:
            log.exception("The OPC UA server has failed. Start the service again.")
            await self._variables.show(Station())

    async def _follow_results(self) -> None:
        while await self._has_result.wait():
            self._has_result.clear()
            self._is_awake = False
            assert self._newest is not None
            await self._variables.show(Result.of(self._newest, self._start_id))

    async def _follow_station(self) -> None:
        while True:
            await self._show_station()
            await asyncio.sleep(_HEARTBEAT_SECONDS)

    async def _follow_requests(self) -> None:
        while True:
            job = await self._handshake.next_job()
            job.failure = await asyncio.to_thread(self._change_over, job)
            if job.failure:
                log.warning("A PLC's changeover to %r has failed. %s", job.product, job.failure)
            await self._show_station()
            job.has_ended = True
            await self._show_answer()

    async def _show_station(self) -> None:
        async with self._station_lock:  # An older reading must not replace a newer one.
            readiness = await asyncio.to_thread(self._service.readiness)
            self._running = readiness.inspection
            await self._variables.show(Station.of(readiness, next(self._heartbeats)))
            await self._show_answer()

    async def _show_answer(self) -> None:
        await self._variables.show(self._handshake.answer(self._running))

    def _change_over(self, job: Job) -> str | None:
        """Return why the changeover has failed, or None."""
        if not job.product:
            return "ProductId is empty. Write it before you set Request to true."
        try:
            switched = self._service.change_over(job.product, job.answers)
        except (InspkgError, OSError) as error:
            return str(error)
        if not switched.ready:
            return f"The station has changed over, but it is not ready. {switched.why}"
        if switched.inspection != job.product:
            return f"{job.product} runs, but this service inspects with {switched.inspection}."
        return None


@asynccontextmanager
async def _serving(service: StationService, settings: PlcSettings) -> AsyncIterator[Link]:
    server = PlcServer(settings)
    await server.init()
    link = Link(service, await Variables.add_to(server))
    server.call_after_write(link.after_write)
    async with server:
        log.info("PLCs can connect to %s", server.endpoint.geturl())
        running = asyncio.create_task(link.run())
        try:
            yield link
        finally:
            running.cancel()
            await asyncio.wait([running])
