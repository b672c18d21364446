"""Sets asyncua's server up for a line: no administrator, and limits for each client."""

import asyncio
import gc
import socket
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

from asyncua import ua
from asyncua.common.callback import CallbackType, ServerItemCallback
from asyncua.server.binary_server_asyncio import BinaryServer, OPCUAProtocol
from asyncua.server.server import Server
from asyncua.server.subscription_service import SubscriptionService

from inspkg.line.service.plc.access import GuardedCore
from inspkg.line.service.plc.certificate import load_identity
from inspkg.line.service.settings import PlcSettings
from inspkg_packager.base.errors import EnvironmentFailure

_ENCRYPTED = [
    ua.SecurityPolicyType.Basic256Sha256_SignAndEncrypt,
    ua.SecurityPolicyType.Aes128Sha256RsaOaep_SignAndEncrypt,
    ua.SecurityPolicyType.Aes256Sha256RsaPss_SignAndEncrypt,
]
_CONNECTIONS = 32
_SUBSCRIPTIONS = 100
_QUEUE_LENGTH = 100  # of a connection's requests, a node's changes, and unconfirmed notifications
_SESSION_MS = 60_000  # A lost connection keeps its subscriptions for this long.
_BUFFER_BYTES = 2**20
_SHORTEST_INTERVAL_MS = 10


class PlcServer(Server):
    """An OPC UA server that a slow or faulty client cannot overload."""

    def __init__(self, settings: PlcSettings) -> None:
        core = GuardedCore(settings.security)
        core.max_connections = _CONNECTIONS
        core.max_subscriptions = _SUBSCRIPTIONS
        core.max_pending_messages_per_connection = _QUEUE_LENGTH
        core.max_monitored_item_queue_size = _QUEUE_LENGTH
        core.max_unacked_messages_per_subscription = _QUEUE_LENGTH
        core.max_session_timeout_ms = _SESSION_MS
        core.subscription_service = _PacedSubscriptions(core.aspace, core)
        core.isession.subscription_service = core.subscription_service
        super().__init__(core)
        self._settings = settings
        self.name = "inspkg"
        self.product_uri = "urn:inspkg"
        self.application_type = ua.ApplicationType.Server
        self.limits.max_message_size = _BUFFER_BYTES
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        self.set_endpoint(f"opc.tcp://{host}:{settings.port}")
        self._application_uri = f"urn:{quote(socket.gethostname())}:inspkg"
        self.set_security_policy([ua.SecurityPolicyType.NoSecurity])
        if settings.security:
            identity = load_identity(settings.security, settings.host, self._application_uri)
            core.certificate = identity.certificate
            core.private_key = identity.key
            self._application_uri = identity.uri
            self.set_security_policy(_ENCRYPTED)

    async def init(self, shelf_file: Path | None = None) -> None:
        """Build the standard nodes."""
        await super().init(shelf_file)
        await self.set_build_info(
            self.product_uri, self.name, self.name, version("inspkg"), "", datetime.now(UTC)
        )
        # They are 400,000 objects. Each full garbage collection would stop the line to visit them.
        gc.freeze()

    def call_after_write(self, react: Callable[[str | None], Awaitable[None]]) -> None:
        """Call `react` with the user's name after each write request, before its response."""

        async def after_write(write: ServerItemCallback, _: object) -> None:
            if write.is_external:
                await react(write.user.name)

        self.subscribe_server_callback(CallbackType.PostWrite, after_write)

    async def start(self) -> None:
        """Listen, with connections whose buffers are limited."""
        host = self._settings.host
        port = self._settings.port
        await self._setup_server_nodes()
        self.bserver = _Listener(self.iserver, host, port, self.limits)
        self.bserver.set_policies(self._policies)
        try:
            await self.bserver.start()
        except OSError as error:
            raise EnvironmentFailure(
                f"The OPC UA server cannot listen on {host} port {port}: {error.strerror}.",
                "Check the address, or choose another port.",
            ) from error
        await self.iserver.start()


class _PacedSubscriptions(SubscriptionService):
    """With a shorter interval, a client would take the line's time, or get half of a result."""

    async def create_subscription(
        self, params: ua.CreateSubscriptionParameters, *args: Any, **options: Any
    ) -> ua.CreateSubscriptionResult:
        _slow_down(params)
        return await super().create_subscription(params, *args, **options)

    def modify_subscription(
        self, params: ua.ModifySubscriptionParameters
    ) -> ua.ModifySubscriptionResult:
        _slow_down(params)
        return super().modify_subscription(params)


def _slow_down(params: ua.CreateSubscriptionParameters | ua.ModifySubscriptionParameters) -> None:
    interval = max(_SHORTEST_INTERVAL_MS, params.RequestedPublishingInterval)
    params.RequestedPublishingInterval = ua.Double(interval)


class _Listener(BinaryServer):
    def _make_protocol(self) -> OPCUAProtocol:
        return _Connection(
            self.iserver, self._policies, self.clients, self.closing_tasks, self.limits
        )

    async def stop(self) -> None:
        for transport in self.iserver.asyncio_transports:
            transport.abort()  # An orderly close would wait for a client that does not read.
        await super().stop()


class _Connection(OPCUAProtocol):
    """Drops a client that sends an endless message, or that does not read its answers."""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        if self.transport:
            self.transport.set_write_buffer_limits(_BUFFER_BYTES)

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if len(self._buffer) > _BUFFER_BYTES:
            self._drop()

    def pause_writing(self) -> None:
        self._drop()

    def _drop(self) -> None:
        if self.transport:
            self.transport.abort()
