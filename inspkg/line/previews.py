"""What a rollback or a changeover would do, for a person to see before it is made."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from inspkg_packager.base.errors import BadInput, Refused
from inspkg_packager.base.references import Release
from inspkg_packager.base.text import listing
from inspkg_packager.protocol.orders import Changeover
from inspkg_packager.station import switching
from inspkg_packager.station.rules.state import RunningSet, StationState, SwitchPlan
from inspkg_packager.station.snapshot import StationSnapshot


@dataclass(frozen=True)
class Preview:
    site: str
    seen: RunningSet  # the station's last switch, as of this preview
    runs: Sequence[Release]
    would_run: Sequence[Release]
    backed_out: Sequence[Release]
    thresholds: dict[Release, dict[str, float]]  # where the station's files are at hand


def of_rollback(
    source: StationSnapshot | StationState, name: str | None, to: int | None
) -> Preview:
    """`source` is the station itself, or what the registry knows of it."""
    if isinstance(source, StationState):
        return _preview(source, source.plan_rollback(name, to))
    if (last := source.unfinished_switch) and switching.is_same_rollback(last, name, to):
        seen = source.state.last_switch
        return Preview(last.site, seen, last.before, last.releases, (), thresholds={})
    return _preview(source, switching.plan_rollback(source, name, to))


def of_changeover(
    source: StationSnapshot | StationState, name: str, changeover: Changeover | None
) -> Preview:
    if isinstance(source, StationState):
        return _preview(source, source.plan_changeover(name, changeover))
    return _preview(source, switching.plan_changeover(source, name, changeover))


def no_product_named(source: StationSnapshot | StationState) -> BadInput:
    state = source if isinstance(source, StationState) else source.state
    held = listing(f"{release.inspection} (version {release.version})" for release in state.spares)
    return BadInput(
        f"Name the inspection to start. {state.site} runs {listing(state.releases) or 'nothing'}.",
        f"It can change over to: {held}." if held else "It holds no other package to start.",
    )


def _preview(source: StationSnapshot | StationState, plan: SwitchPlan) -> Preview:
    state = source if isinstance(source, StationState) else source.state
    thresholds = {}
    if isinstance(source, StationSnapshot):
        for release in {*state.releases, *plan.runs}:
            with suppress(Refused):  # What runs may be damaged, which is a reason to go back.
                thresholds[release] = source.verify(release).thresholds
    return Preview(
        site=state.site,
        seen=state.last_switch,
        runs=state.releases,
        would_run=plan.runs,
        backed_out=[release for release in plan.undone if release.inspection == plan.inspection],
        thresholds=thresholds,
    )
