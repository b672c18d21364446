"""The result of a gate run. It is recorded for every run, and is stored inside the package."""

from datetime import date

from msgspec.structs import replace

from inspkg_packager.base.documents import Document, Extensible, always_stored
from inspkg_packager.package.figures import Figures, Label, Speed
from inspkg_packager.package.findings import Finding
from inspkg_packager.package.frames import FrameMeasures, Profiles
from inspkg_packager.recipe.thresholds import Decision

FROM_THE_LINE = ("origin", "line feedback")  # the group of images that came from a production line


class Environment(Document, frozen=True):
    """Everything outside the package that can change a score."""

    libraries: dict[str, str]
    provider: str
    processor: str


class Score(Document, frozen=True):
    """The pipeline's result for one image: a value, or the reason why there is no value.

    A frame that the line would refuse has both the model's value and the error.
    """

    value: float | None = None
    classes: dict[str, float] = {}  # noqa: RUF012 (msgspec copies it)
    unseen: float = 0.0  # the share of the image that is not inspected
    error: str | None = None
    # Classes that score higher in a box of another class, or in a box with an empty mask.
    runners_up: dict[str, float] = {}  # noqa: RUF012
    # The highest shares of any pixel or window, if `Rule.judges_places`.
    place_shares: dict[Decision, float] = {}  # noqa: RUF012
    frame: FrameMeasures | None = None
    # What limits read: all findings from `min_confidence` up, with no outlines. None if not known.
    findings: tuple[Finding, ...] | None = None
    list_ends_at: float = 0.0  # If a list of findings was full, weaker ones than this are missing.
    plain: "Score | None" = None  # the score before `ignore` or `top_class`, if the recipe has one

    @property
    def of_model(self) -> "Score":
        """Return the score that must be equal to the training tool's score."""
        return self.plain or self


class Cause(Document, frozen=True):
    """Says which rule gave an NG or a REVIEW, and with which measurement."""

    rule: str  # the name of a threshold or a limit, or "shares" or "full_list"
    measured: float
    limit: float
    defect: str | None


class Outcome(Document, frozen=True):
    """One golden image, with its reference decision and the decision in this gate run."""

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
    # These two are stored only if there are limits.
    measured: dict[str, float] = {}  # noqa: RUF012 (what each limit measured, by its name)
    cause: Cause | None = None

    @property
    def rightly_refused(self) -> bool:
        """Return whether the frame check stops this defective image, so that it is never OK."""
        is_refused = self.score.error is not None and self.score.value is not None
        return is_refused and self.label == "defective"

    @property
    def failed(self) -> bool:
        """Return whether the image gave an ERROR that must be fixed."""
        return self.decision == Decision.ERROR and not self.rightly_refused

    @property
    def changed(self) -> bool:
        """Return whether the decision differs from the reference decision."""
        return self.decision != self.reference and not self.rightly_refused

    @property
    def score_gap(self) -> float:
        """Return the distance from the reference score, or 0 if either score is missing."""
        value = self.score.of_model.value
        if value is None or self.reference_score is None:
            return 0.0
        return abs(value - self.reference_score)

    @property
    def new_escape(self) -> bool:
        """Return whether a defective image is now OK, although its reference decision is not."""
        return self.changed and self.label == "defective" and self.decision == Decision.OK

    @property
    def escaped_in_the_field(self) -> bool:
        """Return whether this is a new escape of an image that came from a production line."""
        return self.new_escape and FROM_THE_LINE in self.groups


class Evidence(Extensible, frozen=True):
    """Everything that one gate run measured and decided."""

    model_files: dict[str, str]
    scoring: str  # fingerprint of model files, pipeline and environment: the key for reuse
    environment: Environment
    golden_set: str
    thresholds: dict[str, float]
    figures: tuple[Figures, ...]  # the first has the unit that the limits apply to
    speed: Speed | None  # of a small sample, where the recipe has a takt time
    caveats: tuple[str, ...]  # why the figures may look better than they are
    earlier_uses: int  # of these images, by any gate run, evaluation, tuning or comparison
    score_mismatches: tuple[str, ...]
    refusals: tuple[str, ...]
    outcomes: tuple[Outcome, ...]
    compared: tuple[str, ...] = always_stored(())  # the comparison with what a site runs
    frames: Profiles = {}  # noqa: RUF012
    boxes_checked: int = 0  # the number of images whose boxes were compared with the tool's
    box_mismatches: dict[str, str] = {}  # noqa: RUF012 (for each image, the first difference)
    until: dict[str, date] = {}  # noqa: RUF012 (the end dates of thresholds)
    sites: dict[str, "Evidence"] = {}  # noqa: RUF012 (for each pattern with its own thresholds)

    def in_short(self) -> "Evidence":
        """Return the stored form, in which a site has only the outcomes that are not common."""
        sites = {
            pattern: replace(
                own,
                outcomes=tuple(
                    a for a, b in zip(own.outcomes, self.outcomes, strict=True) if a != b
                ),
            )
            for pattern, own in self.sites.items()
        }
        return replace(self, sites=sites)

    def in_full(self) -> "Evidence":
        """Undo `in_short`, so that each site has an outcome for every image."""
        sites = {}
        for pattern, own in self.sites.items():
            by_image = {outcome.sha256: outcome for outcome in (*self.outcomes, *own.outcomes)}
            sites[pattern] = replace(own, outcomes=tuple(by_image.values()))
        return replace(self, sites=sites)

    @property
    def passed(self) -> bool:
        """Return whether the gate passed."""
        return not self.refusals

    @property
    def changed(self) -> list[Outcome]:
        """Return the outcomes whose decision differs from the reference decision."""
        return [outcome for outcome in self.outcomes if outcome.changed]

    @property
    def differs_from_tool(self) -> bool:
        """Return whether a score or a box differs from the training tool's."""
        return bool(self.score_mismatches or self.box_mismatches)

    @property
    def scores_checked(self) -> int:
        """Return how many scores were compared with the scores from a training tool."""
        return sum(outcome.reference_score is not None for outcome in self.outcomes)
