"""The commands backup, restore and resume."""

from pathlib import Path

import click

from inspkg.admin.backup import Copy, export_ledger, restore_files
from inspkg.admin.backup import backup as write_backup
from inspkg.admin.backup import restore as restore_backup
from inspkg.admin.own_key import signing_with
from inspkg.admin.resume import resume as resume_registry
from inspkg.cli import options, output, prompts
from inspkg.cli.base import Command, refuse, registry_option
from inspkg.cli.registry import open_unchecked, open_workspace
from inspkg.workspace.home import Home
from inspkg.workspace.location import new_registry
from inspkg_packager.base.text import counted, listing


@click.command(cls=Command)
@click.argument("file", required=False)
@click.option(
    "--ledger-only",
    is_flag=True,
    help="Write only the ledger's entries, as text, for `audit --ledger`.",
)
def backup(file: str | None, ledger_only: bool) -> None:
    """Copy the whole registry to one file. You can do this while the registry is in use.

    The backup does not contain private keys.

    \b
    Example:
      inspkg backup //backups/inspkg/
    """
    write = export_ledger if ledger_only else write_backup
    _show_copy(write(open_workspace(), file), "Wrote")


@click.command(cls=Command)
@click.argument("file", type=options.PATH)
@click.option(
    "--files-only",
    is_flag=True,
    help="Keep the registry, and only replace its stored files that are damaged or missing.",
)
@click.option(
    "--new-store",
    is_flag=True,
    help="With --files-only: the whole store was lost, and INSPKG_STORE names its new place.",
)
def restore(file: Path, files_only: bool, new_store: bool) -> None:
    """Check a backup, and create a registry from it in ./.inspkg or at --registry.

    You can also use this command to move a registry to PostgreSQL, or to repair its stored files.

    \b
    Example:
      inspkg restore registry-1a2b3c4d-812.zip
    """
    if files_only:
        _show_repair(restore_files(open_workspace(), file, new_store=new_store))
        return
    if new_store:
        raise click.UsageError("You can use --new-store only with --files-only.")
    address = new_registry(registry_option())
    _show_copy(restore_backup(file, address, Home.find(ask=prompts.ask_passphrase)), "Restored")
    output.say("If this was only a test of the backup, delete this copy, and do not work in it.")
    output.say("To see whether anything happened after this backup, run: inspkg audit")
    output.say("If something happened, an admin continues with: inspkg resume")


@click.command(cls=Command)
@options.paths("files", "FILE", required=False)
@options.sign_with
@options.reason
def resume(files: tuple[Path, ...], sign_with: Path | None, reason: str) -> None:
    """Continue after restoring an older backup, and record that entries were lost.

    This command recovers the orders, key changes and revocations that the stations still have.
    Each FILE is a station's receipts, or a package that was exported after the backup. If you
    find more files later, run the command again.

    \b
    Example:
      inspkg resume E:/*.receipts --reason "Disk failure; restored Monday's backup"
    """
    done = resume_registry(signing_with(open_unchecked(), sign_with), files, reason=reason)
    output.result(done)
    output.say("The loss is recorded, and you can use the registry again.", "green")
    for change in done.recovered:
        output.say(f"  Recovered: {change}")
    for change in done.not_in_force:
        output.note(
            f"  NOT valid everywhere, because its signer's key was no longer valid: {change}"
        )
    if done.not_in_force:
        output.note(
            "Run this command again as an admin. Then repeat each change that is still listed. "
            "A person who must be enrolled again needs a new key."
        )
    if done.lost_packages:
        output.note(
            f"The backup does not have {listing(done.lost_packages)}, so nobody can apply "
            "such a package again. A site that runs it continues to run it."
        )
    if done.unheard:
        output.note(
            f"This run did not read the journals of {listing(done.unheard)}. Each site must be "
            "read once after a restore. If one has not been read yet, bring its receipts or wait "
            "for its agent. Then run this command again."
        )
    output.note(
        "Approvals, and changes to thresholds and golden sets, are lost if they were made after "
        "the backup. Make them again."
    )
    output.note(
        "If you have other packages that were exported after the backup, give their files to this "
        "command. Their version numbers are then not used again."
    )
    output.note(
        "A site that was added after the backup may be missing. If it has no network, give its "
        "receipts to this command. Otherwise, add the site again, and then repeat this command."
    )


def _show_repair(repair: Copy) -> None:
    output.result(repair)
    output.say(f"Restored {counted(repair.files, 'stored file')}. The ledger has not changed.")
    if repair.missing:
        output.note(f"These files are still damaged or missing: {listing(repair.missing)}.")
        output.note("Try another backup. For a golden image, you can also run: inspkg golden set")
        refuse()


def _show_copy(copy: Copy, verb: str) -> None:
    """Print what was copied, and exit as refused if files are missing."""
    output.result(copy)
    contents = f"{copy.head.number:,} entries and {counted(copy.files, 'file')}"
    output.say(
        f"{verb} {copy.path}: {contents}. The newest entry's hash is {copy.head.hash}", "green"
    )
    if copy.missing:
        output.note(
            "The copy is NOT complete. "
            f"These files were damaged or missing: {listing(copy.missing)}."
        )
        refuse()
