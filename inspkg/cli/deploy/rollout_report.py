"""Shows what a rollout or a withdrawal did at each site."""

from collections import Counter

from inspkg.cli import hints, output, tables
from inspkg.cli.base import exit_as, refuse
from inspkg.deploy.many_sites import Rollout, SiteOutcome, SiteResult
from inspkg.reports.states import outcome_in_words
from inspkg_packager.base.errors import EnvironmentFailure
from inspkg_packager.base.text import counted, listing
from inspkg_packager.recipe.thresholds import values_and_changes


def show_rollout(done: Rollout) -> None:
    """Print the outcome for each site, the totals, and what a person must still do."""
    for site in done.sites:
        if site.error:
            site.note = site.note.replace(str(site.error), hints.describe(site.error))
    output.result(done)
    if not done.sites:
        output.say(f"The registry knows of no site that runs {done.package} or is waiting for it.")
        return
    thresholds = "Thresholds" if any(site.thresholds for site in done.sites) else ""
    tables.show(("Site", "Runs", "Outcome", "Group", thresholds, ""), map(_row, done.sites))
    counts = Counter(site.outcome for site in done.sites)
    totals = ", ".join(f"{count} {outcome_in_words(outcome)}" for outcome, count in counts.items())
    output.say(f"{done.package}, {counted(len(done.sites), 'site')}: {totals}.")
    if counts["pending"]:
        output.say("A pending order stays valid. The site gets it when its agent next connects.")
    if counts["carry"]:
        output.say("Carry each file to its line PC, and run this command there:")
        output.say("  inspkg station install FILE --station DIR")


def exit_unless_done(done: Rollout, *, unfinished: tuple[SiteOutcome, ...]) -> None:
    """Exit with an error code if any site failed, or has one of the `unfinished` outcomes."""
    if done.having("failed"):
        refuse()
    if unfinished and done.having(*unfinished):
        exit_as(EnvironmentFailure)


def _row(site: SiteResult) -> tuple[str, ...]:
    wave = "first" if site.first_wave else ""
    outcome = outcome_in_words(site.outcome)
    thresholds = values_and_changes(site.old_thresholds, site.thresholds)
    return site.site, listing(site.runs), outcome, wave, thresholds, site.note
