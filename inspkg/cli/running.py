"""run."""

from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import click
import msgspec

from inspkg.cli import options, output
from inspkg.cli.base import Command, one_of, refuse
from inspkg.cli.packages import unpacked_package
from inspkg_packager.base.text import counted
from inspkg_packager.recipe.thresholds import Decision, as_text

if TYPE_CHECKING:
    from inspkg.line.batch import InspectedFile


@click.command(cls=Command)
@click.argument(
    "paths",
    metavar="IMAGE_OR_FOLDER...",
    type=options.PATH,
    nargs=-1,
    required=True,
    callback=options.expanded,
)
@click.option("--package", metavar="PACKAGE", help="A file or NAME@VERSION.")
@options.key
@click.option("--station", type=options.PATH, metavar="DIR", help="Use its active release.")
@click.option("--name", help="Which inspection, if the station runs several.")
@click.option(
    "--log", type=options.PATH, metavar="DIR", help="Append to a CSV file for each day here."
)
@options.provider
def run(
    paths: tuple[Path, ...],
    package: str | None,
    key: Path | None,
    station: Path | None,
    name: str | None,
    log: Path | None,
    provider: str | None,
) -> None:
    """Inspect images as the line would. Any ERROR exits 1.

    \b
    Example:
      inspkg run --package cap-top@3 captures/
    """
    from inspkg.line.batch import expand, inspect_files
    from inspkg.line.loaded_release import LoadedRelease
    from inspkg.line.result_log import ResultLog
    from inspkg_packager.station.folder import Station

    one_of(package=package, station=station)
    if (name and package) or ((key or provider) and station):
        raise click.UsageError(
            "--name goes with --station, and --key and --provider with --package."
        )
    images = expand(paths)
    with ExitStack() as cleanup:
        if station:
            opened = Station.recovered(station)
            release, site = (
                opened.state.active[opened.state.choose(name)].release,
                opened.state.site,
            )
            verified, folder = opened.verify(release), opened.release_folder(release)
            provider = opened.state.provider
        else:
            (verified, folder), site = (
                cleanup.enter_context(unpacked_package(str(package), key)),
                None,
            )
        loaded = LoadedRelease(verified, folder, provider, for_batches=len(images) > 1)
        lines = inspect_files(
            loaded, images, output.progress, ResultLog(log, site) if log else None
        )
        del loaded  # Windows cannot delete weights that a session still maps.
    output.result(
        [
            {"image": line.image, **msgspec.structs.asdict(line.result)}
            | (
                {k: getattr(line, k) for k in ("part", "view", "part_decision")}
                if line.part
                else {}
            )
            for line in lines
        ]
    )
    _show_lines(lines)
    output.say(f"By {verified.release} ({as_text(verified.thresholds)}).")
    if any(line.result.decision == Decision.ERROR for line in lines):
        refuse()


def _show_lines(lines: Sequence["InspectedFile"]) -> None:
    def detail(line: "InspectedFile") -> str:
        if line.result.decision == Decision.OK:
            return ""
        spots = (
            f"{box.defect} {box.confidence:.2f} at ({box.x1:.0f}, {box.y1:.0f})"
            for box in line.result.boxes
            if box.defect == line.result.defect
        )
        peak = line.result.peak and "at ({:.0f}, {:.0f})".format(*line.result.peak)
        return line.result.error or next(spots, peak or "")

    output.table(
        ("Image", "Score", "Decision", ""),
        (
            (
                n.image or f"part {n.part}",
                output.score(n.result.score),
                n.result.decision,
                detail(n),
            )
            for n in lines
        ),
    )
    parts = {line.part: line.part_decision for line in lines if line.part}
    if parts:
        output.say()
        output.table(("Part", "Decision"), parts.items())
    images = [line.result.decision for line in lines if line.image]
    for unit, decisions in (("image", images), ("part", list(parts.values()))):
        if counts := Counter(decisions):
            totals = ", ".join(f"{counts[d]} {d}" for d in Decision if counts[d])
            output.say(f"{counted(len(decisions), unit)}: {totals}.")
