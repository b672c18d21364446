"""The demo command, which shows the main steps by running the real commands."""

import os
import sys
from collections.abc import Iterator
from contextlib import chdir, contextmanager, nullcontext, redirect_stdout
from itertools import count
from pathlib import Path

import click

from inspkg.cli import main, options, output
from inspkg.cli.base import EXIT_CODES, Command
from inspkg.demo.workshop import NAME, build
from inspkg_packager.base.errors import BadInput, EnvironmentFailure, Refused

_SITE = "demo/line1/cam1"
_STATION = "line-pc"
_KEY_FOLDER = "throwaway-key"
_REPORT = "refused.html"
_FIRST_THRESHOLD = 0.5
_HIGHER_THRESHOLD = 0.6


@click.command(cls=Command)
@click.argument("folder", metavar="[DIR]", type=options.PATH, required=False)
def demo(folder: Path | None) -> None:
    """Show the main steps, from the golden set to a rollback, with generated example images.

    The demo leaves its files in DIR, so that you can try more commands there. It uses its own
    temporary key.

    \b
    Example:
      inspkg demo
    """
    folder = folder or _unused_folder()
    if any(folder.glob("*")):
        raise BadInput(f"{folder} is not empty.", "Name a new folder for the demo.")
    folder.mkdir(parents=True, exist_ok=True)
    keep_json_clean = redirect_stdout(sys.stderr) if output.wants_json() else nullcontext()
    with keep_json_clean, chdir(folder), _own_key_and_registry():
        _tell_story()
    home = folder.absolute() / _KEY_FOLDER
    output.result({"path": folder.absolute(), "home": home})
    output.say(f"\nThe demo's files are in {folder}. Go there, open {_REPORT}, and try:", "green")
    output.say("  inspkg history")
    output.say(f"  inspkg diff {NAME}@1 {NAME}@2")
    output.say(f"  inspkg run --station {_STATION} golden/scratch")
    output.say(f"To make changes there, set INSPKG_HOME to {home}")
    output.say(
        "Then these commands open the console and the operator's page in a browser:", "green"
    )
    output.say("  inspkg console")
    output.say(f"  inspkg station serve --station {_STATION} --open")


def _tell_story() -> None:
    _chapter("The demo draws bottle caps, and trains a small anomaly model on the good caps.")
    defect_scores = build(Path(), _FIRST_THRESHOLD)
    escapes = sum(_FIRST_THRESHOLD <= score < _HIGHER_THRESHOLD for score in defect_scores)
    _run("init", "--name", "demo engineer")

    _chapter("1. The engineer defines a golden set and a threshold, then exports and applies.")
    _run("golden", "set", NAME, "golden.csv", reason="Samples agreed with quality")
    _run("threshold", "set", NAME, f"reject={_FIRST_THRESHOLD}", reason="From training")
    _run("export", NAME, reason="First release")
    _run("site", "add", _SITE, "--dir", _STATION, reason="New camera")
    _run("apply", f"{NAME}@1", "--site", _SITE, reason="Start of production")

    _chapter("2. Dusty caps are rejected, so the engineer raises the threshold. The gate refuses.")
    _run("threshold", "set", NAME, f"reject={_HIGHER_THRESHOLD}", reason="Dust is rejected")
    _run("export", NAME, "--report", _REPORT, reason="Fewer false rejects", refused=True)

    _chapter("3. The engineer accepts the new escapes, which is recorded, and applies version 2.")
    consent = ("--all", "--escapes", str(escapes))
    _run("golden", "accept", NAME, *consent, reason="Faint marks are cosmetic")
    _run("export", NAME, reason="Fewer false rejects")
    _run("apply", f"{NAME}@2", "--site", _SITE, reason="Less re-inspection")

    _chapter("4. At 3 a.m. the night shift rolls back. This needs no registry, key or network.")
    _run("rollback", "--station", _STATION, "--by", "night shift", reason="Scratched caps pass")

    _chapter("5. Version 2 cannot be applied again by mistake. The auditor sees every step.")
    _run("apply", f"{NAME}@2", "--site", _SITE, reason="Routine update", refused=True)
    _run("status")
    _run("threshold", "history")
    _run("history", "--site", _SITE)
    _run("audit")


def _unused_folder() -> Path:
    names = ("inspkg-demo" if number == 1 else f"inspkg-demo-{number}" for number in count(1))
    return next(Path(name) for name in names if not Path(name).exists())


def _chapter(title: str) -> None:
    click.secho(f"\n{title}", bold=True)


def _run(*words: str, reason: str | None = None, refused: bool = False) -> None:
    """Show a command and run it. Stop the demo if the command does not end as expected."""
    if reason:
        words = (*words, "--reason", reason)
    shown = " ".join(f'"{word}"' if " " in word else word for word in words)
    click.secho(f"\n$ inspkg {shown}", fg="blue", bold=True)
    code = main.main(words, "inspkg", standalone_mode=False) or 0
    expected = EXIT_CODES[Refused] if refused else 0
    if code != expected:
        raise EnvironmentFailure(f"The demo stopped, because the last command exited with {code}.")


@contextmanager
def _own_key_and_registry() -> Iterator[None]:
    before = dict(os.environ)
    os.environ["INSPKG_HOME"] = str(Path(_KEY_FOLDER).absolute())
    os.environ.pop("INSPKG_REGISTRY", None)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)
