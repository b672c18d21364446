"""Lets only the person's own browser start an action, and reports how the action is going.

1. A viewer's token opens none of these pages.
2. Every request that is not a GET needs the signer's secret in a header. Only a script of the
   console's own origin can read that secret, so another web page cannot send it.
3. No GET request signs anything.
"""

from dataclasses import dataclass
from hmac import compare_digest
from typing import Annotated, Literal
from urllib.parse import parse_qs

from fastapi import APIRouter, Depends, Request, Response

from inspkg.actions.jobs import Action, Finished, Jobs
from inspkg.server.console.rendering import link, script, show, signer_of
from inspkg.web.messages import Denied, json_response, read_body
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base import limits
from inspkg_packager.base.errors import Refused

PACKAGE = "inspkg.actions"

router = APIRouter()


class ChangedSinceShown(Refused):
    """An action would no longer do what its page said."""

    def __init__(self, what: str) -> None:
        super().__init__(
            f"{what} has changed since this page was opened, so nothing was signed.",
            "Load the page again, and read it.",
        )


@dataclass(frozen=True)
class Fields:
    """The fields of a form that was sent."""

    values: dict[str, list[str]]

    def __getitem__(self, name: str) -> str:
        return self.values.get(name, [""])[-1]


async def _read_fields(request: Request) -> Fields:
    body = await read_body(request, limits.CALL_BYTES)
    return Fields(parse_qs(body.decode(errors="replace")))


Form = Annotated[Fields, Depends(_read_fields)]


async def require_signer(request: Request) -> None:
    """Apply rules 1 and 2."""
    signer = signer_of(request)
    if signer is None:
        raise Denied(403, "A viewer's token can only read.")
    secret = request.headers.get("x-signing-secret", "")
    if request.method != "GET" and not compare_digest(secret.encode(), signer.secret.encode()):
        raise Denied(
            403,
            "This browser may not sign. Only the first browser that opened the console's link may.",
            "Stop the console, start it again, and open its new link.",
        )


def key_of(request: Request) -> str:
    """Return the id of the signer's key, for a page that depends on who they are."""
    signer = signer_of(request)
    if signer is None or signer.key is None:
        raise Denied(403, "This page needs your key.", "Unlock your key on the fleet page.")
    return signer.key


def jobs_of(request: Request) -> Jobs:
    """Return the jobs of the console that received a request."""
    jobs: Jobs = request.app.state.jobs
    return jobs


def start(request: Request, form: Fields, action: Action) -> Response:
    """Start an action, and tell the script where to ask for its progress."""
    job_id = jobs_of(request).start(action, form["passphrase"])
    return json_response({"job": link("actions", "jobs", job_id)}, 202)


@router.get("/actions/jobs/{job_id}")
async def progress(request: Request, job_id: str) -> Response:
    """Say how far a job is, or how it has ended."""
    job = jobs_of(request).get(job_id)
    match job.outcome:
        case Finished(page=page, notes=notes):
            own_page = link("done", job_id)
            return json_response({"page": own_page if page is None else page, "notes": notes})
        case str(error):
            return json_response({"error": error})
    return json_response({"title": job.title, "done": job.done, "total": job.total})


@router.get("/done/{job_id}")
async def result_page(request: Request, job_id: str) -> Response:
    """Show the own page of a job that has one."""
    outcome = jobs_of(request).get(job_id).outcome
    if not isinstance(outcome, Finished) or not outcome.template:
        raise Denied(404, "This action has no page.")
    return await show(request, outcome.template, lambda _: outcome.values)


@router.post("/actions/unlock")
async def unlock(request: Request, form: Form) -> Response:
    """Learn whose key this is. The passphrase is not kept, so each action asks for it again."""

    def read_key(workspace: Workspace) -> Finished:
        signer = signer_of(request)
        assert signer is not None
        signer.key = workspace.key.public.id
        return Finished("")

    return start(request, form, read_key)


@router.get("/actions/{name}.js")
async def page_script(name: Literal["signing", "tuning"]) -> Response:
    """Return a script of the pages that sign."""
    return script(PACKAGE, name)
