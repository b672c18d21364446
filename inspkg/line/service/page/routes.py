"""Serves the page and answers its calls. The calls under /page are only for the page itself."""

import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import cache
from typing import TypeVar

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from inspkg.line.service.page.languages import BROWSER, chosen_language, page_in
from inspkg.line.service.page.last_ng import LastNg
from inspkg.line.service.page.parts import Part, described, recipe_of
from inspkg.line.service.page.pictures import Picture, Wanted, picture_of
from inspkg.line.service.page.review.collector import Collector
from inspkg.line.service.page.review.queue import NotKept, ReviewQueue
from inspkg.line.service.page.review.records import Losses, Verdict
from inspkg.line.service.page.switches import Switch, Switches, running_mark
from inspkg.line.service.station_service import StationService
from inspkg.line.service.status import Status
from inspkg.web.messages import json_response, read_body
from inspkg_packager.base import limits
from inspkg_packager.base.errors import InspkgError
from inspkg_packager.package.figures import Label

T = TypeVar("T")

# Windows takes these from its registry, where a script is often plain text.
_MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css"}
_LANGUAGE_COOKIE = "inspkg-language"
_COOKIE_SECONDS = 400 * 24 * 3600  # Browsers allow no more. Each visit renews it.


class _State(msgspec.Struct, frozen=True, kw_only=True):
    status: Status
    seen: str
    waiting: int
    losses: Losses | None
    review_fault: str | None
    too_large: int


class _Turn(msgspec.Struct, frozen=True, kw_only=True):
    waiting: Part | None
    judged: Part | None  # the last verdict, which can be undone
    verdict: Verdict | None


class _Place(msgspec.Struct, frozen=True):
    """Where the next turn begins in the queue. Both are the ids of parts."""

    first: str = ""
    after: str = ""


class _Undoing(msgspec.Struct, frozen=True):
    id: str


class _Judging(_Undoing, frozen=True):
    label: Label
    by: str


@contextmanager
def operator_page(service: StationService, name: str | None) -> Iterator[list[Route]]:
    """Start to listen to a service, and return the page's routes."""
    queue = ReviewQueue(service.folder, name)
    last_ng = LastNg()
    with closing(Collector(service, queue)) as collector:
        service.listeners += [last_ng.add, collector.add]
        yield _Page(service, last_ng, queue).routes


class _Page:
    def __init__(self, service: StationService, last_ng: LastNg, queue: ReviewQueue) -> None:
        self._service = service
        self._last_ng = last_ng
        self._queue = queue
        self._page_in = cache(page_in)
        self._drawing = threading.Lock()  # The line needs the other cores, and the memory.

    @property
    def routes(self) -> list[Route]:
        switches = Switches(self._service)
        return [
            Route("/", self._page),
            *_file_routes(),
            Route("/page/state", self._state),
            Route("/page/ng", self._ng_parts),
            _call("GET", "/page/ng/picture", Wanted, self._ng_picture),
            _call("POST", "/page/rollback", Switch, switches.roll_back),
            _call("POST", "/page/changeover", Switch, switches.change_over),
            _call("GET", "/page/review", _Place, self._turn),
            _call("GET", "/page/review/picture", Wanted, self._review_picture),
            _call("POST", "/page/review/judge", _Judging, self._judge),
            _call("POST", "/page/review/undo", _Undoing, lambda asked: self._queue.undo(asked.id)),
        ]

    def _page(self, request: Request) -> Response:
        choices = (request.query_params.get("language"), request.cookies.get(_LANGUAGE_COOKIE))
        language = chosen_language(choices, request.headers.get("accept-language", ""))
        response = HTMLResponse(self._page_in(language))
        if language in choices:
            response.set_cookie(_LANGUAGE_COOKIE, language, max_age=_COOKIE_SECONDS, httponly=True)
        return response

    def _state(self, _: Request) -> Response:
        status = self._service.status()
        state = _State(
            status=status,
            seen=running_mark(status.active),
            waiting=len(self._queue.waiting),
            losses=self._queue.losses,
            review_fault=self._queue.fault,
            too_large=self._last_ng.too_large,
        )
        return json_response(state)

    def _ng_parts(self, _: Request) -> Response:
        return json_response([described([each])[0] for each in self._last_ng.listing()])

    def _ng_picture(self, wanted: Wanted) -> Picture:
        inspected = self._last_ng.find(wanted.id)
        if not (inspected and inspected.outcome.sha256 and wanted.view < len(inspected.views)):
            raise NotKept
        _, frames = described([inspected])
        recipe = recipe_of(self._service.folder, inspected.outcome.sha256)
        with self._drawing:
            return picture_of(frames[wanted.view], recipe.image, wanted)

    def _turn(self, place: _Place) -> _Turn:
        waiting = [queued.part for queued in self._queue.waiting]
        later = [part for part in waiting if part.id >= place.first and part.id > place.after]
        judged = self._queue.just_judged
        return _Turn(
            waiting=next(iter(later or waiting), None),
            judged=judged.part if judged else None,
            verdict=judged.verdict if judged else None,
        )

    def _review_picture(self, wanted: Wanted) -> Picture:
        with self._drawing:
            return picture_of(*self._queue.frame(wanted.id, wanted.view), wanted)

    def _judge(self, asked: _Judging) -> None:
        self._queue.judge(asked.id, asked.label, asked.by)


def _file_routes() -> Iterator[Route]:
    def route(name: str, content: bytes, media_type: str) -> Route:
        return Route(f"/page/{name}", lambda _: Response(content, media_type=media_type))

    for path in BROWSER.iterdir():
        if path.suffix in _MEDIA_TYPES:
            yield route(path.name, path.read_bytes(), _MEDIA_TYPES[path.suffix])


def _call(method: str, path: str, kind: type[T], work: Callable[[T], object]) -> Route:
    """Return a route whose refusals have a type, so that the page can translate them."""

    async def answer(request: Request) -> Response:
        body = await read_body(request, limits.SMALL_CALL_BYTES)
        try:
            if method == "GET":
                asked = msgspec.convert(dict(request.query_params), kind, strict=False)
            else:
                asked = msgspec.json.decode(body, type=kind)
        except (msgspec.DecodeError, ValueError, RecursionError) as error:
            return _refusal(error, 400)
        try:
            return json_response(await run_in_threadpool(work, asked))
        except (InspkgError, OSError) as error:
            return _refusal(error, 409)

    return Route(path, answer, methods=[method])


def _refusal(error: Exception, status: int) -> Response:
    return json_response({"type": type(error).__name__, "error": str(error)}, status)
