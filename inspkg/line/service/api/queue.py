"""Lets inspections wait for their turn, but only a limited number and for a limited time."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from time import monotonic
from typing import TypeVar

from inspkg.line.service.errors import Busy
from inspkg_packager.base import limits

T = TypeVar("T")

# The model uses all cores. A second worker decodes the next image in that time.
_WORKERS = 2


class Queue:
    """The inspections that the service holds. Use it only in the event loop."""

    def __init__(self, wait_seconds: float) -> None:
        self._wait_seconds = wait_seconds
        self._held = 0
        self._workers = ThreadPoolExecutor(_WORKERS, "inspection")

    @contextmanager
    def place(self) -> Iterator[None]:
        """Take a place before the body is read, so that the queue also limits the memory."""
        if self._held >= limits.SERVICE_REQUESTS:
            raise Busy(f"The service is busy. It already holds {self._held} inspections.")
        self._held += 1
        try:
            yield
        finally:
            self._held -= 1

    async def run(self, work: Callable[[float], T]) -> T:
        """Do the work in a thread, unless it cannot start in time.

        The work gets the seconds that it may still wait. Once it has started, it is never dropped.
        """
        deadline = monotonic() + self._wait_seconds
        job = self._workers.submit(lambda: work(max(0, deadline - monotonic())))
        timer = asyncio.get_running_loop().call_later(self._wait_seconds, job.cancel)
        answer = asyncio.wrap_future(job)
        await asyncio.wait([answer])
        timer.cancel()
        if answer.cancelled():
            raise Busy(
                "The service is busy. The inspection could not start within "
                f"{1000 * self._wait_seconds:,.0f} ms."
            )
        return answer.result()

    def close(self) -> None:
        """Wait for the inspections that have started."""
        self._workers.shutdown(cancel_futures=True)
