"""The optimize command."""

from pathlib import Path

import click

from inspkg.cli import options, output, tables
from inspkg.cli.base import Command
from inspkg.cli.registry import open_workspace
from inspkg.release.optimizing import workflow
from inspkg.release.optimizing.workflow import LEAST_GAIN, Optimized, Trial
from inspkg_gates.engine.providers import short

_COLUMNS = ("Variant", "Time", "Speed", "Changed", "New escapes", "Score error", "Gate")


@click.command(cls=Command)
@options.name
@click.option(
    "-o",
    "--output",
    "folder",
    metavar="DIR",
    type=options.PATH,
    help="A new folder for the recommended model and its recipe. The default is NAME-optimized.",
)
def optimize(name: str, folder: Path | None) -> None:
    """Look for a faster way to run a model that makes the same decisions.

    It tries onnxruntime's settings, the installed providers, and float16 and int8 copies, and runs
    the gate on each. It exports nothing. Run it on a PC like the line's PC.

    \b
    Example:
      inspkg optimize cap-top
    """
    found = workflow.optimize(open_workspace(), name, output=folder)
    output.result(found)
    tables.show(_COLUMNS, (_row(trial, found.ms) for trial in found.trials))
    output.say()
    for trial in found.trials:
        if trial.refusals and not trial.changed:
            output.say(f"{trial.variant}: {' '.join(trial.refusals)}")
    if found.calibration:
        output.say(f"int8 was calibrated on {found.calibration}.")
    else:
        adding = output.command("dataset", "add", found.inspection, "SET", "SOURCE")
        output.note(
            "int8 was not tried. It needs training images that are not in the golden set. "
            f"To add them, run: {adding} --role training"
        )
    _recommend(found)


def _row(trial: Trial, original_ms: float) -> tuple[str, ...]:
    if trial.times_as_fast is None:
        return (trial.variant, "", "", "", "", "", "did not run")
    return (
        trial.variant,
        f"{original_ms / trial.times_as_fast:.1f} ms",
        f"{trial.times_as_fast:.2f} times",
        str(trial.changed),
        str(trial.new_escapes),
        f"{trial.score_error:.2g}",
        "refused" if trial.refusals else "passed",
    )


def _recommend(found: Optimized) -> None:
    best = found.recommended
    if best is None and found.trials[0].refusals:
        output.note("The gate refuses the model as it is, and no faster variant passes it.")
        return
    if best is None or found.recipe is None:
        output.say(
            "Keep the model as it is. "
            f"No variant that passes the gate is {LEAST_GAIN} times as fast."
        )
        return
    output.say(
        f"Recommended: {best.variant}. It is {best.times_as_fast:.2f} times as fast on this PC, "
        "and it reproduces every golden decision.",
        "green",
    )
    if best.score_error:
        output.say(
            f"Its scores differ by up to {best.score_error:.2g}, "
            "so a part that close to a threshold may get another decision."
        )
    output.wrote(found.recipe)
    provider = ("--provider", short(best.provider).lower())
    is_same = best.provider == found.trials[0].provider
    output.next_step(
        "export", found.recipe, "--new-model", *(() if is_same else provider), reason=True
    )
