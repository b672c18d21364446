"""Who may look at the console: whoever has a token that an admin issued, and has not withdrawn."""

from hmac import compare_digest
from typing import Annotated
from urllib.parse import parse_qs

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import RedirectResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from inspkg.admin.viewers import token_hash
from inspkg.server.web import Denied, body_of
from inspkg.server.workers import Workers
from inspkg_packager.base import limits

_COOKIE_SECONDS = 400 * 86_400  # a browser's longest; a wall screen has no keyboard
_bearer = HTTPBearer(auto_error=False, scheme_name="viewer")

router = APIRouter(tags=["console"])


async def viewer(
    request: Request, given: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]
) -> None:
    token = given.credentials if given else request.cookies.get(_cookie(request))
    if not token:
        raise Denied(401, "This console takes a viewer's token.")
    request.state.viewer = await _name_of(request, token)


@router.post("/sign-in", status_code=303)
async def sign_in(request: Request) -> Response:
    """Take a token from the form, and keep it in a cookie."""
    form = parse_qs((await body_of(request, limits.SMALL_CALL_BYTES)).decode(errors="replace"))
    token = form.get("token", [""])[0].strip()
    request.state.target = form.get("next", ["/"])[0]
    await _name_of(request, token)
    return _signed_in(request, token, request.state.target)


@router.get("/sign-in", include_in_schema=False)
async def follow_link(request: Request, token: str = "") -> Response:
    """Only for the link that `inspkg console` prints. An issued token does not belong in a URL."""
    if not _is_local(request, token):
        raise Denied(401, "This console takes a viewer's token.")
    return _signed_in(request, token.strip(), "/")


@router.post("/sign-out", status_code=303, dependencies=[Depends(viewer)])
async def sign_out(request: Request) -> Response:
    response = RedirectResponse("/", 303)
    response.delete_cookie(_cookie(request))
    return response


async def _name_of(request: Request, token: str) -> str:
    workers: Workers = request.app.state.workers
    if _is_local(request, token):
        return "this computer"
    if found := await workers.calls.run(
        lambda _, snapshot: snapshot.viewers.get(token_hash(token))
    ):
        return found.name
    raise Denied(401, "That token is not valid, or has been withdrawn.")


def _is_local(request: Request, token: str) -> bool:
    local = request.app.state.local_token
    return bool(local) and compare_digest(token_hash(token), token_hash(local))


def _cookie(request: Request) -> str:
    """Browsers share a host's cookies between its ports."""
    return (
        f"inspkg-{request.app.state.registry[:12]}{'-local' * bool(request.app.state.local_token)}"
    )


def _signed_in(request: Request, token: str, target: str) -> Response:
    is_ours = target.startswith("/") and not target.startswith(("//", "/\\", "/sign-"))
    response = RedirectResponse(target if is_ours and target.isprintable() else "/", 303)
    secure = request.url.scheme == "https"
    response.set_cookie(_cookie(request), token, _COOKIE_SECONDS, secure=secure, httponly=True)
    return response
