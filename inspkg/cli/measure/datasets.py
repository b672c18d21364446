"""The commands dataset add, list, check and export."""

from collections.abc import Sequence
from pathlib import Path

import click

from inspkg.cli import options, output, tables
from inspkg.cli.base import Command, refuse
from inspkg.cli.registry import open_workspace
from inspkg.measure import datasets, independence
from inspkg.measure.dataset_export import export_dataset
from inspkg.measure.independence import Shared
from inspkg.workspace.recipes import inspection_named
from inspkg_gates.tables.vocabulary import TableOptions
from inspkg_packager.base.text import counted, listing
from inspkg_registry.ledger.entries import DatasetRole

_EXAMPLES = 5


@click.command(cls=Command)
@options.name
@click.argument("set_name", metavar="SET")
@click.argument("source", type=options.PATH)
@click.option("--role", type=options.DATASET_ROLE, required=True, help="What the set is used for.")
@options.table_options
@options.reason
def dataset_add(
    name: str, set_name: str, source: Path, role: DatasetRole, table: TableOptions, reason: str
) -> None:
    """Register a table or a folder of labeled images as a new set, with the name SET.

    \b
    Example:
      inspkg dataset add cap-top march-trial trial.xlsx --role evaluation --reason "Line trial"
    """
    workspace = open_workspace()
    added = datasets.add_dataset(
        workspace, name, set_name, source, role=role, reason=reason, options=table
    )
    all_shared = independence.check_independence(workspace, name)
    shared = [each for each in all_shared if set_name in (each.a, each.b)]
    images = len(added.content.samples)
    output.result({"set": set_name, "role": added.role, "images": images, "shared": shared})
    output.say(
        f"Added the set {set_name}, with {counted(images, 'image')} and the role {added.role}.",
        "green",
    )
    for note in added.notes:
        output.say(note)
    _show_shared(shared)


@click.command(cls=Command)
@options.name
def dataset_list(name: str) -> None:
    """List the sets of an inspection, and how often each set has been used.

    \b
    Example:
      inspkg dataset list cap-top
    """
    workspace = open_workspace()
    inspection = inspection_named(workspace, name)
    rows = [
        {
            "set": data.name,
            "role": data.role,
            "good": sum(sample.label == "good" for sample in data.content.samples),
            "defective": sum(sample.label == "defective" for sample in data.content.samples),
            "uses": independence.uses_of(workspace, inspection, data),
        }
        for data in datasets.all_datasets(workspace, inspection)
    ]
    output.result(rows)
    tables.show(("Set", "Role", "Good", "Defective", "Uses"), (list(row.values()) for row in rows))


@click.command(cls=Command)
@options.name
def dataset_check(name: str) -> None:
    """Find the images, near-duplicates, parts and lots that are in more than one set.

    The exit code is 1 if the golden set or an evaluation set shares any of these with a training
    set or a tuning set.

    \b
    Example:
      inspkg dataset check cap-top
    """
    shared = independence.check_independence(open_workspace(), name)
    output.result(shared)
    _show_shared(shared)
    if not shared:
        output.say("The registered sets have nothing in common.", "green")
    if any(each.spoils for each in shared):
        refuse()


@click.command(cls=Command)
@options.name
@click.argument("set_name", metavar="SET")
@click.argument("folder", metavar="DIR", type=options.PATH)
def dataset_export(name: str, set_name: str, folder: Path) -> None:
    """Write a set as folders of good and defective images, for retraining.

    \b
    Example:
      inspkg dataset export cap-top retraining D:/training/cap-top
    """
    data = export_dataset(open_workspace(), name, set_name, folder)
    images = len(data.content.samples)
    output.result({"path": folder, "images": images})
    output.say(f"Wrote {counted(images, 'image')} to {folder}.", "green")
    if data.role in ("golden", "evaluation"):
        output.note(
            f"The set {set_name} is for testing. "
            "If you train a model on this set, you can no longer test that model with it."
        )


def _show_shared(shared: Sequence[Shared]) -> None:
    for each in shared:
        text = f"{each.a} and {each.b} share {each.overlap}"
        if each.spoils:
            output.say(f"{text}, so the results on {each.a} are too optimistic.", "red")
        else:
            output.say(f"{text}.")
        for kind, found in vars(each.overlap).items():
            if found:
                names = (name if isinstance(name, str) else " = ".join(name) for name in found)
                output.say(f"  {kind.replace('_', '-')}: {listing(names, _EXAMPLES)}")
