"""The way to a new version: run the gate, accept its changed decisions, and export."""

from contextlib import ExitStack
from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response

from inspkg.actions.jobs import Finished
from inspkg.actions.signing import ChangedSinceShown, Fields, Form, key_of, start
from inspkg.measure import datasets
from inspkg.measure.drawing import Painter
from inspkg.measure.model_under_test import open_model
from inspkg.measure.pictures import changed_since
from inspkg.release.acceptance import OwnGateRun, accept_golden, own_gate_run
from inspkg.release.errors import GateRunNeeded
from inspkg.release.export import export, next_version, why_new_model
from inspkg.release.gate import gate
from inspkg.reports import site_thresholds
from inspkg.reports.review import threshold_changes
from inspkg.server.console.pictures import Wanted, send_picture
from inspkg.server.console.rendering import link, show
from inspkg.server.console.views import PageValues
from inspkg.server.state import state_of
from inspkg.workspace.recipes import recipe_named, recorded_inspection
from inspkg.workspace.stored import read_golden
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base import disk
from inspkg_packager.base.documents import fingerprint
from inspkg_packager.base.errors import BadInput
from inspkg_packager.base.text import counted
from inspkg_packager.package.manifest import as_packaged
from inspkg_packager.recipe.thresholds import Thresholds, changes_as_text

router = APIRouter()


@router.get("/release")
async def choose_inspection(request: Request) -> Response:
    """List the inspections."""
    return await show(
        request,
        "inspections.html",
        lambda workspace: {"inspections": sorted(workspace.inspections.names())},
    )


@router.get("/release/{name}")
async def release_page(request: Request, name: str) -> Response:
    """Show the next step toward an export, by the person's last gate run."""
    key = key_of(request)
    return await show(request, "release.html", lambda workspace: _next_step(workspace, name, key))


def _next_step(workspace: Workspace, name: str, key: str) -> PageValues:
    recipe = recipe_named(workspace, recorded_inspection(workspace, name)).recipe
    last = workspace.packages.last_export(name)
    inspections = workspace.inspections
    values = {
        "name": name,
        "last": last,
        "version": next_version(workspace, name),
        "recipe": fingerprint(recipe),
        "recipe_changes": changes_as_text(
            last.recipe_keys if last else recipe.default_threshold_keys, recipe.threshold_keys
        ),
        "thresholds": threshold_changes(
            last, inspections.thresholds(name), inspections.site_thresholds(name)
        ),
    }
    try:
        run = own_gate_run(workspace, name, key)
    except GateRunNeeded as error:
        return values | {"run": None, "why_again": error.cause}
    if last and workspace.packages.export_of(last.release).number >= run.entry:
        return values | {
            "run": None,
            "why_again": f"You have not run the gate since {last.release}.",
        }
    changes = {}
    for pattern, outcomes in run.unaccepted.items():
        evidence = run.evidence.sites[pattern] if pattern else run.evidence
        references = {outcome.sha256: outcome.reference for outcome in outcomes}
        if pictures := changed_since(references, evidence.outcomes, recipe.part):
            changes[pattern] = pictures
    model_files = run.evidence.model_files
    return values | {
        "run": run,
        "changes": changes,
        "site_results": list(site_thresholds.sentences(run.evidence)),
        "new_model": why_new_model(workspace, last, model_files, as_packaged(recipe)),
    }


@router.get("/release/{name}/pictures/{image}")
async def gate_picture(
    request: Request, name: str, wanted: Annotated[Wanted, Depends()], sites: str = ""
) -> Response:
    """Draw a golden image with the model of the person's last gate run."""
    key = key_of(request)

    def choose(workspace: Workspace) -> tuple[Painter, Thresholds]:
        run = own_gate_run(workspace, recorded_inspection(workspace, name), key)
        evidence = run.evidence

        def open_painter(stack: ExitStack) -> Painter:
            model = stack.enter_context(open_model(workspace, name, "cpu"))
            if model.model_files != evidence.model_files:
                raise ChangedSinceShown("The model")
            golden = read_golden(workspace, evidence.golden_set)
            return Painter(model, datasets.stored_golden(workspace, golden))

        painter = state_of(request).painters.get(f"gate run {run.entry}", open_painter)
        return painter, evidence.sites.get(sites, evidence).thresholds

    return await send_picture(request, wanted, choose)


@router.post("/actions/gate/{name}")
async def run_gate(request: Request, name: str, form: Form) -> Response:
    """Run the gate, and record the run."""

    def action(workspace: Workspace) -> Finished:
        result = gate(workspace, recorded_inspection(workspace, name))
        has_no_page = result.evidence.differs_from_tool or any(
            outcome.failed for outcome in result.evidence.outcomes
        )
        notes = [*result.evidence.refusals, result.likely_cause or ""] if has_no_page else []
        return Finished(link("release", name), notes)

    return start(request, form, action)


@router.post("/actions/accept/{name}")
async def accept(request: Request, name: str, form: Form) -> Response:
    """Make the chosen decisions the references, and run the gate again."""

    def action(workspace: Workspace) -> Finished:
        with workspace.writing():
            _shown_run(workspace, name, form)
            if not (images := form.values.get("image")):
                raise BadInput("Nothing was accepted, because no decision is selected.")
            site = form["sites"] or None
            done = accept_golden(workspace, name, images, reason=form["reason"], site=site)
        gate(workspace, name)
        accepted = counted(len(done.accepted), "changed decision")
        return Finished(link("release", name), [f"You have accepted {accepted}."])

    return start(request, form, action)


@router.post("/actions/export/{name}")
async def export_version(request: Request, name: str, form: Form) -> Response:
    """Export what the gate has tested. The package's page has the file."""

    def action(workspace: Workspace) -> Finished:
        run = _shown_run(workspace, name, form)
        if form["version"] != str(next_version(workspace, name)):
            raise ChangedSinceShown("The newest version")
        if form["recipe"] != fingerprint(recipe_named(workspace, name).recipe):
            raise ChangedSinceShown("The recipe")
        with disk.scratch() as folder:
            made = export(
                workspace,
                name,
                reason=form["reason"],
                output=folder,
                new_model=bool(form["new_model"]),
                like=run.evidence,
            )
        notes = [f"You have exported {made.package.release}.", *made.needs_again.values()]
        return Finished(link("packages", made.sha256), notes)

    return start(request, form, action)


def _shown_run(workspace: Workspace, name: str, form: Fields) -> OwnGateRun:
    run = own_gate_run(workspace, recorded_inspection(workspace, name), workspace.key.public.id)
    if form["gate_run"] != str(run.entry):
        raise ChangedSinceShown("Your last gate run")
    return run
