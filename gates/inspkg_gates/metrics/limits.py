"""Holds figures against a recipe's [gate] limits."""

from dataclasses import dataclass

from inspkg_packager.base.text import counted
from inspkg_packager.package.figures import Figures, Speed
from inspkg_packager.recipe.schema import GateLimits


@dataclass(frozen=True)
class LimitCheck:
    key: str
    limit: float
    found: str
    met: bool
    confident: bool | None = None  # for a rate: whether its upper limit is within the limit too

    def __str__(self) -> str:
        return f"{self.key} is {self.limit:g}, {'and' if self.met else 'but'} {self.found}."


def check_limits(figures: Figures, limits: GateLimits, speed: Speed | None) -> list[LimitCheck]:
    checks, unit = [], figures.unit
    for key, found in (
        ("max_escape_rate", figures.escapes),
        ("max_false_reject_rate", figures.false_rejects),
        ("max_review_rate", figures.reviews),
    ):
        if (limit := getattr(limits, key)) is None:
            continue
        if found.rate is None or found.upper is None:
            checks.append(LimitCheck(key, limit, "the rate cannot be calculated", False))
        else:
            text = f"the rate is {found.rate:.4f} ({found.count} of {counted(found.of, unit)})"
            checks.append(LimitCheck(key, limit, text, found.rate <= limit, found.upper <= limit))
    if least := limits.min_defects:
        text = f"the set has {counted(figures.escapes.of, f'defective {unit}')}"
        checks.append(LimitCheck("min_defects", least, text, figures.escapes.of >= least))
    if speed and speed.takt_ms:
        text = f"the slowest {unit} takes {speed.cycle_ms:.1f} ms with its allowance"
        checks.append(LimitCheck("takt_ms", speed.takt_ms, text, bool(speed.within_takt)))
    return checks
