"""backup, restore and resume."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from inspkg.cli import options, output
from inspkg.cli.base import (
    Command,
    open_unchecked,
    open_workspace,
    own_home,
    refuse,
    registry_option,
)
from inspkg_packager.base.text import counted, listing

if TYPE_CHECKING:
    from inspkg.admin.backup import Copy


@click.command(cls=Command)
@click.argument("file", required=False)
@click.option(
    "--ledger-only", is_flag=True, help="Only the entries, as text, for `audit --ledger`."
)
def backup(file: str | None, ledger_only: bool) -> None:
    """Copy the whole registry to one file, even while it is in use. Keys are not in it.

    \b
    Example:
      inspkg backup //backups/inspkg/
    """
    from inspkg.admin.backup import backup, export_ledger

    _show((export_ledger if ledger_only else backup)(open_workspace(), file), "Wrote")


@click.command(cls=Command)
@click.argument("file", type=options.PATH)
def restore(file: Path) -> None:
    """Check a backup, and make a registry of it in ./.inspkg or --registry.

    That is also how a registry moves to PostgreSQL.

    \b
    Example:
      inspkg restore registry-1a2b3c4d-812.zip
    """
    from inspkg.admin.backup import restore
    from inspkg.workspace.location import new_registry

    _show(restore(file, new_registry(registry_option()), own_home()), "Restored")
    output.say("If anything happened after this backup, `audit` shows it and `resume` carries on.")


@click.command(cls=Command)
@click.argument(
    "files", metavar="[FILE]...", type=options.PATH, nargs=-1, callback=options.expanded
)
@options.sign_with
@options.reason
def resume(files: tuple[Path, ...], sign_with: Path | None, reason: str) -> None:
    """Carry on, on record, after a restore from an older backup.

    It takes back the orders, key changes and revocations that stations still have. Each FILE is a
    station's receipts, or a package that was exported after the backup. Repeat as more turn up.

    \b
    Example:
      inspkg resume E:/*.receipts --reason "Disk failure; restored Monday's backup"
    """
    from inspkg.admin.resume import resume

    workspace = open_unchecked()
    if sign_with:
        workspace.key = workspace.home.read_key(sign_with)
    done = resume(workspace, files, reason=reason)
    output.result(done)
    output.say("The loss is on record, and the registry carries on.", "green")
    for line in done.recovered:
        output.say(f"  Recovered: {line}")
    for line in done.not_in_force:
        output.note(f"  NOT in force everywhere, as its signer's key had ended: {line}")
    if done.not_in_force:
        output.note("Run this again as an admin. Redo what remains; a person needs a new key.")
    if done.lost_packages:
        output.note(
            f"The exports of {listing(done.lost_packages)} are lost. Sites keep running them."
        )
    if done.unheard:
        output.note(
            f"Not heard from {listing(done.unheard)}. Bring their receipts, and run this again."
        )
    output.note("Threshold and golden set changes since the backup are gone; make them again.")


def _show(copy: "Copy", verb: str) -> None:
    output.result(copy)
    held = f"{copy.head.number:,} entries and {counted(copy.files, 'file')}"
    output.say(f"{verb} {copy.path}: {held}. The newest entry's hash is {copy.head.hash}", "green")
    if copy.missing:
        output.note(f"It is NOT whole. These were damaged or missing: {listing(copy.missing)}.")
        refuse()
