"""golden set, golden accept, gate and export."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from inspkg.cli import gate_report, options, output
from inspkg.cli.base import Command, CommandGroup, open_workspace, refuse
from inspkg_packager.base.text import counted, listing
from inspkg_packager.recipe.thresholds import as_text

if TYPE_CHECKING:
    from inspkg_gates.tables.vocabulary import TableOptions

_SITES_SHOWN = 3


@click.group(cls=CommandGroup)
def golden() -> None:
    """Freeze a golden set, or accept changes to its decisions."""


@golden.command("set")
@options.name
@click.argument("source", type=options.PATH)
@click.argument("give_up", metavar="[IMAGE]...", nargs=-1)
@options.escapes
@click.option(
    "--drop",
    type=click.IntRange(0),
    metavar="N",
    help="The exact number of good images that leave the set.",
)
@options.table_options
@options.reason
def set_golden(name: str, source: Path, table: "TableOptions", **given: Any) -> None:
    """Freeze the images that every export must decide as before.

    SOURCE is a table with the columns image and label (and, best of all, the training tool's
    decision and score), or a folder with good/ and a folder for each kind of defect.
    Name each IMAGE that is a defect which the old set caught and this one does not.

    \b
    Example:
      inspkg golden set cap-top golden.csv --reason "Samples agreed with quality"
    """
    from inspkg.release import golden

    workspace = open_workspace()
    made = golden.set_golden(workspace, name, source, options=table, **given)
    output.result(made)
    parts = f", in {counted(made.parts, 'part')}" if made.parts else ""
    output.say(
        f"The golden set of {made.inspection} has {counted(made.images, 'image')}: "
        f"{made.good} good and {made.defective} defective{parts}.",
        "green",
    )
    for note in made.notes:
        output.say(note)
    if made.scores:
        output.say(
            f"The model must also match {counted(made.scores, 'score')} of the training tool."
        )
    else:
        output.say("It has no score column, so the gate can check only decisions.")
    if made.dropped:
        output.note(f"{counted(made.dropped, 'good image')} left the set. The next report says so.")
    if made.escapes:
        output.note(
            f"The reference itself passes {counted(made.escapes, 'defective image')} as OK."
        )
    if not (made.good and made.defective):
        output.note("Export needs both good and defective images, so it will refuse this set.")
    elif workspace.inspections.thresholds(made.inspection):
        output.next_step("gate", name)
    else:
        output.next_step("threshold", "set", name, "reject=VALUE", reason=True)


@golden.command()
@options.name
@click.argument("images", metavar="[IMAGE]...", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Accept every changed decision.")
@options.escapes
@options.reason
def accept(name: str, images: tuple[str, ...], **given: Any) -> None:
    """Make decisions of your last gate run the new reference.

    A defect that would now pass takes its name, or --escapes with the exact number of them.

    \b
    Example:
      inspkg golden accept cap-top --all --reason "Stricter limit agreed with the customer"
    """
    from inspkg.release.golden import accept_golden

    done = accept_golden(open_workspace(), name, images, **given)
    output.result({key: [*map(gate_report.change_json, rows)] for key, rows in vars(done).items()})
    escapes = counted(sum(change.new_escape for change in done.accepted), "new escape")
    output.say(f"Accepted {counted(len(done.accepted), 'decision')}, with {escapes}.", "green")
    if done.remaining:
        output.say("These still differ from the reference:")
        gate_report.show_changes(done.remaining)
    else:
        output.next_step("export", name, reason=True)


@click.command(cls=Command)
@options.name
@options.provider
@options.report
def gate(name: str, provider: str | None, report: Path | None) -> None:
    """Run the golden gate without exporting.

    \b
    Example:
      inspkg gate cap-top
    """
    from inspkg.release.gate import gate

    result = gate(open_workspace(), name, provider=provider, pictures=bool(report))
    output.result(gate_report.as_json(result))
    gate_report.show(result, name)
    gate_report.write(report, result)
    if not result.passed:
        refuse()


@click.command(cls=Command)
@options.name
@click.option("-o", "--output", metavar="FILE", help="Default: NAME-VERSION.inspkg.")
@click.option("--new-model", is_flag=True, help="Ship a model or pipeline that has changed.")
@options.provider
@options.report
@options.reason
def export(name: str, report: Path | None, **given: Any) -> None:
    """Gate, sign and record the next version of an inspection.

    \b
    Example:
      inspkg export cap-top --reason "Line change to the 38 mm cap"
    """
    from inspkg.release.export import export
    from inspkg.release.gate import GateRefused

    try:
        made = export(open_workspace(), name, pictures=bool(report), **given)
    except GateRefused as refusal:
        output.result({"error": refusal.cause, **gate_report.as_json(refusal.result)})
        gate_report.show(refusal.result, name)
        gate_report.write(report, refusal.result)
        click.echo("Refused: no package was written. The refusal is on record.", err=True)
        return refuse()
    keys = ("path", "version", "sha256", "new_model", "recipe_changes", "needs_again", "revoked")
    output.result({**{k: getattr(made, k) for k in keys}, "gate": gate_report.as_json(made.gate)})
    gate_report.show(made.gate, name)
    evidence = made.gate.evidence
    if made.new_model:
        checked = "checked it" if evidence.scores_checked else "did NOT check it"
        output.note(
            f"This is a new model or pipeline. The thresholds ({as_text(evidence.thresholds)}) "
            f"carry over, and a training tool's scores {checked}."
        )
    if made.recipe_changes:
        output.note(f"The recipe changed, and threshold history now has: {made.recipe_changes}.")
    release = f"{made.gate.inspection}@{made.version}"
    output.say(f"Exported {release} to {made.path}", "green")
    output.say(f"SHA-256 {made.sha256}")
    gate_report.write(report, made.gate, made.package)
    for why in list(made.needs_again.values())[:_SITES_SHOWN]:
        output.note(why)
    if made.needs_again:
        output.note(f"So {release} needs --again at {listing(made.needs_again)}.")
    if made.revoked:
        return output.note(f'No site will take {release}. It counts as revoked: "{made.revoked}".')
    return output.next_step("apply", release, "--site", "SITE", reason=True)
