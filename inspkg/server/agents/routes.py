"""The routes for agents. A station can see and download only what was ordered for it."""

from datetime import UTC, datetime
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Header, Request, Response
from fastapi.concurrency import run_in_threadpool
from msgspec import Struct

from inspkg.server.agents.authentication import calling_site, check_pass, invited_station, read_pass
from inspkg.server.state import state_of
from inspkg.server.stored_files import stored_file
from inspkg.web.messages import Denied, json_response, read_body
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base import limits
from inspkg_packager.base.documents import decode
from inspkg_packager.base.errors import Refused
from inspkg_packager.protocol import calls
from inspkg_packager.protocol.orders import Order
from inspkg_packager.signing.signed import Signed
from inspkg_registry.storage.heartbeats import Heartbeat
from inspkg_registry.storage.pending_receipts import keep_pending
from inspkg_registry.views.sites import Site
from inspkg_registry.views.snapshot import LedgerSnapshot
from inspkg_registry.views.stations.history import StationHistory

T = TypeVar("T")

# The OpenAPI description needs these two.
MESSAGES = (
    calls.Poll,
    calls.Briefing,
    calls.Sent,
    calls.Answer,
    calls.Taken,
    calls.Pieces,
    calls.Failure,
)
SECURITY_SCHEME = {
    "type": "apiKey",
    "in": "header",
    "name": "Authorization",
    "description": "`Station`, then a pass that is signed for this request, in URL-safe base64.",
}

_MOST_ANSWERS_PER_INVITATION = 5

router = APIRouter(prefix="/v1", tags=["stations"])


def _json_content(message: type[Struct]) -> dict[str, Any]:
    schema = {"$ref": f"#/components/schemas/{message.__name__}"}
    return {"content": {"application/json": {"schema": schema}}}


def _openapi(body: type[Struct] | None, response: dict[str, Any]) -> dict[str, Any]:
    """Return the arguments that describe a route, because FastAPI cannot read msgspec types."""
    extra: dict[str, Any] = {"security": [{"station": []}]}
    if body:
        extra["requestBody"] = {"required": True, **_json_content(body)}
    failure = _json_content(calls.Failure)
    return {
        "openapi_extra": extra,
        "responses": {
            200: response,
            "4XX": {"description": "Refused", **failure},
            503: {"description": "Try again later", **failure},
        },
        "response_class": Response,
    }


@router.post("/poll", **_openapi(calls.Poll, _json_content(calls.Briefing)))
async def poll(request: Request) -> Response:
    """Report that the station is running, and get its next order and trust updates."""
    state = state_of(request)
    body = await read_body(request, limits.SMALL_CALL_BYTES)

    def answer(
        workspace: Workspace, snapshot: LedgerSnapshot
    ) -> tuple[Site, calls.Poll, calls.Briefing]:
        site = calling_site(request, body, snapshot)
        message = _decode(body, calls.Poll)
        return site, message, _briefing(workspace, snapshot, site, message)

    site, message, briefing = await state.workers.calls.run(answer)
    state.unsaved_heartbeats[site.station] = Heartbeat(
        time=datetime.now(UTC),
        interval=message.interval,
        trouble=message.trouble and _printable(message.trouble),
    )
    return json_response(briefing)


@router.post("/receipts", **_openapi(calls.Sent, _json_content(calls.Taken)))
async def receipts(request: Request) -> Response:
    """Send journal records. They are in the ledger when this returns. Sending twice is safe."""
    state = state_of(request)
    site = await state.workers.calls.run(lambda _, snapshot: calling_site(request, None, snapshot))
    # The body may be large, so it is read only after the caller is known.
    body = await read_body(request, limits.CALL_BYTES)
    check_pass(read_pass(request), site.key, request, body)
    records = _decode(body, calls.Sent).records
    if any(record.key != site.station for record in records):
        raise Denied(403, f"Some of these records are not from the station of {site.name}.")
    new_records = await state.inbox.take(site, records)
    return json_response(calls.Taken(new_records))


@router.get("/packages/{digest}", **_openapi(None, {"content": {"application/octet-stream": {}}}))
async def package(
    request: Request, digest: str, byte_range: Annotated[str | None, Header(alias="Range")] = None
) -> Response:
    """Download a package that is ordered for this station, or a `Range` of its bytes."""
    name = await _ordered_name(request, digest)
    return await run_in_threadpool(stored_file, state_of(request).store, digest, name, byte_range)


@router.get("/packages/{digest}/pieces", **_openapi(None, _json_content(calls.Pieces)))
async def pieces(request: Request, digest: str) -> Response:
    """List the pieces of an ordered package, so that a station can skip the files that it has."""
    await _ordered_name(request, digest)
    found = await run_in_threadpool(state_of(request).store.pieces, digest)
    return json_response(calls.Pieces(tuple(found)))


async def _ordered_name(request: Request, digest: str) -> str:
    """Return a package's name, or refuse a package that is not ordered for the calling station."""

    def name(_: Workspace, snapshot: LedgerSnapshot) -> str:
        site = calling_site(request, b"", snapshot)
        for signed in snapshot.view_of(site).due(snapshot.roster):
            order = signed.unverified(Order)
            if order.release.sha256 == digest and order.installs:
                return str(order.release)
        raise Denied(403, f"This package is not ordered for {site.name}.")

    return await state_of(request).workers.calls.run(name)


@router.post("/enroll", **_openapi(calls.Answer, _json_content(calls.Taken)))
async def enroll(request: Request) -> Response:
    """Answer an invitation. The station is enrolled when an engineer runs `inspkg site accept`."""
    workers = state_of(request).workers
    body = await read_body(request, limits.SMALL_CALL_BYTES)
    answer = await workers.calls.run(lambda _, snapshot: invited_station(request, body, snapshot))

    def keep(workspace: Workspace, _: LedgerSnapshot) -> int:
        database = workspace.ledger.database
        with database.transaction(write=True):
            answered = [
                pending.station
                for pending in workspace.pending_receipts(answer.site)
                if pending.invitation == answer.invitation
            ]
            if answer.station in answered:
                return 0
            if len(answered) >= _MOST_ANSWERS_PER_INVITATION:
                raise Denied(
                    403,
                    "Too many stations have answered this invitation.",
                    "Ask an engineer for a new invitation.",
                )
            keep_pending(database, answer)
        return 1

    new_records = await workers.writes.run(keep)
    return json_response(calls.Taken(new_records))


def _briefing(
    workspace: Workspace, snapshot: LedgerSnapshot, site: Site, message: calls.Poll
) -> calls.Briefing:
    """Return what the registry has of a station's journal, and what the station needs next."""
    view = snapshot.view_of(site)
    journal = view.journal
    roster = snapshot.roster
    needs_all_updates = bool(view.forks or journal.lost)
    updates = tuple(
        update for key, update in roster.updates.items() if needs_all_updates or key in view.lacking
    )
    orders = [signed for signed in view.due(roster) if not _is_declined(workspace, signed)]
    if view.forks:  # For two copies of one station, only a withdrawal is safe.
        orders = [signed for signed in orders if signed.unverified(Order).recall]
    copies = StationHistory(snapshot, site).signed if message.damaged else {}
    return calls.Briefing(
        newest=journal.newest,
        newest_hash=journal.last_hash,
        unbroken_until=journal.unbroken_until,
        updates=updates,
        order=next(iter(orders), None),
        records=tuple(copies[number] for number in message.damaged if number in copies),
    )


def _is_declined(workspace: Workspace, signed: Signed) -> bool:
    """An order that was signed before a decline waits, and is sent after the approval."""
    order = signed.unverified(Order)
    return order.installs and bool(workspace.packages.declines(order.release))


def _decode(body: bytes, message: type[T]) -> T:
    try:
        return decode(body, message, "The request")
    except Refused as error:
        raise Denied(400, error.cause) from error


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)
