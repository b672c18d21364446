"""The command threshold set."""

from collections.abc import Sequence
from datetime import datetime

import click

from inspkg.cli import options, output, prompts
from inspkg.cli.base import Command
from inspkg.cli.registry import open_workspace
from inspkg.cli.release import gate_report
from inspkg.release.thresholds import set_thresholds
from inspkg_packager.base.errors import BadInput


@click.command(cls=Command)
@options.name
@click.argument("settings", metavar="[KEY=VALUE]...", nargs=-1)
@click.option("--from", "package", metavar="PACKAGE", help="Go back to this package's thresholds.")
@options.one_pattern("Set the values only for these sites.")
@click.option(
    "--escapes",
    type=options.WholeNumber(0),
    metavar="N",
    help="Accept that exactly N defective images pass when a site loses its last own value.",
)
@click.option(
    "--until",
    type=click.DateTime(["%Y-%m-%d"]),
    metavar="DATE",
    help="From this day, the values are overdue, and no export is possible.",
)
@options.later_reason
def threshold_set(
    name: str,
    settings: tuple[str, ...],
    package: str | None,
    site: str | None,
    escapes: int | None,
    until: datetime | None,
    reason: str | None,
) -> None:
    """Record new thresholds. A line uses them only after you export and apply a package.

    A score at or above reject is NG. A lower score at or above review is REVIEW. Any other score
    is OK. The keys reject.CLASS and review.CLASS apply to one class. A key that you leave out
    keeps its value. KEY=none removes a key.

    For a detector or a mask, you can also set limits: max_count.CLASS, min_count.CLASS,
    max_length_mm.CLASS and max_area_mm2.CLASS.

    \b
    Example:
      inspkg threshold set cap-top reject=0.5 review=0.4 --reason "From the March trial"
      inspkg threshold set cap-top max_length_mm.scratch=2 --reason "Drawing 1182"
      inspkg threshold set cap-top reject=0.55 --site ulsan/line2 --reason "Older lamp"
    """
    if not (settings or package or until):
        raise click.UsageError("Give KEY=VALUE, such as reject=0.5, or give --from PACKAGE.")
    values = _parse(settings)
    reason = prompts.ask_reason(reason)
    change = set_thresholds(
        open_workspace(),
        name,
        values,
        reason=reason,
        package=package,
        site=site,
        escapes=escapes,
        until=until and until.date(),
    )
    output.result({**vars(change), "moved": gate_report.changes_json(change.moved)})
    gate_report.show_threshold_change(change, name)


def _parse(settings: Sequence[str]) -> dict[str, float | None]:
    values: dict[str, float | None] = {}
    for setting in settings:
        key, _, text = setting.rpartition("=")
        if not key:
            raise BadInput(f"{setting!r} is not KEY=VALUE.", "Write reject=0.5, with no spaces.")
        if key in values:
            raise BadInput(f"{key} is given twice.")
        try:
            # Python would read 0_5 as 5.
            values[key] = None if text.lower() == "none" else float(text.replace("_", " "))
        except ValueError as error:
            raise BadInput(
                f"{text!r} is not a number.",
                f"Write a number with a decimal point and no unit, as in {key}=0.45.",
            ) from error
    return values
