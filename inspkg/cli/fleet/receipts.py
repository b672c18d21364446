"""The receipts command."""

from pathlib import Path

import click

from inspkg.cli import options, output
from inspkg.cli.base import Command
from inspkg.cli.registry import open_workspace
from inspkg.fleet.carried_receipts import import_receipts
from inspkg_packager.base.text import counted, listing


@click.command(cls=Command)
@options.paths("files", "FILE", required=True)
def receipts(files: tuple[Path, ...]) -> None:
    """Import receipt files that were carried from stations. You can give them in any order.

    \b
    Example:
      inspkg receipts E:/*.receipts
    """
    imported = import_receipts(open_workspace(), files)
    output.result(imported)
    for each in imported:
        key = output.short_id(each.station)
        output.say(f"{each.site} (key {key}): {counted(each.new, 'new record')}.", "green")
        if each.gaps:
            output.note(
                f"These records of {each.site} are missing: {listing(each.gaps)}. "
                "Bring receipts that contain the station's whole journal."
            )
        if each.revoked:
            output.note(
                f"The receipts show that {each.site} ran {listing(each.revoked)}, which is "
                "REVOKED. To see when, run: inspkg where PACKAGE"
            )
