"""Finds out which station is calling. Each request has a pass that the station's key signed."""

from datetime import UTC, datetime
from hmac import compare_digest

from fastapi import Request

from inspkg.server.state import state_of
from inspkg.web.messages import Denied
from inspkg_packager.base.documents import decode, sha256
from inspkg_packager.base.errors import InspkgError, Refused
from inspkg_packager.protocol import calls
from inspkg_packager.protocol.records import Record
from inspkg_packager.signing.keys import PublicKey
from inspkg_packager.signing.signed import Signed
from inspkg_packager.station.files.journal import key_of_first
from inspkg_registry.storage.pending_receipts import PendingReceipts
from inspkg_registry.views.sites import Site
from inspkg_registry.views.snapshot import LedgerSnapshot

_NOT_INVITED = "This station is not enrolled, and has no open invitation."


def calling_site(request: Request, body: bytes | None, snapshot: LedgerSnapshot) -> Site:
    """Return the site whose agent sent a request. With no `body`, only the body is not checked."""
    signed = read_pass(request)
    site = snapshot.site_of(signed.key)
    if site is None:
        raise Denied(
            401,
            "This station is not enrolled in this registry.",
            "Ask an engineer to invite the station.",
        )
    check_pass(signed, site.key, request, body)
    if site.link != "agent":
        raise Denied(
            403,
            f"The registry does not list {site.name} as a site with an agent.",
            f"An engineer must run: inspkg site add {site.name} --agent",
        )
    return site


def invited_station(request: Request, body: bytes, snapshot: LedgerSnapshot) -> PendingReceipts:
    """Return the first record of a new station, if the request answers an open invitation."""
    signed = read_pass(request)
    try:
        answer = decode(body, calls.Answer, "The request")
        key = key_of_first(answer.first_record)
        first = answer.first_record.unverified(Record)
    except InspkgError as error:
        raise Denied(401, _NOT_INVITED) from error
    check_pass(signed, key, request, body)
    invited = snapshot.invitations.get(first.site)
    is_open = invited and invited.agent and compare_digest(invited.code, answer.code)
    if not is_open or first.registry != state_of(request).registry:
        raise Denied(
            401,
            _NOT_INVITED,
            "An engineer can make an invitation with: inspkg site add SITE --agent",
        )
    return PendingReceipts(
        station=key.id, site=first.site, invitation=answer.code, records=[answer.first_record]
    )


def read_pass(request: Request) -> Signed:
    """Return the pass in a request's Authorization header, without checking it."""
    try:
        return calls.pass_in(request.headers.get("Authorization", ""))
    except Refused as error:
        raise Denied(401, error.cause) from error


def check_pass(signed: Signed, key: PublicKey, request: Request, body: bytes | None) -> None:
    """Refuse a pass unless the key signed it recently, for this registry and this request."""
    try:
        verified = signed.verified(calls.Pass, key)
    except Refused as error:
        raise Denied(401, error.cause) from error
    if verified.registry != state_of(request).registry:
        raise Denied(401, "This server belongs to another registry.", "Check the agent's --server.")
    is_for_route = verified.request == f"{request.method} {request.scope['path']}"
    if not is_for_route or (body is not None and verified.body != sha256(body)):
        raise Denied(401, "The station's pass was signed for another request.")
    if abs(datetime.now(UTC) - verified.time) > calls.PASS_LIFE:
        raise Denied(401, "The time in the station's pass is too far from the server's time.")
