"""The routes of the files that a viewer can download from the console."""

from tempfile import TemporaryFile
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Header, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse, StreamingResponse
from starlette.background import BackgroundTask

from inspkg.fleet.receipts import collect_receipts
from inspkg.queries import history
from inspkg.release.contents.registry_source import RegistrySource
from inspkg.release.contents.report_material import gather_material
from inspkg.reports import report, sheets
from inspkg.server.console.parameters import Search, export_with_hash
from inspkg.server.state import state_of
from inspkg.server.stored_files import download_headers, stored_file
from inspkg.web.messages import Denied
from inspkg.workspace.packages import stored_package
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base import disk
from inspkg_packager.base.references import Release
from inspkg_registry.ledger.portable import write_entries
from inspkg_registry.views.snapshot import LedgerSnapshot

_MEDIA_TYPES = {
    "csv": "text/csv",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}

router = APIRouter(tags=["downloads"], default_response_class=Response)


@router.get("/packages/{digest}/file")
async def package_file(
    request: Request, digest: str, byte_range: Annotated[str | None, Header(alias="Range")] = None
) -> Response:
    """Download a package, unless it is revoked or damaged."""
    state = state_of(request)

    def allowed_release(workspace: Workspace, _: LedgerSnapshot) -> Release:
        release = export_with_hash(workspace, digest).event.release
        if workspace.roster.revocation(release):
            raise Denied(403, f"{release} is revoked, so it cannot be downloaded.")
        if not workspace.store.holds(digest):
            raise workspace.store.damaged(digest)
        return release

    release = await state.workers.files.run(allowed_release)
    name = f"{release.inspection}-{release.version}.inspkg"
    return await run_in_threadpool(stored_file, state.store, digest, name, byte_range)


@router.get("/packages/{digest}/report")
async def package_report(request: Request, digest: str) -> Response:
    """Show a package's report for signing."""

    def write(workspace: Workspace, _: LedgerSnapshot) -> bytes:
        release = export_with_hash(workspace, digest).event.release
        with disk.scratch() as unpacked:
            package = stored_package(workspace, release, unpacked)
            material = gather_material(RegistrySource(workspace), package, unpacked)
        return report.package_report(package, material)

    return HTMLResponse(await state_of(request).workers.pictures.run(write))


@router.get("/sheets/{what}.{kind}")
async def sheet(
    request: Request,
    what: Literal["history", "thresholds"],
    kind: Literal["csv", "xlsx"],
    search: Annotated[Search, Depends()],
) -> Response:
    """Download the history, or the threshold history, as a spreadsheet."""

    def write(workspace: Workspace, _: LedgerSnapshot) -> bytes:
        contacts = collect_receipts(workspace, search.sites(workspace))

        wanted = search.to_filter(workspace)
        if what == "history":
            table = sheets.history_sheet(history.recorded_history(workspace, wanted))
        else:
            table = sheets.threshold_sheet(history.recorded_threshold_history(workspace, wanted))
        heading = [
            history.sheet_heading(workspace, vars(search)),
            *history.missing_records(contacts),
        ]
        return sheets.sheet_bytes(f".{kind}", table, " ".join(heading))

    content = await state_of(request).workers.files.run(write)
    headers = download_headers(f"{what}.{kind}")
    return Response(content, headers=headers, media_type=_MEDIA_TYPES[kind])


@router.get("/audit/ledger")
async def ledger(request: Request) -> Response:
    """Download every signed entry, for `inspkg audit --ledger`."""
    state = state_of(request)
    file = TemporaryFile()  # noqa: SIM115 (it is closed after the response is sent)

    def write(workspace: Workspace, _: LedgerSnapshot) -> None:
        write_entries((stored for stored, _ in workspace.ledger.walk()), file)
        file.seek(0)

    await state.workers.files.run(write)
    return StreamingResponse(
        iter(lambda: file.read(disk.CHUNK), b""),
        headers=download_headers(f"ledger-{state.registry[:8]}.jsonl"),
        media_type="application/jsonl",
        background=BackgroundTask(file.close),
    )
