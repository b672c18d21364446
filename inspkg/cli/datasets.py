"""dataset: add, list, check and export."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from inspkg.cli import options, output
from inspkg.cli.base import CommandGroup, open_workspace, refuse
from inspkg_packager.base.text import counted, listing

if TYPE_CHECKING:
    from inspkg.measure.datasets import Shared
    from inspkg_gates.tables.vocabulary import TableOptions


@click.group(cls=CommandGroup)
def dataset() -> None:
    """Register training, tuning and evaluation sets, and keep them apart."""


@dataset.command()
@options.name
@click.argument("set_name", metavar="SET")
@click.argument("source", type=options.PATH)
@click.option("--role", type=click.Choice(["training", "tuning", "evaluation"]), required=True)
@options.table_options
@options.reason
def add(name: str, set_name: str, source: Path, table: "TableOptions", **given: Any) -> None:
    """Register a table or folder of labeled images under a new name.

    \b
    Example:
      inspkg dataset add cap-top march-trial trial.xlsx --role evaluation --reason "Line trial"
    """
    from inspkg.measure import datasets

    workspace = open_workspace()
    added = datasets.add_dataset(workspace, name, set_name, source, options=table, **given)
    shared = [s for s in datasets.check_independence(workspace, name) if set_name in (s.a, s.b)]
    images = len(added.content.samples)
    output.result({"set": set_name, "role": added.role, "images": images, "shared": shared})
    output.say(f"Registered {set_name} for {added.role}, with {counted(images, 'image')}.", "green")
    for note in added.notes:
        output.say(note)
    _show_shared(shared)


@dataset.command("list")
@options.name
def list_datasets(name: str) -> None:
    """List an inspection's sets, and how often each has been used.

    \b
    Example:
      inspkg dataset list cap-top
    """
    from inspkg.measure import datasets
    from inspkg.workspace.recipes import inspection_named

    workspace = open_workspace()
    inspection = inspection_named(workspace, name)
    rows = [
        {
            "set": data.name,
            "role": data.role,
            "good": sum(sample.label == "good" for sample in data.content.samples),
            "defective": sum(sample.label == "defective" for sample in data.content.samples),
            "uses": datasets.uses_of(workspace, inspection, data),
        }
        for data in datasets.all_datasets(workspace, inspection)
    ]
    output.result(rows)
    output.table(("Set", "Role", "Good", "Defective", "Uses"), ([*row.values()] for row in rows))


@dataset.command()
@options.name
def check(name: str) -> None:
    """Find the images, near-duplicates, parts and lots that sets share.

    Exits 1 if the golden set or an evaluation set shares any with a training or tuning set.

    \b
    Example:
      inspkg dataset check cap-top
    """
    from inspkg.measure.datasets import check_independence

    shared = check_independence(open_workspace(), name)
    output.result(shared)
    _show_shared(shared)
    if not shared:
        output.say("The registered sets have nothing in common.", "green")
    if any(each.spoils for each in shared):
        refuse()


@dataset.command()
@options.name
@click.argument("set_name", metavar="SET")
@click.argument("folder", metavar="DIR", type=options.PATH)
def export(name: str, set_name: str, folder: Path) -> None:
    """Write a set as folders of good and defective images, for retraining.

    \b
    Example:
      inspkg dataset export cap-top retraining D:/training/cap-top
    """
    from inspkg.measure.dataset_export import export_dataset

    data = export_dataset(open_workspace(), name, set_name, folder)
    output.result({"path": folder, "images": len(data.content.samples)})
    output.say(f"Wrote {counted(len(data.content.samples), 'image')} to {folder}.", "green")
    if data.role in ("golden", "evaluation"):
        output.note(
            f"{set_name} is for testing. A model that trains on it can no longer be tested by it."
        )


def _show_shared(shared: "list[Shared]") -> None:
    for each in shared:
        so = f", so figures from {each.a} flatter" if each.spoils else ""
        output.say(
            f"{each.a} and {each.b} share {each.overlap}{so}.", "red" if each.spoils else None
        )
        for kind, found in vars(each.overlap).items():
            if found:
                names = (name if isinstance(name, str) else " = ".join(name) for name in found)
                output.say(f"  {kind.replace('_', '-')}: {listing(names, 5)}")
