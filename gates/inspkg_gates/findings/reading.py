"""What a family's reader is given, and what it returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from inspkg_gates.findings.heat import HeatMap
from inspkg_gates.findings.ignore_mask import IgnoreMask
from inspkg_gates.findings.outlines import Piece
from inspkg_gates.images.geometry import Geometry
from inspkg_packager.package.findings import Point
from inspkg_packager.package.rule import Rule
from inspkg_packager.recipe.thresholds import Decision

_MOST_SHOWN = 300  # as ultralytics. The scores still come from all candidates.
_MOST_MEASURED = 3_000


@dataclass(frozen=True)
class Context:
    """Says where the model has looked, and what the reading is for."""

    geometry: Geometry  # of the model's input
    rule: Rule | None = None
    ignore: IgnoreMask | None = None
    for_evidence: bool = False  # The findings will be stored, and judged with other thresholds too.
    channels_last: bool = False
    has_fixed_length: bool = False  # whether the model's list of boxes always has the same length

    @property
    def has_limits(self) -> bool:
        """Return whether findings will be counted or measured for a decision."""
        return bool(self.rule and self.rule.limits)

    @property
    def rule_to_show(self) -> Rule | None:
        """Return the rule if the findings only show its decision, so that they may depend on it.

        Findings that are counted must not depend on a threshold. Otherwise a lower threshold could
        join two of them, and pass more.
        """
        return None if self.for_evidence or self.has_limits else self.rule

    @property
    def most_findings(self) -> int:
        """Return how many findings one call of the model may give."""
        return _MOST_MEASURED if self.has_limits else _MOST_SHOWN

    @property
    def checks_boxes(self) -> bool:
        """Return whether an impossible box is ERROR. A format 1 package keeps its decisions."""
        return self.rule is None or self.rule.package_format > 1


@dataclass(frozen=True)
class Reading:
    """What one call of the model has found. A higher score is worse."""

    score: float
    classes: dict[str, float] = field(default_factory=dict)
    runners_up: dict[str, float] = field(default_factory=dict)  # These three are as in `Score`.
    place_shares: dict[Decision, float] = field(default_factory=dict)
    list_ends_at: float = 0.0
    pieces: Sequence[Piece] | None = None  # strongest first. None if the family gives no findings.
    speck_area: float = 0.0  # A smaller finding has fewer pixels than `min_pixels`.
    heat: HeatMap | None = None
    peak: Point | None = None
