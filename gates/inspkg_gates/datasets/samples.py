"""A labeled image, and a set of them: golden, training, tuning or evaluation."""

from inspkg_packager.base.documents import Document, fingerprint
from inspkg_packager.base.errors import BadInput
from inspkg_packager.package.figures import Label
from inspkg_packager.package.findings import Finding
from inspkg_packager.recipe.finding_limits import is_finding_limit
from inspkg_packager.recipe.thresholds import Decision, Thresholds

TrueBox = tuple[str, float, float, float, float]
"""A class, then x1, y1, x2 and y2 as shares of the image's width and height."""


class Sample(Document, frozen=True):
    """A labeled image with its reference decision."""

    image: str
    sha256: str
    label: Label
    decision: Decision  # the reference
    score: float | None = None
    part: str | None = None
    view: str | None = None
    by_pattern: bool = False  # part and view were read from the file name
    defect: str | None = None
    mask: str | None = None  # its SHA-256
    boxes: tuple[TrueBox, ...] | None = None  # None where they are not known
    groups: dict[str, str] = {}  # noqa: RUF012 (msgspec copies it)
    note: str | None = None  # from whoever judged it
    by_marks: bool = False  # Nobody gave the label. It says whether a defect is marked.
    tool_boxes: tuple[Finding, ...] | None = None  # what the training tool has predicted

    @property
    def escape(self) -> bool:
        """Return whether the reference passes this image although it is defective."""
        return self.label == "defective" and self.decision == Decision.OK

    @property
    def caught(self) -> bool:
        """Return whether this image is defective and the reference does not pass it."""
        return self.label == "defective" and not self.escape


class SampleSet(Document, frozen=True):
    """A stored set of labeled images."""

    samples: tuple[Sample, ...]
    thumbnails: str  # the SHA-256 of a file with one for each sample, to find near-duplicates by

    @property
    def identity(self) -> str:
        """Return a fingerprint of the images that ignores their names, labels and order."""
        return fingerprint(sorted(sample.sha256 for sample in self.samples))

    def check_labels(self, thresholds: Thresholds) -> None:
        """Refuse labels that follow from marks, if limits allow a good part to have a mark."""
        if any(map(is_finding_limit, thresholds)) and any(s.by_marks for s in self.samples):
            raise BadInput(
                "In this set, an image counts as defective if anything is marked in it. But the "
                "thresholds limit the count or size of findings, so a good part may have a mark.",
                "Give the set as a table with the columns image and label. Its annotations are "
                "still found.",
            )
