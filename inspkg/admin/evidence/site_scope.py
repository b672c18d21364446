"""Decides which thresholds, figures and changes belong to one site. No other file here does."""

from inspkg.admin.evidence.contents import ExportExtract, GateFigures
from inspkg_packager.package.evidence import Evidence
from inspkg_packager.recipe.site_thresholds import matches, pattern_for
from inspkg_registry.ledger.entries import Event, Exported, GoldenAccepted, ThresholdsSet
from inspkg_registry.ledger.reading import FoundEntry


def site_pattern(event: Event) -> str | None:
    """Return the sites that a change is for, or None if it is for all sites."""
    return event.site if isinstance(event, ThresholdsSet | GoldenAccepted) else None


def applies_to(event: Event, site: str) -> bool:
    """Say whether a change to thresholds or to a golden set is in force at this site."""
    pattern = site_pattern(event)
    return pattern is None or matches(site, pattern)


def export_at(found: FoundEntry[Exported], site: str) -> ExportExtract:
    """Return the part of an export that concerns this site."""
    export = found.event
    return ExportExtract(
        entry=found.number,
        time=found.time,
        signer=found.signer,
        reason=export.reason,
        thresholds=export.thresholds_at(site),
        recipe_keys=export.recipe_keys,
        gate_run=export.run.evidence,
    )


def figures_at(run: Evidence, site: str) -> GateFigures:
    """Return the gate's figures for the thresholds of this site."""
    pattern = pattern_for(site, run.sites)
    return GateFigures.of(run.sites[pattern] if pattern else run, run.model_files)


def has_other_sites(export: Exported, site: str) -> bool:
    """Say whether an export has thresholds of other sites. The entry then stays out of the file."""
    return not all(matches(site, pattern) for pattern in export.site_thresholds)
