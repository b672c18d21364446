"""The figures that say how well an inspection decides, in a gate run or in an evaluation.

Defective is the positive class. None means that a figure cannot be calculated.
"""

from typing import Literal

from inspkg_packager.base.documents import Document
from inspkg_packager.recipe.thresholds import Decision

Label = Literal["good", "defective"]
Unit = Literal["image", "part"]


class Rate(Document, frozen=True):
    """A count out of a total, with its upper confidence limit."""

    count: int
    of: int
    rate: float | None
    upper: float | None  # the exact one-sided 95 % limit


class GroupRates(Document, frozen=True):
    """The rates for the items that have one value in one column, such as one lot."""

    column: str
    value: str
    escapes: Rate
    false_rejects: Rate
    reviews: Rate


class Figures(Document, frozen=True):
    """All quality figures, counted either by image or by part."""

    unit: Unit
    confusion: dict[Label, dict[Decision, int]]
    escapes: Rate  # of the defective items
    false_rejects: Rate  # of the good items
    reviews: Rate  # of all items, as are the next two
    errors: Rate
    automatic_yield: Rate  # correct OK or NG decisions
    automatic_accuracy: Rate  # correct decisions, of all OK and NG decisions
    accepted_defective: Rate  # defective, of those decided OK
    precision: float | None  # these four compare NG with all other decisions
    recall: float | None
    f1: float | None
    kappa: float | None
    auroc: float | None
    groups: tuple[GroupRates, ...]  # worst first
    ungrouped: tuple[str, ...]  # columns with too many different values to form groups


class Timing(Document, frozen=True):
    """A summary of measured times, in milliseconds."""

    median: float
    p99: float
    slowest: float


class Speed(Document, frozen=True):
    """How fast the inspection ran, compared with the takt time."""

    images: int
    largest: tuple[int, int]  # width and height
    machine: str
    stages: dict[str, Timing]  # of an image: decode, preprocess, inference and decision
    per_image: Timing
    per_part: Timing | None
    allowance_ms: float  # for capture and the reject signal, which are not timed
    takt_ms: float | None
    cycle_ms: float  # the slowest item, plus the allowance
    per_minute: float
    within_takt: bool | None
    roll: tuple[float, float] | None = None  # the required m/min, and the width in mm
