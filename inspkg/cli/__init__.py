"""The command line. It parses and prints; each command imports only the work that it calls."""

import click

from inspkg.cli import (
    applying,
    control,
    datasets,
    feedback,
    fleet,
    gating,
    line,
    measuring,
    packages,
    people,
    records,
    running,
    safekeeping,
    setup,
    sites,
    station,
    status,
    switching,
    thresholds,
)
from inspkg.cli.base import Main

SECTIONS: dict[str, list[click.Command]] = {
    "Everyday": [
        thresholds.threshold,
        gating.export,
        applying.apply,
        switching.changeover,
        switching.rollback,
        status.status,
    ],
    "Set up": [setup.demo, setup.init, setup.new, gating.golden, sites.site],
    "Check": [gating.gate, running.run, packages.verify, packages.show, packages.diff],
    "Measure": [measuring.evaluate, measuring.tune, measuring.compare, datasets.dataset],
    "At the line": [station.station, station.receipts],
    "Watch the line": [line.drift, line.explain, line.summarize, feedback.feedback],
    "Run a fleet": [applying.rollout, fleet.console, fleet.serve, fleet.agent, fleet.viewer],
    "Control": [people.key, people.people, control.policy, control.approve, control.revoke],
    "Answer for it": [records.history, control.where, records.audit],
    "Keep safe": [safekeeping.backup, safekeeping.restore, safekeeping.resume],
}


@click.group(cls=Main, sections=SECTIONS)
@click.version_option(package_name="inspkg")
def main() -> None:
    """Gated, signed releases for AI visual inspection, with rollback and an audit trail.

    \b
    Example:
      inspkg demo
    """
