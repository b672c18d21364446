"""Finds the thresholds whose end date has come. A date never changes a line by itself."""

from dataclasses import dataclass
from datetime import date, datetime

from inspkg.workspace.workspace import Workspace
from inspkg_packager.recipe.site_thresholds import pattern_for
from inspkg_packager.recipe.thresholds import as_text
from inspkg_registry.ledger.entries import Exported
from inspkg_registry.views.inspections import COMMON


@dataclass(frozen=True)
class Overdue:
    """A threshold that was meant to end."""

    inspection: str
    site: str | None  # a pattern, or None for a common threshold
    name: str
    value: float
    until: date
    who: str  # who set the date
    reason: str

    @property
    def message(self) -> str:
        """Return a sentence that says what is overdue."""
        where = f" for {self.site}" if self.site else ""
        return (
            f"The threshold {as_text({self.name: self.value})} of {self.inspection}{where} is "
            f'OVERDUE since {self.until}. {self.who} set this date: "{self.reason}"'
        )


def today() -> date:
    """Return the date on this PC."""
    return datetime.now().astimezone().date()


def overdue_thresholds(workspace: Workspace, inspection: str | None = None) -> list[Overdue]:
    """List the overdue thresholds of one inspection, or of all."""
    names = [inspection] if inspection else sorted(workspace.inspections.names())
    return [
        Overdue(
            inspection=name,
            site=pattern or None,
            name=key,
            value=current.values[key],
            until=until,
            who=workspace.roster.name(current.dated_by[key].signer),
            reason=current.dated_by[key].event.reason,
        )
        for name in names
        for pattern, current in workspace.inspections.threshold_sets(name).items()
        for key, until in current.until.items()
        if until <= today()
    ]


def overdue_in_package(workspace: Workspace, export: Exported, site: str) -> list[str]:
    """Name the values that a site still runs after their end, although the registry has others."""
    pattern = pattern_for(site, export.site_thresholds)
    own = export.site_thresholds.get(pattern or COMMON, {})
    until = {key: day for key, day in export.until.get(COMMON, {}).items() if key not in own}
    until |= export.until.get(pattern, {}) if pattern else {}
    running = export.thresholds_at(site)
    wanted = workspace.inspections.thresholds(export.inspection, site)
    return [
        f"The site still runs {as_text({key: running[key]})}, which is OVERDUE since {day}."
        for key, day in until.items()
        if day <= today() and running[key] != wanted.get(key)
    ]
