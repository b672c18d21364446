"""Lets in only a viewer with a token that an admin has issued and has not removed."""

from hmac import compare_digest
from typing import Annotated
from urllib.parse import parse_qs

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import RedirectResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from inspkg.admin.viewers import token_hash
from inspkg.server.state import state_of
from inspkg.web.messages import Denied, read_body
from inspkg_packager.base import limits

# This is the longest time that browsers allow. A wall screen has no keyboard to sign in again.
_COOKIE_SECONDS = 400 * 86_400
_TOKEN_NEEDED = "You need a viewer token to open this console."
_bearer = HTTPBearer(auto_error=False, scheme_name="viewer")

router = APIRouter(tags=["console"])


async def require_viewer(
    request: Request, bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]
) -> None:
    """Refuse a request that has no valid token in its Authorization header or its cookie."""
    token = bearer.credentials if bearer else request.cookies.get(_cookie_name(request))
    if not token:
        raise Denied(401, _TOKEN_NEEDED)
    request.state.viewer = await _viewer_name(request, token)
    request.state.is_local = _is_local_token(request, token)


@router.post("/sign-in", status_code=303)
async def sign_in(request: Request) -> Response:
    """Check the token from the form, and keep it in a cookie."""
    body = await read_body(request, limits.SMALL_CALL_BYTES)
    form = parse_qs(body.decode(errors="replace"))
    token = form.get("token", [""])[0].strip()
    request.state.after_sign_in = form.get("next", ["/"])[0]
    await _viewer_name(request, token)
    return _redirect_with_cookie(request, token, request.state.after_sign_in)


@router.get("/sign-in", include_in_schema=False)
async def follow_link(request: Request, token: str = "") -> Response:
    """Accept the link that `inspkg console` prints. An issued token is never accepted in a URL."""
    if not _is_local_token(request, token):
        raise Denied(401, _TOKEN_NEEDED)
    target = "/"
    signer = state_of(request).signer
    if signer and not signer.is_secret_given:
        signer.is_secret_given = True
        target += f"#secret={signer.secret}"  # A script keeps it for this origin only.
    return _redirect_with_cookie(request, token.strip(), target)


@router.post("/sign-out", status_code=303, dependencies=[Depends(require_viewer)])
async def sign_out(request: Request) -> Response:
    """Delete the cookie that has the token."""
    response = RedirectResponse("/", 303)
    response.delete_cookie(_cookie_name(request))
    return response


async def _viewer_name(request: Request, token: str) -> str:
    """Return the name that a token was issued to, and refuse a token that is not valid."""
    if _is_local_token(request, token):
        return "this computer"
    worker = state_of(request).workers.calls
    viewer = await worker.run(lambda _, snapshot: snapshot.viewers.get(token_hash(token)))
    if not viewer:
        raise Denied(401, "This token is not valid, or an admin has removed it.")
    return viewer.name


def _is_local_token(request: Request, token: str) -> bool:
    local_token = state_of(request).local_token
    if not local_token:
        return False
    return compare_digest(token_hash(token), token_hash(local_token))


def _cookie_name(request: Request) -> str:
    """Return a name for this console only, because all ports of a host share their cookies."""
    state = state_of(request)
    name = f"inspkg-{state.registry[:12]}"
    return f"{name}-local" if state.local_token else name


def _redirect_with_cookie(request: Request, token: str, target: str) -> Response:
    is_console_page = target.startswith("/") and not target.startswith(("//", "/\\", "/sign-"))
    response = RedirectResponse(target if is_console_page and target.isprintable() else "/", 303)
    response.set_cookie(
        _cookie_name(request),
        token,
        max_age=_COOKIE_SECONDS,
        secure=request.url.scheme == "https",
        httponly=True,
    )
    return response
