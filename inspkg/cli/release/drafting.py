"""The new command."""

from pathlib import Path

import click

from inspkg.cli import options, output
from inspkg.cli.base import Command
from inspkg_gates.models.draft import write_draft


@click.command(cls=Command)
@click.argument("name")
@click.option("--model", type=options.PATH, required=True, metavar="FILE", help="The ONNX model.")
def new(name: str, model: Path) -> None:
    """Write a draft of the recipe NAME.toml for a model.

    \b
    Example:
      inspkg new cap-top --model model.onnx
    """
    path = Path(name if name.lower().endswith(".toml") else f"{name}.toml")
    blanks = write_draft(path, model)
    output.result({"path": path, "complete": not blanks, "fill_in": blanks})
    output.wrote(path)
    if blanks:
        output.say(f"These values cannot be read from the model: {', '.join(blanks)}")
        output.say(f"Next: open {path}, and fill them in.")
        return
    output.next_step("golden", "set", name, "TABLE_OR_FOLDER", reason=True)
