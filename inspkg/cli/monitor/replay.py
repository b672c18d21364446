"""The replay command."""

from datetime import datetime
from pathlib import Path

import click

from inspkg.cli import options, output, tables
from inspkg.cli.base import Command
from inspkg.cli.monitor import log_options
from inspkg.cli.registry import open_workspace
from inspkg.monitor.line_results import Logs
from inspkg.monitor.replay.findings import ChangedPart, Counts, Replay
from inspkg.monitor.replay.pictures import pictures_of
from inspkg.monitor.replay.workflow import replay as replay_logs
from inspkg.reports import replay as report
from inspkg_packager.base import disk
from inspkg_packager.base.errors import BadInput
from inspkg_packager.base.sheets import Cell, Sheet
from inspkg_packager.base.text import counted, listing
from inspkg_packager.base.times import when

_MOST_ROWS = 50  # of each table in the terminal


@click.command(cls=Command)
@click.argument("candidate", metavar="PACKAGE")
@log_options.logs(required=True)
@click.option("--lot", "lots", multiple=True, help="Use only this lot. You can give several.")
@options.time_option("--since", end=False, help="Start at this day or time.")
@options.time_option("--until", end=True, help="End with this day or time.")
@options.output_file(
    "-o",
    "--output",
    "path",
    suffixes=(".xlsx", ".html"),
    help="Write the changed parts, with pictures, to an .xlsx or .html file.",
)
@options.provider
def replay(
    candidate: str,
    logs: Logs,
    lots: tuple[str, ...],
    since: datetime | None,
    until: datetime | None,
    path: Path | None,
    provider: str | None,
) -> None:
    """Show how a package would have decided the parts in result logs.

    It uses the logged scores where they are enough, and otherwise the saved images. A part that
    it cannot check is counted separately, and never as unchanged.

    \b
    Example:
      inspkg replay cap-top@3 //line2-pc/inspkg/cam1/logs --since 2026-03-14 -o lots.xlsx
    """
    if path and path.suffix.lower() == ".xlsx":
        _refuse_inside_logs(path, logs)
    found = replay_logs(
        open_workspace(), candidate, logs, lots=lots, since=since, until=until, provider=provider
    )
    if path:
        write = report.xlsx_bytes if path.suffix.lower() == ".xlsx" else report.html_bytes
        scope = _scope(found, logs, lots, since, until)
        disk.write(path, write(found, pictures_of(found.changed), scope))
    if output.wants_json():
        output.result(_as_json(found))
    _show(found)
    if path:
        output.wrote(path)


def _refuse_inside_logs(path: Path, logs: Logs) -> None:
    for folder in logs.paths:
        if path.resolve().is_relative_to(Path(folder).resolve()):
            raise BadInput(
                f"{path} is inside {folder}, so later commands would read it as a log.",
                "Write it to another folder.",
            )


def _scope(
    found: Replay, logs: Logs, lots: tuple[str, ...], since: datetime | None, until: datetime | None
) -> str:
    facts = {
        "Package SHA-256": found.release.sha256,
        "Logs": listing(logs.paths),
        "Site": logs.site,
        "Lots": ", ".join(lots),
        "Since": since and when(since),
        "Until": until and when(until),
    }
    return " ".join(f"{name}: {value}." for name, value in facts.items() if value)


def _as_json(found: Replay) -> dict[str, object]:
    def counts(each: Counts) -> dict[str, object]:
        return vars(each) | {"was": dict(each.was), "now": dict(each.now)}

    return {
        "package": str(found.release),
        "parts": found.total.parts,
        "changed": [{k: v for k, v in vars(part).items() if k != "row"} for part in found.changed],
        "lots": [{"lot": lot, **counts(each)} for lot, each in found.lots.items()],
        "days": [
            {"site": site, "day": day, **counts(each)} for (site, day), each in found.days.items()
        ],
        "from_scores": found.sources["score"],
        "from_images": found.sources["image"],
        "unchecked": found.total.unchecked,
        "unchecked_because": dict(found.unchecked_because),
        "dropped": found.dropped,
        "notes": found.notes,
    }


def _changed_row(part: ChangedPart) -> list[Cell]:
    time = f"{part.time:%Y-%m-%d %H:%M:%S}" if part.time else None
    return [part.lot, part.part, part.site, time, part.was, report.now_in_words(part), part.image]


def _show(found: Replay) -> None:
    changed = Sheet(
        "Changed parts",
        ("Lot", "Part", "Site", "Time", "Was", "Now", "Image"),
        [_changed_row(part) for part in found.changed],
    )
    for sheet in (changed, report.lot_sheet(found), report.day_sheet(found)):
        if sheet.rows:
            tables.show(sheet.header, sheet.rows[:_MOST_ROWS])
            if rest := len(sheet.rows[_MOST_ROWS:]):
                output.say(f"To see the other {counted(rest, 'row')}, give -o or --json.")
            output.say()
    for sentence in report.summary(found):
        output.say(sentence)
    for note in (*report.doubts(found), *found.notes):
        output.note(note)
