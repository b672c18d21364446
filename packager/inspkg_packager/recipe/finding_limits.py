"""Limits on the number and the size of a class's findings, such as `max_length_mm.scratch`."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum


class LimitKind(StrEnum):
    """What a limit measures. The value is the first part of the threshold's name."""

    MAX_COUNT = "max_count"
    MIN_COUNT = "min_count"
    MAX_LENGTH = "max_length_mm"
    MAX_AREA = "max_area_mm2"

    @property
    def is_count(self) -> bool:
        """Return whether the limit counts findings. The other limits need a calibration."""
        return self in (LimitKind.MAX_COUNT, LimitKind.MIN_COUNT)


@dataclass(frozen=True)
class FindingLimit:
    """One limit for one class."""

    kind: LimitKind
    defect: str
    value: float

    @property
    def name(self) -> str:
        """Return the name under which the limit is stored with the thresholds."""
        return f"{self.kind}.{self.defect}"

    def is_broken_by(self, measured: float) -> bool:
        """Return whether a measurement is beyond the limit. The limit itself is allowed."""
        return measured < self.value if self.kind == LimitKind.MIN_COUNT else measured > self.value


def is_finding_limit(name: str) -> bool:
    """Return whether a threshold's name is that of a limit, and not that of a score."""
    return name.partition(".")[0] in tuple(LimitKind)


def finding_limits(thresholds: Mapping[str, float]) -> list[FindingLimit]:
    """Return the limits among some thresholds, sorted by name."""
    found = []
    for name in sorted(filter(is_finding_limit, thresholds)):
        kind, _, defect = name.partition(".")
        found.append(FindingLimit(LimitKind(kind), defect, thresholds[name]))
    return found
