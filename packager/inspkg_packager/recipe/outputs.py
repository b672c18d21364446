"""The [output] table of a recipe, with one class for each task."""

from typing import Annotated, Literal

from msgspec import Meta

from inspkg_packager.base.documents import Document, always_stored
from inspkg_packager.recipe.values import Share, require

OutputValues = Literal["logits", "probabilities"]

# Each name here, and each other task, is one module in inspkg_gates/families.
BoxFormat = Literal["yolov8", "yolov5", "boxes", "yolo-seg", "yolo-obb", "rtdetr", "detr", "lists"]
BoxOrder = Literal["xyxy", "yxyx", "cxcywh"]
BoxUnits = Literal["pixels", "fractions"]

MASK_MIN_CONFIDENCE = 0.5


class _Output(Document, frozen=True, tag_field="task"):
    name: str

    @property
    def task(self) -> str:
        """Return the name of the task, as the recipe spells it."""
        return str(self.__struct_config__.tag)

    @property
    def family(self) -> str:
        """Return the name of the model family, which says how the outputs are read."""
        return self.task


class Anomaly(_Output, frozen=True, tag="anomaly"):
    """The model gives one anomaly score, and optionally a heat map."""

    map: str | None = None


class Classification(_Output, frozen=True, tag="classification"):
    """The model gives one score for each class."""

    values: OutputValues
    classes: Annotated[tuple[str, ...], Meta(min_length=1)]
    good: tuple[str, ...] = always_stored(())
    multi_label: bool = False  # each class has its own probability, and each is a defect
    top_class: bool = False  # only the likeliest defect and the likeliest good class count

    def __post_init__(self) -> None:
        _check_classes(self.classes, self.good)
        if self.multi_label:
            require(not self.good, "with `multi_label`, every class is a defect, so remove `good`")
        else:
            require(
                len(self.classes) == 1 or 0 < len(self.good) < len(self.classes),
                "`good` must name some of the `classes`, but not all. "
                "If each class has its own sigmoid, set multi_label = true instead",
            )
        require(
            not self.top_class or 0 < len(self.good) < len(self.classes),
            "`top_class` needs at least one good class and one defect class",
        )

    @property
    def adds_up(self) -> bool:
        """Return whether the scores of the defect classes add up to the image's score."""
        return bool(self.good) and not self.top_class


class Detection(_Output, frozen=True, tag="detection"):
    """The model gives boxes, each with a class and a confidence."""

    format: BoxFormat
    classes: Annotated[tuple[str, ...], Meta(min_length=1)]
    min_confidence: Annotated[float, Meta(gt=0, lt=1)] = always_stored(0.05)
    nms_iou: Share = always_stored(0.7)
    # Each family says which of the following keys it needs, and which it allows.
    boxes: str | None = None  # the names of further outputs
    labels: str | None = None
    masks: str | None = None
    first_label: Annotated[int, Meta(ge=0, le=1_000_000)] | None = None
    box_units: BoxUnits | None = None
    box_order: BoxOrder | None = None
    suppressed: bool | None = None  # the model has already removed overlapping boxes
    multi_label: bool | None = None  # each class has its own sigmoid

    def __post_init__(self) -> None:
        _check_classes(self.classes, ())

    @property
    def family(self) -> str:
        """Return the name of the model family, which says how the outputs are read."""
        return self.format


class Segmentation(_Output, frozen=True, tag="segmentation"):
    """The model gives a score for each class at each pixel."""

    values: OutputValues
    classes: Annotated[tuple[str, ...], Meta(min_length=1)] = always_stored(("defect",))
    good: tuple[str, ...] | None = always_stored(None)
    min_pixels: Annotated[int, Meta(ge=1)] = always_stored(1)
    # For limits only: the probability at which the edge of a finding is drawn.
    min_confidence: Annotated[float, Meta(gt=0, lt=1)] = MASK_MIN_CONFIDENCE

    def __post_init__(self) -> None:
        _check_classes(self.classes, self.good or ())
        require(
            len(self.classes) == 1 or self.good is not None,
            "with several `classes`, `good` must name the background (or be [] if there is none)",
        )
        require(len(self.good or ()) < len(self.classes), "at least one class must be a defect")

    @property
    def adds_up(self) -> bool:
        """Return whether the probabilities of a pixel's classes add up to 1."""
        return bool(self.good)


Output = Anomaly | Classification | Detection | Segmentation


def _check_classes(classes: tuple[str, ...], good: tuple[str, ...]) -> None:
    require(len(set(classes)) == len(classes), "`classes` names a class twice")
    require(len(set(good)) == len(good), "`good` names a class twice")
    for name in good:
        require(name in classes, f"`good` names {name!r}, which is not one of the `classes`")
