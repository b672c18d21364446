"""The evidence command."""

from datetime import datetime
from pathlib import Path

import click

from inspkg.admin.evidence.write import write_evidence
from inspkg.cli import options, output
from inspkg.cli.base import Command
from inspkg.cli.registry import open_workspace
from inspkg_packager.base.text import listing


@click.command(cls=Command)
@click.option("--site", required=True, help="The full name of one site.")
@options.time_option("--since", end=False, help="The start of the period. Default: the beginning.")
@options.time_option("--until", end=True, help="The end of the period. Default: now.")
@options.output_file("-o", "--output", "path", suffixes=(".zip",), help="The ZIP file to write.")
@click.option("--unsigned", is_flag=True, help="Do not sign the file, if no enrolled key is left.")
def evidence(
    site: str, since: datetime | None, until: datetime | None, path: Path | None, unsigned: bool
) -> None:
    """Write a signed report of what one site ran in a period, for an auditor or a customer.

    \b
    Example:
      inspkg evidence --site ulsan/line2/cam1 --since 2026-03-01 --until 2026-03-31 -o march.zip
    """
    if path is None:
        raise click.UsageError("Give the file to write, with -o FILE.zip.")
    written = write_evidence(
        open_workspace(), site, path, since=since, until=until, unsigned=unsigned
    )
    output.result(written)
    output.wrote(path)
    output.say(f"Packages that ran: {listing(written.packages) or 'none'}.")
    output.say("To read the report, open report.html inside the file.")
    for finding in written.findings:
        output.say(finding, "yellow")
    for line in written.unchecked:
        output.say(f"Not proven: {line}")
    if written.end_is_open:
        output.say(
            "A newer record of the station closes the end. To get one, run `inspkg station check` "
            "at the line PC. Then write the file again, with an --until before that check."
        )
    for name, numbers in written.other_names.items():
        output.say(
            f"The file mentions {name}, for example in a reason. Signed entries cannot be "
            f"changed. See the entries with these numbers: {listing(numbers)}.",
            "yellow",
        )
    flags = ["--unsigned"] if unsigned else []
    output.next_step("audit", "--evidence", path, "--key", "first-admin.pem", *flags)
