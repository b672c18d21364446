"""The command line. It parses and prints; each command imports only the work that it calls."""

import click

from inspkg.cli import datasets, gating, measuring, packages, records, setup, sites, thresholds
from inspkg.cli.base import Main

SECTIONS: dict[str, list[click.Command]] = {
    "Everyday": [thresholds.threshold, gating.export, sites.apply, sites.rollback, sites.status],
    "Set up": [
        setup.demo,
        setup.init,
        setup.new,
        gating.golden,
        sites.site,
        setup.key,
        setup.people,
    ],
    "Check": [gating.gate, packages.run, packages.verify, packages.show, packages.diff],
    "Measure": [measuring.evaluate, measuring.tune, measuring.compare, datasets.dataset],
    "Answer for it": [records.history, records.audit],
}


@click.group(cls=Main, sections=SECTIONS)
@click.version_option(package_name="inspkg")
def main() -> None:
    """Gated, signed releases for AI visual inspection, with rollback and an audit trail.

    \b
    Example:
      inspkg demo
    """
