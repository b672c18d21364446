"""The API for agents. A station learns and fetches only what has been ordered for it."""

from datetime import UTC, datetime
from hmac import compare_digest
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Header, Request, Response
from fastapi.concurrency import run_in_threadpool
from msgspec import Struct

from inspkg.server.web import Denied, as_json, body_of, json_of, stored_file
from inspkg.server.workers import Workers
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base import limits
from inspkg_packager.base.documents import decode, sha256
from inspkg_packager.base.errors import InspkgError, Refused
from inspkg_packager.protocol import calls
from inspkg_packager.protocol.orders import Order
from inspkg_packager.protocol.records import Record
from inspkg_packager.signing.keys import PublicKey
from inspkg_packager.signing.signed import Signed
from inspkg_packager.station.files.journal import key_of_first
from inspkg_registry.storage.heartbeats import Heartbeat
from inspkg_registry.storage.pending_receipts import PendingReceipts, keep_pending, pending_receipts
from inspkg_registry.storage.store import Store
from inspkg_registry.views.sites import Site
from inspkg_registry.views.snapshot import LedgerSnapshot
from inspkg_registry.views.stations.history import StationHistory

T = TypeVar("T")

MESSAGES = (calls.Poll, calls.Briefing, calls.Sent, calls.Answer, calls.Taken, calls.Failure)
_ANSWERS_AN_INVITATION = 5

router = APIRouter(prefix="/v1", tags=["stations"])


def _described(asks: type[Struct] | None, gives: dict[str, Any]) -> dict[str, Any]:
    body = {"requestBody": {"required": True, **json_of(asks)}} if asks else {}
    refusal = {"description": "Refused", **json_of(calls.Failure)}
    return {
        "openapi_extra": {**body, "security": [{"station": []}]},
        "responses": {200: gives, "4XX": refusal, 503: refusal | {"description": "Try later"}},
        "response_class": Response,
    }


@router.post("/poll", **_described(calls.Poll, json_of(calls.Briefing)))
async def poll(request: Request) -> Response:
    """Say that the station lives, and learn what the registry wants of it."""
    body = await body_of(request, limits.SMALL_CALL_BYTES)

    def brief(
        workspace: Workspace, snapshot: LedgerSnapshot
    ) -> tuple[Site, calls.Poll, calls.Briefing]:
        site = _caller(request, body, workspace, snapshot)
        view, journal = snapshot.view_of(site), snapshot.view_of(site).journal
        heard = (journal.newest, journal.last_hash, journal.unbroken_until)
        roster = snapshot.roster
        may_have_lost = bool(view.forks or journal.lost)
        updates = tuple(
            u for key, u in roster.updates.items() if may_have_lost or key in view.lacking
        )
        due = view.due(roster)
        if view.forks:  # Only going back is safe for two copies of one station.
            due = [signed for signed in due if signed.unverified(Order).recall]
        said = _message(body, calls.Poll)
        held = StationHistory(snapshot, site).signed if said.damaged else {}
        copies = tuple(held[number] for number in said.damaged if number in held)
        return site, said, calls.Briefing(*heard, updates, next(iter(due), None), copies)

    site, said, briefing = await _workers(request).calls.run(brief)
    trouble = said.trouble and "".join(c if c.isprintable() else " " for c in said.trouble)
    request.app.state.seen[site.station] = Heartbeat(datetime.now(UTC), said.interval, trouble)
    return as_json(briefing)


@router.post("/receipts", **_described(calls.Sent, json_of(calls.Taken)))
async def receipts(request: Request) -> Response:
    """Hand in journal records. They are in the ledger when this returns; sending twice is safe."""
    workers = _workers(request)
    site = await workers.calls.run(lambda *registry: _caller(request, None, *registry))
    body = await body_of(request, limits.CALL_BYTES)  # Only now, as it may be large.
    _check_pass(_pass_of(request), site.key, request, body, request.app.state.registry)
    records = _message(body, calls.Sent).records
    if any(record.key != site.station for record in records):
        raise Denied(403, f"These records are not all of {site.name}.")
    return as_json(calls.Taken(await request.app.state.inbox.take(site, records)))


@router.get("/packages/{digest}", **_described(None, {"content": {"application/octet-stream": {}}}))
async def package(
    request: Request, digest: str, wanted: Annotated[str | None, Header(alias="Range")] = None
) -> Response:
    """Download a package that is ordered for this station. `Range: bytes=N-` resumes."""

    def allow(workspace: Workspace, snapshot: LedgerSnapshot) -> tuple[Store, str]:
        site = _caller(request, b"", workspace, snapshot)
        for signed in snapshot.view_of(site).due(snapshot.roster):
            if (order := signed.unverified(Order)).release.sha256 == digest and order.installs:
                return request.app.state.store, str(order.release)
        raise Denied(403, f"No such package is ordered for {site.name}.")

    store, name = await _workers(request).calls.run(allow)
    return await run_in_threadpool(stored_file, store, digest, name, wanted)


@router.post("/enroll", **_described(calls.Answer, json_of(calls.Taken)))
async def enroll(request: Request) -> Response:
    """Answer an invitation. The station is enrolled once an engineer runs `inspkg site accept`."""
    workers, body = _workers(request), await body_of(request, limits.SMALL_CALL_BYTES)
    answer = await workers.calls.run(lambda *registry: _invited(request, body, *registry))

    def keep(workspace: Workspace, _: LedgerSnapshot) -> int:
        with (database := workspace.ledger.database).transaction(write=True):
            known = [
                c.station
                for c in pending_receipts(database, answer.site)
                if c.invitation == answer.invitation
            ]
            if answer.station in known:
                return 0
            if len(known) >= _ANSWERS_AN_INVITATION:
                raise Denied(403, "Too many have answered that invitation.", "Get a new one.")
            keep_pending(database, answer)
        return 1

    return as_json(calls.Taken(await workers.writes.run(keep)))


def _workers(request: Request) -> Workers:
    workers: Workers = request.app.state.workers
    return workers


def _message(body: bytes, kind: type[T]) -> T:
    try:
        return decode(body, kind, "The request")
    except Refused as error:
        raise Denied(400, error.cause) from error


def _caller(
    request: Request, body: bytes | None, workspace: Workspace, snapshot: LedgerSnapshot
) -> Site:
    """With no body, all but the body is checked."""
    signed = _pass_of(request)
    if (site := snapshot.site_of(signed.key)) is None:
        raise Denied(401, "This station is not enrolled here.", "An engineer can invite it.")
    _check_pass(signed, site.key, request, body, workspace.id)
    if site.link != "agent":
        raise Denied(
            403,
            f"{site.name} is not on record as having an agent.",
            f"An engineer runs: inspkg site add {site.name} --agent",
        )
    return site


def _invited(
    request: Request, body: bytes, workspace: Workspace, snapshot: LedgerSnapshot
) -> PendingReceipts:
    signed, not_open = (
        _pass_of(request),
        "This station is not enrolled, and has no open invitation.",
    )
    try:
        answer = decode(body, calls.Answer, "The request")
        key, first = key_of_first(answer.first_record), answer.first_record.unverified(Record)
    except InspkgError as error:
        raise Denied(401, not_open) from error
    _check_pass(signed, key, request, body, workspace.id)
    invited = snapshot.invitations.get(first.site)
    is_open = invited and invited.agent and compare_digest(invited.code, answer.code)
    if not is_open or first.registry != workspace.id:
        raise Denied(401, not_open, "An engineer makes one with: inspkg site add SITE --agent")
    return PendingReceipts(key.id, first.site, answer.code, [answer.first_record])


def _pass_of(request: Request) -> Signed:
    try:
        return calls.pass_in(request.headers.get("Authorization", ""))
    except Refused as error:
        raise Denied(401, error.cause) from error


def _check_pass(
    signed: Signed, key: PublicKey, request: Request, body: bytes | None, registry: str
) -> None:
    try:
        shown = signed.verified(calls.Pass, key)
    except Refused as error:
        raise Denied(401, error.cause) from error
    if shown.registry != registry:
        raise Denied(401, "This server is another registry's.", "Check the agent's --server.")
    is_this = shown.request == f"{request.method} {request.scope['path']}"
    if not is_this or (body is not None and shown.body != sha256(body)):
        raise Denied(401, "The pass is for another request.")
    if abs(datetime.now(UTC) - shown.time) > calls.PASS_LIFE:
        raise Denied(401, "The pass is out of date.")
