"""A labeled image, and a set of them: golden, training, tuning or evaluation."""

from inspkg_packager.base.documents import Document, fingerprint
from inspkg_packager.package.figures import Label
from inspkg_packager.recipe.thresholds import Decision

TrueBox = tuple[str, float, float, float, float]
"""A class, then x1, y1, x2 and y2 as shares of the image's width and height."""


class Sample(Document, frozen=True):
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

    @property
    def escape(self) -> bool:
        return self.label == "defective" and self.decision == Decision.OK

    @property
    def caught(self) -> bool:
        return self.label == "defective" and not self.escape


class SampleSet(Document, frozen=True):
    samples: tuple[Sample, ...]
    thumbnails: str  # the SHA-256 of a file with one for each sample, to find near-duplicates by

    @property
    def identity(self) -> str:
        """The same for the same images, whatever their names, labels or order."""
        return fingerprint(sorted(sample.sha256 for sample in self.samples))
