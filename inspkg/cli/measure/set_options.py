"""Defines the options that choose what evaluate, tune and compare measure on."""

from pathlib import Path

import click

from inspkg.cli import options

results = click.option(
    "--results",
    type=options.PATH,
    metavar="TABLE",
    help="Use a table of results from any inspection system. This needs no registry.",
)
dataset = click.option(
    "--set",
    "dataset",
    metavar="SET",
    help="The images to use: a registered set, a table or a folder. Default: the golden set.",
)
unit = click.option(
    "--unit",
    type=click.Choice(["part", "image"]),
    help="Count parts or images. Default: parts, if the data names them.",
)


def require_name_or_results(name: str | None, results: Path | None, dataset: str | None) -> None:
    """Fail unless exactly one of NAME and --results is given, and --set only with NAME."""
    if (name is None) == (results is None):
        raise click.UsageError("Give either NAME or --results.")
    if results and dataset:
        raise click.UsageError("You can use --set only with NAME, not with --results.")
