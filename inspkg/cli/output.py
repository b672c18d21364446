"""Prints text for people, or JSON for programs. Users' text is never read as escape codes."""

import json
import os
import re
import shlex
import subprocess
from datetime import date, datetime
from pathlib import Path

import click
import msgspec

from inspkg.cli import hints
from inspkg_packager.base.errors import InspkgError, Refused

# Control characters except the newline, and the marks that change the direction of text.
_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_SHORT_ID = 12
_SHORT_REGISTRY_ID = 16


def wants_json() -> bool:
    """Return whether --json was given."""
    return bool(click.get_current_context().meta.get("json"))


def result(value: object) -> None:
    """Print the command's one JSON value. Without --json, print nothing."""
    if wants_json():
        plain = msgspec.to_builtins(value, enc_hook=_as_json, builtin_types=[datetime, msgspec.Raw])
        click.echo(json.dumps(plain, indent=2, default=_as_json))


def say(text: str = "", color: str | None = None) -> None:
    """Print a line for a person. With --json, print nothing."""
    if not wants_json():
        click.secho(printable(text), fg=color)


def note(text: str) -> None:
    """Print a line that a person must see. With --json, it goes to standard error."""
    click.secho(printable(text), fg="yellow", err=wants_json())


def wrote(path: Path) -> None:
    """Say that a file was written."""
    say(f"Wrote {path}.", "green")


def next_step(*words: str | Path, reason: bool = False) -> None:
    """Suggest the command to run next."""
    say(f"Next: {command(*words, reason=reason)}")


def command(*words: str | Path, reason: bool = False) -> str:
    """Return a command line that can be pasted into this system's shell."""
    parts = ["inspkg", *map(str, words)]
    if registry := click.get_current_context().meta.get("registry"):
        # This loads SQL, and the commands of a line PC also print through this module.
        from inspkg_registry.storage.address import without_password  # noqa: PLC0415

        parts += ["--registry", without_password(registry)]
    line = subprocess.list2cmdline(parts) if os.name == "nt" else shlex.join(parts)
    return f'{line} --reason "..."' if reason else line


def failure(error: InspkgError) -> None:
    """Print what went wrong, and what to do next."""
    advice = hints.next_step(error)
    result({"error": error.cause, "next_step": advice, "type": hints.type_name(error)})
    label = "Refused:" if isinstance(error, Refused) else "Error:"
    click.echo(f"{click.style(label, fg='red', bold=True)} {printable(error.cause)}", err=True)
    if advice:
        click.echo(printable(advice), err=True)


def score(value: float | None) -> str:
    """Return a score as it is shown in a table."""
    return "" if value is None else f"{value:.4f}"


def short_id(digest: str) -> str:
    """Return the start of a key's id or of a hash, which is enough for a person to compare."""
    return digest[:_SHORT_ID]


def short_registry_id(registry: str) -> str:
    """Return the start of a registry's id, which a person compares at enrollment."""
    return registry[:_SHORT_REGISTRY_ID]


def printable(text: str) -> str:
    """Return the text with its control characters written out, so that they have no effect."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def _as_json(value: object) -> object:
    if isinstance(value, msgspec.Raw):  # a signed payload
        return msgspec.json.decode(value)
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, Path):
        return str(value)
    raise NotImplementedError
