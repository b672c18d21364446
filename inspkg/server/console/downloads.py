"""The routes of the files that a viewer can download from the console."""

from tempfile import TemporaryFile
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Header, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse, StreamingResponse
from starlette.background import BackgroundTask

from inspkg.fleet.receipts import collect_receipts
from inspkg.measure import datasets, independence
from inspkg.measure.pictures import changed_or_wrong
from inspkg.queries import history
from inspkg.queries.approvals import approval_status
from inspkg.reports import sheets
from inspkg.reports.report import gate_report
from inspkg.server.console.parameters import Search, export_with_hash
from inspkg.server.state import state_of
from inspkg.server.stored_files import download_headers, stored_file
from inspkg.web.messages import Denied
from inspkg.workspace.packages import stored_package
from inspkg.workspace.stored import read_golden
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
    """Download a package, unless it is revoked."""
    state = state_of(request)

    def allowed_release(workspace: Workspace, _: LedgerSnapshot) -> Release:
        release = export_with_hash(workspace, digest).event.release
        if workspace.roster.revocation(release):
            raise Denied(403, f"{release} is revoked, so it cannot be downloaded.")
        return release

    release = await state.workers.files.run(allowed_release)
    name = f"{release.inspection}-{release.version}.inspkg"
    return await run_in_threadpool(stored_file, state.store, digest, name, byte_range)


@router.get("/packages/{digest}/report")
async def package_report(request: Request, digest: str) -> Response:
    """Show a package's report for signing. It has no pictures, because the server runs no model."""

    def write(workspace: Workspace, _: LedgerSnapshot) -> bytes:
        package = stored_package(workspace, export_with_hash(workspace, digest).event.release)
        evidence = package.evidence
        recipe = package.manifest.recipe
        golden = datasets.stored_golden(workspace, read_golden(workspace, evidence.golden_set))
        facts = approval_status(workspace, package.release).facts
        caveats = independence.caveats(workspace, recipe.name, golden)
        return gate_report(
            recipe, evidence, changed_or_wrong(evidence.outcomes), package, facts, caveats
        )

    return HTMLResponse(await state_of(request).workers.files.run(write))


@router.get("/sheets/{what}.{kind}")
async def sheet(
    request: Request,
    what: Literal["history", "thresholds"],
    kind: Literal["csv", "xlsx"],
    search: Annotated[Search, Depends()],
) -> Response:
    """Download the history, or the threshold history, as a spreadsheet."""

    def write(workspace: Workspace, _: LedgerSnapshot) -> bytes:
        wanted = search.to_filter(workspace)
        sites = history.sites_with_history(workspace, wanted.site) if wanted.site else None
        contacts = collect_receipts(workspace, sites)

        history.warn_of_missing_records(contacts)
        if what == "history":
            table = sheets.history_sheet(history.recorded_history(workspace, wanted))
        else:
            table = sheets.threshold_sheet(history.recorded_threshold_history(workspace, wanted))
        return sheets.sheet_bytes(f".{kind}", table, history.sheet_heading(workspace, vars(search)))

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
