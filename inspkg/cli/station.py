"""station, for the line PC itself, and receipts, for what comes back from it."""

from contextlib import suppress
from pathlib import Path

import click

from inspkg.cli import options, output
from inspkg.cli.base import Command, CommandGroup, open_workspace, refuse
from inspkg.cli.switch_report import show_switch
from inspkg_packager.base import disk
from inspkg_packager.base.errors import InspkgError, Refused
from inspkg_packager.base.text import counted, listing


def _given_or_here(context: click.Context, _: click.Parameter, given: Path | None) -> Path | None:
    return given if given or context.resilient_parsing else options.station_here()


_folder = click.option(
    "--station",
    "folder",
    type=options.PATH,
    callback=_given_or_here,
    metavar="DIR",
    help="Its folder. Default: the station that you are in.",
)
_file = click.argument("file", type=options.PATH)


@click.group(cls=CommandGroup)
def station() -> None:
    """Look after a station at its line PC. Needs no registry."""


@station.command()
@_folder
def check(folder: Path) -> None:
    """Verify and self-test what runs here, and record the result. For the start of a shift.

    \b
    Example:
      inspkg station check --station C:/inspkg/cam1
    """
    from inspkg_gates.engine.self_test import self_test
    from inspkg_packager.protocol.records import Checked
    from inspkg_packager.station.maintenance import check_station

    record = check_station(folder, self_test)
    assert isinstance(record.act, Checked)
    problems = record.act.problems
    output.result({"passed": not problems, "site": record.site, "problems": problems})
    if not problems:
        output.say(f"{record.site} is sound: {listing(record.releases)} passed the check.", "green")
        return
    output.say(f"{record.site} FAILED its check, and that is on record:", "red")
    for problem in problems:
        output.say(f"  {problem}")
    output.say(
        "Tell an engineer. If a package's files are damaged, applying it again repairs them."
    )
    refuse()


@station.command()
@_folder
@click.option(
    "--keep",
    type=click.IntRange(1),
    default=2,
    help="How many rollbacks stay possible.",
    show_default=True,
)
def prune(folder: Path, keep: int) -> None:
    """Delete old releases; never what runs, or what a rollback or changeover needs.

    \b
    Example:
      inspkg station prune --station C:/inspkg/cam1 --keep 3
    """
    from inspkg_packager.station.maintenance import prune

    pruned = prune(folder, keep)
    output.result({"pruned": [str(release) for release in pruned]})
    output.say(f"Deleted {listing(pruned, 50)}." if pruned else "There is nothing to prune.")


@station.command()
@_folder
@click.option(
    "--this-is-the-line-pc",
    "is_line_pc",
    is_flag=True,
    help="Even though the folder is on a share.",
)
def upgrade(folder: Path, is_line_pc: bool) -> None:
    """Record that this PC reads the newest format, so that it can take new packages.

    Run it at the line PC itself, after inspkg and every line program there were upgraded.

    \b
    Example:
      inspkg station upgrade --station C:/inspkg/cam1
    """
    from inspkg_packager.station.files.journal import FORMAT
    from inspkg_packager.station.maintenance import upgrade_station

    if disk.is_on_a_share(folder) and not is_line_pc:
        raise Refused(
            f"{folder} is on a share, so this may not be its line PC. "
            "An older inspkg there would stop.",
            "Run this at the line PC. If you are at it now, add --this-is-the-line-pc.",
        )
    upgraded = upgrade_station(folder)
    output.result({"format": FORMAT, "upgraded": upgraded})
    output.say(f"The station {'now' if upgraded else 'already'} has format {FORMAT}.", "green")
    if upgraded:
        output.say("If it has no network, tell the registry with: inspkg station receipts")


@station.command()
@click.argument("name")
@_folder
@options.reason
def provider(name: str, folder: Path, reason: str) -> None:
    """Run this station's packages on another execution provider, after a self-test on it.

    The NAME gated goes back to the one that each package was gated with.

    \b
    Example:
      inspkg station provider openvino --station C:/inspkg/cam1 --reason "Shorter takt"
    """
    from inspkg_gates.engine.providers import provider_named
    from inspkg_gates.engine.self_test import self_test
    from inspkg_packager.station.maintenance import set_provider

    chosen = None if name == "gated" else provider_named(name)
    record = set_provider(folder, chosen, self_test, reason=reason)
    output.result({"site": record.site, "provider": chosen})
    output.say(f"{record.site} now uses {chosen or 'the provider of each package'}.", "green")


@station.command()
@_folder
@click.option("--logs", type=options.PATH, metavar="DIR", help="Default: logs in its folder.")
def summarize(folder: Path, logs: Path | None) -> None:
    """Put each finished day of the result log into the journal. An agent does this by itself.

    \b
    Example:
      inspkg station summarize --station C:/inspkg/cam1
    """
    from inspkg.line.daily_summary import summarize_station

    days = sorted({str(summary.day) for summary in summarize_station(folder, logs)})
    output.result({"days": days})
    output.say(f"Summed up {listing(days)}." if days else "No finished day is left to sum up.")


@station.command()
@_file
@click.option(
    "--station", "folder", type=options.PATH, required=True, metavar="DIR", help="Its folder."
)
def enroll(file: Path, folder: Path) -> None:
    """Make a station from the invitation that `site add --offline` wrote.

    \b
    Example:
      inspkg station enroll E:/cam1.invitation --station C:/inspkg/cam1
    """
    from inspkg.line import offline

    state = offline.enroll(file, folder).state
    output.say(
        f"{folder} is now the station of {state.site}, with key {state.station[:12]}.", "green"
    )
    output.say(f"It trusts registry {state.registry[:16]}; check that `site add` showed the same.")
    answer = _leave_receipts(folder, file)
    output.result({"site": state.site, "key": state.station, "receipts": answer})


@station.command()
@_file
@_folder
def install(file: Path, folder: Path) -> None:
    """Install the file that `apply` or `site update` wrote, and leave receipts beside it.

    \b
    Example:
      inspkg station install E:/cam1-000812-cap-top-3.delivery --station C:/inspkg/cam1
    """
    from inspkg.line import offline

    try:
        record, ordered = offline.install_delivery(file, folder)
    except InspkgError:
        with suppress(InspkgError):  # The registry should hear of a refusal too.
            _leave_receipts(folder, file)
        raise
    done = "The order is carried out." if ordered else "It has the newest keys and revocations."
    show_switch(record, done, receipts=_leave_receipts(folder, file))


@station.command("receipts")
@_folder
@click.option("-o", "--output", "path", default=".", help="A file or folder.")
@click.option("--from", "first", type=click.IntRange(1), default=1, help="The first record.")
def write_receipts(folder: Path, path: str, first: int) -> None:
    """Write the station's journal to a file, to carry to the registry.

    \b
    Example:
      inspkg station receipts --station C:/inspkg/cam1 -o E:/
    """
    from inspkg.line.offline import write_receipts

    written = write_receipts(folder, path, first)
    output.result({"path": written})
    output.say(f"Take this to `inspkg receipts`: {written}")


@click.command(cls=Command)
@click.argument(
    "files",
    metavar="FILE...",
    type=options.PATH,
    nargs=-1,
    required=True,
    callback=options.expanded,
)
def receipts(files: tuple[Path, ...]) -> None:
    """Take in receipts that were carried from stations, in any order.

    \b
    Example:
      inspkg receipts E:/*.receipts
    """
    from inspkg.fleet.carried_receipts import import_receipts

    imported = import_receipts(open_workspace(), files)
    output.result(imported)
    for each in imported:
        output.say(
            f"{each.site} (key {each.station[:12]}): {counted(each.new, 'new record')}.", "green"
        )
        if each.gaps:
            output.note(f"Its records {listing(each.gaps)} are missing; bring the whole journal.")
        if each.revoked:
            output.note(f"They show the REVOKED {listing(each.revoked)} running. See: inspkg where")


def _leave_receipts(folder: Path, beside: Path) -> Path | None:
    from inspkg.line.offline import write_receipts

    try:
        written = write_receipts(folder, beside.parent)
    except OSError as error:  # A locked stick does not undo what was done.
        output.note(f"No receipts were written ({error.strerror}); use `inspkg station receipts`.")
        return None
    output.say(f"Take this back to `inspkg receipts`: {written}")
    return written
