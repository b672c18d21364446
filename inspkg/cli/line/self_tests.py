"""The commands station check and station provider, which both run the self-test."""

from pathlib import Path

import click

from inspkg.cli import options, output
from inspkg.cli.base import Command, refuse
from inspkg.cli.line.station_option import station_folder
from inspkg_gates.engine.providers import provider_named
from inspkg_gates.engine.self_test import self_test
from inspkg_packager.base.text import listing
from inspkg_packager.protocol.records import Checked
from inspkg_packager.station.maintenance import check_station, set_provider


@click.command(cls=Command)
@station_folder
def check(folder: Path) -> None:
    """Verify and self-test the packages that run here, and record the result.

    Use this command at the start of a shift.

    \b
    Example:
      inspkg station check --station C:/inspkg/cam1
    """
    record = check_station(folder, self_test)
    assert isinstance(record.act, Checked)
    problems = record.act.problems
    output.result({"passed": not problems, "site": record.site, "problems": problems})
    if not problems:
        output.say(f"{record.site} passed the check. It runs {listing(record.releases)}.", "green")
        return
    output.say(f"{record.site} FAILED the check. These problems are now in its journal:", "red")
    for problem in problems:
        output.say(f"  {problem}")
    output.say("Tell an engineer. To repair a package's damaged files, apply the package again.")
    refuse()


@click.command(cls=Command)
@click.argument("name")
@station_folder
@options.reason
def provider(name: str, folder: Path, reason: str) -> None:
    """Run this station's packages on another execution provider, after a self-test on it.

    To go back to the provider that each package used in the gate, give the NAME gated.

    \b
    Example:
      inspkg station provider openvino --station C:/inspkg/cam1 --reason "Shorter takt time"
    """
    chosen = None if name == "gated" else provider_named(name)
    record = set_provider(folder, chosen, self_test, reason=reason)
    output.result({"site": record.site, "provider": chosen})
    in_use = chosen or "the provider that each package used in the gate"
    output.say(f"{record.site} now uses {in_use}.", "green")
