"""Closes a connection on which the client has stopped sending. Each one holds a socket.

uvicorn itself closes only a connection that stays silent after a response. Its limit, which is
`timeout_keep_alive`, here applies whenever the server waits for the client:

1. All headers of a request must arrive in that time, after the connection or the last response.
2. A body may take any time, but must not pause for that long.
3. Nothing is timed here while the server prepares or sends the response to a complete request.
"""

from asyncio import TimerHandle, Transport

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol


class TimedConnection(HttpToolsProtocol):
    """uvicorn's HTTP connection, with a time limit for each wait for the client."""

    _closing_timer: TimerHandle | None = None

    def connection_made(self, transport: Transport) -> None:  # type: ignore[override]
        """Wait for the first request."""
        super().connection_made(transport)
        self._restart_timer()

    def on_headers_complete(self) -> None:
        """Wait for the body."""
        super().on_headers_complete()
        self._restart_timer()

    def on_body(self, body: bytes) -> None:
        """Wait for more of the body, unless the request has already been refused."""
        super().on_body(body)
        if not self.cycle.response_complete:
            self._restart_timer()

    def on_message_complete(self) -> None:
        """Stop waiting, because it is now the server's turn."""
        super().on_message_complete()
        if not self.cycle.response_complete:
            self._stop_timer()

    def on_response_complete(self) -> None:
        """Wait for the next request, unless the client has already sent one."""
        super().on_response_complete()
        if self.cycle.response_complete:
            self._restart_timer()

    def connection_lost(self, exc: Exception | None) -> None:
        """Stop waiting."""
        super().connection_lost(exc)
        self._stop_timer()

    def _restart_timer(self) -> None:
        self._stop_timer()
        self._closing_timer = self.loop.call_later(self.timeout_keep_alive, self.transport.close)

    def _stop_timer(self) -> None:
        if self._closing_timer:
            self._closing_timer.cancel()
