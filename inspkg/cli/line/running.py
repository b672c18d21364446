"""The run command."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import click
from msgspec.structs import asdict

from inspkg.cli import options, output, tables
from inspkg.cli.base import Command, refuse
from inspkg.cli.line.verify import package_source
from inspkg.line.inspecting.batch import InspectedFile
from inspkg.line.inspecting.file_run import run_package, run_station
from inspkg.line.inspecting.loaded_release import Result
from inspkg.line.inspecting.recorder import log_settings
from inspkg.reports import findings
from inspkg_packager.base.text import counted
from inspkg_packager.package.evidence import Score
from inspkg_packager.package.rule import Rule
from inspkg_packager.recipe.thresholds import Decision, as_text


@click.command(cls=Command)
@options.paths("paths", "IMAGE_OR_FOLDER", required=True)
@click.option("--package", metavar="PACKAGE", help="Use this package: a file or NAME@VERSION.")
@options.key
@click.option("--site", help="With --package, use the thresholds of this site.")
@click.option(
    "--station", type=options.PATH, metavar="DIR", help="Use the package that this station runs."
)
@click.option("--name", help="The inspection to use, if the station runs several.")
@click.option(
    "--log",
    type=options.PATH,
    metavar="DIR",
    help="Add the results to a daily CSV file in this folder.",
)
@click.option("--lot", help="The lot or serial number to write in the log.")
@options.saved_frames
@options.provider
def run(
    paths: tuple[Path, ...],
    package: str | None,
    key: Path | None,
    site: str | None,
    station: Path | None,
    name: str | None,
    log: Path | None,
    lot: str | None,
    save_frames: bool,
    ok_share: float | None,
    quota_gb: float | None,
    provider: str | None,
) -> None:
    """Inspect image files in the same way as the line. If any result is ERROR, the exit code is 1.

    \b
    Example:
      inspkg run --package cap-top@3 captures/
    """
    if (package is None) == (station is None):
        raise click.UsageError("Give either --package or --station.")
    if name and package:
        raise click.UsageError("You can use --name only with --station.")
    if station and (key or provider or site):
        raise click.UsageError("You can use --key, --provider and --site only with --package.")
    settings = log_settings(log, save_frames=save_frames, ok_share=ok_share, quota_gb=quota_gb)
    logs = replace(settings, lot=lot, may_wait=True) if settings else None
    if station:
        done = run_station(station, name, paths, logs=logs, progress=tables.progress)
    else:
        done = run_package(
            lambda folder: package_source(key).open(str(package), folder),
            paths,
            site=site,
            provider=provider,
            logs=logs,
            progress=tables.progress,
        )
    output.result([_as_json(file, lot) for file in done.files])
    if lot and not log:
        output.note("The lot is not recorded, because you gave no --log.")
    _show_files(done.files, done.package.rule)
    output.say(f"Inspected with {done.package.release} ({as_text(done.package.thresholds)}).")
    if any(file.result.decision == Decision.ERROR for file in done.files):
        refuse()


def _as_json(file: InspectedFile, lot: str | None) -> dict[str, object]:
    row = {"image": file.image, **asdict(file.result)}
    if file.part:
        row |= {"part": file.part, "view": file.view, "part_decision": file.part_decision}
    if lot:
        row["lot"] = lot
    return row


def _show_files(files: Sequence[InspectedFile], rule: Rule) -> None:
    tables.show(("Image", "Score", "Decision", ""), (_row(file, rule) for file in files))
    parts = {file.part: file.part_decision for file in files if file.part}
    if parts:
        output.say()
        tables.show(("Part", "Decision"), parts.items())
    _show_totals("image", [file.result.decision for file in files if file.image])
    _show_totals("part", list(parts.values()))


def _row(file: InspectedFile, rule: Rule) -> tuple[object, ...]:
    name = file.image or f"part {file.part}"
    result = file.result
    detail = _detail(result)
    if result.decision == Decision.OK:  # With limits, a high score alone would look like a fault.
        detail = findings.allowed(rule.measured(Score(findings=result.boxes))) or ""
    return name, output.score(result.score), result.decision, detail


def _detail(result: Result) -> str:
    """Return the error, or where the defect is."""
    if result.error:
        return result.error
    if broken := findings.broken_limit(result.rule, result.measured, result.limit):
        return broken
    for box in result.boxes:
        if box.defect == result.defect:
            region = f" in {box.region}" if box.region else ""
            return f"{box.defect} {box.confidence:.2f} at ({box.x1:.0f}, {box.y1:.0f}){region}"
    if result.peak:
        x, y = result.peak
        return f"at ({x:.0f}, {y:.0f})"
    return ""


def _show_totals(unit: str, decisions: Sequence[Decision | None]) -> None:
    if counts := Counter(decisions):
        totals = ", ".join(f"{counts[each]} {each}" for each in Decision if counts[each])
        output.say(f"{counted(len(decisions), unit)}: {totals}.")
