"""The audit command."""

from pathlib import Path

import click

from inspkg.admin.audit import Audit, audit_exported
from inspkg.admin.audit import audit as audit_registry
from inspkg.admin.evidence.check import EvidenceAudit, audit_evidence
from inspkg.cli import options, output
from inspkg.cli.base import Command, refuse
from inspkg.cli.registry import open_unchecked
from inspkg.fleet.sync import sync_station
from inspkg_packager.base.text import counted
from inspkg_packager.base.times import when
from inspkg_packager.signing.keys import PublicKey
from inspkg_registry.ledger import writing

_HINTS_ONLY = ("index_is_wrong", "has_damaged_files")


@click.command(cls=Command)
@click.option(
    "--rebuild-index", is_flag=True, help="First build the index again from the ledger's entries."
)
@click.option(
    "--ledger",
    type=options.PATH,
    metavar="FILE",
    help="Check a file from `backup --ledger-only`, instead of the registry.",
)
@click.option(
    "--evidence",
    type=options.PATH,
    metavar="FILE",
    help="Check a file from `evidence`, instead of the registry.",
)
@click.option(
    "--key",
    type=options.PATH,
    metavar="PEM",
    help="With --ledger or --evidence: the first admin's public key.",
)
@click.option("--unsigned", is_flag=True, help="With --evidence: accept a file that nobody signed.")
def audit(
    rebuild_index: bool,
    ledger: Path | None,
    evidence: Path | None,
    key: Path | None,
    unsigned: bool,
) -> None:
    """Check every signature, every stored file, and every station that can be reached.

    \b
    Example:
      inspkg audit
      inspkg audit --evidence march.zip --key first-admin.pem
    """
    if evidence:
        if ledger or rebuild_index:
            raise click.UsageError("You cannot use --evidence with --ledger or --rebuild-index.")
        if key is None:
            raise click.UsageError("Give --evidence and --key together.")
        _show_evidence(audit_evidence(evidence, PublicKey.read(key), unsigned=unsigned))
        return
    if unsigned:
        raise click.UsageError("You can use --unsigned only with --evidence.")
    if bool(ledger) != bool(key):
        raise click.UsageError("Give --ledger and --key together.")
    if ledger and rebuild_index:
        raise click.UsageError("You cannot use --ledger with --rebuild-index.")
    if ledger and key:
        found = audit_exported(ledger, PublicKey.read(key))
    else:
        workspace = open_unchecked()
        if rebuild_index:
            writing.rebuild_index(workspace.ledger)
        found = audit_registry(workspace, sync_station)
    output.result({key: value for key, value in vars(found).items() if key not in _HINTS_ONLY})
    _show_verdict(found)
    _show_details(found)
    if not found.passed:
        refuse()


def _show_evidence(found: EvidenceAudit) -> None:
    output.result(found)
    if not (found.passed and found.until and found.head):
        output.say(f"The evidence file failed the audit. {' '.join(found.problems)}", "red")
        refuse()
    passed = f"The audit passed. The report agrees with {found.entries:,} signed ledger entries."
    if found.end_is_open:
        output.say(f"{passed} But the end of the period is open.", "yellow")
    else:
        output.say(f"{passed} No record of the station is left out.", "green")
    start = when(found.since) if found.since else "its first record"
    output.say(f"The file is about {found.site}, from {start} until {when(found.until)}.")
    if found.signed_by:
        output.say(f"{found.signed_by} wrote and signed it.")
    output.say(f"It names entry {found.head.number} as the newest, with hash {found.head.hash}")
    for finding in found.findings:
        output.say(finding, "yellow")
    for line in found.unchecked:
        output.say(f"Not proven: {line}")


def _show_verdict(found: Audit) -> None:
    scope = (
        f"{found.entries:,} ledger entries, {counted(found.files, 'stored file')} "
        f"and {counted(found.stations, 'station')}"
    )
    if not (found.passed and found.head):
        output.say(f"The audit found {counted(len(found.problems), 'problem')} in {scope}:", "red")
        return
    passed = f"The audit passed. It checked {scope}."
    if found.unchecked:
        output.say(f"{passed} Not everything could be checked.", "yellow")
    else:
        output.say(passed, "green")
    output.say(f"The newest entry is {found.head.number}, with hash {found.head.hash}")


def _show_details(found: Audit) -> None:
    for problem in found.problems:
        output.say(f"  {problem}")
    if found.index_is_wrong:
        output.say("To repair the index, run: inspkg audit --rebuild-index")
    if found.has_damaged_files:
        output.say("To repair the stored files, run: inspkg restore BACKUP --files-only")
    for finding in found.findings:
        output.say(finding, "yellow")
    if found.in_doubt:
        output.say("These entries were signed with a key while the key was compromised:", "red")
    for item in found.in_doubt:
        output.say(f"  Entry {item.entry}, {when(item.time)}: {item.who} {item.what}")
    for unchecked in found.unchecked:
        output.say(f"Not checked: {unchecked}", "yellow")
