"""threshold set and threshold history."""

from collections.abc import Iterator, Sequence
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from inspkg.cli import gate_report, options, output
from inspkg.cli.base import CommandGroup, open_workspace
from inspkg.cli.records import save_sheet
from inspkg_packager.base.errors import BadInput
from inspkg_packager.base.text import counted, listing
from inspkg_packager.base.times import when
from inspkg_packager.recipe.thresholds import as_text, changes_as_text

if TYPE_CHECKING:
    from inspkg.release.thresholds import ThresholdsChanged
    from inspkg_registry.views.threshold_history import SiteEvent, ThresholdChange


@click.group(cls=CommandGroup)
def threshold() -> None:
    """Change thresholds, or see who changed them and why."""


@threshold.command("set")
@options.name
@click.argument("settings", metavar="[KEY=VALUE]...", nargs=-1)
@click.option("--from", "package", metavar="PACKAGE", help="Go back to this package's thresholds.")
@options.later_reason
def set_thresholds(
    name: str, settings: tuple[str, ...], package: str | None, reason: str | None
) -> None:
    """Record new thresholds. They reach a line only by export and apply.

    A score at or above reject is NG; else at or above review, REVIEW; else OK. reject.CLASS and
    review.CLASS hold for one class. Keys left out keep their values, and KEY=none removes one.

    \b
    Example:
      inspkg threshold set cap-top reject=0.5 review=0.4 --reason "From the March trial"
    """
    from inspkg.release.thresholds import set_thresholds

    if not settings and not package:
        raise click.UsageError("Give KEY=VALUE, such as reject=0.5, or --from PACKAGE.")
    values, reason = _parse(settings), options.ask_reason(reason)
    done = set_thresholds(open_workspace(), name, values, reason=reason, package=package)
    output.result({**vars(done), "moved": [*map(gate_report.change_json, done.moved)]})
    show_change(done, name)


def show_change(done: "ThresholdsChanged", name: str) -> None:
    for note in done.notes:
        output.note(note)
    if not done.recorded:
        output.say(f"{done.inspection} already has {as_text(done.new)}; nothing was recorded.")
        return
    output.say(f"{done.inspection}: {changes_as_text(done.old, done.new) or 'confirmed'}", "green")
    if done.moved:
        output.say(f"This moves {counted(len(done.moved), 'golden decision')}:")
        gate_report.show_changes(done.moved)
        output.next_step("gate", name)
        return
    if done.scores_known:
        output.say(f"It moves none of the {done.scores_known} golden images with a known score.")
    output.next_step("export", name, reason=True)


@threshold.command()
@options.history_filters
def history(name: str | None, sheet: Path | None, **filters: Any) -> None:
    """List each threshold change: who, when, why, and where it went.

    \b
    Example:
      inspkg threshold history cap-top --site ulsan/line2/cam1 --since 2026-03-01
    """
    from inspkg.fleet.questions import threshold_history
    from inspkg.reports import sheets

    workspace = open_workspace()
    changes = threshold_history(workspace, name, **filters)
    output.result(changes)
    if sheet:
        save_sheet(sheet, sheets.threshold_sheet(changes), workspace, {"name": name, **filters})
        return
    for change in changes:
        moved = changes_as_text(change.old, change.new)
        method = f", {change.tuning}" if change.tuning else ""
        output.say(f"{when(change.time)}  {change.inspection}  {moved}", "cyan")
        output.say(f'    {change.who}: "{change.reason}"{method}')
        versions = listing(f"{change.inspection}@{version}" for version in change.versions)
        fate = f"In {versions}" + ("" if change.sites else "; never applied")
        output.say(f"    {fate if versions else 'Not exported'}")
        for line, kind in _rollouts(change):
            output.say(f"    {line}", "yellow" if "back" in kind else None)
    if not changes:
        output.say("No threshold change matches.")


def _rollouts(change: "ThresholdChange") -> Iterator[tuple[str, str]]:
    """A line for each site, or for each version where that would be a page of them."""
    groups: dict[object, list[SiteEvent]] = {}
    is_few = len(change.rollouts) <= 10
    for each in sorted(change.rollouts, key=attrgetter("time")):
        groups.setdefault(each if is_few else (each.version, each.kind), []).append(each)
    for first, *rest in groups.values():
        sites = listing(dict.fromkeys(each.site for each in (first, *rest)), 3)
        yield (
            f"{when(first.time)}  {change.inspection}@{first.version} {first.kind} at {sites}",
            first.kind,
        )


def _parse(settings: Sequence[str]) -> dict[str, float | None]:
    values: dict[str, float | None] = {}
    for setting in settings:
        key, _, text = setting.rpartition("=")
        if not key:
            raise BadInput(f"{setting!r} is not KEY=VALUE.", "Write reject=0.5, with no spaces.")
        if key in values:
            raise BadInput(f"{key} is given twice.")
        try:
            values[key] = None if text.lower() == "none" else float(text.replace("_", " "))
        except ValueError as error:
            raise BadInput(f"{text!r} is not a number.", f"Write it like {key}=0.45.") from error
    return values
