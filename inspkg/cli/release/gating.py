"""The commands gate and export."""

from pathlib import Path

import click

from inspkg.cli import options, output
from inspkg.cli.base import Command, refuse
from inspkg.cli.registry import open_workspace
from inspkg.cli.release import gate_report
from inspkg.cli.release.packages import report_page
from inspkg.release.contents.registry_source import RegistrySource
from inspkg.release.export import Export
from inspkg.release.export import export as export_package
from inspkg.release.gate import GateRefused, GateResult
from inspkg.release.gate import gate as gate_only
from inspkg.reports.report import gate_report as gate_page
from inspkg.workspace.packages import stored_package
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base import disk
from inspkg_packager.base.text import listing
from inspkg_packager.recipe.thresholds import as_text

_SITES_SHOWN = 3


@click.command(cls=Command)
@options.name
@options.provider
@options.report
def gate(name: str, provider: str | None, report: Path | None) -> None:
    """Test the model and thresholds on the golden set, without exporting.

    \b
    Example:
      inspkg gate cap-top
    """
    result = gate_only(open_workspace(), name, provider=provider, pictures=bool(report))
    output.result(gate_report.as_json(result))
    gate_report.show(result, name)
    _write_report(report, result)
    if not result.passed:
        refuse()


@click.command(cls=Command)
@options.name
@click.option(
    "-o",
    "--output",
    "path",
    metavar="FILE",
    help="The package file to write. Default: NAME-VERSION.inspkg.",
)
@click.option("--new-model", is_flag=True, help="Confirm that the model or pipeline has changed.")
@options.provider
@options.report
@options.reason
def export(
    name: str,
    path: str | None,
    new_model: bool,
    provider: str | None,
    report: Path | None,
    reason: str,
) -> None:
    """Run the gate. If it passes, sign and record the next version of the inspection.

    \b
    Example:
      inspkg export cap-top --reason "Line change to the 38 mm cap"
    """
    workspace = open_workspace()
    try:
        made = export_package(
            workspace,
            name,
            reason=reason,
            output=path,
            new_model=new_model,
            provider=provider,
            pictures=bool(report),
        )
    except GateRefused as refusal:
        failure = {"error": refusal.cause, "type": type(refusal).__name__}
        output.result(failure | gate_report.as_json(refusal.result))
        gate_report.show(refusal.result, name)
        _write_report(report, refusal.result)
        click.echo("Refused: No package was written. The registry recorded the refusal.", err=True)
        refuse()
    output.result(_as_json(made))
    gate_report.show(made.gate, name)
    _show_export(made)
    if report:
        with disk.scratch() as unpacked:
            package = stored_package(workspace, made.package.release, unpacked)
            disk.write(report, report_page(RegistrySource(workspace), package, unpacked))
        output.wrote(report)
    _show_next_step(workspace, made)


def _as_json(made: Export) -> dict[str, object]:
    return {
        "path": made.path,
        "version": made.version,
        "sha256": made.sha256,
        "new_model": made.new_model,
        "recipe_changes": made.recipe_changes,
        "needs_again": made.needs_again,
        "revoked": made.revoked,
        "gate": gate_report.as_json(made.gate),
    }


def _show_export(made: Export) -> None:
    evidence = made.gate.evidence
    if made.new_model:
        checked = "was checked" if evidence.scores_checked else "was NOT checked"
        output.note(
            f"This is a new model or pipeline. It uses the current thresholds "
            f"({as_text(evidence.thresholds)}). It {checked} against a training tool's scores."
        )
    if made.recipe_changes:
        output.note(f"The recipe changed. The threshold history now shows: {made.recipe_changes}.")
    output.say(f"Exported {made.package.release} to {made.path}", "green")
    output.say(f"SHA-256 {made.sha256}")


def _show_next_step(workspace: Workspace, made: Export) -> None:
    release = str(made.package.release)
    for why in list(made.needs_again.values())[:_SITES_SHOWN]:
        output.note(why)
    if made.needs_again:
        output.note(f"For this reason, {release} needs --again at {listing(made.needs_again)}.")
    if made.revoked:
        output.note(
            f"No site will accept {release}, because it decides exactly like a revoked package. "
            f'The reason for that revocation was: "{made.revoked}".'
        )
    elif declines := workspace.packages.decline_sentences(made.package.release):
        output.note(" ".join(declines))
    elif workspace.roster.approval_required:
        output.say(f"Next, another person runs: {output.command('approve', release)}")
    else:
        output.next_step("apply", release, "--site", "SITE", reason=True)


def _write_report(path: Path | None, result: GateResult) -> None:
    if path:
        disk.write(path, gate_page(result.recipe, result.evidence, result.pictures))
        output.wrote(path)
