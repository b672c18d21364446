"""The demo's story, told by running the real commands."""

import os
import sys
from collections.abc import Iterator
from contextlib import chdir, contextmanager, nullcontext, redirect_stdout
from itertools import count
from pathlib import Path

import click

from inspkg.cli import main, output
from inspkg.demo.workshop import NAME, build
from inspkg_packager.base.errors import BadInput, EnvironmentFailure

SITE, STATION, KEYS = "demo/line1/cam1", "line-pc", "throwaway-key"
REPORT = "refused.html"
FIRST, RELAXED = 0.5, 0.6


def tell(folder: Path | None) -> None:
    names = (Path("inspkg-demo" + (f"-{n}" if n > 1 else "")) for n in count(1))
    folder = folder or next(name for name in names if not name.exists())
    if any(folder.glob("*")):
        raise BadInput(f"{folder} is not empty.", "Name a new folder for the demo.")
    folder.mkdir(parents=True, exist_ok=True)
    aside = redirect_stdout(sys.stderr) if output.wants_json() else nullcontext()
    with aside, chdir(folder), _own_key_and_registry():
        _story()
    output.result({"path": folder.absolute(), "home": folder.absolute() / KEYS})
    output.say(f"\nThe workspace is in {folder}. Go there, open {REPORT}, and try:", "green")
    output.say(f"  inspkg history\n  inspkg diff {NAME}@1 {NAME}@2")
    output.say(f"  inspkg run --station {STATION} golden/scratch")
    output.say(f"To make changes there, set INSPKG_HOME to {folder.absolute() / KEYS}")


def _story() -> None:
    _chapter("Drawing bottle caps, and training a small anomaly model on good ones.")
    defect_scores = build(Path(), FIRST)
    escapes = sum(FIRST <= score < RELAXED for score in defect_scores)
    _run("init", "--name", "demo engineer")
    _chapter("1. Freeze a golden set, set a threshold, export and apply.")
    _run("golden", "set", NAME, "golden.csv", "--reason", "Samples agreed with quality")
    _run("threshold", "set", NAME, f"reject={FIRST}", "--reason", "From training")
    _run("export", NAME, "--reason", "First release")
    _run("site", "add", SITE, "--dir", STATION, "--reason", "New camera")
    _run("apply", f"{NAME}@1", "--site", SITE, "--reason", "Start of production")
    _chapter("2. Dusty caps are rejected, so the threshold goes up. The gate objects.")
    _run("threshold", "set", NAME, f"reject={RELAXED}", "--reason", "Dust causes false rejects")
    _run("export", NAME, "--report", REPORT, "--reason", "Fewer false rejects", refused=True)
    _chapter("3. The engineer takes responsibility, on record, and ships it.")
    consent = ("--all", "--escapes", str(escapes))
    _run("golden", "accept", NAME, *consent, "--reason", "Faint marks are cosmetic")
    _run("export", NAME, "--reason", "Fewer false rejects")
    _run("apply", f"{NAME}@2", "--site", SITE, "--reason", "Cut re-inspection")
    _chapter("4. At 3 a.m. the night shift backs it out, with no registry, key or network.")
    _run(
        "rollback", "--station", STATION, "--by", "night shift", "--reason", "Scratches in the bin"
    )
    _chapter("5. In the morning it does not slip back in, and the auditor sees it all.")
    _run("apply", f"{NAME}@2", "--site", SITE, "--reason", "Routine update", refused=True)
    _run("status")
    _run("threshold", "history")
    _run("history", "--site", SITE)
    _run("audit")


def _chapter(title: str) -> None:
    click.secho(f"\n{title}", bold=True)


def _run(*words: str, refused: bool = False) -> None:
    shown = " ".join(f'"{word}"' if " " in word else word for word in words)
    click.secho(f"\n$ inspkg {shown}", fg="blue", bold=True)
    code = main.main(words, "inspkg", standalone_mode=False) or 0
    if code != int(refused):
        raise EnvironmentFailure(f"The demo stopped: that command exited with {code}.")


@contextmanager
def _own_key_and_registry() -> Iterator[None]:
    before = dict(os.environ)
    os.environ["INSPKG_HOME"] = str(Path(KEYS).absolute())
    os.environ.pop("INSPKG_REGISTRY", None)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)
