"""Sends the picture of one image, as an SVG file that needs no other file."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response

from inspkg.measure.drawing import Painter
from inspkg.release.contents.report_material import painter_of
from inspkg.reports.pages import render
from inspkg.server.console.parameters import export_with_hash
from inspkg.server.console.rendering import PACKAGE
from inspkg.server.state import state_of
from inspkg.web.messages import Denied
from inspkg.workspace.packages import stored_package
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base import disk
from inspkg_packager.recipe.thresholds import Thresholds
from inspkg_registry.views.snapshot import LedgerSnapshot

router = APIRouter(tags=["console"], default_response_class=Response)


@dataclass(frozen=True)
class Wanted:
    """Which picture a page asks for."""

    image: str  # its SHA-256
    overlay: bool = True
    large: bool = False


@router.get("/packages/{digest}/pictures/{image}")
async def package_picture(
    request: Request, digest: str, wanted: Annotated[Wanted, Depends()], sites: str = ""
) -> Response:
    """Draw a golden image with a package's model. `sites` is a pattern with its own thresholds."""

    def choose(workspace: Workspace) -> tuple[Painter, Thresholds]:
        export = export_with_hash(workspace, digest).event

        def open_painter(stack: ExitStack) -> Painter:
            folder = stack.enter_context(disk.scratch())
            return painter_of(workspace, stored_package(workspace, export.release, folder), folder)

        painter = state_of(request).painters.get(digest, open_painter)
        return painter, export.thresholds | export.site_thresholds.get(sites, {})

    return await send_picture(request, wanted, choose)


async def send_picture(
    request: Request, wanted: Wanted, choose: Callable[[Workspace], tuple[Painter, Thresholds]]
) -> Response:
    """Draw a picture. `choose` gives the painter, and the thresholds for the overlay."""

    def draw(workspace: Workspace, _: LedgerSnapshot) -> bytes:
        painter, thresholds = choose(workspace)
        if wanted.image not in painter.samples:
            raise Denied(404, "The set has no image with this hash.")
        overlay = thresholds if wanted.overlay else None
        drawing = painter.draw(wanted.image, overlay, is_large=wanted.large)

        return render("picture.svg", PACKAGE, drawing=drawing, is_large=wanted.large)

    svg = await state_of(request).workers.pictures.run(draw)
    return Response(svg, media_type="image/svg+xml")
