"""The commands golden set and golden accept."""

from pathlib import Path

import click

from inspkg.cli import options, output
from inspkg.cli.base import Command
from inspkg.cli.registry import open_workspace
from inspkg.cli.release import gate_report
from inspkg.release.acceptance import accept_golden
from inspkg.release.golden import GoldenSummary, set_golden
from inspkg_gates.tables.vocabulary import TableOptions
from inspkg_packager.base.text import counted

_escapes = click.option(
    "--escapes",
    type=options.WholeNumber(0),
    metavar="N",
    help="Accept exactly N new escapes, instead of naming each image.",
)


@click.command(cls=Command)
@options.name
@click.argument("source", type=options.PATH)
@click.argument("images", metavar="[IMAGE]...", nargs=-1)
@_escapes
@click.option(
    "--drop",
    type=options.WholeNumber(0),
    metavar="N",
    help="Accept that exactly N good images are removed from the set.",
)
@click.option(
    "--boxes",
    type=options.PATH,
    metavar="TABLE",
    help="The training tool's boxes. Default: for golden.csv, a golden-boxes.csv beside it.",
)
@options.table_options
@options.reason
def golden_set(
    name: str,
    source: Path,
    images: tuple[str, ...],
    escapes: int | None,
    drop: int | None,
    boxes: Path | None,
    table: TableOptions,
    reason: str,
) -> None:
    """Define the golden set: the images that every export must decide in the same way.

    SOURCE is a table with the columns image and label. If you can, add the columns decision and
    score from the training tool. SOURCE can also be a folder that contains good/ and one folder
    for each kind of defect. Or give a YOLO data.yaml, a COCO file, or a folder with annotations.

    A defective image that was NG or REVIEW in the old set may be missing or OK in the new set.
    To allow that, list it as an IMAGE.

    \b
    Example:
      inspkg golden set cap-top golden.csv --reason "Samples agreed with quality"
    """
    workspace = open_workspace()
    made = set_golden(
        workspace,
        name,
        source,
        reason=reason,
        give_up=images,
        escapes=escapes,
        drop=drop,
        boxes=boxes,
        options=table,
    )
    output.result(made)
    _show_golden_set(made)
    if not (made.good and made.defective):
        output.note("An export needs both good and defective images, so it will refuse this set.")
    elif workspace.inspections.thresholds(made.inspection):
        output.next_step("gate", name)
    else:
        output.next_step("threshold", "set", name, "reject=VALUE", reason=True)


@click.command(cls=Command)
@options.name
@click.argument("images", metavar="[IMAGE]...", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Accept every changed decision.")
@options.one_pattern("Accept only for these sites, which have their own thresholds.")
@_escapes
@options.reason
def golden_accept(
    name: str,
    images: tuple[str, ...],
    everything: bool,
    site: str | None,
    escapes: int | None,
    reason: str,
) -> None:
    """Accept decisions from your last gate run as the new reference decisions.

    To accept that a defective image now passes, you must name that IMAGE, or give the exact
    number of such images with --escapes.

    \b
    Example:
      inspkg golden accept cap-top --all --reason "Stricter limit agreed with the customer"
    """
    done = accept_golden(
        open_workspace(),
        name,
        images,
        reason=reason,
        everything=everything,
        escapes=escapes,
        site=site,
    )
    output.result(
        {
            "accepted": gate_report.changes_json(done.accepted),
            "remaining": gate_report.changes_json(done.remaining),
        }
    )
    new_escapes = counted(sum(change.new_escape for change in done.accepted), "new escape")
    where = f" for {site}" if site else ""
    output.say(
        f"Accepted {counted(len(done.accepted), 'decision')}{where}, with {new_escapes}.", "green"
    )
    if done.remaining:
        output.say("These decisions still differ from the reference:")
        gate_report.show_changes(done.remaining)
    else:
        output.next_step("export", name, reason=True)


def _show_golden_set(made: GoldenSummary) -> None:
    parts = f", in {counted(made.parts, 'part')}" if made.parts else ""
    output.say(
        f"The golden set of {made.inspection} has {counted(made.images, 'image')}: "
        f"{made.good} good and {made.defective} defective{parts}.",
        "green",
    )
    for note in made.notes:
        output.say(note)
    if made.scores:
        scores = counted(made.scores, "score")
        output.say(f"The model must also match {scores} from the training tool.")
    else:
        output.say("The set has no score column, so the gate can check only decisions.")
    if made.dropped:
        dropped = counted(made.dropped, "good image")
        output.note(f"You removed {dropped} from the set. The next report will show this.")
    if made.escapes:
        escapes = counted(made.escapes, "defective image")
        output.note(f"The gate will expect {escapes} to pass as OK. These are known escapes.")
