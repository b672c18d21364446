"""The command line. A command parses its arguments, calls a workflow, and prints the result.

`commands.py` lists every command. Each subfolder has the commands for the workflow folder of the
same name. Commands share a module only if they may load the same libraries: a rollback at a
station, for example, must work when SQL, NumPy or onnxruntime is broken.
"""

import click

from inspkg.cli.base import MainGroup
from inspkg.cli.commands import SECTIONS


@click.group(cls=MainGroup, sections=SECTIONS)
@click.version_option(package_name="inspkg")
def main() -> None:
    """Test, sign and release AI visual inspection models, with rollback and an audit trail.

    \b
    Example:
      inspkg demo
    """
