"""The evaluate command. With --results, it loads no SQL and no onnxruntime."""

from pathlib import Path
from typing import Any

import click
from msgspec.structs import asdict

from inspkg.cli import options, output, tables
from inspkg.cli.base import Command
from inspkg.cli.measure import set_options
from inspkg.measure.evaluation import Evaluation
from inspkg.reports import wording
from inspkg_gates.metrics.projection import Projection, project
from inspkg_gates.tables.vocabulary import TableOptions
from inspkg_packager.base import disk
from inspkg_packager.base.errors import BadInput
from inspkg_packager.base.text import counted
from inspkg_packager.package.figures import Figures, Unit
from inspkg_packager.recipe.thresholds import as_text

_GROUPS_SHOWN = 12


@click.command(cls=Command)
@click.argument("name", required=False)
@set_options.results
@set_options.dataset
@set_options.unit
@click.option("--reject", type=options.NUMBER, metavar="X", help="Try this reject threshold.")
@click.option(
    "--review", type=options.NUMBER, metavar="X", help="With --reject: try this review threshold."
)
@click.option(
    "--target", type=options.RATE, help="The escape rate that you want to prove. Default: 1%."
)
@click.option(
    "--volume", type=options.WholeNumber(1), metavar="N", help="Estimate a day with N parts."
)
@click.option(
    "--defect-rate", type=options.RATE, help="With --volume: the line's rate of defective parts."
)
@click.option(
    "--allowance-ms",
    type=options.AMOUNT,
    help="The milliseconds to allow for image capture and the reject signal.",
)
@click.option(
    "--angle-period",
    type=options.POSITIVE,
    default=360,
    help="After how many degrees a part looks the same: 180 for a symmetric part. Default: 360.",
)
@options.provider
@options.report
@options.table_options
def evaluate(
    name: str | None,
    results: Path | None,
    dataset: str | None,
    unit: Unit | None,
    reject: float | None,
    review: float | None,
    target: float | None,
    volume: int | None,
    defect_rate: float | None,
    allowance_ms: float | None,
    angle_period: float,
    provider: str | None,
    report: Path | None,
    table: TableOptions,
) -> None:
    """Measure escapes, false rejects, localization and speed.

    NAME is an inspection or a package. A table for --results needs the column label, and the
    column decision or score.

    \b
    Example:
      inspkg evaluate cap-top --set march-trial --volume 20000 --defect-rate 0.5%
    """
    set_options.require_name_or_results(name, results, dataset)
    if (volume is None) != (defect_rate is None):
        raise click.UsageError("Give --volume and --defect-rate together.")
    thresholds = _thresholds_to_try(reject, review)
    if results:
        found = Evaluation.of_results(
            results, table, unit=unit, thresholds=thresholds, angle_period=angle_period
        )
    else:
        from inspkg.cli.registry import open_workspace  # noqa: PLC0415 (loads SQL)
        from inspkg.measure.evaluate import evaluate as evaluate_model  # noqa: PLC0415 (loads SQL)

        found = evaluate_model(
            open_workspace(),
            str(name),
            dataset=dataset,
            unit=unit,
            thresholds=thresholds,
            allowance_ms=allowance_ms,
            provider=provider,
            pictures=bool(report),
            options=table,
        )
    day = None
    if volume is not None and defect_rate is not None:
        day = project(found.main_figures, volume, defect_rate)
    output.result(_as_json(found, target, day))
    _show_evaluation(found, target, day)
    if report:
        from inspkg.reports.report import report as page  # noqa: PLC0415 (loads onnxruntime)

        disk.write(report, page(found, kind="Evaluation", target=target, projection=day))
        output.wrote(report)


def _thresholds_to_try(reject: float | None, review: float | None) -> dict[str, float] | None:
    if review is None:
        return None if reject is None else {"reject": reject}
    if reject is None or review > reject:
        raise BadInput("--review needs a --reject that is at least as high.")
    return {"reject": reject, "review": review}


def _as_json(found: Evaluation, target: float | None, day: Projection | None) -> dict[str, Any]:
    main_figures, *other_figures = found.figures
    return {
        **asdict(main_figures),
        **{f"per_{figures.unit}": figures for figures in other_figures},
        "subject": found.subject,
        "dataset": found.dataset,
        "thresholds": found.thresholds,
        "earlier_uses": found.earlier_uses,
        "limits": found.limits,
        "localization": found.localization,
        "angle_error": found.angle_error,
        "speed": found.speed,
        "defects_needed": found.sample_size(target),
        "caveats": found.warnings,
        "wrong": [
            {"image": item.name, "fault": item.fault, "score": item.score} for item in found.wrong
        ],
        "projection": day,
    }


def _show_evaluation(found: Evaluation, target: float | None, day: Projection | None) -> None:
    at = f" at {as_text(found.thresholds)}" if found.thresholds else ""
    output.say(f"{found.subject}{at}, on {found.dataset}", "cyan")
    for warning in found.warnings:
        output.note(warning)
    for figures in found.figures:
        _show_figures(figures)
    for figures in found.figures:
        _show_groups(figures)
    if ungrouped := found.figures[-1].ungrouped:
        output.say(
            "These columns are not used for groups, because almost every row has a different "
            f"value: {', '.join(ungrouped)}."
        )
    output.say()
    output.say(wording.sample_size(found.sample_size(target), found.main_figures))
    if found.earlier_uses:
        output.say(wording.uses(found.earlier_uses))
    for limit in found.limits:
        if limit.met:
            output.say(f"Limit met: {limit}")
        else:
            output.say(f"Limit NOT met: {limit}", "red")
    if found.localization:
        output.say(f"\n{wording.localization(found.localization)}")
    if found.angle_error:
        output.say(f"\n{wording.angles(found.angle_error)}")
    if found.speed:
        output.say()
        tables.show(("Time in ms", "Median", "p99", "Slowest"), wording.timings(found.speed))
        output.say(f"{wording.takt(found.speed)} {wording.timed_on(found.speed)}")
    if day:
        output.say(f"\n{wording.projected_day(day, found.main_figures)}")
        tables.show(("", ""), wording.projection_rows(day))


def _show_figures(figures: Figures) -> None:
    rates = []
    for name, rate, has_upper_limit in wording.rate_rows(figures):
        upper = wording.percent(rate.upper) if has_upper_limit and rate.of else ""
        rates.append((name, wording.fraction(rate), wording.percent(rate.rate), upper))
    output.say()
    tables.show((f"Per {figures.unit}", "Count", "Rate", "Upper limit (95 %)"), rates)
    output.say()
    tables.show(
        ("Label", *figures.confusion["good"]),
        ((label, *counts.values()) for label, counts in figures.confusion.items()),
    )
    output.say("; ".join(f"{name} {value}" for name, value in wording.summary_rows(figures)) + ".")


def _show_groups(figures: Figures) -> None:
    if not figures.groups:
        return
    rows = (
        (
            f"{group.column}: {group.value}",
            wording.rate_text(group.escapes),
            wording.rate_text(group.false_rejects),
            wording.fraction(group.reviews),
        )
        for group in figures.groups[:_GROUPS_SHOWN]
    )
    output.say()
    tables.show((f"Per {figures.unit}, worst first", "Escapes", "False rejects", "Reviews"), rows)
    if figures.groups[_GROUPS_SHOWN:]:
        more = counted(len(figures.groups) - _GROUPS_SHOWN, "more group")
        output.say(f"To see {more}, add --json.")
