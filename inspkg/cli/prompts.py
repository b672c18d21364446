"""Asks the person at the terminal. Questions go to standard error, so that JSON stays clean."""

import ctypes
import sys
from collections.abc import Callable
from pathlib import Path

import click

from inspkg.workspace.home import no_asking
from inspkg_packager.base.errors import BadInput
from inspkg_packager.base.names import checked_reason

if sys.platform == "win32":
    import msvcrt


def can_ask() -> bool:
    """Return whether a person can type an answer."""
    if not sys.stdin.isatty():
        return False
    if sys.platform == "win32":
        # There, NUL also counts as a terminal, and unattended commands often get NUL as input.
        handle = ctypes.c_void_p(msvcrt.get_osfhandle(sys.stdin.fileno()))
        return bool(ctypes.windll.kernel32.GetConsoleMode(handle, ctypes.byref(ctypes.c_ulong())))
    return True


def ask_reason(given: str | None, what: str = "reason") -> str:
    """Return the given reason after checking it, or ask for one. `what` is the option's name."""
    if given is not None:
        return checked_reason(given)
    if not can_ask():
        raise BadInput(f"This action is recorded, so it needs a {what}.", f'Add --{what} "...".')
    return ask_until_valid(what.capitalize(), checked_reason)


def ask_until_valid(question: str, check: Callable[[str], str]) -> str:
    """Repeat a question until `check` accepts the answer."""
    while True:
        try:
            return check(click.prompt(question, err=True))
        except BadInput as error:
            click.echo(str(error), err=True)
        except click.Abort:
            click.echo("\nCanceled. Nothing has changed.", err=True)
            raise click.exceptions.Exit(1) from None


def ask_passphrase(path: Path) -> str:
    """Ask for the passphrase of a key file. Refuse if nobody can type it."""
    if not can_ask():
        return no_asking(path)
    return str(click.prompt(f"Passphrase of {path}", hide_input=True, err=True))


def ask_new_passphrase() -> str:
    """Ask twice for a new passphrase, which may be empty."""
    answer = click.prompt(
        "New passphrase (leave empty for no passphrase)",
        default="",
        show_default=False,
        hide_input=can_ask(),  # Hidden input comes from the console, even if nobody is there.
        confirmation_prompt=True,
        err=True,
    )
    return str(answer)
