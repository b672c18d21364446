"""Gives every command --json, --registry, and the same handling of errors and exit codes."""

import io
import logging
import sys
from copy import copy
from typing import Any, NoReturn

import click

from inspkg.cli import hints, output
from inspkg_packager.base.errors import BadInput, EnvironmentFailure, InspkgError, Refused

EXIT_CODES = {Refused: 1, BadInput: 2, EnvironmentFailure: 3}

_HELP_WIDTH = 100
_NAME_WIDTH = 10  # so that the summaries of all sections start in the same column
_CHARACTERS_AROUND = 30  # how much of an invalid name is shown on each side of the fault


class Command(click.Command):
    """A command that also accepts --registry and --json after its name."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.params += _shared_options()


class MainGroup(click.Group):
    """The `inspkg` command. It lists commands by section, and turns errors into exit codes."""

    def __init__(self, *args: Any, sections: dict[str, list[click.Command]], **kwargs: Any) -> None:
        settings = {"help_option_names": ["-h", "--help"], "max_content_width": _HELP_WIDTH}
        super().__init__(*args, context_settings=settings, **kwargs)
        self.params += _shared_options()
        self.sections = sections
        for commands in sections.values():
            for command in commands:
                self.add_command(command)

    def main(self, *args: Any, **kwargs: Any) -> Any:
        """Run with the arguments exactly as they were typed.

        On Windows, click would expand ~, %NAME%, $$ and * in every argument, even in a reason.
        """
        kwargs["windows_expand_args"] = False
        return super().main(*args, **kwargs)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """List the commands under the titles of their sections."""
        for title, commands in self.sections.items():
            rows = [(f"{each.name:{_NAME_WIDTH}}", each.get_short_help_str()) for each in commands]
            with formatter.section(title):
                formatter.write_dl(rows)

    def invoke(self, ctx: click.Context) -> Any:
        """Run the chosen command. If it fails, print the error and exit with the error's code."""
        _prepare_text_streams()
        logging.basicConfig(handlers=[_log_handler("Warning: %(message)s")])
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
            failure = _from_invalid_name(error)
        except MemoryError:
            failure = EnvironmentFailure("This computer ran out of memory.")
        output.failure(failure)
        code = next(code for kind, code in EXIT_CODES.items() if isinstance(failure, kind))
        raise click.exceptions.Exit(code)


def registry_option() -> str | None:
    """Return the value of --registry, if it was given."""
    return click.get_current_context().meta.get("registry")


def exit_as(kind: type[InspkgError]) -> NoReturn:
    """Exit with the code for this kind of error, when the output has already said why."""
    raise click.exceptions.Exit(EXIT_CODES[kind])


def refuse() -> NoReturn:
    """Exit with the code for a refusal, when the output has already said why."""
    exit_as(Refused)


def log_with_times(level: int) -> None:
    """Put the time on each log line, for a command that keeps running."""
    logging.basicConfig(
        handlers=[_log_handler("%(asctime)s %(levelname)s %(message)s")], force=True
    )
    logging.getLogger("inspkg").setLevel(level)


class _WithHints(logging.Formatter):
    """Adds the hint to each error that a log line contains."""

    def format(self, record: logging.LogRecord) -> str:
        if isinstance(record.args, tuple):
            record = copy(record)
            record.args = tuple(
                hints.describe(each) if isinstance(each, InspkgError) else each
                for each in record.args or ()
            )
        return super().format(record)


def _log_handler(layout: str) -> logging.Handler:
    handler = logging.StreamHandler()
    handler.setFormatter(_WithHints(layout))
    return handler


def _shared_options() -> list[click.Option]:
    """Return the options that are accepted both before and after the command's name."""
    registry = click.Option(
        ["--registry"],
        metavar="WHERE",
        expose_value=False,
        callback=_remember,
        help="The registry's folder or URL. Default: INSPKG_REGISTRY, or else the nearest .inspkg.",
    )
    as_json = click.Option(
        ["--json"],
        is_flag=True,
        is_eager=True,
        expose_value=False,
        callback=_remember,
        help="Print the result as JSON.",
    )
    return [registry, as_json]


def _remember(context: click.Context, option: click.Parameter, value: object) -> None:
    if value:
        context.meta[str(option.name)] = value


def _prepare_text_streams() -> None:
    """Let any text be printed, such as a Korean reason on a Western PC.

    On Windows, a pipe or a file would get the PC's code page, which lacks most languages.
    """
    encoding = "utf-8" if sys.platform == "win32" else None
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=encoding, errors="backslashreplace")


def _from_system(error: OSError) -> InspkgError:
    cause = f"{error.filename}: {error.strerror}." if error.filename else f"{error}."
    if isinstance(error, FileNotFoundError | IsADirectoryError | NotADirectoryError):
        return BadInput(cause, "Check the path.")
    return EnvironmentFailure(cause, "Check the free space and the permissions, then try again.")


def _from_invalid_name(error: UnicodeEncodeError) -> BadInput:
    start = max(0, error.start - _CHARACTERS_AROUND)
    name = error.object[start : error.end + _CHARACTERS_AROUND]
    return BadInput(f"The name {name!a} is not valid text.", "Change the name to valid UTF-8.")
