"""How well an inspection decides, as a package's evidence and an evaluation both state it.

Defective is the positive class. None means that a figure cannot be calculated.
"""

from typing import Literal

from inspkg_packager.base.documents import Document
from inspkg_packager.recipe.thresholds import Decision

Label = Literal["good", "defective"]
Unit = Literal["image", "part"]


class Rate(Document, frozen=True):
    count: int
    of: int
    rate: float | None
    upper: float | None  # the exact one-sided 95 % limit


class GroupRates(Document, frozen=True):
    column: str
    value: str
    escapes: Rate
    false_rejects: Rate
    reviews: Rate


class Figures(Document, frozen=True):
    unit: Unit
    confusion: dict[Label, dict[Decision, int]]
    escapes: Rate  # of the defective items
    false_rejects: Rate  # of the good items
    reviews: Rate  # of all items, as are the next two
    errors: Rate
    automatic_yield: Rate  # decided OK or NG, and rightly
    automatic_accuracy: Rate  # right, of those decided OK or NG
    accepted_defective: Rate  # defective, of those decided OK
    precision: float | None  # these four take NG against all other decisions
    recall: float | None
    f1: float | None
    kappa: float | None
    auroc: float | None
    groups: tuple[GroupRates, ...]  # worst first
    ungrouped: tuple[str, ...]  # columns with too many values to be groupings


class Timing(Document, frozen=True):
    """In milliseconds."""

    median: float
    p99: float
    slowest: float


class Speed(Document, frozen=True):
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
