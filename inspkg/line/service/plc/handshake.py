"""Decides when a PLC has asked for a changeover, and which answer it may see.

1. Only a change of `Request` from false to true asks. A PLC may write it in every cycle.
2. A changeover that has started is completed. The newest request waits for it.
3. Only the newest request is answered, and only while `Request` is true.
4. `Done` also means that the product in `ProductId` runs now.
"""

import asyncio
from dataclasses import dataclass

from inspkg.line.operating.operator_switch import Answers
from inspkg.line.service.plc.nodes import ChangeoverAnswer, ChangeoverRequest


@dataclass(eq=False)
class Job:
    """One requested changeover."""

    product: str
    answers: Answers
    has_ended: bool = False
    failure: str | None = None


class Handshake:
    """The state of the changeover nodes. Use it only in the event loop."""

    def __init__(self) -> None:
        self._written = ChangeoverRequest()
        self._newest: Job | None = None
        self._has_work = asyncio.Event()

    def note(self, written: ChangeoverRequest, user: str | None) -> None:
        """Take the request nodes after a client has written them."""
        if written.request and not self._written.request:
            self._newest = Job(written.product_id, _answers(written, user))
            self._has_work.set()
        self._written = written

    async def next_job(self) -> Job:
        """Wait for a request that has not started."""
        await self._has_work.wait()
        self._has_work.clear()
        assert self._newest is not None
        return self._newest

    def answer(self, running: str | None) -> ChangeoverAnswer:
        """Return the answer nodes. `running` is the product that is loaded."""
        job = self._newest
        if job and not job.has_ended:
            return ChangeoverAnswer(busy=True)
        if job is None or not self._written.request:
            return ChangeoverAnswer()
        if job.failure:
            return ChangeoverAnswer(failed=True, message=job.failure)
        if not job.product == self._written.product_id == running:
            return ChangeoverAnswer(
                failed=True,
                message="ProductId or the station has changed since the last request. "
                "Set Request to false, and then to true.",
            )
        return ChangeoverAnswer(done=True)


def _answers(written: ChangeoverRequest, user: str | None) -> Answers:
    """A PLC may write any name, so the reason also has the user who has logged in."""
    source = f"over OPC UA, as the user {user}" if user else "over OPC UA"
    return Answers(
        by=written.by or user or "PLC",
        reason=f"{written.reason or 'Requested by a PLC'} ({source})",
    )
