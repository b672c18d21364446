"""The threshold page: try `reject` and `review` on a set, and record the choice."""

from contextlib import ExitStack
from dataclasses import dataclass
from datetime import date
from secrets import token_hex
from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response

from inspkg.actions.jobs import Finished
from inspkg.actions.signing import ChangedSinceShown, Form, start
from inspkg.actions.tuning_view import Settings, effect_of, histogram_values, results_of
from inspkg.measure import datasets, independence
from inspkg.measure.drawing import Painter
from inspkg.measure.model_under_test import open_model
from inspkg.measure.trial import Trial, open_trial
from inspkg.release.thresholds import set_thresholds
from inspkg.server.console.pictures import Wanted, send_picture
from inspkg.server.console.rendering import link, show
from inspkg.server.console.views import PageValues
from inspkg.server.state import state_of
from inspkg.web.messages import Denied
from inspkg.workspace.packages import current_model
from inspkg.workspace.recipes import recorded_inspection
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.errors import BadInput, Refused
from inspkg_packager.base.text import in_natural_order
from inspkg_packager.recipe.thresholds import Thresholds, levels
from inspkg_registry.ledger.entries import Tuning

router = APIRouter()

_MOST_OPEN = 3


@dataclass(frozen=True)
class _OpenTrial:
    trial: Trial
    samples: str  # the SHA-256 of the set in the registry
    files: ExitStack


class OpenTrials:
    """The last trials, each with a copy of its model for the pictures."""

    def __init__(self) -> None:
        self._open: dict[str, _OpenTrial] = {}

    def add(self, opened: _OpenTrial) -> str:
        """Keep a trial, and return its id."""
        trial_id = token_hex(8)
        self._open[trial_id] = opened
        if len(self._open) > _MOST_OPEN:
            self._open.pop(next(iter(self._open))).files.close()
        return trial_id

    def get(self, trial_id: str) -> _OpenTrial:
        """Return a trial, or answer 404."""
        if trial_id not in self._open:
            raise Denied(404, "This threshold page is closed.", "Open it again, under Thresholds.")
        return self._open[trial_id]


def _trials_of(request: Request) -> OpenTrials:
    trials: OpenTrials = request.app.state.trials
    return trials


@router.get("/tune")
async def choose_set(request: Request, inspection: str = "") -> Response:
    """Let the person choose the set to look at. Sets for tuning come first."""

    def view(workspace: Workspace) -> PageValues:
        name = recorded_inspection(workspace, inspection)
        return {"name": name, "sets": _sets_of(workspace, name)}

    return await show(request, "tune-start.html", view)


def _sets_of(workspace: Workspace, name: str) -> dict[str, str]:
    """Return the role of each set by its name, with the most suitable set first."""
    roles: dict[str, str] = {
        n: each.role for n, each in workspace.inspections.datasets(name).items()
    }
    if workspace.inspections.golden_id(name):
        roles[datasets.GOLDEN] = datasets.GOLDEN
    order = ("tuning", datasets.GOLDEN, "training", "evaluation")
    return dict(sorted(roles.items(), key=lambda pair: order.index(pair[1])))


@router.post("/actions/tune/{name}")
async def open_page(request: Request, name: str, form: Form) -> Response:
    """Score a set, and record that it is used for tuning."""

    def action(workspace: Workspace) -> Finished:
        if form["set"] not in _sets_of(workspace, recorded_inspection(workspace, name)):
            raise BadInput(f"{name} has no such set.")
        with ExitStack() as files:
            model = current_model(workspace, name)
            trial = files.enter_context(open_trial(workspace, model, form["set"]))
            samples = independence.record_use(workspace, name, trial.data, "tune")
            trial_id = _trials_of(request).add(_OpenTrial(trial, samples, files.pop_all()))
        return Finished(link("tune", trial_id))

    return start(request, form, action)


@router.get("/tune/{trial_id}")
async def tuning_page(request: Request, trial_id: str) -> Response:
    """Show the histograms and the controls. A script then asks for the results."""
    trial = _trials_of(request).get(trial_id).trial

    def view(workspace: Workspace) -> PageValues:
        _check_still_current(workspace, trial)
        name = trial.model.recipe.name
        patterns = workspace.inspections.site_thresholds(name)
        return histogram_values(trial, workspace.inspections.thresholds(name)) | {
            "trial_id": trial_id,
            "trial": trial,
            "settings": Settings(),
            "site_names": in_natural_order({*patterns, *workspace.snapshot.sites}),
        }

    return await show(request, "tune.html", view, state_of(request).workers.files)


@router.get("/tune/{trial_id}/results")
async def results(
    request: Request, trial_id: str, settings: Annotated[Settings, Depends()]
) -> Response:
    """Render the parts of the page that depend on the controls."""
    trial = _trials_of(request).get(trial_id).trial
    return await show(
        request,
        "tune-results.html",
        lambda workspace: results_of(workspace, trial, settings) | {"trial_id": trial_id},
    )


@router.get("/tune/{trial_id}/pictures/{image}")
async def trial_picture(
    request: Request, trial_id: str, wanted: Annotated[Wanted, Depends()]
) -> Response:
    """Draw an image with what gives it its score. So the picture does not follow the sliders."""
    trial = _trials_of(request).get(trial_id).trial

    def choose(_: Workspace) -> tuple[Painter, Thresholds]:
        model = trial.model.with_provider("cpu")
        painter = state_of(request).painters.get(trial_id, lambda _: Painter(model, trial.data))
        score = trial.scores[wanted.image].value if wanted.image in trial.scores else None
        known = [*(levels(model.thresholds) if model.thresholds else ()), score]
        lowest = min((value for value in known if value is not None), default=0.0)
        return painter, {"reject": lowest - abs(lowest) / 1000}

    return await send_picture(request, wanted, choose)


@router.post("/actions/thresholds/{trial_id}")
async def record(
    request: Request, trial_id: str, settings: Annotated[Settings, Depends()], form: Form
) -> Response:
    """Record the thresholds that the page has shown."""
    opened = _trials_of(request).get(trial_id)

    def action(workspace: Workspace) -> Finished:
        _check_still_current(workspace, opened.trial)
        name = opened.trial.model.recipe.name
        with workspace.writing():
            effect = effect_of(workspace, opened.trial, settings)
            if effect.shown != form["shown"]:
                raise ChangedSinceShown(f"A threshold of {name}")
            tuning = Tuning(
                policy=effect.policy,
                goal=effect.goal,
                unit=effect.evaluation.figures[0].unit,
                dataset=opened.trial.data.name,
                samples=opened.samples,
            )
            change = set_thresholds(
                workspace,
                name,
                effect.values,
                reason=form["reason"],
                tuning=tuning,
                site=effect.pattern,
                until=_end_date(form["until"]),
            )
        return Finished(link("release", name), ["The thresholds are recorded.", *change.notes])

    return start(request, form, action)


def _check_still_current(workspace: Workspace, trial: Trial) -> None:
    """Refuse scores from another model, recipe or set than the inspection has now."""
    name = trial.model.recipe.name
    with open_model(workspace, current_model(workspace, name)) as model:
        data = datasets.open_dataset(workspace, model.recipe, trial.data.name)
    now, then = ((m.model_files, m.recipe, m.frames) for m in (model, trial.model))
    if now != then or data.content.identity != trial.data.content.identity:
        raise Refused(
            f"The model, the recipe or the images of {name} have changed since they were scored.",
            "Under Thresholds, open the threshold page again.",
        )


def _end_date(text: str) -> date | None:
    try:
        return date.fromisoformat(text) if text else None
    except ValueError as error:
        raise BadInput(f"{text} is not a date.", "Write 2026-03-14.") from error
