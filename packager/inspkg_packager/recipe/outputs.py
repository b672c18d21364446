"""The [output] table of a recipe, with one class for each task."""

from typing import Annotated, Literal

from msgspec import Meta

from inspkg_packager.base.documents import Document, always_stored
from inspkg_packager.recipe.values import Share, require

OutputValues = Literal["logits", "probabilities"]


class _Output(Document, frozen=True, tag_field="task"):
    name: str

    @property
    def task(self) -> str:
        """Return the name of the task, as the recipe spells it."""
        return str(self.__struct_config__.tag)


class Anomaly(_Output, frozen=True, tag="anomaly"):
    """The model gives one anomaly score, and optionally a heat map."""

    map: str | None = None


class Classification(_Output, frozen=True, tag="classification"):
    """The model gives one score for each class."""

    values: OutputValues
    classes: Annotated[tuple[str, ...], Meta(min_length=1)]
    good: tuple[str, ...] = always_stored(())

    def __post_init__(self) -> None:
        _check_classes(self.classes, self.good)
        require(
            len(self.classes) == 1 or 0 < len(self.good) < len(self.classes),
            "`good` must name some of the `classes`, but not all",
        )


class Detection(_Output, frozen=True, tag="detection"):
    """The model gives boxes, each with a class and a confidence."""

    format: Literal["yolov8", "yolov5", "boxes"]
    classes: Annotated[tuple[str, ...], Meta(min_length=1)]
    min_confidence: Annotated[float, Meta(gt=0, lt=1)] = always_stored(0.05)
    nms_iou: Share = always_stored(0.7)

    def __post_init__(self) -> None:
        _check_classes(self.classes, ())


class Segmentation(_Output, frozen=True, tag="segmentation"):
    """The model gives a score for each class at each pixel."""

    values: OutputValues
    classes: Annotated[tuple[str, ...], Meta(min_length=1)] = always_stored(("defect",))
    good: tuple[str, ...] | None = always_stored(None)
    min_pixels: Annotated[int, Meta(ge=1)] = always_stored(1)

    def __post_init__(self) -> None:
        _check_classes(self.classes, self.good or ())
        require(
            len(self.classes) == 1 or self.good is not None,
            "with several `classes`, `good` must name the background (or be [] if there is none)",
        )
        require(len(self.good or ()) < len(self.classes), "at least one class must be a defect")


Output = Anomaly | Classification | Detection | Segmentation


def _check_classes(classes: tuple[str, ...], good: tuple[str, ...]) -> None:
    require(len(set(classes)) == len(classes), "`classes` names a class twice")
    require(len(set(good)) == len(good), "`good` names a class twice")
    for name in good:
        require(name in classes, f"`good` names {name!r}, which is not one of the `classes`")
