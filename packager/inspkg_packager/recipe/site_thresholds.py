"""Says which thresholds apply at a site.

1. A package has common thresholds. It may also have own values for some patterns of sites.
2. At a site that a pattern matches, the pattern's values replace the common values of those names.
3. If two patterns match one site, neither wins. The site cannot run the package.
"""

from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase

from inspkg_packager.recipe.errors import OverlappingPatterns
from inspkg_packager.recipe.thresholds import Thresholds

SiteThresholds = Mapping[str, Thresholds]
"""The own values of each pattern."""


def matches(name: str, pattern: str) -> bool:
    """Say whether a site's name matches a pattern.

    Only whole levels match: ulsan/line1 includes ulsan/line1/cam1, but not ulsan/line10.
    """
    pattern = pattern.rstrip("/")
    return fnmatchcase(name, pattern) or fnmatchcase(name, f"{pattern}/*")


def pattern_for(site: str, patterns: Iterable[str]) -> str | None:
    """Return the one pattern that matches a site, or None."""
    found = [pattern for pattern in patterns if matches(site, pattern)]
    if len(found) > 1:
        raise OverlappingPatterns(site, found)
    return found[0] if found else None


def thresholds_at(site: str | None, common: Thresholds, own: SiteThresholds) -> dict[str, float]:
    """Return the values that apply at a site. With no site, return the common values."""
    pattern = pattern_for(site, own) if site else None
    return {**common, **(own[pattern] if pattern else {})}
