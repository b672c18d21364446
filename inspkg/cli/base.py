"""What all commands share: --json, --registry, and the exit codes."""

import io
import logging
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from inspkg.cli import output
from inspkg_packager.base.errors import BadInput, EnvironmentFailure, InspkgError, Refused

if TYPE_CHECKING:
    from inspkg.workspace.home import Home
    from inspkg.workspace.workspace import Workspace

EXIT_CODES = {Refused: 1, BadInput: 2, EnvironmentFailure: 3}


def _remember(context: click.Context, option: click.Parameter, value: object) -> None:
    if value:
        context.meta[str(option.name)] = value


def _shared_options() -> list[click.Option]:
    """Accepted before and after the command's name."""
    quiet: dict[str, Any] = {"expose_value": False, "callback": _remember}
    where = "The registry's folder or URL. Default: INSPKG_REGISTRY, else the nearest .inspkg."
    return [
        click.Option(["--registry"], metavar="WHERE", help=where, **quiet),
        click.Option(["--json"], is_flag=True, is_eager=True, help="Print JSON.", **quiet),
    ]


class Command(click.Command):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.params += _shared_options()


class CommandGroup(click.Group):
    command_class = Command


class Main(CommandGroup):
    def __init__(self, *args: Any, sections: dict[str, list[click.Command]], **kwargs: Any) -> None:
        kwargs["context_settings"] = {
            "help_option_names": ["-h", "--help"],
            "max_content_width": 100,
        }
        super().__init__(*args, **kwargs)
        self.params += _shared_options()
        self.sections = sections
        self.commands = {str(c.name): c for commands in sections.values() for c in commands}

    def main(self, *args: Any, **kwargs: Any) -> Any:
        """On Windows, click would expand ~, %NAME%, $$ and * in every argument, even a reason."""
        kwargs["windows_expand_args"] = False
        return super().main(*args, **kwargs)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, commands in self.sections.items():
            with formatter.section(title):
                formatter.write_dl([(f"{c.name:10}", c.get_short_help_str(80)) for c in commands])

    def invoke(self, ctx: click.Context) -> Any:
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):  # A Korean reason, on a Western code page
                stream.reconfigure(errors="backslashreplace")
        logging.basicConfig(format="Warning: %(message)s")
        try:
            return super().invoke(ctx)
        except click.UsageError as error:
            if not output.wants_json():
                raise
            failure: InspkgError = BadInput(error.format_message())
        except InspkgError as error:
            failure = error
        except BrokenPipeError:
            raise
        except OSError as error:
            failure = _from_system(error)
        except UnicodeEncodeError as error:
            name = error.object[max(0, error.start - 30) : error.end + 30]
            failure = BadInput(f"The name {name!a} is not valid text.", "Rename it in UTF-8.")
        except MemoryError:
            failure = EnvironmentFailure("This machine ran out of memory.")
        output.failure(failure)
        code = next(code for kind, code in EXIT_CODES.items() if isinstance(failure, kind))
        raise click.exceptions.Exit(code)


def _from_system(error: OSError) -> InspkgError:
    cause = f"{error.filename}: {error.strerror}." if error.filename else f"{error}."
    if isinstance(error, FileNotFoundError | IsADirectoryError | NotADirectoryError):
        return BadInput(cause, "Check the path.")
    return EnvironmentFailure(cause, "Check free space and permissions, then try again.")


def registry_option() -> str | None:
    return click.get_current_context().meta.get("registry")


def open_workspace() -> "Workspace":
    """Once for each command, since opening checks the whole chain."""
    from inspkg.workspace.workspace import Workspace

    meta = (context := click.get_current_context()).meta
    if "workspace" not in meta:
        meta["workspace"] = Workspace.open(
            registry_option(), progress=output.progress, ask=ask_passphrase
        )
        context.with_resource(meta["workspace"].ledger.database.kept_open())
    workspace: Workspace = meta["workspace"]
    return workspace


def open_unchecked() -> "Workspace":
    """For the commands that deal with a damaged or restored registry."""
    from inspkg.workspace.location import find_registry
    from inspkg.workspace.workspace import Workspace

    return Workspace(find_registry(registry_option()), own_home(), output.progress)


def own_home() -> "Home":
    from inspkg.workspace.home import Home

    return Home.find(ask=ask_passphrase)


def ask_passphrase(path: Path) -> str:
    from inspkg.workspace.home import no_asking

    if not sys.stdin.isatty():
        return no_asking(path)
    return str(click.prompt(f"Passphrase of {path}", hide_input=True, err=True))


def refuse() -> None:
    """Exit as refused, when the output has already said why."""
    click.get_current_context().exit(EXIT_CODES[Refused])


def one_of(**options: str | Path | None) -> None:
    if sum(value is not None for value in options.values()) != 1:
        raise click.UsageError(f"Give either {' or '.join(f'--{name}' for name in options)}.")
