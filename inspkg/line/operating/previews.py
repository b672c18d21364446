"""Works out what a rollback or a changeover would do, so that a person can see it first."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from inspkg_packager.base.errors import BadInput, Refused
from inspkg_packager.base.references import Release
from inspkg_packager.base.text import listing
from inspkg_packager.protocol.orders import Changeover
from inspkg_packager.station import switching
from inspkg_packager.station.rules.journal_state import RunningSet
from inspkg_packager.station.rules.state import StationState, SwitchPlan
from inspkg_packager.station.snapshot import StationSnapshot

# The station itself, or what the registry knows about it.
Source = StationSnapshot | StationState


@dataclass(frozen=True)
class Preview:
    """What a site runs now, and what it would run after a switch."""

    site: str
    seen: RunningSet  # the station's last switch at the time of this preview
    runs: Sequence[Release]
    would_run: Sequence[Release]
    rolled_back: Sequence[Release]  # the packages that would be rolled back
    thresholds: dict[Release, dict[str, float]]  # only if the station's files can be read


def of_rollback(source: Source, name: str | None, to: int | None) -> Preview:
    """Return what a rollback would do."""
    if isinstance(source, StationState):
        return _preview(source, source.plan_rollback(name, to))
    interrupted = source.unfinished_switch
    if interrupted and switching.is_same_rollback(interrupted, name, to):
        return Preview(
            site=interrupted.site,
            seen=source.state.last_switch,
            runs=interrupted.before,
            would_run=interrupted.releases,
            rolled_back=(),
            thresholds={},
        )
    return _preview(source, switching.verified_rollback_plan(source, name, to))


def of_changeover(source: Source, name: str, changeover: Changeover | None) -> Preview:
    """Return what a changeover would do."""
    if isinstance(source, StationState):
        return _preview(source, source.plan_changeover(name, changeover))
    return _preview(source, switching.verified_changeover_plan(source, name, changeover))


def no_inspection_named(source: Source) -> BadInput:
    """Return the error for a changeover with no name. It lists the inspections that can start."""
    state = _state_of(source)
    running = listing(state.releases) or "nothing"
    cause = f"Name the inspection to start. {state.site} runs {running} now."
    choices = listing(f"{spare.inspection} (version {spare.version})" for spare in state.spares)
    if choices:
        return BadInput(cause, f"The station can change over to: {choices}.")
    return BadInput(cause, "The station has no other package that it can start.")


def _preview(source: Source, plan: SwitchPlan) -> Preview:
    state = _state_of(source)
    thresholds = {}
    if isinstance(source, StationSnapshot):
        for release in {*state.releases, *plan.runs}:
            with suppress(Refused):  # A damaged package must not stop its own rollback.
                thresholds[release] = source.verify(release).thresholds
    return Preview(
        site=state.site,
        seen=state.last_switch,
        runs=state.releases,
        would_run=plan.runs,
        rolled_back=[release for release in plan.undone if release.inspection == plan.inspection],
        thresholds=thresholds,
    )


def _state_of(source: Source) -> StationState:
    return source if isinstance(source, StationState) else source.state
