"""Compares figures with the [gate] limits of a recipe."""

from dataclasses import dataclass

from inspkg_packager.base.text import counted
from inspkg_packager.package.figures import Figures, Speed
from inspkg_packager.recipe.schema import GateLimits


@dataclass(frozen=True)
class LimitCheck:
    """One [gate] limit, the value that was found, and whether the limit is met."""

    key: str
    limit: float
    found: str
    met: bool
    confident: bool | None = None  # for a rate: whether its upper limit is within the limit too

    def __str__(self) -> str:
        return f"{self.key} is {self.limit:g}, {'and' if self.met else 'but'} {self.found}."


def check_limits(figures: Figures, limits: GateLimits, speed: Speed | None) -> list[LimitCheck]:
    """Return a check for each limit that the recipe sets."""
    checks = []
    unit = figures.unit
    for key, found in (
        ("max_escape_rate", figures.escapes),
        ("max_false_reject_rate", figures.false_rejects),
        ("max_review_rate", figures.reviews),
    ):
        if (limit := getattr(limits, key)) is None:
            continue
        if found.rate is None or found.upper is None:
            checks.append(LimitCheck(key, limit, found="the rate cannot be calculated", met=False))
        else:
            text = f"the rate is {found.rate:.4f} ({found.count} of {counted(found.of, unit)})"
            met = found.rate <= limit
            confident = found.upper <= limit
            checks.append(LimitCheck(key, limit, found=text, met=met, confident=confident))
    if least := limits.min_defects:
        text = f"the set has {counted(figures.escapes.of, f'defective {unit}')}"
        checks.append(LimitCheck("min_defects", least, found=text, met=figures.escapes.of >= least))
    if speed and speed.takt_ms:
        text = f"the slowest {unit} takes {speed.cycle_ms:.1f} ms, including the allowance"
        checks.append(LimitCheck("takt_ms", speed.takt_ms, found=text, met=bool(speed.within_takt)))
    return checks
