"""What the gate saw. It is recorded for every run, and travels inside the package."""

from inspkg_packager.base.documents import Document, Extensible, always_stored
from inspkg_packager.package.figures import Figures, Label, Speed
from inspkg_packager.package.frames import FrameMeasures, Profiles
from inspkg_packager.recipe.thresholds import Decision

FROM_THE_LINE = ("origin", "line feedback")  # the group of images that came back from the field


class Environment(Document, frozen=True):
    """All outside the package that can move a score."""

    libraries: dict[str, str]
    provider: str
    processor: str


class Score(Document, frozen=True):
    """What the pipeline made of one image: a value, or the reason that there is none.

    A frame that the line would refuse has both: the model's value, and the error.
    """

    value: float | None = None
    classes: dict[str, float] = {}  # noqa: RUF012 (msgspec copies it)
    unseen: float = 0.0  # the share of the image that crops keep from the model
    error: str | None = None
    # Classes that score higher in a box of another class than in any box of their own.
    runners_up: dict[str, float] = {}  # noqa: RUF012
    # For a mask with class thresholds: see `Rule.share`.
    pixel_shares: dict[Decision, float] = {}  # noqa: RUF012
    frame: FrameMeasures | None = None


class Outcome(Document, frozen=True):
    """One golden image, as the reference had it and as the gate found it."""

    image: str
    sha256: str
    label: Label
    part: str | None
    view: str | None
    groups: frozenset[tuple[str, str]]
    reference: Decision
    reference_score: float | None  # None where there is none for this model
    decision: Decision
    score: Score

    @property
    def rightly_refused(self) -> bool:
        """Whether the frame check alone stops this defective image, so that it is never OK."""
        is_refused = self.score.error is not None and self.score.value is not None
        return is_refused and self.label == "defective"

    @property
    def failed(self) -> bool:
        """Whether it gave an ERROR that must be fixed."""
        return self.decision == Decision.ERROR and not self.rightly_refused

    @property
    def changed(self) -> bool:
        return self.decision != self.reference and not self.rightly_refused

    @property
    def score_gap(self) -> float:
        if self.score.value is None or self.reference_score is None:
            return 0.0
        return abs(self.score.value - self.reference_score)

    @property
    def new_escape(self) -> bool:
        return self.changed and self.label == "defective" and self.decision == Decision.OK

    @property
    def escaped_in_the_field(self) -> bool:
        return self.new_escape and FROM_THE_LINE in self.groups


class Evidence(Extensible, frozen=True):
    model_files: dict[str, str]
    scoring: str  # fingerprint of model files, pipeline and environment: the key for reuse
    environment: Environment
    golden_set: str
    thresholds: dict[str, float]
    figures: tuple[Figures, ...]  # the first has the unit that the limits apply to
    speed: Speed | None  # of a small sample, where the recipe has a takt time
    caveats: tuple[str, ...]  # why the figures may flatter
    earlier_uses: int  # of these images, by any gate run, evaluation, tuning or comparison
    score_mismatches: tuple[str, ...]
    refusals: tuple[str, ...]
    outcomes: tuple[Outcome, ...]
    compared: tuple[str, ...] = always_stored(())  # how it stands to what a site runs
    frames: Profiles = {}  # noqa: RUF012

    @property
    def passed(self) -> bool:
        return not self.refusals

    @property
    def changed(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.changed]

    @property
    def scores_checked(self) -> int:
        """How many of a training tool's scores this model was held to."""
        return sum(outcome.reference_score is not None for outcome in self.outcomes)
