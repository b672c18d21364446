"""Rolls a package out, and rolls a site back. Each page first shows a dry run."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Request, Response

from inspkg.actions.jobs import Finished
from inspkg.actions.signing import ChangedSinceShown, Form, start
from inspkg.deploy.links import WAIT_SECONDS
from inspkg.deploy.many_sites import Rollout
from inspkg.deploy.rollout import rollout
from inspkg.deploy.site_target import SiteTarget
from inspkg.line.operating.operator_switch import Answers
from inspkg.line.operating.previews import Preview
from inspkg.queries.approvals import approval_status
from inspkg.server.console.parameters import export_with_hash
from inspkg.server.console.rendering import link, show
from inspkg.server.console.views import PageValues
from inspkg.server.state import state_of
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.documents import fingerprint
from inspkg_packager.base.errors import BadInput, InspkgError
from inspkg_packager.base.references import Release
from inspkg_packager.base.text import in_natural_order, listing, natural_key
from inspkg_packager.protocol.orders import Changeover
from inspkg_registry.errors import LedgerDamaged

router = APIRouter()

_CHANGEOVERS: dict[str, Changeover] = {"replace": "replace", "add": "add"}


@dataclass(frozen=True)
class Choices:
    """The fields of the rollout's form. A field for sites may have several patterns."""

    sites: str = ""  # If it is empty, the sites that run the inspection are meant.
    but: str = ""
    first: str = "1"
    mode: Literal["", "replace", "add", "standby"] = ""
    again: bool = False

    def roll_out(self, workspace: Workspace, release: Release, reason: str | None) -> Rollout:
        """Roll a package out. With no reason, only make the plan."""
        first = self.first.strip() or "1"
        done = rollout(
            workspace,
            release,
            _patterns(self.sites) or _sites_running(workspace, release.inspection),
            reason=reason or "",
            but=_patterns(self.but),
            first=int(first) if first.isdecimal() and len(first) < 10 else first,
            changeover=_CHANGEOVERS.get(self.mode),
            again=self.again,
            standby=self.mode == "standby",
            dry_run=reason is None,
        )
        done.sites.sort(key=lambda each: (not each.first_wave, natural_key(each.site)))
        return done


@router.get("/rollout/{digest}")
async def rollout_page(
    request: Request, digest: str, choices: Annotated[Choices, Depends()]
) -> Response:
    """Show the dry run of a rollout."""

    def view(workspace: Workspace) -> PageValues:
        release = export_with_hash(workspace, digest).event.release
        form = {
            "release": release,
            "choices": choices,
            "site_names": in_natural_order(workspace.snapshot.sites),
        }
        try:
            plan = choices.roll_out(workspace, release, None)
        except LedgerDamaged:
            raise
        except InspkgError as error:
            return form | {"plan": None, "refusal": error}
        return form | {
            "plan": plan,
            "shown": _effect_of_rollout(plan),
            "other_models": _other_models(workspace, release),
        }

    return await show(request, "rollout.html", view, state_of(request).workers.files)


@router.post("/actions/rollout/{digest}")
async def roll_out(
    request: Request, digest: str, choices: Annotated[Choices, Depends()], form: Form
) -> Response:
    """Carry out the rollout that the dry run has shown."""

    def action(workspace: Workspace) -> Finished:
        release = export_with_hash(workspace, digest).event.release
        if _effect_of_rollout(choices.roll_out(workspace, release, None)) != form["shown"]:
            raise ChangedSinceShown("The dry run")
        done = choices.roll_out(workspace, release, form["reason"])
        values = {"release": release, "done": done, "folder": Path.cwd()}
        return Finished(None, template="rolled-out.html", values=values)

    return start(request, form, action)


@router.get("/rollback/{site:path}")
async def rollback_page(request: Request, site: str, inspection: str = "") -> Response:
    """Show what a site would run after a rollback."""

    def view(workspace: Workspace) -> PageValues:
        values = {"site": site, "inspection": inspection}
        target = SiteTarget(workspace, site, WAIT_SECONDS)
        try:
            preview = target.preview_rollback(inspection or None, None, dry_run=True)
        except LedgerDamaged:
            raise
        except (InspkgError, OSError) as error:
            return values | {"preview": None, "refusal": error}
        releases = (*preview.runs, *preview.would_run)
        exports = (workspace.packages.find_export(release.sha256) for release in releases)
        return values | {
            "preview": preview,
            "objections": [
                sentence
                for release in dict.fromkeys(releases)
                for sentence in approval_status(workspace, release).objections(release)
            ],
            "shown": _effect_of_rollback(preview),
            "thresholds": {e.event.release: e.event.thresholds_at(site) for e in exports if e},
        }

    return await show(request, "rollback.html", view)


@router.post("/actions/rollback/{site:path}")
async def roll_back(request: Request, site: str, form: Form) -> Response:
    """Carry out the rollback that the page has shown."""

    def action(workspace: Workspace) -> Finished:
        person = workspace.require_right("apply")
        target = SiteTarget(workspace, site, WAIT_SECONDS)
        name = form["inspection"] or None
        preview = target.preview_rollback(name, None, dry_run=False)
        if _effect_of_rollback(preview) != form["shown"]:
            raise ChangedSinceShown(site)
        record = target.roll_back(name, None, Answers(person.name, form["reason"]), preview.seen)
        assert record is not None
        return Finished(link("sites", site), [f"{site} now runs {listing(record.releases)}."])

    return start(request, form, action)


def _other_models(workspace: Workspace, release: Release) -> set[str]:
    """Name the versions of a package's inspection that have another model or pipeline."""
    new = workspace.packages.export_of(release).event
    exports = (found.event for found in workspace.packages.exports(release.inspection))
    return {str(e.release) for e in exports if (e.model, e.pipeline) != (new.model, new.pipeline)}


def _effect_of_rollout(plan: Rollout) -> str:
    return fingerprint([(e.site, e.runs, e.outcome, e.first_wave) for e in plan.sites])


def _effect_of_rollback(preview: Preview) -> str:
    return fingerprint(preview.seen.record, list(preview.runs), list(preview.would_run))


def _patterns(text: str) -> list[str]:
    return text.replace(",", " ").split()


def _sites_running(workspace: Workspace, inspection: str) -> list[str]:
    snapshot = workspace.snapshot
    names = [
        name
        for name, site in snapshot.sites.items()
        if any(each.inspection == inspection for each in snapshot.view_of(site).journal.releases)
    ]
    if not names:
        raise BadInput(f"No site runs {inspection} yet.", "Choose the sites.")
    return names
