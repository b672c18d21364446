"""What a viewer can take away from the console."""

from tempfile import TemporaryFile
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Header, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse, StreamingResponse
from starlette.background import BackgroundTask

from inspkg.fleet.receipts import collect_receipts
from inspkg.queries import history
from inspkg.queries.approvals import approval_status
from inspkg.reports import sheets
from inspkg.server.console import export_of
from inspkg.server.views import Search
from inspkg.server.web import Denied, saved_as, stored_file
from inspkg.server.workers import Worker
from inspkg.workspace.packages import stored_package
from inspkg.workspace.recipes import recorded_inspection
from inspkg.workspace.stored import read_golden
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base import disk
from inspkg_packager.base.references import Release
from inspkg_registry.ledger.portable import write_entries
from inspkg_registry.views.snapshot import LedgerSnapshot

_TYPES = {
    "csv": "text/csv",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}

router = APIRouter(tags=["downloads"], default_response_class=Response)


@router.get("/packages/{digest}/file")
async def package_file(
    request: Request, digest: str, wanted: Annotated[str | None, Header(alias="Range")] = None
) -> Response:
    """The package itself, unless it is revoked."""

    def offered(workspace: Workspace, _: LedgerSnapshot) -> Release:
        release = export_of(workspace, digest).event.release
        if workspace.roster.revocation(release):
            raise Denied(403, f"{release} is revoked, so it is not handed out.")
        return release

    release = await _worker(request).run(offered)
    name = f"{release.inspection}-{release.version}.inspkg"
    return await run_in_threadpool(stored_file, request.app.state.store, digest, name, wanted)


@router.get("/packages/{digest}/report")
async def package_report(request: Request, digest: str) -> Response:
    """The report to sign off. It has no pictures, since the server runs no model."""

    def written(workspace: Workspace, _: LedgerSnapshot) -> bytes:
        from inspkg.measure import datasets
        from inspkg.measure.pictures import notable
        from inspkg.reports.report import gate_report

        package = stored_package(workspace, export_of(workspace, digest).event.release)
        evidence, recipe = package.evidence, package.manifest.recipe
        golden = datasets.stored_golden(workspace, read_golden(workspace, evidence.golden_set))
        facts = approval_status(workspace, package.release).facts
        caveats = datasets.caveats(workspace, recipe.name, golden)
        return gate_report(recipe, evidence, notable(evidence.outcomes), package, facts, caveats)

    return HTMLResponse(await _worker(request).run(written))


@router.get("/sheets/{what}.{kind}")
async def sheet(
    request: Request,
    what: Literal["history", "thresholds"],
    kind: Literal["csv", "xlsx"],
    search: Annotated[Search, Depends()],
) -> Response:
    """The history, or the threshold history, as a spreadsheet."""

    def written(workspace: Workspace, _: LedgerSnapshot) -> bytes:
        wanted = search.parsed()
        if wanted.inspection:
            recorded_inspection(workspace, wanted.inspection)
        sites = history.sites_with_history(workspace, wanted.site) if wanted.site else None
        history.warn_of_missing_records(collect_receipts(workspace, sites))
        if what == "history":
            table = sheets.history_sheet(history.history_on_record(workspace, wanted))
        else:
            table = sheets.threshold_sheet(history.threshold_history_on_record(workspace, wanted))
        return sheets.sheet_bytes(f".{kind}", table, history.scope(workspace, vars(search)))

    return Response(
        await _worker(request).run(written), 200, saved_as(f"{what}.{kind}"), _TYPES[kind]
    )


@router.get("/audit/ledger")
async def ledger(request: Request) -> Response:
    """Every signed entry, for `inspkg audit --ledger`."""
    file = TemporaryFile()  # noqa: SIM115 (it outlives this function)

    def written(workspace: Workspace, _: LedgerSnapshot) -> str:
        write_entries((stored for stored, _ in workspace.ledger.walk()), file)
        file.seek(0)
        return f"ledger-{workspace.id[:8]}.jsonl"

    name = await _worker(request).run(written)
    chunks = iter(lambda: file.read(disk.CHUNK), b"")
    return StreamingResponse(
        chunks, 200, saved_as(name), "application/jsonl", BackgroundTask(file.close)
    )


def _worker(request: Request) -> Worker:
    worker: Worker = request.app.state.workers.files
    return worker
