"""Shows what one site runs after an order or a switch, or what must be carried to it."""

from pathlib import Path

from inspkg.cli import output
from inspkg_packager.base.text import listing
from inspkg_packager.protocol.records import Record


def show_switch(record: Record, headline: str, **more_json: object) -> None:
    """Print the headline, and what the station runs according to its new record."""
    active = [
        {
            "inspection": each.release.inspection,
            "version": each.release.version,
            "sha256": each.release.sha256,
            "since": each.since,
        }
        for each in record.active
    ]
    output.result({"site": record.site, "active": active, "stopped": record.stopped, **more_json})
    runs = "still runs" if record.before == tuple(record.releases) else "now runs"
    output.say(f"{headline} {record.site} {runs} {listing(record.releases) or 'nothing'}.", "green")
    if record.stopped:
        output.note(f"{listing(record.stopped)} is no longer inspected at {record.site}.")


def show_pending(site: str, file: Path | None = None) -> None:
    """Say that a site has not confirmed its order yet. `file` is the order to carry there."""
    output.result({"site": site, "pending": True, "path": file})
    output.say(f"The order is recorded. {site} is pending until its receipts arrive.", "green")
    if file:
        show_carry("install", file)


def show_carry(subcommand: str, file: Path) -> None:
    """Say which file to carry to a line PC, and which `station` command to run there."""
    output.say(f"Carry {file} to the line PC, and run this command there:")
    output.say(f"  inspkg station {subcommand} {file.name} --station DIR")
